//! The records of several files, in order.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::bytes::{BGZF_BLOCK, Bytes};
use super::fasta::Fasta;
use super::fastq::Fastq;
use super::lines::Lines;
use super::packed::is_two_bit;
use super::parse::unpadded;
use super::regions::Regions;
use super::sequences::Records;
use super::{Genome, Place, Sequences};
use crate::error::{Error, InFile, Result};
use crate::threads::Threads;

pub struct Files {
    paths: Vec<PathBuf>,
    skip_masked: bool,
    /// The number of files opened, the last of which gives `records`.
    opened: usize,
    records: Option<Box<dyn Records>>,
    position: u64,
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
            position: 0,
            threads: Threads::new(threads)?.into(),
            meter: ReadMeter { total: sizes.into_iter().sum(), taken: Arc::default() },
        })
    }

    pub fn meter(&self) -> ReadMeter {
        self.meter.clone()
    }

    fn open_file(&self, path: &Path) -> Result<Box<dyn Records>> {
        let (taken, threads) = (self.meter.taken.clone(), self.threads.clone());
        let (label, bytes, start) = begin(path, taken.clone(), &threads)?;
        Ok(match bytes {
            Bytes::Plain { .. } if is_two_bit(&start) => {
                Box::new(Regions::whole(Genome::open(path, self.skip_masked, 1)?, taken))
            }
            _ if is_two_bit(&start) => {
                return Err(Error::Input(format!(
                    "{label}: 2bit is read at many places, so it cannot be compressed or piped"
                )));
            }
            _ if unpadded(&start).starts_with(b"@") => {
                Box::new(Fastq::new(Lines::new(label, bytes, start, threads), self.skip_masked))
            }
            _ => Box::new(Fasta::new(label, bytes, start, threads, self.skip_masked)),
        })
    }
}

/// How far reading has come, in the files' own bytes.
#[derive(Clone)]
pub struct ReadMeter {
    /// Unknown if an input is a stream.
    pub total: Option<u64>,
    pub(super) taken: Arc<AtomicU64>,
}

impl ReadMeter {
    pub fn taken(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }
}

/// A file's name for messages, its bytes, and the first of them, which are taken already.
pub(super) fn begin(
    path: &Path,
    taken: Arc<AtomicU64>,
    threads: &Threads,
) -> Result<(String, Bytes, Vec<u8>)> {
    let label = if is_stdin(path) { "standard input".into() } else { path.display().to_string() };
    let file = (!is_stdin(path)).then(|| File::open(path)).transpose();
    let (mut bytes, mut start) =
        (file.and_then(|file| Bytes::open(file, taken)).in_file(&label)?, vec![0; BGZF_BLOCK]);
    let length = bytes.fill(&mut start, threads).in_file(&label)?;
    start.truncate(length);
    Ok((label, bytes, start))
}

/// Whether a file begins as one of sequences does.
pub fn holds_sequences(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let (.., start) = begin(path, Arc::default(), &Threads::new(1)?)?;
    Ok(is_two_bit(&start) || matches!(unpadded(&start), [b'>' | b'@', ..]))
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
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
        self.position = 0;
        loop {
            if let Some(records) = &mut self.records
                && records.advance()?
            {
                return Ok(true);
            }
            let Some(path) = self.paths.get(self.opened) else { return Ok(false) };
            self.records = Some(self.open_file(path)?);
            self.opened += 1;
        }
    }

    fn place(&self) -> Place<'_> {
        let name = self.records.as_ref().map_or("", |records| records.name());
        Place { input: self.opened.saturating_sub(1) as u32, name, position: self.position }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        self.records.as_mut().map_or(Ok(&[]), |records| records.bases())
    }

    fn consume(&mut self, count: usize) {
        if let Some(records) = &mut self.records {
            records.consume(count);
        }
        self.position += count as u64;
    }
}
