//! How a block is sampled.

use super::bytes::LANES;

/// The longest anchor. With a flank on either side it fits the 29 bases that one load is sure to give.
pub const MAX_ANCHOR: usize = 6;
pub const MAX_STRIDE: usize = 3;
/// The most bases that the filter sees on either side of the anchor.
pub const MAX_FLANK: usize = 10;
/// A *plane* is one group of bases in the flanks. They are numbered from the left. There are most of them
/// where a group is a pair.
pub const MAX_PLANES: usize = MAX_FLANK;

#[derive(Clone, Copy)]
pub struct Shape {
    /// The bases in an anchor.
    pub anchor: usize,
    /// The distance from one sample to the next.
    pub stride: usize,
    /// The bases in a plane.
    pub group: usize,
}

impl Shape {
    pub fn words(self) -> usize {
        1 << (2 * self.anchor)
    }

    /// The bases on either side of the anchor: whole planes.
    #[inline(always)]
    pub fn flank(self) -> usize {
        MAX_FLANK / self.group * self.group
    }

    #[inline(always)]
    pub fn planes(self) -> usize {
        2 * self.flank() / self.group
    }

    /// The distance from the anchor's first base to a plane's.
    pub fn plane_distance(self, plane: usize) -> isize {
        let place = plane * self.group;
        let skipped = if place < self.flank() { 0 } else { self.anchor };
        (place + skipped) as isize - self.flank() as isize
    }

    /// The vectors that one anchor word's samples fill, on average, in a block of so many starts.
    pub fn vectors(self, starts: usize) -> f32 {
        starts as f32 / (self.stride * self.words() / 2 * LANES) as f32
    }
}
