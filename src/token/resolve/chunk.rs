//! The part of resolving that workers do in parallel: all that a chunk's own hits can decide.

use std::ops::Range;

use super::Site;
use super::claims::{Claims, Verdict};
use crate::genome::Batch;
use crate::motif::Library;
use crate::scan::{Hit, counts_to_offsets};
use crate::simd::{prefetch, vectorised};

/// The most bands that the classes are cut into, and the fewest hits that repay a band. With more
/// bands, the cache lines being written, one for each band, would not all stay in the first-level
/// cache.
const MAX_BANDS: usize = 1 << 8;
const HITS_PER_BAND: usize = 16;

#[derive(Default)]
pub struct Chunk {
    claims: Claims,
    /// The hits that this chunk has kept, in the order of their starts.
    pub(super) kept: Vec<Hit>,
    /// The hits that are left for the seam to decide, in priority order.
    pub(super) open: Vec<Hit>,
    /// Kept hits that come from the seam and get their tokens with this chunk, in the order of
    /// their starts. They were open, or were held back from an earlier chunk.
    pub(super) from_seam: Vec<Site>,
    /// After [`assemble`](Self::assemble), the bases from where the last chunk's tokens ended.
    pub bases: Batch,
    /// After `assemble`, all the kept hits that get their tokens with this chunk, as offsets in
    /// `bases`.
    pub sites: Vec<Site>,
    // The rest is scratch space.
    banded: Vec<Hit>,
    band_ends: Vec<u32>,
    start_bits: Vec<u64>,
    kept_before: Vec<u32>,
}

impl Chunk {
    /// Judges the hits of a chunk of `starts` bases as kept, open or dropped. `hits` is
    /// overwritten.
    ///
    /// Most hits lose, and their order among themselves never matters. So they are only sorted into
    /// *bands* of classes. A band's hits that overlap one kept from an earlier band are dropped
    /// first, and the few that are left are sorted.
    pub fn resolve(&mut self, library: &Library, hits: &mut Vec<Hit>, starts: usize) {
        self.claims.reset(starts);
        self.claims.doubt_left_edge();
        self.open.clear();
        vectorised(
            #[inline(always)]
            || {
                self.sort_into_bands(library, hits);
                hits.clear();
                self.judge_bands(library, hits);
                self.order_by_start(hits, starts);
            },
        );
    }

    #[inline(always)]
    fn sort_into_bands(&mut self, library: &Library, hits: &[Hit]) {
        let bands = (hits.len() / HITS_PER_BAND).next_power_of_two().min(MAX_BANDS);
        let classes_per_band = library.class_count().div_ceil(bands).next_power_of_two();
        let shift = classes_per_band.ilog2();
        let band = |hit: &Hit| (hit.class() >> shift) as usize;
        self.band_ends.clear();
        self.band_ends.resize(bands, 0);
        let cursors = &mut self.band_ends[..];
        hits.iter().for_each(|hit| cursors[band(hit)] += 1);
        counts_to_offsets(cursors);
        if self.banded.len() < hits.len() {
            self.banded.resize(hits.len(), Hit::NONE);
        }
        let banded = &mut self.banded[..];
        for hit in hits {
            let cursor = &mut cursors[band(hit)];
            prefetch(banded, *cursor as usize + 8);
            banded[*cursor as usize] = *hit;
            *cursor += 1;
        }
    }

    #[inline(always)]
    fn judge_bands(&mut self, library: &Library, kept: &mut Vec<Hit>) {
        let mut band_start = 0;
        for &band_end in &self.band_ends {
            let band = &mut self.banded[band_start..band_end as usize];
            band_start = band_end as usize;
            // Move the surviving hits to the front. Every hit is copied, and only a survivor
            // advances the count, because a branch on the outcome could not be predicted.
            let mut survivors = 0;
            for at in 0..band.len() {
                let hit = band[at];
                band[survivors] = hit;
                let lost = self.claims.is_surely_taken(hit.start(), library.length(hit.pattern()));
                survivors += usize::from(!lost);
            }
            band[..survivors].sort_unstable();
            for &hit in &band[..survivors] {
                match self.claims.judge(hit.start(), library.length(hit.pattern())) {
                    Verdict::Kept => kept.push(hit),
                    Verdict::Open => self.open.push(hit),
                    Verdict::Dropped => {}
                }
            }
        }
    }

    /// Sorts the kept hits into `self.kept`. No two share a start, so a hit's index is the number
    /// of kept starts before its own.
    #[inline(always)]
    fn order_by_start(&mut self, kept: &[Hit], starts: usize) {
        self.start_bits.clear();
        self.start_bits.resize(starts.div_ceil(64), 0);
        for hit in kept {
            self.start_bits[hit.start() / 64] |= 1 << (hit.start() % 64);
        }
        self.kept_before.clear();
        self.kept_before.extend(self.start_bits.iter().map(|bits| bits.count_ones()));
        counts_to_offsets(&mut self.kept_before);
        self.kept.resize(kept.len(), Hit::NONE);
        for hit in kept {
            let word = hit.start() / 64;
            let earlier = self.start_bits[word] & !(u64::MAX << (hit.start() % 64));
            self.kept[(self.kept_before[word] + earlier.count_ones()) as usize] = *hit;
        }
    }

    /// Completes `bases` and `sites`, after the seam has joined this chunk of `batch`.
    pub fn assemble(&mut self, batch: &Batch, range: Range<usize>) {
        let origin = self.bases.codes.len();
        self.bases.append(batch, range);
        let site_of = |hit: &Hit| Site::new(*hit, origin);
        // Merge the chunk's own kept hits with those from the seam, by their starts.
        let mut own = &self.kept[..];
        self.sites.clear();
        for site in &self.from_seam {
            let (before, after) =
                own.split_at(own.partition_point(|hit| site_of(hit).start < site.start));
            self.sites.extend(before.iter().map(site_of));
            self.sites.push(*site);
            own = after;
        }
        self.sites.extend(own.iter().map(site_of));
    }
}
