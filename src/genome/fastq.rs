//! One FASTQ file as a stream of records. Bases and qualities may be wrapped over several lines.

use super::letters::append_bases;
use super::lines::Lines;
use super::parse::{SyntaxFault, record_name};
use super::sequences::RecordReader;
use crate::error::Result;

pub struct Fastq {
    lines: Lines,
    skip_masked: bool,
    name: String,
    /// The number of this record's bases so far. It is `None` once the `+` line has ended them.
    length: Option<usize>,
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
            length: None,
            codes: Vec::new(),
            consumed: 0,
        }
    }

    /// Qualities may begin with `@` or `+`, so only their number shows where they end.
    fn skip_qualities(&mut self, bases: usize) -> Result<()> {
        let mut qualities = 0;
        while qualities < bases
            && let Some(line) = self.lines.next()?
        {
            qualities += line.len();
        }
        if qualities != bases {
            return Err(self.lines.fault(format!(
                "record {}: its {bases} bases do not have as many qualities",
                self.name
            )));
        }
        Ok(())
    }
}

impl RecordReader for Fastq {
    fn advance(&mut self) -> Result<bool> {
        while let count @ 1.. = self.bases()?.len() {
            self.consume(count);
        }
        let cause = loop {
            match self.lines.next()? {
                None => return Ok(false),
                Some([]) => {}
                Some([b'@', header @ ..]) => match record_name(header) {
                    Ok(name) => {
                        self.name = name.into();
                        self.length = Some(0);
                        return Ok(true);
                    }
                    Err(fault) => break fault.describe(&self.name),
                },
                Some(_) => {
                    break format!(
                        "after the record {}, expected a header that begins with '@'",
                        self.name
                    );
                }
            }
        };
        Err(self.lines.fault(cause))
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn bases(&mut self) -> Result<&[u8]> {
        while self.consumed == self.codes.len()
            && let Some(length) = self.length.take()
        {
            self.codes.clear();
            self.consumed = 0;
            match self.lines.next()? {
                None => {
                    return Err(self.lines.fault(format!(
                        "record {}: the file ends before its '+' line",
                        self.name
                    )));
                }
                Some([b'+', ..]) => self.skip_qualities(length)?,
                Some(line) => {
                    let appended = append_bases(line, self.skip_masked, &mut self.codes)
                        .map_err(|at| SyntaxFault::Letter(line[at]));
                    appended.map_err(|fault| self.lines.fault(fault.describe(&self.name)))?;
                    self.length = Some(length + self.codes.len());
                }
            }
        }
        Ok(&self.codes[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}
