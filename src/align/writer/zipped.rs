//! An alignment store as one zip file.
//!
//! A zip's entry cannot change, but any chunk can until the last block is read. So chunks wait in a
//! spool, a file with no name beside the output, and are copied into the zip in order at the end.

use std::collections::BTreeMap;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::Mutex;

use super::ownership::refusal_for_zip;
use super::spool::ChunkSpool;
use super::target::{Receipt, WriteTarget};
use super::zip::ZipWriter;
use crate::align::manifest::{
    ARRAY, ATTRIBUTES, AlignmentManifest, FORMAT, GROUP, GROUP_CONTENT, chunk_name,
};
use crate::disk::{OutputFile, refuse};
use crate::error::{InFile, Result};
use crate::interrupt;
use crate::threads::lock;

const BUFFER: usize = 1 << 18;

pub struct ZipTarget {
    label: String,
    zip: ZipWriter<BufWriter<OutputFile>>,
    spool: Mutex<ChunkSpool>,
}

impl ZipTarget {
    pub fn create(path: &Path, replace: bool) -> Result<Self> {
        let label = path.display().to_string();
        if let Some(why) = refusal_for_zip(path).in_file(&label)? {
            return refuse(path, &why);
        }
        let file = OutputFile::create(path, replace)?;
        // The system's temporary folder is often far too small for a genome.
        let beside = std::path::absolute(path).in_file(&label)?.with_file_name("");
        let scratch = || tempfile::tempfile_in(&beside).in_file(&label);
        let zip = ZipWriter::new(BufWriter::with_capacity(BUFFER, file), scratch()?);
        let spool = ChunkSpool::new(scratch()?).into();
        Ok(Self { label, zip, spool })
    }
}

impl WriteTarget for ZipTarget {
    fn begin_array(&mut self, array: &str, metadata: &[u8]) -> Result<()> {
        self.write(&format!("{array}/{ARRAY}"), metadata)
    }

    fn write_chunk(
        &self,
        _array: &str,
        _index: u32,
        encoded: &[u8],
        earlier: Option<Receipt>,
    ) -> Result<Receipt> {
        let offset = lock(&self.spool).write(encoded, earlier).in_file(&self.label)?;
        Ok(Receipt::new(offset, encoded))
    }

    fn read_chunk(&self, _array: &str, _index: u32, receipt: Receipt) -> Result<Vec<u8>> {
        lock(&self.spool).read(receipt).in_file(&self.label)
    }

    fn end_array(&mut self, array: &str, chunks: &BTreeMap<u32, Receipt>) -> Result<()> {
        let mut spool = lock(&self.spool);
        let mut reader = spool.reader().in_file(&self.label)?;
        for (&index, &receipt) in chunks {
            interrupt::check()?;
            let encoded = reader.read(receipt).in_file(&self.label)?;
            let path = format!("{array}/{}", chunk_name(index));
            self.zip.add(&path, encoded).in_file(&self.label)?;
        }
        Ok(())
    }

    fn write(&mut self, path: &str, content: &[u8]) -> Result<()> {
        self.zip.add(path, content).in_file(&self.label)
    }

    fn finish(mut self: Box<Self>, manifest: &AlignmentManifest) -> Result<()> {
        self.write(ATTRIBUTES, &manifest.to_bytes())?;
        self.write(GROUP, GROUP_CONTENT)?;
        let buffered = self.zip.finish(FORMAT).in_file(&self.label)?;
        buffered.into_inner().map_err(io::Error::from).in_file(&self.label)?.finish()
    }
}
