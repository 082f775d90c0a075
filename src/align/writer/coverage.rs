//! Which cells of a chunk blocks have given. The cells cannot tell, since a deletion and a stretch that
//! is not aligned both read as gaps.

use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ChunkKey;
use super::spool::ChunkSpool;
use super::target::Receipt;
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

/// The covered rows of each species in the chunks that are closed. A genome has too many to keep in
/// memory, so they wait in a temporary file, compressed.
pub struct ClosedCoverage {
    spool: ChunkSpool,
    receipts: FxHashMap<ChunkKey, Receipt>,
}

impl ClosedCoverage {
    pub const LABEL: &str = "a temporary file";

    pub fn new() -> io::Result<Self> {
        Ok(Self { spool: ChunkSpool::new(tempfile::tempfile()?), receipts: FxHashMap::default() })
    }

    /// `encoded` is the chunk's row sets, as a zstd frame.
    pub fn keep(&mut self, key: ChunkKey, encoded: &[u8]) -> io::Result<()> {
        let offset = self.spool.write(encoded, self.receipts.get(&key).copied())?;
        self.receipts.insert(key, Receipt::new(offset, encoded));
        Ok(())
    }

    /// The row sets of a chunk. They are empty if it was never kept.
    pub fn of(&mut self, key: ChunkKey, species: usize) -> io::Result<Vec<RowSet>> {
        let mut covered = vec![RowSet::default(); species];
        if let Some(&receipt) = self.receipts.get(&key) {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut covered);
            zstd::bulk::decompress_to_buffer(&self.spool.read(receipt)?, bytes)?;
        }
        Ok(covered)
    }
}
