//! What an unfinished store holds for certain, so that a later run can go on from there.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::manifest::{CHECKPOINT, ColumnName, Manifest, SequenceRow};
use super::mapped::{MappedColumn, Progress};
use crate::error::{InFile, Result};
use crate::token::{Mode, Vocabulary};

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The fingerprint of the input. If the run stopped before that was known, the next run starts
    /// over.
    pub input: Option<String>,
    /// The totals so far.
    pub manifest: Manifest,
    /// The last sequence and its record's name. Its row is not in the `sequences` column yet,
    /// because the sequence may go on.
    pub last: Option<(SequenceRow, String)>,
}

/// The counts and the last sequence of a [`Checkpoint`], without its lists of files.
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

    /// Reads the checkpoint in a folder. A file that cannot be parsed counts as no checkpoint.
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

    /// Whether the files hold the rows that this checkpoint lists, and those rows add up to its
    /// totals. Only a finished store is synced to disk, so after a power cut they may not. `fresh` is
    /// the manifest that a new store would begin with.
    pub fn matches_files(&self, folder: &Path, fresh: &Manifest, vocabulary: &Vocabulary) -> bool {
        let Manifest { columns, rows_per_file, mode, .. } = &self.manifest;
        let has_same_types = fresh.columns.iter().all(|(name, new)| {
            columns.get(name).is_some_and(|old| (old.dtype, old.width) == (new.dtype, new.width))
        });
        if !has_same_types
            || columns.len() != fresh.columns.len()
            || *mode != fresh.mode
            || *rows_per_file == 0
        {
            return false;
        }
        let open = |(&name, column)| {
            let mapped =
                MappedColumn::open(folder, name, column, *rows_per_file, Progress::Unfinished)
                    .ok()?;
            mapped.verify().ok().map(|()| (name, mapped))
        };
        let columns: Option<MappedColumns> = columns.iter().map(open).collect();
        columns.is_some_and(|columns| {
            self.counts_the_rows(&columns)
                && self.fits_the_sequences(&columns, vocabulary) == Some(true)
        })
    }

    /// Whether each column has as many rows as the totals imply.
    fn counts_the_rows(&self, columns: &MappedColumns) -> bool {
        let Manifest { sequences, tokens, motif_tokens, .. } = self.manifest;
        columns.iter().all(|(name, column)| match name {
            ColumnName::Ids => column.rows == tokens,
            ColumnName::Sequences => column.rows + u64::from(self.last.is_some()) == sequences,
            ColumnName::Names => self.last.is_some() || column.rows == 0,
            ColumnName::Haplotypes | ColumnName::Shifts => true,
            _ => column.rows == motif_tokens,
        })
    }

    /// Whether the sequences' lengths add up to the total of bases, and the last sequence agrees
    /// with the stored name and tokens. It is `None` if some rows cannot be read.
    fn fits_the_sequences(&self, columns: &MappedColumns, vocabulary: &Vocabulary) -> Option<bool> {
        let Manifest { bases, tokens, .. } = self.manifest;
        let Some((last, name)) = &self.last else { return Some(bases == 0 && tokens == 0) };
        let names = &columns[&ColumnName::Names];
        let stored_name = names.get::<u8>(last.name_start..last.name_end).ok()??;
        let is_named = *stored_name == *name.as_bytes() && last.name_end + 1 == names.rows;

        let sequences = &columns[&ColumnName::Sequences];
        let mut earlier_bases = 0;
        for rows in stretches(0..sequences.rows) {
            let rows = sequences.get::<SequenceRow>(rows).ok()??;
            earlier_bases += rows.iter().map(|row| row.end.saturating_sub(row.start)).sum::<u64>();
        }
        let last_bases = last.end.checked_sub(last.start)?;
        Some(
            is_named
                && bases.checked_sub(last_bases) == Some(earlier_bases)
                && self.bases_of_last_tokens(last, columns, vocabulary)? == last_bases,
        )
    }

    /// The number of bases under the tokens of the `last` sequence, if the columns agree on those
    /// tokens.
    fn bases_of_last_tokens(
        &self,
        last: &SequenceRow,
        columns: &MappedColumns,
        vocabulary: &Vocabulary,
    ) -> Option<u64> {
        let Manifest { tokens, motif_tokens, mode, .. } = self.manifest;
        let mut motif = last.first_motif;
        let mut tiled_bases = 0;
        let mut ids = Vec::new();
        for rows in stretches(last.first_token..tokens) {
            ids.clear();
            columns[&ColumnName::Ids].append_ids(rows, &mut ids).ok()??;
            let count = ids.len();
            ids.retain(|&id| id < vocabulary.first_motif);
            tiled_bases += ids.iter().map(|&id| vocabulary.piece_length(id) as u64).sum::<u64>();
            let motifs = motif..motif.checked_add((count - ids.len()) as u64)?;
            motif = motifs.end;
            let lengths = columns[&ColumnName::Lengths].get::<u8>(motifs).ok()??;
            tiled_bases += lengths.iter().map(|&length| u64::from(length)).sum::<u64>();
        }
        let count = tokens.checked_sub(last.first_token).filter(|_| motif == motif_tokens)?;
        Some(if mode == Mode::Overlap { count } else { tiled_bases })
    }
}

type MappedColumns = BTreeMap<ColumnName, MappedColumn>;

/// Cuts rows into stretches that are small enough to hold in memory.
fn stretches(rows: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    const ROWS: u64 = 1 << 16;
    rows.clone().step_by(ROWS as usize).map(move |start| start..rows.end.min(start + ROWS))
}
