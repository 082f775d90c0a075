//! A hash that changes with the content of a run's input files, and with how they are cut.

use std::fs::File;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::{RegionEdits, Source};
use crate::error::{InFile, Result, refuse};
use crate::input::is_stdin;
use crate::interrupt;
use crate::message::{Message, message};
use crate::threads::Threads;

/// A fingerprint that a thread may still be working out. Dropping it stops that thread.
#[derive(Default)]
pub struct Fingerprint {
    /// Unset while the thread works, and then set to `None` if a file could not be read.
    value: Arc<OnceLock<Option<String>>>,
    unwanted: Arc<AtomicBool>,
}

impl Fingerprint {
    pub fn known(value: String) -> Self {
        let fingerprint = Self::default();
        fingerprint.value.get_or_init(|| Some(value));
        fingerprint
    }

    /// The value, if it is ready.
    pub fn get(&self) -> Option<&str> {
        self.value.get()?.as_deref()
    }

    /// Waits for the value. There is none if a file could not be read.
    pub fn wait(&self) -> Option<&str> {
        self.value.wait().as_deref()
    }
}

impl Drop for Fingerprint {
    fn drop(&mut self) {
        self.unwanted.store(true, Ordering::Relaxed);
    }
}

impl Source {
    /// Fails if an input is a stream, which `purpose` could not read twice.
    pub fn require_files(&self, purpose: impl Into<Message>) -> Result<()> {
        if self.has_only_files()? {
            return Ok(());
        }
        refuse(message!("{} reads its input again, so it needs files, not a pipe", purpose))
    }

    /// The fingerprint, for a `purpose` that cannot begin without it.
    pub fn fingerprint_for(&self, purpose: impl Into<Message>, threads: usize) -> Result<String> {
        self.require_files(purpose)?;
        self.hash(threads, &AtomicBool::new(false))
    }

    /// Starts to work out the fingerprint on a thread of its own. There is none if an input is a
    /// pipe.
    pub fn begin_fingerprint(&self) -> Result<Option<Fingerprint>> {
        if !self.has_only_files()? {
            return Ok(None);
        }
        let fingerprint = Fingerprint::default();
        let source = self.clone();
        let value = fingerprint.value.clone();
        let unwanted = fingerprint.unwanted.clone();
        // An error can be dropped here, because the run reads the same files and will report it.
        let work = move || value.set(source.hash(1, &unwanted).ok());
        thread::Builder::new().spawn(work).in_file("starting threads")?;
        Ok(Some(fingerprint))
    }

    fn has_only_files(&self) -> Result<bool> {
        for path in self.named_files() {
            if is_stdin(path) || !path.metadata().in_file(path.display())?.is_file() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stores keep this value, so the way it is computed must never change. Setting `unwanted`
    /// stops the work early, with an error.
    fn hash(&self, threads: usize, unwanted: &AtomicBool) -> Result<String> {
        const BLOCK: u64 = 1 << 18;
        let threads = Threads::new(threads)?;
        let mut hash = Xxh3::new();
        hash.update(&self.window.map_or(0, NonZeroU64::get).to_le_bytes());
        hash.update(&[self.regions.is_some(), self.stranded, self.skip_masked].map(u8::from));
        // These add nothing at their defaults, which keeps the values of earlier stores.
        let RegionEdits { summit, clip, skip_missing } = self.region_edits;
        if self.region_edits != RegionEdits::default() {
            hash.update(&[summit.is_some(), clip, skip_missing].map(u8::from));
            hash.update(&summit.unwrap_or(0).to_le_bytes());
        }
        if let Some(counting) = self.parse_genomic_coord {
            hash.update(&[counting as u8]);
        }
        if let Some(applied) = &self.applied {
            hash.update(applied.choices.as_bytes());
        }
        for path in self.named_files() {
            let label = path.display();
            let file = File::open(path).in_file(&label)?;
            let size = file.metadata().in_file(&label)?.len();
            hash.update(&size.to_le_bytes());
            let hash_block = |at: u64| {
                if unwanted.load(Ordering::Relaxed) || interrupt::check().is_err() {
                    return Err(std::io::ErrorKind::Interrupted.into());
                }
                let mut bytes = vec![0; BLOCK.min(size - at) as usize];
                file.read_exact_at(&mut bytes, at).map(|()| xxh3_128(&bytes))
            };
            let offsets = (0..size).step_by(BLOCK as usize).collect();
            for block_hash in threads.map(offsets, hash_block) {
                hash.update(&block_hash.in_file(&label)?.to_le_bytes());
            }
        }
        Ok(format!("{:032x}", hash.digest128()))
    }
}
