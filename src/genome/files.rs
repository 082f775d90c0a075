//! The records of several files, in order.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::blocks::FastaBlocks;
use super::cases::Cases;
use super::fasta::Fasta;
use super::fastq::Fastq;
use super::lines::Lines;
use super::packed::is_two_bit;
use super::regions::Regions;
use super::{Bases, Genome, InMemory, Place, ReadAhead, Sequences};
use crate::error::{Error, InFile, Result};
use crate::input::text::unpadded;
use crate::input::{self, is_stdin};
use crate::message::Message;
use crate::threads::{Threads, lock};

/// The records of several files, as one stream. Each file's format is recognised from its content.
pub struct Files {
    paths: Vec<PathBuf>,
    skip_masked: bool,
    /// The number of files opened so far. `records` reads the last of them, and is empty before the first.
    opened: usize,
    records: Box<dyn Sequences>,
    threads: Arc<Threads>,
    meter: ReadMeter,
}

impl Files {
    /// `-` is standard input. A missing file is reported here, before any work is done.
    pub fn open(paths: &[PathBuf], skip_masked: bool, threads: usize) -> Result<Self> {
        let sizes: Vec<Option<u64>> =
            paths.iter().map(|path| file_size(path)).collect::<Result<_>>()?;
        Ok(Self {
            paths: paths.into(),
            opened: 0,
            skip_masked,
            records: Box::new(InMemory::new(&[])),
            threads: Threads::new(threads)?.into(),
            meter: ReadMeter { total: sizes.into_iter().sum(), ..ReadMeter::default() },
        })
    }

    pub fn meter(&self) -> ReadMeter {
        self.meter.clone()
    }

    /// Opens the next file, and tells whether there was one.
    fn open_next(&mut self) -> Result<bool> {
        let Some(path) = self.paths.get(self.opened) else { return Ok(false) };
        self.records = self.open_file(path)?;
        self.opened += 1;
        Ok(true)
    }

    fn open_file(&self, path: &Path) -> Result<Box<dyn Sequences>> {
        let taken = self.meter.taken.clone();
        let threads = self.threads.clone();
        let label = input::label(path);
        let mut bytes = input::open(path, taken.clone(), threads.count())?;
        let is_plain_file = bytes.is_plain_file();
        let start = bytes.start().in_file(&label)?;
        if is_two_bit(start) && !is_plain_file {
            return Err(Error::input(format!(
                "{label}: 2bit is read at many places, so it cannot be compressed or piped"
            )));
        }
        Ok(if is_two_bit(start) {
            Box::new(Regions::whole(Genome::of_two_bit(path, self.skip_masked, true)?, taken))
        } else if unpadded(start).starts_with(b"@") {
            Box::new(Fastq::new(Lines::new(label, bytes, threads), self.skip_masked))
        } else {
            let blocks = FastaBlocks::new(bytes, threads, self.skip_masked);
            Box::new(Fasta::new(label, blocks, self.meter.duplicates.clone()))
        })
    }
}

/// Lets other threads see how far reading has come, and any warning about the input. Progress is
/// counted in bytes of the files as they are stored, so before they are decompressed.
#[derive(Clone, Default)]
pub struct ReadMeter {
    /// The bytes in all the files. It is unknown if an input is a pipe.
    pub total: Option<u64>,
    /// Whether regions are read, and their file gives none.
    pub has_no_regions: bool,
    /// A rough guess at the bases that will be read, or zero if there is none.
    pub expected_bases: usize,
    pub(super) taken: Arc<AtomicU64>,
    duplicates: Arc<Mutex<Cases>>,
    warnings: Arc<Mutex<Vec<Message>>>,
}

impl ReadMeter {
    /// For one file of any kind, with the counter to give to [`input::open`].
    pub fn of_file(path: &Path) -> Result<(Self, Arc<AtomicU64>)> {
        Ok(Self::of_bytes(file_size(path)?))
    }

    /// For so many bytes, with the counter of those that have been read.
    pub fn of_bytes(total: Option<u64>) -> (Self, Arc<AtomicU64>) {
        let meter = Self { total, ..Self::default() };
        let taken = meter.taken.clone();
        (meter, taken)
    }

    /// The bytes read so far.
    pub fn taken(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }

    /// What a user should be told, once the input has been read.
    pub fn warnings(&self) -> Vec<Message> {
        let repeat = "record(s) have the name of an earlier one in their file";
        let mut warnings = lock(&self.warnings).clone();
        warnings.extend(lock(&self.duplicates).warning(repeat).map(Message::from));
        warnings
    }

    pub(super) fn warn(&self, warnings: impl IntoIterator<Item: Into<Message>>) {
        lock(&self.warnings).extend(warnings.into_iter().map(Into::into));
    }

    /// A guess at the bases still to come, when `done` have been dealt with. The size of a pipe is
    /// unknown, so it is assumed to hold as many again.
    pub fn bases_left(&self, done: u64) -> u64 {
        let Some(total) = self.total else { return done };
        let taken = self.taken();
        let bases_per_byte = (done as f64 / taken.max(1) as f64).max(1.0);
        (total.saturating_sub(taken) as f64 * bases_per_byte) as u64
    }
}

/// Whether a file begins as FASTA, FASTQ or 2bit does.
pub fn holds_sequences(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut bytes = input::open(path, Arc::default(), 1)?;
    let start = bytes.start().in_file(path.display())?;
    Ok(is_two_bit(start) || matches!(unpadded(start), [b'>' | b'@', ..]))
}

/// The size of a regular file, or `None` for a pipe or a device.
pub(super) fn file_size(path: &Path) -> Result<Option<u64>> {
    if is_stdin(path) {
        return Ok(None);
    }
    let metadata = path.metadata().in_file(path.display())?;
    if metadata.is_dir() {
        return Err(io::Error::from(ErrorKind::IsADirectory)).in_file(path.display());
    }
    Ok(metadata.is_file().then_some(metadata.len()))
}

impl Sequences for Files {
    fn advance(&mut self) -> Result<bool> {
        while !self.records.advance()? {
            if !self.open_next()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        Place { input: self.opened.saturating_sub(1) as u32, ..self.records.place() }
    }

    fn chromosome(&self) -> Option<&str> {
        self.records.chromosome()
    }

    fn bases(&mut self) -> Result<&[u8]> {
        self.records.bases()
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        self.records.locate_bases()
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        if self.opened == 0 {
            self.open_next()?;
        }
        self.records.read_ahead()
    }

    fn consume(&mut self, count: usize) {
        self.records.consume(count);
    }
}
