//! Noticing that two records of a FASTA file have the same name, which makes rows of the output
//! ambiguous.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

/// The most names that are remembered of one file, so that memory stays bounded.
const MAX_NAMES: usize = 1 << 18;

/// The duplicate names in all the files of a run: their number, and the first for the warning.
#[derive(Default)]
pub struct Duplicates {
    count: AtomicU64,
    first: OnceLock<String>,
}

impl Duplicates {
    pub fn warning(&self) -> Option<String> {
        let first = self.first.get()?;
        let count = self.count.load(Ordering::Relaxed);
        Some(format!(
            "{count} record(s) have the name of an earlier one in their file, first {first}"
        ))
    }
}

/// Looks for duplicate names in one file.
pub struct DuplicateFinder {
    hashes: FxHashSet<u64>,
    found: Arc<Duplicates>,
}

impl DuplicateFinder {
    pub fn new(found: Arc<Duplicates>) -> Self {
        Self { hashes: FxHashSet::default(), found }
    }

    pub fn add(&mut self, name: &str, file: &str) {
        let hash = xxh3_64(name.as_bytes());
        if self.hashes.contains(&hash) {
            self.found.count.fetch_add(1, Ordering::Relaxed);
            self.found.first.get_or_init(|| format!("{name} in {file}"));
        } else if self.hashes.len() < MAX_NAMES {
            self.hashes.insert(hash);
        }
    }
}
