//! The part of resolving that workers do in parallel: all that a chunk's own hits can decide.

use std::ops::Range;

use super::Site;
use super::bands::Bands;
use super::claims::{Claims, Verdict};
use crate::genome::Batch;
use crate::motif::Library;
use crate::scan::{Hit, counts_to_offsets};
use crate::simd::vectorised;

/// A chunk defers the rest of its hits once it has more than one open hit in so many bases.
const BASES_PER_OPEN_HIT: usize = 16;

#[derive(Default)]
pub struct Chunk {
    claims: Claims,
    /// The hits that this chunk has kept, in the order of their starts.
    pub(super) kept: Vec<Hit>,
    /// The hits that are left for the seam to decide, in priority order.
    pub(super) open: Vec<Hit>,
    /// The hits that are not judged yet. Those that `resolve` leaves here are deferred.
    pub(super) bands: Bands,
    /// Kept hits that come from the seam and get their tokens with this chunk, in the order of
    /// their starts. They were open, or were held back from an earlier chunk.
    pub(super) from_seam: Vec<Site>,
    /// After [`assemble`](Self::assemble), the bases from where the last chunk's tokens ended.
    pub bases: Batch,
    /// After `assemble`, all the kept hits that get their tokens with this chunk, as offsets in
    /// `bases`.
    pub sites: Vec<Site>,
    // The rest is scratch space.
    start_bits: Vec<u64>,
    kept_before: Vec<u32>,
}

impl Chunk {
    /// Judges the hits of a chunk of `starts` bases as kept, open or dropped, or defers them.
    /// `hits` is overwritten.
    pub fn resolve(&mut self, library: &Library, hits: &mut Vec<Hit>, starts: usize) {
        self.claims.reset(starts);
        self.claims.doubt_left_edge();
        self.open.clear();
        vectorised!(|| {
            self.bands.fill(library, hits);
            hits.clear();
            self.judge_bands(library, hits, starts);
            self.order_by_start(hits, starts);
        });
    }

    #[inline(always)]
    fn judge_bands(&mut self, library: &Library, kept: &mut Vec<Hit>, starts: usize) {
        let most_open = starts / BASES_PER_OPEN_HIT;
        while self.open.len() <= most_open
            && let Some(band) = self.bands.take_best()
        {
            for &hit in self.claims.survivors(library, band, 0) {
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
