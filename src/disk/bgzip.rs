//! Text as bgzip, compressed on several threads.
//!
//! noodles makes the blocks. Its own threaded writer is not used, since that takes rayon's global pool,
//! which would ignore `--threads`.

use std::io::{self, Write};

use noodles_bgzf::io::writer::{Builder, CompressionLevel};

use crate::error::Result;
use crate::threads::Threads;

/// What a thread compresses at a time: a few whole blocks.
const SHARE: usize = 2 * 65_280;
/// With several shares for each thread, few threads wait for the last.
const SHARES_PER_THREAD: usize = 4;
/// Higher levels take several times as long as the scan that makes the text.
const LEVEL: CompressionLevel = CompressionLevel::FAST;

pub(super) struct Bgzip {
    text: Vec<u8>,
    threads: Threads,
}

impl Bgzip {
    pub fn new(threads: usize) -> Result<Self> {
        Ok(Self { text: Vec::new(), threads: Threads::new(threads)? })
    }

    /// Blocks are cut at fixed offsets, so that a file's bytes do not depend on threads or batches.
    pub fn add(&mut self, text: &[u8], file: &mut impl Write) -> io::Result<()> {
        self.text.extend_from_slice(text);
        if self.text.len() < SHARE * SHARES_PER_THREAD * self.threads.count() {
            return Ok(());
        }
        self.compress(self.text.len() / SHARE * SHARE, file)
    }

    /// Writes the rest, and the empty block that marks the end.
    pub fn finish(mut self, file: &mut impl Write) -> io::Result<()> {
        self.compress(self.text.len(), file)?;
        file.write_all(&noodles_bgzf::io::Writer::new(Vec::new()).finish()?)
    }

    fn compress(&mut self, length: usize, file: &mut impl Write) -> io::Result<()> {
        let shares = self.text[..length].chunks(SHARE).collect();
        for blocks in self.threads.map(shares, |text| blocks(text, LEVEL)) {
            file.write_all(&blocks?)?;
        }
        self.text.drain(..length);
        Ok(())
    }
}

/// Blocks that hold `text` as it is. Their size depends only on its length.
pub fn uncompressed_blocks(text: &[u8]) -> io::Result<Vec<u8>> {
    blocks(text, CompressionLevel::NONE)
}

fn blocks(text: &[u8], level: CompressionLevel) -> io::Result<Vec<u8>> {
    let mut writer = Builder::default().set_compression_level(level).build_from_writer(Vec::new());
    writer.write_all(text)?;
    writer.flush()?;
    Ok(writer.into_inner())
}
