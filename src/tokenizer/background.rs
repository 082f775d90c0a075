//! A background from a file.

use std::path::Path;

use crate::error::Result;
use crate::genome::{Source, count_bases, holds_sequences};
use crate::motif::Background;
use crate::run::Runtime;

impl Background {
    /// Reads a MEME background file, or counts the bases of a file of sequences.
    pub fn read(path: impl AsRef<Path>, runtime: &Runtime) -> Result<Self> {
        let path = path.as_ref();
        if !holds_sequences(path)? {
            return Self::read_meme(path);
        }
        let (mut sequences, _) = Source::from(path).open(runtime.thread_count())?;
        let counts = count_bases(&mut *sequences, |_| true)?;
        Self::from_counts(counts, &path.display().to_string())
    }
}
