//! Hits in a rough order of priority.
//!
//! Most hits lose, and their order among themselves never matters. So they are only sorted into
//! *bands* of classes. A band's hits that overlap one kept from an earlier band can be dropped
//! first, and only the few that are left need sorting.

use crate::motif::Library;
use crate::scan::{Hit, counts_to_offsets};
use crate::simd::prefetch;

/// The most bands that the classes are cut into, and the fewest hits that repay a band. With more
/// bands, the cache lines being written, one for each band, would not all stay in the first-level
/// cache.
const MAX_BANDS: usize = 1 << 8;
const HITS_PER_BAND: usize = 16;
const HITS_PER_CACHE_LINE: usize = 8;

#[derive(Default)]
pub struct Bands {
    hits: Vec<Hit>,
    /// Where each band ends in `hits`.
    ends: Vec<u32>,
    /// The number of bands that have been taken.
    taken: usize,
}

impl Bands {
    /// Replaces the content by `hits`.
    #[inline(always)]
    pub fn fill(&mut self, library: &Library, hits: &[Hit]) {
        let bands = (hits.len() / HITS_PER_BAND).next_power_of_two().min(MAX_BANDS);
        let classes_per_band = library.class_count().div_ceil(bands).next_power_of_two();
        let shift = classes_per_band.ilog2();
        let band = |hit: &Hit| (hit.class() >> shift) as usize;
        self.taken = 0;
        self.ends.clear();
        self.ends.resize(bands, 0);
        let cursors = &mut self.ends[..];
        hits.iter().for_each(|hit| cursors[band(hit)] += 1);
        counts_to_offsets(cursors);
        if self.hits.len() < hits.len() {
            self.hits.resize(hits.len(), Hit::NONE);
        }
        let banded = &mut self.hits[..];
        for hit in hits {
            let cursor = &mut cursors[band(hit)];
            let at = *cursor as usize;
            *cursor += 1;
            prefetch(banded, at + HITS_PER_CACHE_LINE);
            banded[at] = *hit;
        }
    }

    /// Whether all the bands have been taken.
    pub fn is_empty(&self) -> bool {
        self.taken == self.ends.len()
    }

    /// Takes the best band that is left, which may have no hits.
    #[inline(always)]
    pub fn take_best(&mut self) -> Option<&mut [Hit]> {
        let end = *self.ends.get(self.taken)?;
        let start = self.ends[..self.taken].last().copied().unwrap_or(0);
        self.taken += 1;
        Some(&mut self.hits[start as usize..end as usize])
    }
}
