//! What a store says of itself. It names no path, engine or time, so equal tokens give equal bytes.

use std::collections::BTreeMap;
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::npy::Dtype;
use crate::genome::{Position, Shard};
use crate::token::Mode;

/// In the column of bases.
pub const BASES_PER_ROW: usize = 5;
pub const MANIFEST: &str = "manifest.json";
pub const VOCABULARY: &str = "vocabulary.json";
pub const CHECKPOINT: &str = "checkpoint.json";
pub const FORMAT: &str = "motiftok-store";
/// The latest version. A store has the earliest that has all its columns, so that more releases open it.
pub const VERSION: u32 = 2;

/// Whether a folder holds a store, finished or not.
pub fn holds_store(path: &Path) -> bool {
    [MANIFEST, VOCABULARY, CHECKPOINT].iter().any(|name| path.join(name).exists())
}

/// Whether a folder holds an unfinished store that a run may be able to go on with.
pub fn holds_checkpoint(path: &Path) -> bool {
    path.join(CHECKPOINT).exists()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: String,
    pub format_version: u32,
    pub tokenizer_hash: String,
    pub mode: Mode,
    pub sequences: u64,
    pub bases: u64,
    pub tokens: u64,
    pub motif_tokens: u64,
    pub vocabulary_crc32: u32,
    /// The rows in every file of a column but the last, which may have fewer.
    #[serde(rename = "shard_rows")]
    pub rows_per_file: u64,
    pub columns: BTreeMap<ColumnName, StoredColumn>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard_of: Option<ShardOf>,
}

impl Manifest {
    pub fn has_details(&self) -> bool {
        self.columns.contains_key(&ColumnName::Patterns)
    }

    pub fn has_haplotypes(&self) -> bool {
        self.columns.contains_key(&ColumnName::Haplotypes)
    }

    /// The earliest version of the format that has all these columns.
    pub fn least_version(&self) -> u32 {
        if self.columns.contains_key(&ColumnName::Bases) || self.has_haplotypes() { 2 } else { 1 }
    }
}

/// Marks a store that `--shard` made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardOf {
    #[serde(flatten)]
    pub share: Shard,
    /// The fingerprint of the whole job's input.
    pub input: String,
}

/// `Ids` has a row for each token, and `Sequences` one for each sequence. `Names` holds the bytes
/// of the records' names, and `Bases` a corpus's letters. `Haplotypes` and `Shifts` lead from a haplotype
/// to the reference. The others have a row for each motif token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnName {
    Ids,
    Lengths,
    Sequences,
    Names,
    Patterns,
    Scores,
    PValues,
    Bases,
    Haplotypes,
    Shifts,
}

impl ColumnName {
    pub const REQUIRED: [Self; 4] = [Self::Ids, Self::Lengths, Self::Sequences, Self::Names];
    pub const DETAILS: [Self; 3] = [Self::Patterns, Self::Scores, Self::PValues];
    pub const OF_HAPLOTYPES: [Self; 2] = [Self::Haplotypes, Self::Shifts];

    /// The start of the names of this column's files.
    pub fn stem(self) -> &'static str {
        match self {
            Self::Ids => "ids",
            Self::Lengths => "lengths",
            Self::Sequences => "sequences",
            Self::Names => "names",
            Self::Patterns => "patterns",
            Self::Scores => "scores",
            Self::PValues => "p_values",
            Self::Bases => "bases",
            Self::Haplotypes => "haplotypes",
            Self::Shifts => "shifts",
        }
    }

    pub fn file_name(self, number: usize) -> String {
        format!("{}-{number:05}.npy", self.stem())
    }

    /// The inverse of [`file_name`](Self::file_name). It is `None` if `file` is not one of this
    /// column's names.
    pub fn number_of(self, file: &str) -> Option<usize> {
        let number = file.strip_suffix(".npy")?.rsplit_once('-')?.1.parse().ok()?;
        (self.file_name(number) == file).then_some(number)
    }

    /// The column with no rows, for a vocabulary of `tokens` ids.
    pub fn empty(self, tokens: usize) -> StoredColumn {
        let (dtype, width) = match self {
            Self::Ids if tokens > 1 << 16 => (Dtype::Uint32, 1),
            Self::Ids | Self::Patterns | Self::Bases => (Dtype::Uint16, 1),
            Self::Lengths | Self::Names => (Dtype::Uint8, 1),
            Self::Sequences => (Dtype::Uint64, size_of::<SequenceRow>() / 8),
            Self::Scores => (Dtype::Int32, 1),
            Self::PValues => (Dtype::Float64, 1),
            Self::Haplotypes | Self::Shifts => (Dtype::Uint64, 4),
        };
        StoredColumn { dtype, width, files: Vec::new() }
    }
}

/// One array, cut into files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredColumn {
    pub dtype: Dtype,
    /// The number of values in a row.
    pub width: usize,
    #[serde(rename = "shards")]
    pub files: Vec<ColumnFile>,
}

impl StoredColumn {
    pub fn row_bytes(&self) -> usize {
        self.dtype.bytes() * self.width
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().fold(0, |rows, file| file.rows.saturating_add(rows))
    }
}

/// What the manifest says of one file of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnFile {
    #[serde(rename = "file")]
    pub name: String,
    pub rows: u64,
    /// The checksum of the values, without the file's header.
    pub crc32: u32,
}

impl ColumnFile {
    pub fn empty(column: ColumnName, number: usize) -> Self {
        Self { name: column.file_name(number), rows: 0, crc32: 0 }
    }
}

/// A row of the `sequences` column.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct SequenceRow {
    /// Which of the run's inputs, from 0.
    pub input: u64,
    /// Where the record's name is in the `names` column.
    pub name_start: u64,
    pub name_end: u64,
    /// The sequence's span, in its record's coordinates.
    pub start: u64,
    pub end: u64,
    /// Its first rows in `ids`, and in `lengths` and the details.
    pub first_token: u64,
    pub first_motif: u64,
    /// 1 if it was read on the minus strand, from `end` down.
    pub reverse: u64,
}

impl SequenceRow {
    pub fn is_reverse(&self) -> bool {
        self.reverse == 1
    }

    /// Where reading the sequence began.
    pub fn first_position(&self) -> Position {
        Position::first_of(&(self.start..self.end), self.is_reverse())
    }

    /// Extends the sequence by so many `bases`, in the direction in which it is read.
    pub fn grow(&mut self, bases: u64) {
        if self.is_reverse() {
            self.start -= bases;
        } else {
            self.end += bases;
        }
    }
}
