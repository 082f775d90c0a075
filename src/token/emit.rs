//! Chosen hits, and the bases between them, to [`Tokens`].

use std::ops::Range;

use super::resolve::Site;
use super::tiler::Tiler;
use super::{Layout, Model, Tokens};
use crate::dna;
use crate::genome::{Batch, Segment};
use crate::scan::Hit;
use crate::simd::vectorised;

#[derive(Clone, Copy)]
pub struct Emitter<'a> {
    pub model: &'a Model,
    /// Whether to look up each motif token's score and p-value.
    pub details: bool,
}

impl Emitter<'_> {
    /// Overlap mode. `best` has at most one hit for each of the batch's `starts`, in order.
    pub fn every_base(self, batch: &Batch, starts: usize, mut best: &[Hit], out: &mut Tokens) {
        // The ids are all overwritten, so keeping their length saves clearing them.
        let mut ids = std::mem::take(&mut out.ids);
        out.reset(Layout::EveryBase);
        ids.resize(starts, 0);
        // In stretches, whose ids are still in the first-level cache when the hits replace some.
        const STRETCH: usize = 4096;
        let (motif_ids, mut next) = (&self.model.motif_ids[..], 0);
        for (ids, first) in ids.chunks_mut(STRETCH).zip((0..).step_by(STRETCH)) {
            self.model.pieces.at_every_base(&batch.codes[first..], ids);
            while let Some(hit) = best.get(next)
                && let Some(id) = ids.get_mut(hit.start() - first)
            {
                (*id, next) = (motif_ids[usize::from(hit.pattern() / 2)], next + 1);
            }
        }
        let mut kept = 0;
        for Segment { place, span, opens } in batch.segments(0..starts) {
            let hits = take_while(&mut best, |hit| hit.start() < span.end);
            self.describe(hits.iter().map(|hit| (hit.class(), hit.pattern())), out);
            // The separators between sequences get no token.
            if span.start != kept {
                ids.copy_within(span.clone(), kept);
            }
            kept += span.len();
            out.end_part(place, span.len() as u64, opens, kept);
        }
        ids.truncate(kept);
        out.ids = ids;
    }

    /// Non-overlap mode, for the batch up to `end`. The `sites` lie apart and in order.
    pub fn tiled(self, batch: &Batch, end: usize, mut sites: &[Site], out: &mut Tokens) {
        out.reset(Layout::Tiled);
        let mut tiler = Tiler::new(&self.model.pieces, &batch.codes[..end]);
        for Segment { place, span, opens } in batch.segments(0..end) {
            let within = take_while(&mut sites, |site| site.start < span.end);
            let mut at = span.start;
            vectorised(
                #[inline(always)]
                || {
                    for site in within {
                        tiler.tile(at..site.start, &mut out.ids);
                        out.ids.push(self.id(site.pattern));
                        at = site.start + self.model.library.length(site.pattern);
                    }
                },
            );
            tiler.tile(at..span.end, &mut out.ids);
            self.describe(within.iter().map(|site| (site.class, site.pattern)), out);
            out.end_part(place, span.len() as u64, opens, out.ids.len());
        }
    }

    /// Every hit as a token. The hits start in `range`, count from its start, and are in order.
    pub fn listed(self, batch: &Batch, range: Range<usize>, mut hits: &[Hit], out: &mut Tokens) {
        out.reset(Layout::Listed);
        for Segment { place, span, opens } in batch.segments(range.clone()) {
            let within = take_while(&mut hits, |hit| range.start + hit.start() < span.end);
            out.ids.extend(within.iter().map(|hit| self.id(hit.pattern())));
            out.starts
                .extend(within.iter().map(|hit| (range.start + hit.start() - span.start) as u64));
            self.describe(within.iter().map(|hit| (hit.class(), hit.pattern())), out);
            out.end_part(place, span.len() as u64, opens, out.ids.len());
        }
    }

    /// Adds to listed hits the bases that each matched, on its own strand.
    pub fn add_matched(self, codes: &[u8], hits: &[Hit], out: &mut Tokens) {
        for hit in hits {
            let first = out.matched.len();
            out.matched.extend(&codes[hit.start()..][..self.model.library.length(hit.pattern())]);
            if hit.pattern() % 2 == 1 {
                dna::reverse_complement(&mut out.matched[first..]);
            }
        }
    }

    fn id(self, pattern: u16) -> u32 {
        self.model.motif_ids[usize::from(pattern / 2)]
    }

    /// Fills the columns of motif tokens, from their classes and patterns.
    fn describe(self, hits: impl Iterator<Item = (u32, u16)> + Clone, out: &mut Tokens) {
        let library = &*self.model.library;
        out.lengths.extend(hits.clone().map(|(_, pattern)| library.length(pattern) as u8));
        if self.details {
            let first = out.patterns.len();
            out.patterns.extend(hits.clone().map(|(_, pattern)| pattern));
            out.scores.extend(hits.map(|(class, _)| library.score(class)));
            let added = out.patterns[first..].iter().zip(&out.scores[first..]);
            out.p_values.extend(added.map(|(&pattern, &score)| library.p_value(pattern, score)));
        }
    }
}

/// Splits off the leading items that pass a test, which no later item passes.
fn take_while<'a, T>(items: &mut &'a [T], test: impl Fn(&T) -> bool) -> &'a [T] {
    let count = match items.last() {
        Some(last) if test(last) => items.len(),
        _ => items.iter().take_while(|item| test(item)).count(),
    };
    items.split_off(..count).expect("the count is within the slice")
}
