//! One FASTQ file as a stream of records. Bases and qualities may be wrapped over several lines.

use super::letters::append_bases;
use super::lines::Lines;
use super::parse::{describe_letter, record_name};
use super::{Place, Position, Sequences};
use crate::error::{Error, Result};

pub struct Fastq {
    lines: Lines,
    skip_masked: bool,
    name: String,
    /// The number of this record's bases so far, and whether its `+` line is still to come.
    length: usize,
    is_in_bases: bool,
    /// The codes of the last line of bases, and how many of them the caller has consumed.
    codes: Vec<u8>,
    consumed: usize,
}

impl Fastq {
    pub fn new(lines: Lines, skip_masked: bool) -> Self {
        Self {
            lines,
            skip_masked,
            name: String::new(),
            length: 0,
            is_in_bases: false,
            codes: Vec::new(),
            consumed: 0,
        }
    }

    /// Qualities may begin with `@` or `+`, so only their number shows where they end.
    fn skip_qualities(&mut self) -> Result<()> {
        let bases = self.length;
        let mut qualities = 0;
        while qualities < bases
            && let Some(line) = self.lines.next()?
        {
            qualities += line.len();
        }
        if qualities != bases {
            return Err(self.fault(&format!("its {bases} bases do not have as many qualities")));
        }
        Ok(())
    }

    fn fault(&self, cause: &str) -> Error {
        self.lines.fault(format!("record {}: {cause}", self.name))
    }
}

impl Sequences for Fastq {
    fn advance(&mut self) -> Result<bool> {
        self.skip(u64::MAX)?;
        let name = loop {
            match self.lines.next()? {
                None => return Ok(false),
                Some([]) => {}
                Some([b'@', header @ ..]) => {
                    break record_name(header).map_err(|fault| fault.describe(&self.name));
                }
                Some(_) => {
                    let expected = "expected a header that begins with '@'";
                    break Err(format!("after the record {}, {expected}", self.name));
                }
            }
        };
        self.name = name.map(String::from).map_err(|cause| self.lines.fault(cause))?;
        self.length = 0;
        self.is_in_bases = true;
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        let passed = self.length - (self.codes.len() - self.consumed);
        Place::new(0, &self.name, Position::Forward(passed as u64))
    }

    fn bases(&mut self) -> Result<&[u8]> {
        while self.consumed == self.codes.len() && std::mem::take(&mut self.is_in_bases) {
            self.codes.clear();
            self.consumed = 0;
            match self.lines.next()? {
                None => return Err(self.fault("the file ends before its '+' line")),
                Some([b'+', ..]) => self.skip_qualities()?,
                Some(line) => {
                    let appended = append_bases(line, self.skip_masked, &mut self.codes)
                        .map_err(|at| describe_letter(line[at]));
                    self.length += self.codes.len();
                    appended.map_err(|cause| self.fault(&cause))?;
                    self.is_in_bases = true;
                }
            }
        }
        Ok(&self.codes[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}
