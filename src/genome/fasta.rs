//! One FASTA file as a stream of records. Text is read in waves, of a block for each thread.

use std::sync::Arc;

use memchr::memrchr;

use super::bytes::{BGZF_BLOCK, Bytes};
use super::parse::{Fault, Parsed, unpadded};
use super::sequences::Records;
use crate::error::{Error, InFile, Result};
use crate::threads::Threads;

/// The most text that one thread parses at a time, and so the longest header line.
const BLOCK: usize = 1 << 18;

pub struct Fasta {
    label: String,
    bytes: Bytes,
    threads: Arc<Threads>,
    skip_masked: bool,
    /// The first `unparsed` bytes are left over from the last wave.
    text: Vec<u8>,
    unparsed: usize,
    mid_line: bool,
    ended: bool,
    /// The first `block_count` hold this wave.
    blocks: Vec<Parsed>,
    block_count: usize,
    /// The block being read, and its next code and header.
    block: usize,
    code: usize,
    header: usize,
    lines_before_block: u64,
    /// Empty before the first record.
    name: String,
}

impl Fasta {
    /// `text` is what was already taken from `bytes`.
    pub fn new(
        label: String,
        bytes: Bytes,
        text: Vec<u8>,
        threads: Arc<Threads>,
        skip_masked: bool,
    ) -> Self {
        Self {
            label,
            bytes,
            threads,
            skip_masked,
            unparsed: text.len(),
            text,
            mid_line: false,
            ended: false,
            blocks: Vec::new(),
            block_count: 0,
            block: 0,
            code: 0,
            header: 0,
            lines_before_block: 0,
            name: String::new(),
        }
    }
}

impl Records for Fasta {
    fn name(&self) -> &str {
        &self.name
    }

    fn advance(&mut self) -> Result<bool> {
        while let count @ 1.. = self.bases()?.len() {
            if self.name.is_empty() {
                return Err(self.not_fasta());
            }
            self.consume(count);
        }
        let Some(parsed) = self.blocks[..self.block_count].get(self.block) else {
            return match self.name.is_empty() {
                true => {
                    Err(Error::Input(format!("{}: the input holds no FASTA record", self.label)))
                }
                false => Ok(false),
            };
        };
        parsed.names[parsed.headers[self.header].1.clone()].clone_into(&mut self.name);
        self.header += 1;
        Ok(true)
    }

    fn bases(&mut self) -> Result<&[u8]> {
        loop {
            let Some(parsed) = self.blocks[..self.block_count].get(self.block) else {
                if self.ended {
                    return Ok(&[]);
                }
                self.read_wave()?;
                continue;
            };
            let header = parsed.headers.get(self.header).map(|(codes_before, _)| *codes_before);
            if header.is_some() || self.code < parsed.codes.len() {
                let end = header.unwrap_or(parsed.codes.len());
                return Ok(&self.blocks[self.block].codes[self.code..end]);
            }
            self.lines_before_block += parsed.lines;
            if let Some(fault) = &parsed.fault {
                return Err(self.describe(fault));
            }
            (self.block, self.code, self.header) = (self.block + 1, 0, 0);
        }
    }

    fn consume(&mut self, count: usize) {
        self.code += count;
    }
}

impl Fasta {
    fn read_wave(&mut self) -> Result<()> {
        let threads = &*self.threads;
        // Waking threads takes time, so several get more each than one does. Waves begin small, for
        // the sake of small files.
        let largest = if threads.count() == 1 { 1 } else { 2 * threads.count().min(32) };
        let wave = (2 * self.text.len()).clamp(BLOCK, largest * BLOCK);
        self.text.resize(self.text.len().max(self.unparsed + wave.max(BGZF_BLOCK)), 0);
        let room = &mut self.text[self.unparsed..][..wave];
        let read = self.bytes.fill(room, threads).in_file(&self.label)?;
        self.ended = read == 0;

        let (filled, mut at, mut texts) = (self.unparsed + read, 0, Vec::new());
        while at < filled {
            let block = &self.text[at..filled.min(at + BLOCK)];
            let line_end = memrchr(b'\n', block).or_else(|| memrchr(b'\r', block));
            let length = match line_end {
                _ if self.ended => block.len(),
                Some(line_end) => line_end + 1,
                None if block.len() < BLOCK => break,
                None if !self.mid_line && unpadded(block).starts_with(b">") => {
                    return Err(Error::Input(format!(
                        "{}: a header line is over the limit of {BLOCK} bytes",
                        self.label
                    )));
                }
                None => BLOCK,
            };
            texts.push((&block[..length], self.mid_line));
            self.mid_line = line_end.is_none();
            at += length;
        }
        (self.block, self.block_count) = (0, texts.len());
        let fresh = || Parsed { skip_masked: self.skip_masked, ..Parsed::default() };
        self.blocks.resize_with(self.blocks.len().max(texts.len()), fresh);
        let jobs = self.blocks.iter_mut().zip(texts).collect();
        threads.map(jobs, |(parsed, (text, mid_line))| parsed.parse(text, mid_line));
        self.text.copy_within(at..filled, 0);
        self.unparsed = filled - at;
        Ok(())
    }

    fn describe(&self, fault: &Fault) -> Error {
        match fault {
            Fault::Letter(_) if self.name.is_empty() => self.not_fasta(),
            _ => {
                Error::at_line(&self.label, self.lines_before_block + 1, fault.describe(&self.name))
            }
        }
    }

    fn not_fasta(&self) -> Error {
        Error::Input(format!(
            "{}: not FASTA, FASTQ or 2bit; the first two begin with a '>' or '@' header line, \
             in UTF-8 text that may be gzip, bgzip or zstd",
            self.label
        ))
    }
}
