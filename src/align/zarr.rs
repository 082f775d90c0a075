//! One chromosome's Zarr array.
//!
//! zarrs reads the metadata, names the chunks, and encodes and decodes them. The files are handled
//! here, since its own store syncs each to disk and keeps a lock for each in memory. It has no type
//! for one-byte strings, so it is told that they are bytes.

use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use zarrs::array::{Array, ArrayToBytesCodecTraits, ChunkShape, CodecOptions};
use zarrs::storage::store::MemoryStore;

use super::GAP;
use crate::error::{Error, InFile, Result};

pub const CHUNK_ROWS: usize = 512;
const MAX_CHUNK: u64 = 1 << 28;

pub struct ZarrArray {
    folder: PathBuf,
    array: Array<MemoryStore>,
    shape: ChunkShape,
    /// Of the array, and of a chunk.
    pub rows: u64,
    pub columns: usize,
    pub chunk: [usize; 2],
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::Damaged(format!(
        "{}: damaged, or no part of an alignment store ({cause})",
        path.display()
    ))
}

/// Null if the file does not exist.
pub fn read_json(path: &Path) -> Result<Value> {
    read(path)?.map_or(Ok(Value::Null), |text| {
        serde_json::from_slice(&text).map_err(|error| unreadable(path, error))
    })
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).in_file(path.display()),
    }
}

impl ZarrArray {
    /// Zarr format 2, which GPN uses, and which every release of zarr reads.
    pub fn create(folder: &Path, rows: u64, columns: usize) -> Result<Self> {
        let mut metadata = json!({
            "zarr_format": 2, "shape": [rows, columns], "chunks": [CHUNK_ROWS, columns], "dtype": "|S1",
            "fill_value": "LQ==", "order": "C", "filters": null, "compressor": {"id": "zstd", "level": 1},
        });
        fs::create_dir(folder)
            .and_then(|()| fs::write(folder.join(".zarray"), metadata.to_string()))
            .in_file(folder.display())?;
        // Every decoder checks a frame's checksum, but old ones refuse to be told of it.
        metadata["compressor"]["checksum"] = true.into();
        Self::new(folder, metadata)
    }

    /// There is none if the folder holds no array.
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        let found = [read_json(&folder.join(".zarray"))?, read_json(&folder.join("zarr.json"))?];
        found
            .into_iter()
            .find(|metadata| metadata.get("shape").is_some())
            .map(|metadata| Self::new(folder, metadata))
            .transpose()
    }

    fn new(folder: &Path, mut metadata: Value) -> Result<Self> {
        let (key, byte) =
            if metadata["zarr_format"] == 2 { ("dtype", "|u1") } else { ("data_type", "uint8") };
        let kind = &metadata[key];
        if !(kind == "|S1" || kind == byte || kind["configuration"]["length_bytes"] == 1) {
            return Err(unreadable(folder, format!("its type is {kind}, and not one byte a cell")));
        }
        (metadata[key], metadata["fill_value"]) = (byte.into(), GAP.into());
        let chunk = metadata
            .get("chunks")
            .unwrap_or(&metadata["chunk_grid"]["configuration"]["chunk_shape"]);
        let pair = |value: &Value| serde_json::from_value::<[u64; 2]>(value.clone()).ok();
        let (
            Some([rows @ ..=0xFF_FFFF_FFFF, columns @ 1..=0xFFFF]),
            Some(chunk @ [1..=MAX_CHUNK, 1..=0xFFFF]),
        ) = (pair(&metadata["shape"]), pair(chunk))
        else {
            return Err(unreadable(folder, "its shape is not bases by species"));
        };
        if chunk[0] * chunk[1] > MAX_CHUNK {
            return Err(unreadable(
                folder,
                format!("its chunks are over the limit of {MAX_CHUNK} cells"),
            ));
        }
        let metadata =
            serde_json::from_value(metadata).map_err(|error| unreadable(folder, error))?;
        let array = Array::new_with_metadata(Arc::new(MemoryStore::new()), "/", metadata)
            .map_err(|error| unreadable(folder, error))?;
        let shape = chunk.iter().filter_map(|&size| size.try_into().ok()).collect();
        Ok(Self {
            folder: folder.into(),
            array,
            shape,
            rows,
            columns: columns as usize,
            chunk: chunk.map(|size| size as usize),
        })
    }

    fn path(&self, chunk: [u64; 2]) -> PathBuf {
        self.folder.join(self.array.chunk_key(&chunk).as_str())
    }

    /// The cells of a chunk, row after row, if it was ever written.
    pub fn read(&self, chunk: [u64; 2]) -> Result<Option<Vec<u8>>> {
        let (array, path) = (&self.array, self.path(chunk));
        let Some(encoded) = read(&path)? else { return Ok(None) };
        let decoded = array.codecs().decode(
            encoded.into(),
            &self.shape,
            array.data_type(),
            array.fill_value(),
            &options(),
        );
        let cells = decoded
            .map_err(|error| unreadable(&path, error))?
            .into_fixed()
            .map_err(|error| unreadable(&path, error))?;
        match cells.len() == self.chunk[0] * self.chunk[1] {
            true => Ok(Some(cells.into_owned())),
            false => Err(unreadable(&path, "the chunk has the wrong size")),
        }
    }

    pub fn write(&self, chunk: u64, cells: &[u8]) -> Result<()> {
        let (array, path) = (&self.array, self.path([chunk, 0]));
        let encoded = array.codecs().encode(
            cells.into(),
            &self.shape,
            array.data_type(),
            array.fill_value(),
            &options(),
        );
        fs::write(&path, encoded.expect("a whole chunk always encodes")).in_file(path.display())
    }
}

/// Callers bring their own threads.
fn options() -> CodecOptions {
    CodecOptions::default().with_concurrent_target(1)
}
