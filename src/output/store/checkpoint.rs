//! What an unfinished store holds for certain, so that a later run can go on from there.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::manifest::{CHECKPOINT, Manifest, SequenceRow};
use super::mapped::Mapped;
use crate::error::{InFile, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The fingerprint of the input. If the run stopped before that was known, the next starts over.
    pub input: Option<String>,
    /// The totals so far.
    pub manifest: Manifest,
    /// The last sequence and its record's name. Its row is written once its end is known.
    pub last: Option<(SequenceRow, String)>,
}

/// What a checkpoint says, but for its files.
#[derive(Clone)]
pub struct Totals {
    pub sequences: u64,
    pub bases: u64,
    pub tokens: u64,
    pub motif_tokens: u64,
    pub last: Option<(SequenceRow, String)>,
}

impl Checkpoint {
    pub fn totals(&self) -> Totals {
        let Manifest { sequences, bases, tokens, motif_tokens, .. } = self.manifest;
        Totals { sequences, bases, tokens, motif_tokens, last: self.last.clone() }
    }

    pub fn set_totals(&mut self, totals: Totals) {
        self.manifest.sequences = totals.sequences;
        self.manifest.bases = totals.bases;
        self.manifest.tokens = totals.tokens;
        self.manifest.motif_tokens = totals.motif_tokens;
        self.last = totals.last;
    }

    /// There is none if it cannot be understood: the run then starts over.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(CHECKPOINT);
        match fs::read(&path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            bytes => Ok(serde_json::from_slice(&bytes.in_file(path.display())?).ok()),
        }
    }

    /// Whether the files hold what this says. Nothing is synced, so after a power cut they may not.
    pub fn holds(&self, folder: &Path, fresh: &Manifest) -> bool {
        let Manifest { columns, shard_rows, .. } = &self.manifest;
        let shaped = fresh.columns.iter().all(|(name, new)| {
            columns.get(name).is_some_and(|old| (old.dtype, old.width) == (new.dtype, new.width))
        });
        let whole = |(&name, column)| {
            Mapped::open(folder, name, column, *shard_rows, false)
                .and_then(|mapped| mapped.verify())
                .is_ok()
        };
        shaped
            && columns.len() == fresh.columns.len()
            && *shard_rows > 0
            && columns.iter().all(whole)
    }
}
