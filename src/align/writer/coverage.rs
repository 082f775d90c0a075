//! Which cells of a chunk blocks have given. The cells cannot tell, since a deletion and a stretch that
//! is not aligned both read as gaps.

use std::ops::Range;

use crate::align::manifest::CHUNK_ROWS;

/// A bit for each row of a chunk.
#[derive(Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct RowSet([u64; CHUNK_ROWS / 64]);

impl RowSet {
    pub fn of(rows: Range<usize>) -> Self {
        let below = |row: usize, word: usize| match row.saturating_sub(64 * word) {
            64.. => u64::MAX,
            bits => (1 << bits) - 1,
        };
        Self(std::array::from_fn(|word| below(rows.end, word) & !below(rows.start, word)))
    }

    /// Adds some rows, and returns those of them that are new.
    pub fn add(&mut self, rows: Self) -> Self {
        let new = Self(std::array::from_fn(|word| rows.0[word] & !self.0[word]));
        self.0 = std::array::from_fn(|word| rows.0[word] | self.0[word]);
        new
    }

    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    pub fn count(self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }
}
