//! One FASTA file as a stream of records. Its [`FastaBlocks`] arrive already parsed, except for the
//! text where two of them meet, which is parsed here.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::blocks::{FastaBlock, FastaBlocks};
use super::cases::Cases;
use super::parse::{Cut, MAX_HEADER, SyntaxFault};
use super::{Bases, Place, Position, ReadAhead, Sequences};
use crate::error::{Error, InFile, Result};
use crate::input::PORTION;
use crate::interrupt;
use crate::threads::lock;

/// The most names that are remembered of one file, so that memory stays bounded.
const MAX_NAMES: usize = 1 << 18;

pub struct Fasta {
    label: String,
    blocks: FastaBlocks,
    /// The text between the bodies of two blocks, until it can be parsed.
    unparsed: Vec<u8>,
    /// Whether `unparsed` begins within a line of bases.
    mid_line: bool,
    /// The block being read, and the indices of its next code and its next header.
    block: Arc<FastaBlock>,
    next_code: usize,
    next_header: usize,
    /// A parsed block that must wait until the text before its body has been read.
    following: Option<FastaBlock>,
    /// Whether the block being read is the last.
    ended: bool,
    lines_before_block: u64,
    /// The current record's name. It is empty until the first header has been read.
    name: String,
    chromosome: String,
    position: Position,
    /// The hashes of the names so far. A name that comes twice makes rows of the output ambiguous.
    names_seen: FxHashSet<u64>,
    /// The records that repeat a name, in all the files of a run.
    duplicates: Arc<Mutex<Cases>>,
}

impl Fasta {
    pub fn new(label: String, blocks: FastaBlocks, duplicates: Arc<Mutex<Cases>>) -> Self {
        Self {
            label,
            blocks,
            unparsed: Vec::new(),
            mid_line: false,
            block: Arc::default(),
            next_code: 0,
            next_header: 0,
            following: None,
            ended: false,
            lines_before_block: 0,
            name: String::new(),
            chromosome: String::new(),
            position: Position::START,
            names_seen: FxHashSet::default(),
            duplicates,
        }
    }
}

impl Sequences for Fasta {
    fn place(&self) -> Place<'_> {
        Place::new(0, &self.name, self.position)
    }

    fn chromosome(&self) -> Option<&str> {
        (!self.chromosome.is_empty()).then_some(&self.chromosome)
    }

    fn advance(&mut self) -> Result<bool> {
        while let count @ 1.. = self.bases()?.len() {
            if self.name.is_empty() {
                return Err(self.not_fasta());
            }
            self.consume(count);
        }
        let parsed = &self.block.parsed;
        let Some(header) = parsed.headers.get(self.next_header) else {
            if self.name.is_empty() {
                return Err(Error::input(format!(
                    "{}: the input holds no FASTA record",
                    self.label
                )));
            }
            return Ok(false);
        };
        parsed.names[header.name.clone()].clone_into(&mut self.name);
        parsed.names[header.chromosome.clone()].clone_into(&mut self.chromosome);
        self.next_header += 1;
        self.position = Position::START;
        let hash = xxh3_64(self.name.as_bytes());
        if self.names_seen.contains(&hash) {
            lock(&self.duplicates).add(|| format!("{} in {}", self.name, self.label));
        } else if self.names_seen.len() < MAX_NAMES {
            self.names_seen.insert(hash);
        }
        Ok(true)
    }

    fn bases(&mut self) -> Result<&[u8]> {
        let end = self.end_of_bases()?;
        Ok(&self.block.parsed.codes[self.next_code..end])
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        let end = self.end_of_bases()?;
        let codes = &self.block.parsed.codes;
        // A claim keeps alive every block that it refers to. If blocks hold few bases, that would
        // be very many, so the bases of such a block are copied instead.
        if codes.len() < PORTION / 8 {
            Ok(Bases::Borrowed(&codes[self.next_code..end]))
        } else {
            Ok(Bases::Parsed(&self.block, self.next_code..end))
        }
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        Ok(Some(self.blocks.ahead.clone()))
    }

    fn consume(&mut self, count: usize) {
        self.next_code += count;
        self.position = self.position.after(count as u64);
    }
}

impl Fasta {
    /// Moves on until the current block has more of this record's bases, or the record has ended.
    /// Returns where the record's codes end in that block.
    fn end_of_bases(&mut self) -> Result<usize> {
        loop {
            let parsed = &self.block.parsed;
            if let Some(header) = parsed.headers.get(self.next_header) {
                return Ok(header.codes_before);
            }
            if self.next_code < parsed.codes.len() {
                return Ok(parsed.codes.len());
            }
            if let Some(fault) = &parsed.fault {
                return Err(self.describe(fault));
            }
            if self.ended {
                return Ok(self.next_code);
            }
            self.lines_before_block += parsed.lines;
            self.block = self.next_block()?.into();
            self.next_code = 0;
            self.next_header = 0;
        }
    }

    /// The next parsed text, in the file's order: either a block's body, or the text between two
    /// bodies.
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
        let assumption_failed =
            block.assumed_bases && Cut::near_end(&self.unparsed, self.mid_line) != within_bases;
        if !assumption_failed && !block.body.is_empty() {
            self.following = Some(block);
            return Ok(self.parse(self.unparsed.len()));
        }

        // The body is empty, or was parsed on a wrong assumption, so the whole block is parsed
        // here.
        self.unparsed.extend_from_slice(&block.text[block.body.start..]);
        let cut = Cut::near_end(&self.unparsed, self.mid_line);
        // After the cut there may be an unfinished header. If that is already far over the limit,
        // it is parsed now, which reports the error before it can fill the memory.
        let too_long = self.unparsed.len() - cut.length > 2 * MAX_HEADER;
        let block = self.parse(if too_long { self.unparsed.len() } else { cut.length });
        self.mid_line = cut.mid_line;
        Ok(block)
    }

    /// Parses the first `length` bytes of the unparsed text, and removes them from it.
    fn parse(&mut self, length: usize) -> FastaBlock {
        let block = self.blocks.parse_whole(&self.unparsed[..length], self.mid_line);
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
        Error::input(format!(
            "{}: not FASTA, FASTQ or 2bit; the first two begin with a '>' or '@' header line, \
             in UTF-8 text that may be gzip, bgzip or zstd",
            self.label
        ))
    }
}
