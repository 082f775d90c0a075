//! Reading one chromosome's Zarr array.
//!
//! zarrs reads the metadata, names the chunks and decodes them. The files come from a `Container`, so
//! that each can be held to its checksum. zarrs has no type for one-byte strings, so it is told that
//! they are bytes.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use zarrs::array::{Array, ArrayToBytesCodecTraits, ChunkShape, CodecOptions};
use zarrs::storage::store::MemoryStore;

use super::GAP;
use super::container::Container;
use super::manifest::{ARRAY, ChunkList, FORMAT_3_METADATA};
use super::transpose::transpose;
use crate::error::Result;
use crate::interrupt;

const MAX_ROWS: u64 = (1 << 40) - 1;
const MAX_COLUMNS: u64 = (1 << 16) - 1;
/// The most cells in a chunk.
const MAX_CHUNK: u64 = 1 << 28;

pub struct ZarrArray {
    container: Arc<Container>,
    name: String,
    array: Array<MemoryStore>,
    pub rows: u64,
    pub columns: usize,
    chunk_shape: ChunkShape,
    chunk_rows: usize,
    chunk_columns: usize,
    /// Whether a decoded chunk holds column after column.
    by_column: bool,
    /// Without a list, a chunk that has no file is taken to be all gaps.
    pub chunk_list: Option<ChunkList>,
}

impl ZarrArray {
    /// There is none if the folder holds no array.
    pub fn open(container: &Arc<Container>, name: &str) -> Result<Option<Self>> {
        for file in [ARRAY, FORMAT_3_METADATA] {
            let path = format!("{name}/{file}");
            let metadata = container.read_json(&path)?;
            if metadata.get("shape").is_some() || (file == ARRAY && !metadata.is_null()) {
                let array = Self::new(container.clone(), name, metadata);
                return array.map(Some).map_err(|cause| container.damaged(&path, cause));
            }
        }
        Ok(None)
    }

    fn new(container: Arc<Container>, name: &str, mut metadata: Value) -> Result<Self, String> {
        let is_format_2 = metadata["zarr_format"] == 2;
        let (type_key, byte_type) =
            if is_format_2 { ("dtype", "|u1") } else { ("data_type", "uint8") };
        let kind = &metadata[type_key];
        if !(kind == "|S1" || kind == byte_type || kind["configuration"]["length_bytes"] == 1) {
            return Err(format!("its type is {kind}, and not one byte a cell"));
        }
        metadata[type_key] = byte_type.into();
        metadata["fill_value"] = GAP.into();
        let by_column = take_transposition(&mut metadata);
        let chunk_shape = metadata
            .get("chunks")
            .unwrap_or(&metadata["chunk_grid"]["configuration"]["chunk_shape"]);
        let wrong_shape = "its shape is not bases by species";
        let Some([rows @ ..=MAX_ROWS, columns @ 1..=MAX_COLUMNS]) = pair(&metadata["shape"]) else {
            return Err(wrong_shape.into());
        };
        let Some([chunk_rows @ 1..=MAX_CHUNK, chunk_columns @ 1..=MAX_COLUMNS]) = pair(chunk_shape)
        else {
            return Err(wrong_shape.into());
        };
        if chunk_rows * chunk_columns > MAX_CHUNK {
            return Err(format!("its chunks are over the limit of {MAX_CHUNK} cells"));
        }
        let metadata = serde_json::from_value(metadata).map_err(|error| error.to_string())?;
        let array = Array::new_with_metadata(Arc::new(MemoryStore::new()), "/", metadata)
            .map_err(|error| error.to_string())?;
        Ok(Self {
            container,
            name: name.into(),
            array,
            rows,
            columns: columns as usize,
            chunk_shape: [chunk_rows, chunk_columns].into_iter().filter_map(NonZero::new).collect(),
            chunk_rows: chunk_rows as usize,
            chunk_columns: chunk_columns as usize,
            by_column,
            chunk_list: None,
        })
    }

    /// The letters of some rows, row after row.
    pub fn read(&self, span: Range<u64>) -> Result<Vec<u8>> {
        let mut letters = vec![GAP; (span.end - span.start) as usize * self.columns];
        let mut at = span.start;
        while at < span.end {
            let index = at / self.chunk_rows as u64;
            let skipped = (at % self.chunk_rows as u64) as usize;
            let rows = (self.chunk_rows - skipped).min((span.end - at) as usize);
            for (first_column, group) in self.column_groups() {
                let Some(chunk) = self.chunk([index, group])? else { continue };
                let columns = self.chunk_columns.min(self.columns - first_column);
                let to = &mut letters[(at - span.start) as usize * self.columns + first_column..];
                if self.by_column {
                    transpose(
                        &chunk[skipped..],
                        self.chunk_rows,
                        to,
                        self.columns,
                        [rows, columns],
                    );
                } else {
                    let from = chunk.chunks(self.chunk_columns).skip(skipped).take(rows);
                    for (to, from) in to.chunks_mut(self.columns).zip(from) {
                        to[..columns].copy_from_slice(&from[..columns]);
                    }
                }
            }
            at += rows as u64;
        }
        Ok(letters)
    }

