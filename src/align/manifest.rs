//! The files of an alignment store that motiftok wrote, apart from the chunks.
//!
//! Checksums form a chain. The group's attributes hold their own, and those of each array's small
//! files; one of those files lists the array's chunks with theirs. Version 1 had no checksums.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const FORMAT: &str = "motiftok-alignment";
pub const CHUNK_ROWS: usize = 512;
pub const VERSION: u32 = 2;

pub const GROUP: &str = ".zgroup";
pub const GROUP_CONTENT: &[u8] = br#"{"zarr_format":2}"#;
pub const ATTRIBUTES: &str = ".zattrs";
pub const ARRAY: &str = ".zarray";
/// The file that describes a group or an array in Zarr format 3, which we read but do not write.
pub const FORMAT_3_METADATA: &str = "zarr.json";
/// It lies in an array's folder, where Zarr's readers pass over what they do not know.
pub const CHUNK_LIST: &str = ".checksums";

/// The group's attributes. They name no path or time, so equal alignments give equal bytes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AlignmentManifest {
    format: String,
    format_version: u32,
    reference: String,
    /// The reference is the first.
    pub species: Vec<String>,
    /// The CRC-32 of each array's small files, by their paths in the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksums: Option<BTreeMap<String, u32>>,
    /// The CRC-32 of the fields above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crc32: Option<u32>,
}

impl AlignmentManifest {
    /// For a store that is not finished yet.
    pub fn new(species: &[String]) -> Self {
        Self {
            format: FORMAT.into(),
            format_version: VERSION,
            reference: species[0].clone(),
            species: species.into(),
            checksums: None,
            crc32: None,
        }
    }

    /// Returns `None` if another program wrote the attributes.
    pub fn parse(attributes: &Value) -> Result<Option<Self>, String> {
        if attributes["format"] != FORMAT {
            return Ok(None);
        }
        if attributes["format_version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Err("its format version needs a later release".into());
        }
        let manifest = Self::deserialize(attributes).map_err(|error| error.to_string())?;
        let expected = match &manifest.checksums {
            Some(checksums) => manifest.finished(checksums.clone()),
            None => manifest.heading(),
        };
        if manifest != expected {
            return Err("it does not match its checksum".into());
        }
        Ok(Some(manifest))
    }

    pub fn finished(&self, checksums: BTreeMap<String, u32>) -> Self {
        let mut manifest = Self { checksums: Some(checksums), ..self.heading() };
        manifest.crc32 = Some(crc32fast::hash(&manifest.to_bytes()));
        manifest
    }

    /// The fields that each array repeats as its own attributes.
    pub fn heading(&self) -> Self {
        Self {
            format: self.format.clone(),
            format_version: self.format_version,
            reference: self.reference.clone(),
            species: self.species.clone(),
            checksums: None,
            crc32: None,
        }
    }

    pub fn is_unfinished(&self) -> bool {
        self.format_version != 1 && self.checksums.is_none()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("plain data always encodes")
    }
}

/// An array's metadata, in Zarr format 2, which GPN uses and every release of zarr reads.
///
/// Since version 2 a chunk holds species after species (order F). Gaps and related species then make
/// long matches, so it compresses to half the size in half the time.
pub fn array_metadata(version: u32, rows: u64, columns: usize) -> Vec<u8> {
    let order = if version == 1 { "C" } else { "F" };
    format!(
        concat!(
            r#"{{"zarr_format":2,"shape":[{},{}],"chunks":[{},{}],"dtype":"|S1","fill_value":"LQ==","#,
            r#""order":"{}","filters":null,"compressor":{{"id":"zstd","level":1}}}}"#
        ),
        rows, columns, CHUNK_ROWS, columns, order
    )
    .into_bytes()
}

/// The name of a chunk's file in its array's folder.
pub fn chunk_name(index: u32) -> String {
    format!("{index}.0")
}

/// The reverse of [`chunk_name`].
pub fn chunk_index(name: &str) -> Option<u32> {
    name.strip_suffix(".0")?.parse().ok().filter(|&index| chunk_name(index) == name)
}

/// The index and the CRC-32 of each chunk that an array has, in order. Its file is a signature, and
/// then those numbers in little-endian order.
pub struct ChunkList(pub Vec<[u32; 2]>);

impl ChunkList {
    pub const SIGNATURE: &[u8] = b"motiftok chunks\n";

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (numbers, _) = bytes.strip_prefix(Self::SIGNATURE)?.as_chunks::<4>();
        let (pairs, _) = numbers.as_chunks::<2>();
        Some(Self(pairs.iter().map(|pair| pair.map(u32::from_le_bytes)).collect()))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let numbers = self.0.as_flattened().iter().flat_map(|number| number.to_le_bytes());
        Self::SIGNATURE.iter().copied().chain(numbers).collect()
    }

    pub fn crc32(&self, index: u64) -> Option<u32> {
        let place = self.0.binary_search_by_key(&index, |&[index, _]| index.into()).ok()?;
        Some(self.0[place][1])
    }
}
