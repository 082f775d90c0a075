//! Reading one chromosome's Zarr array.
//!
//! zarrs reads the metadata, names the chunks and decodes them. The files are fetched here, so that
//! each can be held to its checksum. zarrs has no type for one-byte strings, so it is told that they
//! are bytes.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use zarrs::array::{Array, ArrayToBytesCodecTraits, ChunkShape, CodecOptions};
use zarrs::storage::store::MemoryStore;

use super::GAP;
use super::container::Container;
use super::manifest::{ARRAY, ChunkList};
use super::transpose::transpose;
use crate::error::Result;
use crate::interrupt;

/// The file that describes a group or an array in Zarr format 3.
pub const FORMAT_3_METADATA: &str = "zarr.json";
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
        let (key, byte) = if is_format_2 { ("dtype", "|u1") } else { ("data_type", "uint8") };
        let kind = &metadata[key];
        if !(kind == "|S1" || kind == byte || kind["configuration"]["length_bytes"] == 1) {
            return Err(format!("its type is {kind}, and not one byte a cell"));
        }
        metadata[key] = byte.into();
        metadata["fill_value"] = GAP.into();
        // zarrs would turn a whole chunk, and slowly. Only the rows that are read get turned here.
        let by_column = is_format_2 && metadata["order"] == "F";
        if by_column {
            metadata["order"] = "C".into();
        }
        let chunk = metadata
            .get("chunks")
            .unwrap_or(&metadata["chunk_grid"]["configuration"]["chunk_shape"]);
        let pair = |value: &Value| serde_json::from_value::<[u64; 2]>(value.clone()).ok();
        let (
            Some([rows @ ..=0xFF_FFFF_FFFF, columns @ 1..=0xFFFF]),
            Some(chunk @ [1..=MAX_CHUNK, 1..=0xFFFF]),
        ) = (pair(&metadata["shape"]), pair(chunk))
        else {
            return Err("its shape is not bases by species".into());
        };
        if chunk[0] * chunk[1] > MAX_CHUNK {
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
            chunk_shape: chunk.iter().filter_map(|&size| size.try_into().ok()).collect(),
            chunk_rows: chunk[0] as usize,
            chunk_columns: chunk[1] as usize,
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
            for (first_column, part) in self.parts() {
                let Some(chunk) = self.chunk([index, part])? else { continue };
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
        for index in 0..self.rows.div_ceil(self.chunk_rows as u64) {
            interrupt::check()?;
            for (_, part) in self.parts() {
                let found = match self.chunk_list {
                    Some(_) => self.encoded([index, part])?,
                    None => self.chunk([index, part])?,
                };
                count += u64::from(found.is_some());
            }
        }
        Ok(count)
    }

    /// For each of the chunks that lie side by side: its first column, and its place among them.
    fn parts(&self) -> impl Iterator<Item = (usize, u64)> {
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
