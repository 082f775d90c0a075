//! The inputs of a run, and how they are cut into sequences.

use std::fs::File;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use clap::Args;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::{Files, ReadMeter, Sequences, Windows};
use crate::error::{Error, InFile, Result};
use crate::threads::Threads;

#[derive(Clone, Default, Args)]
pub struct Source {
    /// FASTA files, plain, gzip or bgzip; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Make every N bases of a record a sequence of their own
    #[arg(long, value_name = "N")]
    pub window: Option<NonZeroU64>,
}

impl Source {
    /// The whole records of some files.
    pub fn of(inputs: &[impl AsRef<Path>]) -> Self {
        Self { inputs: inputs.iter().map(|path| path.as_ref().into()).collect(), ..Self::default() }
    }

    pub fn open(&self, threads: usize) -> Result<(Box<dyn Sequences>, ReadMeter)> {
        let files = Files::open(&self.inputs, threads)?;
        let (meter, mut sequences) = (files.meter(), Box::new(files) as Box<dyn Sequences>);
        if let Some(size) = self.window {
            sequences = Box::new(Windows::new(sequences, size));
        }
        Ok((sequences, meter))
    }

    /// Changes with the files' content and with how they are cut. A stream has none.
    pub fn fingerprint(&self, threads: usize) -> Result<Option<String>> {
        const BLOCK: u64 = 1 << 18;
        let (threads, mut hash) = (Threads::new(threads)?, Xxh3::new());
        hash.update(&self.window.map_or(0, NonZeroU64::get).to_le_bytes());
        for path in &self.inputs {
            let label = path.display();
            if path == Path::new("-") || !path.metadata().in_file(&label)?.is_file() {
                return Ok(None);
            }
            let file = File::open(path).in_file(&label)?;
            let size = file.metadata().in_file(&label)?.len();
            hash.update(&size.to_le_bytes());
            for block in threads.map((0..size).step_by(BLOCK as usize).collect(), |at| {
                let mut bytes = vec![0; BLOCK.min(size - at) as usize];
                file.read_exact_at(&mut bytes, at).map(|()| xxh3_128(&bytes))
            }) {
                hash.update(&block.in_file(&label)?.to_le_bytes());
            }
        }
        Ok(Some(format!("{:032x}", hash.digest128())))
    }

    /// The fingerprint, for a `purpose` that reads the input more than once.
    pub fn fingerprint_for(&self, purpose: &str, threads: usize) -> Result<String> {
        self.fingerprint(threads)?.ok_or_else(|| {
            Error::Setting(format!(
                "{purpose} reads its input again, so it needs files, not a pipe"
            ))
        })
    }
}

/// The numbers of A, C, G and T in the sequences whose input passes `counted`.
pub fn count_bases(source: &mut dyn Sequences, counted: impl Fn(u32) -> bool) -> Result<[u64; 4]> {
    let mut counts = [0; 4];
    while source.advance()? {
        if counted(source.place().input) {
            source.read(u64::MAX, &mut |codes| {
                for (count, code) in counts.iter_mut().zip(0..) {
                    *count += memchr::memchr_iter(code, codes).count() as u64;
                }
            })?;
        }
    }
    Ok(counts)
}