    /// Holds every chunk to its checksum, or decodes it if there are none. Returns their number.
    pub fn verify(&self) -> Result<u64> {
        let mut count = 0;
        for index in self.indices_to_verify()? {
            interrupt::check()?;
            for (_, group) in self.column_groups() {
                let found = match self.chunk_list {
                    Some(_) => self.encoded([index, group])?,
                    None => self.chunk([index, group])?,
                };
                count += u64::from(found.is_some());
            }
        }
        Ok(count)
    }

    /// The rows of the grid of chunks that have a file, or should have one, and perhaps others. Most
    /// chunks of a sparse store have none, and in a folder it is slow to look for each.
    fn indices_to_verify(&self) -> Result<Box<dyn Iterator<Item = u64>>> {
        let all = 0..self.rows.div_ceil(self.chunk_rows as u64);
        if !self.container.is_folder() {
            return Ok(Box::new(all));
        }
        let listed = self.chunk_list.iter().flat_map(|list| &list.0);
        let mut indices = Vec::from_iter(listed.map(|&[index, _]| u64::from(index)));
        // The first chunk of row 7 is named 7.0, 7/0, c.7.0 or c/7/0.
        for folder in [self.name.clone(), format!("{}/c", self.name)] {
            self.container.list(&folder, |name| {
                indices.extend(name.split('.').find_map(|part| part.parse::<u64>().ok()));
            })?;
        }
        indices.retain(|index| all.contains(index));
        indices.sort_unstable();
        indices.dedup();
        Ok(Box::new(indices.into_iter()))
    }

    /// A store may split its columns over several chunks. For each: its first column, and its number.
    fn column_groups(&self) -> impl Iterator<Item = (usize, u64)> {
        (0..self.columns).step_by(self.chunk_columns).zip(0..)
    }

    fn path(&self, place: [u64; 2]) -> String {
        format!("{}/{}", self.name, self.array.chunk_key(&place).as_str())
    }

    fn encoded(&self, place: [u64; 2]) -> Result<Option<Vec<u8>>> {
        match &self.chunk_list {
            Some(list) => self.container.read_checked(&self.path(place), list.crc32(place[0])),
            None => self.container.read(&self.path(place)),
        }
    }

    /// The letters of a chunk, if it was ever written.
    fn chunk(&self, place: [u64; 2]) -> Result<Option<Vec<u8>>> {
        let Some(encoded) = self.encoded(place)? else { return Ok(None) };
        let damaged = |cause: String| self.container.damaged(&self.path(place), cause);
        // Callers bring their own threads.
        let options = CodecOptions::default().with_concurrent_target(1);
        let decoded = self.array.codecs().decode(
            encoded.into(),
            &self.chunk_shape,
            self.array.data_type(),
            self.array.fill_value(),
            &options,
        );
        let letters = decoded
            .map_err(|error| damaged(error.to_string()))?
            .into_fixed()
            .map_err(|error| damaged(error.to_string()))?;
        match letters.len() == self.chunk_rows * self.chunk_columns {
            true => Ok(Some(letters.into_owned())),
            false => Err(damaged("the chunk has the wrong size".into())),
        }
    }
}

fn pair(value: &Value) -> Option<[u64; 2]> {
    serde_json::from_value(value.clone()).ok()
}

/// Returns whether chunks are stored column after column, and takes that out of the metadata. zarrs
/// would transpose each chunk whole, whereas `ZarrArray::read` transposes only the rows that it needs.
fn take_transposition(metadata: &mut Value) -> bool {
    if metadata["zarr_format"] == 2 {
        let by_column = metadata["order"] == "F";
        if by_column {
            metadata["order"] = "C".into();
        }
        return by_column;
    }
    let Some(Value::Array(codecs)) = metadata.get_mut("codecs") else { return false };
    let mut by_column = false;
    while let Some(codec) = codecs.first().filter(|codec| codec["name"] == "transpose") {
        match pair(&codec["configuration"]["order"]) {
            Some([0, 1]) => {}
            Some([1, 0]) => by_column = !by_column,
            // zarrs refuses the codec that is left.
            _ => break,
        }
        codecs.remove(0);
    }
    by_column
}
