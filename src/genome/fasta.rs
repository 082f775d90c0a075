//! One FASTA file as a stream of records. Its [`FastaBlocks`] come parsed, but for the text where two meet.

use std::sync::Arc;

use super::blocks::{FastaBlock, FastaBlocks};
use super::parse::{Cut, MAX_HEADER, SyntaxFault};
use super::repeats::RepeatFinder;
use super::sequences::Records;
use super::{Bases, ReadAhead};
use crate::error::{Error, InFile, Result};
use crate::input::{Bytes, PORTION};
use crate::interrupt;
use crate::threads::Threads;

pub struct Fasta {
    label: String,
    blocks: FastaBlocks,
    skip_masked: bool,
    /// The text after the last that was parsed, and whether it begins within a line of bases.
    unparsed: Vec<u8>,
    mid_line: bool,
    /// The block being read, and its next code and header.
    block: Arc<FastaBlock>,
    code: usize,
    header: usize,
    /// The block that follows, while the text before its body is read.
    following: Option<FastaBlock>,
    /// Whether the block being read is the last.
    ended: bool,
    lines_before_block: u64,
    /// Empty before the first record.
    name: String,
    repeats: RepeatFinder,
}

impl Fasta {
    pub fn new(
        label: String,
        bytes: Bytes,
        threads: Arc<Threads>,
        skip_masked: bool,
        repeats: RepeatFinder,
    ) -> Self {
        Self {
            label,
            blocks: FastaBlocks::new(bytes, threads, skip_masked),
            skip_masked,
            unparsed: Vec::new(),
            mid_line: false,
            block: Arc::default(),
            code: 0,
            header: 0,
            following: None,
            ended: false,
            lines_before_block: 0,
            name: String::new(),
            repeats,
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
        let parsed = &self.block.parsed;
        let Some((_, name)) = parsed.headers.get(self.header) else {
            return match self.name.is_empty() {
                true => {
                    Err(Error::Input(format!("{}: the input holds no FASTA record", self.label)))
                }
                false => Ok(false),
            };
        };
        parsed.names[name.clone()].clone_into(&mut self.name);
        self.repeats.add(&self.name, &self.label);
        self.header += 1;
        Ok(true)
    }

    fn bases(&mut self) -> Result<&[u8]> {
        let end = self.end_of_bases()?;
        Ok(&self.block.parsed.codes[self.code..end])
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        let end = self.end_of_bases()?;
        let codes = &self.block.parsed.codes;
        // A batch keeps the blocks that it refers to, and would need very many that hold few bases.
        Ok(match codes.len() < PORTION / 8 {
            true => Bases::Lent(&codes[self.code..end]),
            false => Bases::Parsed(&self.block, self.code..end),
        })
    }

    fn read_ahead(&self) -> Option<Arc<ReadAhead>> {
        Some(self.blocks.ahead.clone())
    }

    fn consume(&mut self, count: usize) {
        self.code += count;
    }
}

impl Fasta {
    /// Moves on to a block that has more of this record or its end, and returns where its codes end.
    fn end_of_bases(&mut self) -> Result<usize> {
        loop {
            let parsed = &self.block.parsed;
            if let Some((codes_before, _)) = parsed.headers.get(self.header) {
                return Ok(*codes_before);
            }
            if self.code < parsed.codes.len() {
                return Ok(parsed.codes.len());
            }
            if let Some(fault) = &parsed.fault {
                return Err(self.describe(fault));
            }
            if self.ended {
                return Ok(self.code);
            }
            self.lines_before_block += parsed.lines;
            self.block = self.next_block()?.into();
            self.code = 0;
            self.header = 0;
        }
    }

    fn next_block(&mut self) -> Result<FastaBlock> {
        if let Some(block) = self.following.take() {
            self.unparsed.extend_from_slice(&block.text[block.body.end..]);
            self.mid_line = block.ends_mid_line;
            return Ok(block);
        }
        interrupt::check()?;
        let Some(block) = self.blocks.next().in_file(&self.label)? else {
            self.ended = true;
            return Ok(self.parse(self.unparsed.len()));
        };
        self.unparsed.extend_from_slice(&block.text[..block.body.start]);
        let within_bases = Cut { length: self.unparsed.len(), mid_line: true };
        let guessed_wrong =
            block.guessed && Cut::near_end(&self.unparsed, self.mid_line) != within_bases;
        if !guessed_wrong && !block.body.is_empty() {
            self.following = Some(block);
            return Ok(self.parse(self.unparsed.len()));
        }

        self.unparsed.extend_from_slice(&block.text[block.body.start..]);
        let cut = Cut::near_end(&self.unparsed, self.mid_line);
        // What is left is a header. One that is too long is parsed now, to have it refused.
        let too_long = self.unparsed.len() - cut.length > 2 * MAX_HEADER;
        let block = self.parse(if too_long { self.unparsed.len() } else { cut.length });
        self.mid_line = cut.mid_line;
        Ok(block)
    }

    /// Takes the first `length` bytes of the unparsed text.
    fn parse(&mut self, length: usize) -> FastaBlock {
        let block = FastaBlock::whole(&self.unparsed[..length], self.mid_line, self.skip_masked);
        self.unparsed.drain(..length);
        block
    }

    fn describe(&self, fault: &SyntaxFault) -> Error {
        match fault {
            SyntaxFault::Letter(_) if self.name.is_empty() => self.not_fasta(),
            _ => {
                let line = self.lines_before_block + self.block.parsed.lines + 1;
                Error::at_line(&self.label, line, fault.describe(&self.name))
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
