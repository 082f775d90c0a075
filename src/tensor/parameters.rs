//! What the kernels of kernels/rows.cuh read, laid out as they expect it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Field;
use crate::token::Rule;

/// The argument of each kernel. kernels/rows.cuh has the same struct, and describes its fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RowParameters {
    pub bases: u64,
    pub unknown: u64,
    pub letters: u64,
    pub letter_pitch: u64,
    pub facts: u64,
    pub hit_count: u64,
    pub hits: u64,
    pub hit_capacity: u64,
    pub heads: u64,
    pub next: u64,
    pub owners: u64,
    pub marks: u64,
    pub tokens: u64,
    pub base_notes: u64,
    pub token_notes: u64,
    pub motifs: u64,
    pub class_scores: u64,
    pub trie: u64,
    /// By `Field`.
    pub tensors: [u64; Field::COUNT],
    pub rule: Rule,
    pub rows: u32,
    pub pitch: u32,
    pub packed_words: u32,
    pub k: u32,
    pub overlap: u32,
    pub width: u32,
    pub specials: u32,
    pub repeat_weight: f32,
}

/// Where things are among the *facts*, the numbers that the host and the kernels tell each other.
/// They share one buffer, so that one copy moves them all.
#[derive(Clone, Copy)]
pub struct Facts {
    pub rows: usize,
}

impl Facts {
    /// What every fact begins as. The kernels lower it with atomic minima.
    pub const UNSET: u64 = u64::MAX;
    /// The place of the report on the first letter that is no base.
    pub const BAD_LETTER: usize = 0;

    pub fn base_counts(self) -> Range<usize> {
        self.array_after(Self::BAD_LETTER + 1)
    }

    pub fn token_counts(self) -> Range<usize> {
        self.array_after(self.base_counts().end)
    }

    /// For each row, the index that the random draws of its masking depend on.
    pub fn indices(self) -> Range<usize> {
        self.array_after(self.token_counts().end)
    }

    pub fn words(self) -> usize {
        self.indices().end
    }

    fn array_after(self, words: usize) -> Range<usize> {
        words..words + self.rows
    }
}
