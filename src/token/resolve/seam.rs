//! The part of resolving that is done in order, one chunk at a time. Except in a long repeat, it
//! touches only what lies near a chunk's edges.

use std::ops::Range;

use super::claims::{Claims, Verdict};
use super::{Chunk, Site};
use crate::genome::Batch;
use crate::motif::Library;
use crate::simd::vectorised;
use crate::token::Model;

/// What one chunk leaves to the next: the bases that have no tokens yet, and their hits.
#[derive(Default)]
pub struct Seam {
    bases: Batch,
    kept: Vec<Site>,
    open: Vec<Site>,
    // The rest is scratch space.
    unjudged: Vec<Site>,
    claims: Claims,
}

impl Seam {
    /// Takes the next chunk, which resolved `range` of `batch`, and returns how many of its bases
    /// will be ready for their tokens once it is [assembled](Chunk::assemble).
    pub fn join(
        &mut self,
        model: &Model,
        batch: &Batch,
        range: Range<usize>,
        chunk: &mut Chunk,
    ) -> usize {
        // Offsets count from the first base that earlier chunks left over, so this chunk begins at
        // `origin`.
        std::mem::swap(&mut chunk.bases, &mut self.bases);
        let origin = chunk.bases.codes.len();
        let length = |site: &Site| model.library.length(site.pattern);

        // 1. Judge the open hits of this chunk together with those of earlier ones.
        self.judge(&model.library, chunk, origin, origin + range.len());
        let left_over = &chunk.bases;

        // 2. All is decided up to the first hit that is still open. Kept hits before that go to the
        // chunk, to get their tokens, and later ones wait here.
        let decided = self.open.iter().map(|site| site.start).min().unwrap_or(origin + range.len());
        let own_ready = chunk.kept.partition_point(|hit| origin + hit.start() < decided);
        self.kept.extend(chunk.kept.drain(own_ready..).map(|hit| Site::new(hit, origin)));
        self.kept.sort_by_key(|site| site.start);
        let seam_ready = self.kept.partition_point(|site| site.start < decided);
        chunk.from_seam.clear();
        chunk.from_seam.extend(self.kept.drain(..seam_ready));

        // 3. The last gap may go on past `decided`, so only its pieces up to a final boundary are
        // ready.
        let last_own = chunk.kept.last().map(|&hit| Site::new(hit, origin));
        let last_sites = last_own.iter().chain(chunk.from_seam.last());
        let gap_start = last_sites.map(|site| site.start + length(site)).max().unwrap_or(0);
        let in_left_over = |offset: usize| offset.min(origin);
        let in_batch = |offset: usize| range.start + offset.saturating_sub(origin);
        let ready = gap_start
            + model.pieces.final_boundary(
                &left_over.codes[in_left_over(gap_start)..in_left_over(decided)],
                &batch.codes[in_batch(gap_start)..in_batch(decided)],
            );

        // 4. Keep the rest for the next chunk, with offsets that count from its first base.
        self.kept.iter_mut().chain(&mut self.open).for_each(|site| site.start -= ready);
        self.bases.clear();
        self.bases.append(left_over, in_left_over(ready)..origin);
        self.bases.append(batch, in_batch(ready)..range.end);
        ready
    }

    /// Judges the open hits and the chunk's deferred ones in priority order. The chunk begins at the
    /// offset `origin`, and ends at `end`.
    fn judge(&mut self, library: &Library, chunk: &mut Chunk, origin: usize, end: usize) {
        let Self { kept, open, unjudged, claims, .. } = self;
        std::mem::swap(open, unjudged);
        open.clear();
        unjudged.extend(chunk.open.iter().map(|&hit| Site::new(hit, origin)));
        // Both lists are sorted already, which the stable sort makes use of.
        unjudged.sort();
        if chunk.bands.is_empty() {
            claims.reset_for(end, unjudged.iter().map(|site| site.start));
        } else {
            claims.reset(end);
            // Unlike open hits, deferred ones may overlap those that the chunk kept. These overlap
            // neither each other nor the right edge, so each is kept again.
            for hit in &chunk.kept {
                claims.judge(origin + hit.start(), library.length(hit.pattern()));
            }
        }

        let mut judge = |claims: &mut Claims, site: Site| {
            let length = library.length(site.pattern);
            match claims.judge(site.start, length) {
                Verdict::Kept => kept.push(site),
                Verdict::Open => open.push(site),
                Verdict::Dropped => {}
            }
        };
        // The chunk's open hits are better than its deferred ones, and are judged first so that they
        // thin out the bands. The open hits of earlier chunks can fall anywhere in the order.
        let last_open = chunk.open.last().map(|&hit| Site::new(hit, origin));
        let mut unjudged = unjudged.iter().copied().peekable();
        while let Some(site) = unjudged.next_if(|&site| Some(site) <= last_open) {
            judge(claims, site);
        }
        vectorised!(|| {
            while let Some(band) = chunk.bands.take_best() {
                for &hit in claims.survivors(library, band, origin) {
                    let deferred = Site::new(hit, origin);
                    while let Some(site) = unjudged.next_if(|&site| site < deferred) {
                        judge(claims, site);
                    }
                    judge(claims, deferred);
                }
            }
        });
        unjudged.for_each(|site| judge(claims, site));
    }
}
