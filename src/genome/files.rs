//! The records of several files, in order.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::bytes::{BGZF_BLOCK, Bytes};
use super::fasta::Fasta;
use super::parse::begins_header;
use super::{Place, Sequences};
use crate::error::{Error, InFile, Result};
use crate::threads::Threads;

pub struct Files {
    paths: Vec<PathBuf>,
    /// The number of files opened, the last of which is `fasta`.
    opened: usize,
    fasta: Option<Fasta>,
    position: u64,
    threads: Threads,
    meter: ReadMeter,
}

impl Files {
    /// `-` is standard input. A missing file is reported here, before any work is done.
    pub fn open(paths: &[PathBuf], threads: usize) -> Result<Self> {
        if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err(Error::Setting("standard input ('-') can be read only once".into()));
        }
        let sizes: Vec<Option<u64>> =
            paths.iter().map(|path| file_size(path)).collect::<Result<_>>()?;
        Ok(Self {
            paths: paths.into(),
            opened: 0,
            fasta: None,
            position: 0,
            threads: Threads::new(threads)?,
            meter: ReadMeter { total: sizes.into_iter().sum(), taken: Arc::default() },
        })
    }

    pub fn meter(&self) -> ReadMeter {
        self.meter.clone()
    }
}

/// How far reading has come, in the files' own bytes.
#[derive(Clone)]
pub struct ReadMeter {
    /// Unknown if an input is a stream.
    pub total: Option<u64>,
    taken: Arc<AtomicU64>,
}

impl ReadMeter {
    pub fn taken(&self) -> u64 {
        self.taken.load(Ordering::Relaxed)
    }
}

/// Whether a file begins as one of sequences does.
pub fn holds_sequences(path: &Path) -> Result<bool> {
    let mut text = vec![0; BGZF_BLOCK];
    let bytes = File::open(path).and_then(|file| Bytes::open(Some(file), Arc::default()));
    let length = bytes.in_file(path.display())?.fill(&mut text, &Threads::new(1)?);
    Ok(begins_header(&text[..length.in_file(path.display())?]))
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
            if let Some(fasta) = &mut self.fasta
                && fasta.advance(&self.threads)?
            {
                return Ok(true);
            }
            let Some(path) = self.paths.get(self.opened) else { return Ok(false) };
            let (label, file) = match is_stdin(path) {
                true => ("standard input".into(), None),
                false => {
                    (path.display().to_string(), Some(File::open(path).in_file(path.display())?))
                }
            };
            let bytes = Bytes::open(file, self.meter.taken.clone()).in_file(&label)?;
            self.fasta = Some(Fasta::new(label, bytes));
            self.opened += 1;
        }
    }

    fn place(&self) -> Place<'_> {
        let name = self.fasta.as_ref().map_or("", Fasta::name);
        Place { input: self.opened.saturating_sub(1) as u32, name, position: self.position }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        self.fasta.as_mut().map_or(Ok(&[]), |fasta| fasta.bases(&self.threads))
    }

    fn consume(&mut self, count: usize) {
        if let Some(fasta) = &mut self.fasta {
            fasta.consume(count);
        }
        self.position += count as u64;
    }
}
