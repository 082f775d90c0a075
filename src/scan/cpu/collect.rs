//! Gathering the hits that the methods find, which come in no order.

use super::bytes::without_lowest_bit;
use super::pass::{Collector, STRETCH};
use crate::scan::Hit;
use crate::simd::{prefetch, vectorised};

/// Keeps every hit, until there are more than `limit`.
pub struct AllHits<'a> {
    pub hits: &'a mut Vec<Hit>,
    /// The first start of the block that is being scanned.
    pub first: usize,
    pub limit: usize,
}

impl Collector for AllHits<'_> {
    fn take(&mut self, hits: &[Hit]) -> bool {
        self.hits.extend(hits.iter().map(|hit| hit.moved(self.first)));
        self.hits.len() <= self.limit
    }
}

/// A loose threshold gives many hits at each start. To bound the memory, a list of this many is cut
/// down to its best hits.
const LONG_LIST: usize = 4 * STRETCH;

/// Picks the best hit of each start.
pub struct BestHits {
    /// A block's hits, by the stretch that they start in.
    stretches: Vec<Vec<Hit>>,
    /// The best hit of each start in a stretch. All are `Hit::NONE` between stretches.
    best: Box<[Hit; STRETCH]>,
}

impl BestHits {
    pub fn new() -> Self {
        Self { stretches: Vec::new(), best: Box::new([Hit::NONE; STRETCH]) }
    }

    pub fn begin_block(&mut self, starts: usize) {
        let needed = starts.div_ceil(STRETCH);
        if self.stretches.len() < needed {
            self.stretches.resize(needed, Vec::new());
        }
    }

    /// Appends the block's best hits in the order of their starts, with `first` added to each start.
    pub fn end_block(&mut self, first: usize, hits: &mut Vec<Hit>) {
        for stretch in self.stretches.iter_mut().filter(|stretch| !stretch.is_empty()) {
            vectorised(
                #[inline(always)]
                || take_best(stretch, &mut self.best, first, hits),
            );
        }
    }

    #[cold]
    fn shorten(&mut self, stretch: usize) {
        let mut kept = Vec::new();
        take_best(&mut self.stretches[stretch], &mut self.best, 0, &mut kept);
        self.stretches[stretch].extend(kept);
    }
}

impl Collector for BestHits {
    fn take(&mut self, hits: &[Hit]) -> bool {
        for &hit in hits {
            let stretch = hit.start() / STRETCH;
            let list = &mut self.stretches[stretch];
            prefetch(list, list.len() + 8);
            list.push(hit);
            if list.len() >= LONG_LIST {
                self.shorten(stretch);
            }
        }
        true
    }

    fn take_from_stretch(&mut self, stretch: usize, hits: &[Hit]) -> bool {
        self.stretches[stretch].extend_from_slice(hits);
        if self.stretches[stretch].len() >= LONG_LIST {
            self.shorten(stretch);
        }
        true
    }
}

/// Empties `list`, and appends the best hit of each of its starts to `hits`, in the order of the
/// starts. It adds `distance` to each start.
#[inline(always)]
fn take_best(list: &mut Vec<Hit>, best: &mut [Hit; STRETCH], distance: usize, hits: &mut Vec<Hit>) {
    // A bit for each start that has a hit.
    let mut taken = [0u64; STRETCH / 64];
    for hit in list.drain(..) {
        let start = hit.start() % STRETCH;
        best[start] = best[start].min(hit);
        taken[start / 64] |= 1 << (start % 64);
    }
    for (best, mut bits) in best.as_chunks_mut::<64>().0.iter_mut().zip(taken) {
        hits.extend((0..bits.count_ones()).map(|_| {
            let slot = &mut best[bits.trailing_zeros() as usize % 64];
            bits = without_lowest_bit(bits);
            std::mem::replace(slot, Hit::NONE).moved(distance)
        }));
    }
}
