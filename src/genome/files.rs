//! The records of several files, in order.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::fasta::Fasta;
use super::fastq::Fastq;
use super::lines::Lines;
use super::packed::is_two_bit;
use super::parse::unpadded;
use super::regions::Regions;
use super::repeats::{RepeatFinder, Repeats};
use super::sequences::Records;
use super::{Bases, Genome, Place, Position, ReadAhead, Sequences};
use crate::error::{Error, InFile, Result};
use crate::input::{self, is_stdin};
use crate::threads::Threads;

pub struct Files {
    paths: Vec<PathBuf>,
    skip_masked: bool,
    /// The number of files opened, the last of which gives `records`.
    opened: usize,
    records: Option<Box<dyn Records>>,
    position: Position,
    threads: Arc<Threads>,
    meter: ReadMeter,
}

impl Files {
    /// `-` is standard input. A missing file is reported here, before any work is done.
    pub fn open(paths: &[PathBuf], skip_masked: bool, threads: usize) -> Result<Self> {
        if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err(Error::Setting("standard input ('-') can be read only once".into()));
        }
        let sizes: Vec<Option<u64>> =
            paths.iter().map(|path| file_size(path)).collect::<Result<_>>()?;
        Ok(Self {
            paths: paths.into(),
            opened: 0,
            skip_masked,
            records: None,
            position: Position::START,
            threads: Threads::new(threads)?.into(),
            meter: ReadMeter {
                total: sizes.into_iter().sum(),
                taken: Arc::default(),
                repeats: Arc::default(),
            },
        })
    }

    pub fn meter(&self) -> ReadMeter {
        self.meter.clone()
    }

    /// Opens the next file, and tells whether there was one.
    fn open_next(&mut self) -> Result<bool> {
        let Some(path) = self.paths.get(self.opened) else { return Ok(false) };
        self.records = Some(self.open_file(path)?);
        self.opened += 1;
        Ok(true)
    }

    fn open_file(&self, path: &Path) -> Result<Box<dyn Records>> {
        let taken = self.meter.taken.clone();
        let threads = self.threads.clone();
        let label = input::label(path);
        let mut bytes = input::open(path, taken.clone(), threads.count())?;
        let is_plain_file = bytes.is_plain_file();
        let start = bytes.start().in_file(&label)?;
        if is_two_bit(start) && !is_plain_file {
            return Err(Error::Input(format!(
                "{label}: 2bit is read at many places, so it cannot be compressed or piped"
            )));
        }
        Ok(if is_two_bit(start) {
            Box::new(Regions::whole(Genome::open(path, self.skip_masked, 1)?, taken))
        } else if unpadded(start).starts_with(b"@") {
            Box::new(Fastq::new(Lines::new(label, bytes, threads), self.skip_masked))
        } else {
            let repeats = RepeatFinder::new(self.meter.repeats.clone());
            Box::new(Fasta::new(label, bytes, threads, self.skip_masked, repeats))
        })
    }
}

/// How far reading has come, in the files' own bytes, and what it has found amiss.
#[derive(Clone)]
pub struct ReadMeter {
    /// Unknown if an input is a stream.
    pub total: Option<u64>,
    pub(super) taken: Arc<AtomicU64>,
    repeats: Arc<Repeats>,
}

impl ReadMeter {
    pub fn taken(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }

    pub fn warning(&self) -> Option<String> {
        self.repeats.warning()
    }

    /// A guess at the bases still to come, when `done` have been dealt with. A stream is taken to be
    /// half over.
    pub fn bases_left(&self, done: u64) -> u64 {
        let Some(total) = self.total else { return done };
        let taken = self.taken();
        let bases_per_byte = (done as f64 / taken.max(1) as f64).max(1.0);
        (total.saturating_sub(taken) as f64 * bases_per_byte) as u64
    }
}

/// Whether a file begins as one of sequences does.
pub fn holds_sequences(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut bytes = input::open(path, Arc::default(), 1)?;
    let start = bytes.start().in_file(path.display())?;
    Ok(is_two_bit(start) || matches!(unpadded(start), [b'>' | b'@', ..]))
}

fn file_size(path: &Path) -> Result<Option<u64>> {
    if is_stdin(path) {
        return Ok(None);
    }
    let size = path.metadata().and_then(|metadata| match metadata.is_dir() {
        true => Err(io::Error::from(ErrorKind::IsADirectory)),
        false => Ok(metadata.is_file().then_some(metadata.len())),
    });
    size.in_file(path.display())
}

impl Sequences for Files {
    fn advance(&mut self) -> Result<bool> {
        self.position = Position::START;
        loop {
            if let Some(records) = &mut self.records
                && records.advance()?
            {
                return Ok(true);
            }
            if !self.open_next()? {
                return Ok(false);
            }
        }
    }

    fn place(&self) -> Place<'_> {
        let name = self.records.as_ref().map_or("", |records| records.name());
        Place { input: self.opened.saturating_sub(1) as u32, name, position: self.position }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        self.records.as_mut().map_or(Ok(&[]), |records| records.bases())
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        self.records.as_mut().map_or(Ok(Bases::Lent(&[])), |records| records.locate_bases())
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        if self.records.is_none() {
            self.open_next()?;
        }
        Ok(self.records.as_ref().and_then(|records| records.read_ahead()))
    }

    fn consume(&mut self, count: usize) {
        if let Some(records) = &mut self.records {
            records.consume(count);
        }
        self.position = self.position.after(count as u64);
    }
}
