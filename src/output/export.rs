//! From stores to other outputs.

use std::path::{Path, PathBuf};

use super::{Format, Output, TokenFile};
use crate::error::{Result, refuse};
use crate::run::{Outcome, Runtime};
use crate::store::{Store, merge};
use crate::table::Extras;

impl Store {
    /// Writes the tokens as a table, as Parquet, or for Megatron. `output` may be a path.
    pub fn export(&self, output: impl Into<Output>) -> Result<()> {
        let output = &output.into();
        let format =
            output.choose(Format::OF_EXPORTS, std::slice::from_ref(&self.absolute_path))?;
        self.check_sums()?;
        let vocabulary = self.vocabulary.clone();
        let threads = Runtime::default().thread_count();
        let mode = self.manifest.mode;
        let extras = Extras { shifts: self.shifts.clone(), ..Extras::default() };
        TokenFile { output, format, vocabulary, mode, extras, threads }
            .write(|sink| self.feed(sink))
    }

    /// Joins every shard of one job, in any order, into the store that one run would have written.
    pub fn merge(shards: &[impl AsRef<Path>], output: impl Into<Output>) -> Result<Outcome> {
        let Output { path, force, format, resume, .. } = output.into();
        if shards.is_empty() {
            return refuse("no shard is given");
        }
        if resume || format.is_some_and(|format| format != Format::Store) {
            return refuse("shards are merged into a store, from the start");
        }
        let shards: Vec<PathBuf> = shards.iter().map(|shard| shard.as_ref().into()).collect();
        let whole = merge(&shards, &path, force)?;
        Ok(Outcome { bases: whole.bases, rows: whole.tokens, warnings: Vec::new() })
    }
}
