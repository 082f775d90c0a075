//! What the writer of an alignment store needs from a folder or a zip.

use std::collections::BTreeMap;
use std::io;

use crate::align::manifest::AlignmentManifest;
use crate::error::Result;

/// What is remembered of a chunk that was written. A genome has millions, so it is small.
#[derive(Clone, Copy)]
pub struct Receipt {
    /// Where it lies, if the target keeps all chunks in one file.
    pub offset: u64,
    pub length: u32,
    pub crc32: u32,
}

impl Receipt {
    pub fn new(offset: u64, encoded: &[u8]) -> Self {
        Self { offset, length: encoded.len() as u32, crc32: crc32fast::hash(encoded) }
    }

    pub fn check(&self, encoded: &[u8]) -> io::Result<()> {
        if crc32fast::hash(encoded) != self.crc32 {
            return Err(io::Error::other("a chunk has changed since it was written"));
        }
        Ok(())
    }
}

/// A folder or a zip that is being written. If it is dropped before it is finished, what was at its
/// path before comes back.
pub trait WriteTarget: Sync {
    fn begin_array(&mut self, array: &str, metadata: &[u8]) -> Result<()>;

    /// Writes a chunk, in the place of its `earlier` version if it had one.
    fn write_chunk(
        &self,
        array: &str,
        index: u32,
        encoded: &[u8],
        earlier: Option<Receipt>,
    ) -> Result<Receipt>;

    fn read_chunk(&self, array: &str, index: u32, receipt: Receipt) -> Result<Vec<u8>>;

    /// These are the array's chunks, and none will change again.
    fn end_array(&mut self, array: &str, chunks: &BTreeMap<u32, Receipt>) -> Result<()>;

    /// Writes a small file, once, at its path in the store.
    fn write(&mut self, path: &str, content: &[u8]) -> Result<()>;

    fn finish(self: Box<Self>, manifest: &AlignmentManifest) -> Result<()>;
}
