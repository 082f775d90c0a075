//! The scan of one block, as each method sees it.

use std::ops::Range;

use super::bytes::without_lowest_bit;
use crate::motif::Library;
use crate::scan::hit::{GROUP_BITS, Hit};

/// The starts in a *stretch*. Every method gives its hits a stretch at a time, so that what is kept for
/// each start stays in cache.
pub const STRETCH: usize = 1 << GROUP_BITS;

pub struct Pass<'a> {
    pub library: &'a Library,
    pub codes: &'a [u8],
    /// Hits that start here or later belong to the next block.
    pub starts: usize,
    /// The starts whose hits are wanted now.
    pub stretch: Range<usize>,
    /// Whether the stretch is whole, and no window in it reaches an unknown base or the end of the codes.
    pub is_clean: bool,
    pub collector: Collector<'a>,
}

/// Receives a block's hits, whose starts count from the block's first.
pub struct Collector<'a> {
    pub hits: &'a mut Vec<Hit>,
    /// The first start of the block.
    pub first: usize,
    /// The pass ends once there are more hits than this.
    pub limit: usize,
    /// With this, only the best hit of each start is kept, and no other need come.
    pub best: Option<&'a mut BestHits>,
}

/// The best hit of each start in a stretch, so far.
pub struct BestHits {
    hits: [Hit; STRETCH],
    /// A bit for each start that has one.
    taken: [u64; STRETCH / 64],
}

impl BestHits {
    pub fn new() -> Box<Self> {
        Box::new(Self { hits: [Hit::NONE; STRETCH], taken: [0; STRETCH / 64] })
    }
}

impl Collector<'_> {
    pub fn wants_all(&self) -> bool {
        self.best.is_none()
    }

    /// Takes hits of the pass's stretch. Returns whether the pass should go on.
    #[inline(always)]
    pub fn take(&mut self, hits: impl Iterator<Item = Hit>) -> bool {
        let Some(best) = self.best.as_deref_mut() else {
            let first = self.first;
            self.hits.extend(hits.map(|hit| hit.moved(first)));
            return self.hits.len() <= self.limit;
        };
        for hit in hits {
            let start = hit.start() % STRETCH;
            best.hits[start] = best.hits[start].min(hit);
            best.taken[start / 64] |= 1 << (start % 64);
        }
        true
    }

    /// Appends the best hits of a stretch of so many starts, in order.
    #[inline(always)]
    pub fn end_stretch(&mut self, starts: usize) {
        let Some(BestHits { hits, taken }) = self.best.as_deref_mut() else { return };
        let first = self.first;
        for (best, taken) in
            hits.as_chunks_mut::<64>().0.iter_mut().zip(&mut taken[..starts.div_ceil(64)])
        {
            let mut bits = std::mem::take(taken);
            self.hits.extend((0..bits.count_ones()).map(|_| {
                let slot = &mut best[bits.trailing_zeros() as usize % 64];
                bits = without_lowest_bit(bits);
                std::mem::replace(slot, Hit::NONE).moved(first)
            }));
        }
    }
}
