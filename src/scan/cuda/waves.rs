//! Cutting a scan into tiles, so that every block gets the same work.
//!
//! A *wave* is one tile for each block that the GPU runs at once. A scan with one tile more than a
//! wave takes as long as two whole waves, since all other blocks wait for that tile.

/// A warp takes this many positions at a time.
const WARP: usize = 32;
/// A block reads 64 positions past each tile, and first fills its shared memory. Spreading a scan
/// more thinly than this would mostly add such work.
const SMALLEST_TILE: usize = 512 - 64;

#[derive(Clone, Copy)]
pub struct Waves {
    /// As many as can run at once.
    pub blocks: usize,
    /// The most starts that a block has shared memory for.
    pub largest_tile: usize,
}

impl Waves {
    /// The size of tile that spreads `starts` evenly over the fewest waves.
    pub fn tile_starts(self, starts: usize) -> usize {
        let waves = starts.div_ceil(self.blocks * self.largest_tile).max(1);
        let even = starts.div_ceil(waves * self.blocks).next_multiple_of(WARP);
        even.max(SMALLEST_TILE).min(self.largest_tile)
    }

    pub fn tiles(self, starts: usize) -> usize {
        starts.div_ceil(self.tile_starts(starts))
    }

    /// The largest batch of at most `most` starts that fills its waves. Where that would take tiles
    /// below the smallest, the batch is part of a single wave.
    pub fn batch_within(self, most: usize) -> usize {
        let share = most / self.blocks;
        if share >= self.largest_tile {
            self.blocks * (share - share % self.largest_tile)
        } else if share >= SMALLEST_TILE {
            self.blocks * (share - share % WARP)
        } else {
            most
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::Hit;
    use crate::scan::cuda::{LARGEST_BATCH, Tuning};

    #[test]
    fn an_h100_gets_a_tile_for_each_block() {
        let waves = Waves { blocks: 2 * 132, largest_tile: Tuning::default().tile_starts };
        let batch = waves.batch_within(LARGEST_BATCH);
        assert_eq!(batch, 523_776);
        assert_eq!(waves.tiles(batch), 264);
        // The largest scan is just over eight waves of full tiles, and so takes nine of smaller ones.
        assert_eq!(waves.tile_starts(Hit::MAX_STARTS), 1792);
    }

    #[test]
    fn a_batch_is_whole_waves_on_any_card_and_with_any_memory() {
        for blocks in [1, 4, 80, 216, 264, 528] {
            for largest_tile in [32, 100, 1000, 1984, 16_384] {
                let waves = Waves { blocks, largest_tile };
                for most in (4096..=LARGEST_BATCH).step_by(4099) {
                    let batch = waves.batch_within(most);
                    assert!(most / 2 < batch && batch <= most);
                    let tiles = waves.tiles(batch);
                    if most >= blocks * SMALLEST_TILE.min(largest_tile) {
                        assert_eq!(tiles % blocks, 0);
                        assert_eq!(tiles * waves.tile_starts(batch), batch);
                    } else {
                        assert!(tiles <= blocks);
                    }
                }
            }
        }
    }

    #[test]
    fn smaller_tiles_never_add_a_wave() {
        let waves = Waves { blocks: 264, largest_tile: 1984 };
        for starts in (0..=Hit::MAX_STARTS).step_by(997) {
            assert_eq!(waves.tiles(starts).div_ceil(264), starts.div_ceil(264 * 1984));
        }
    }
}
