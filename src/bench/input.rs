//! The sequences that a benchmark reads, again and again.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use crate::disk::is_stream;
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, InFile, Result, refuse};
use crate::genome::sample::sample;
use crate::genome::{Bases, Files, Place, ReadAhead, Sequences};

/// One copy of the sample takes a few milliseconds, which is too short to time.
const SAMPLE_COPIES: usize = 100;

pub struct BenchInput {
    pub name: String,
    path: PathBuf,
    _temporary: Option<NamedTempFile>,
}

impl BenchInput {
    pub fn new(fasta: Option<&Path>) -> Result<Self> {
        match fasta {
            Some(path) if is_stream(path) => {
                refuse("a benchmark reads its input many times, so it needs a file")
            }
            Some(path) => {
                Ok(Self { name: path.display().to_string(), path: path.into(), _temporary: None })
            }
            None => {
                let mut file = NamedTempFile::new().in_file("a temporary file")?;
                file.write_all(&sample().repeat(SAMPLE_COPIES)).in_file("a temporary file")?;
                let name = format!("the bundled hg38 slice, {SAMPLE_COPIES} times");
                Ok(Self { name, path: file.path().into(), _temporary: Some(file) })
            }
        }
    }

    pub fn open(&self, bases: u64, threads: usize) -> Result<Excerpt> {
        Ok(Excerpt {
            files: Files::open(std::slice::from_ref(&self.path), false, threads)?,
            left: bases,
            begun: false,
        })
    }

    /// The first bases, with the records run together.
    pub fn codes(&self, bases: usize) -> Result<Vec<u8>> {
        let mut excerpt = self.open(bases as u64, 1)?;
        let mut codes = Vec::new();
        while excerpt.advance()? {
            excerpt.read(u64::MAX, &mut |bases| codes.extend(bases))?;
        }
        if codes.is_empty() {
            return Err(Error::input(format!("{}: there is no known base to time", self.name)));
        }
        Ok(codes)
    }

    pub fn letters(&self, bases: usize) -> Result<Vec<u8>> {
        Ok(dna::letters(&self.codes(bases)?))
    }
}

/// A limited number of bases, from the first known one. A chromosome begins with so many unknown
/// bases that a slow engine would be timed on nothing else.
pub struct Excerpt {
    files: Files,
    left: u64,
    begun: bool,
}

impl Sequences for Excerpt {
    fn advance(&mut self) -> Result<bool> {
        if self.left == 0 || !self.files.advance()? {
            return Ok(false);
        }
        while !self.begun
            && let bases @ [_, ..] = self.files.bases()?
        {
            let unknown = bases.iter().take_while(|&&code| code == UNKNOWN).count();
            self.begun = unknown < bases.len();
            self.files.consume(unknown);
        }
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        self.files.place()
    }

    fn bases(&mut self) -> Result<&[u8]> {
        let bases = self.files.bases()?;
        Ok(&bases[..self.left.min(bases.len() as u64) as usize])
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        Ok(self.files.locate_bases()?.first(self.left))
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.files.read_ahead()
    }

    fn consume(&mut self, count: usize) {
        self.left -= count as u64;
        self.files.consume(count);
    }
}
