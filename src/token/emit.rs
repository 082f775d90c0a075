//! Chosen hits, and the bases between them, to [`Tokens`].

use std::ops::Range;

use super::resolve::Site;
use super::tiler::Tiler;
use super::{HitStretch, Layout, Model, Tokens};
use crate::dna;
use crate::genome::{Batch, Segment};
use crate::motif::Pattern;
use crate::scan::{Hit, Ids};
use crate::simd::vectorised;

#[derive(Clone, Copy)]
pub struct Emitter<'a> {
    pub model: &'a Model,
    /// Whether to look up each motif token's score and p-value.
    pub details: bool,
    /// Without this, p-values are left as NaN.
    pub p_values: bool,
}

impl Emitter<'_> {
    /// Overlap mode. `best` has at most one hit for each of the batch's `starts`, in order.
    pub fn every_base(self, batch: &Batch, starts: usize, best: &[Hit], out: &mut Tokens) {
        // The ids are all overwritten, so keeping their length saves clearing them.
        let mut ids = std::mem::take(&mut out.ids);
        ids.resize(starts, 0);
        self.fill_every_base(batch, best, &mut ids, |id| id, out);
        ids.truncate(out.count());
        out.ids = ids;
    }

    /// The same, for ids of 16 bits. They replace the content of `id_bytes`, and are left out of `out`.
    pub fn every_base_as_bytes(
        self,
        batch: &Batch,
        starts: usize,
        best: &[Hit],
        out: &mut Tokens,
        id_bytes: &mut Vec<u8>,
    ) {
        id_bytes.resize(2 * starts, 0);
        let as_bytes = |id| (id as u16).to_le_bytes();
        self.fill_every_base(batch, best, id_bytes.as_chunks_mut().0, as_bytes, out);
        id_bytes.truncate(2 * out.count());
    }

    /// `ids` has a place for each start. The tokens' ids are left at its front.
    fn fill_every_base<Id: Copy>(
        self,
        batch: &Batch,
        mut best: &[Hit],
        ids: &mut [Id],
        convert: impl Fn(u32) -> Id,
        out: &mut Tokens,
    ) {
        out.reset(Layout::EveryBase);
        // Every base first gets the id of its piece, and then hits overwrite some. This is done a
        // stretch at a time, so that the ids stay in the first-level cache until they are final.
        const STRETCH: usize = 2048;
        let motif_ids = &self.model.motif_ids[..];
        let mut stretch = [0; STRETCH];
        let mut next_hit = 0;
        for (ids, first) in ids.chunks_mut(STRETCH).zip((0..).step_by(STRETCH)) {
            let stretch = &mut stretch[..ids.len()];
            self.model.pieces.at_every_base(&batch.codes[first..], stretch);
            while let Some(hit) = best.get(next_hit)
                && let Some(id) = stretch.get_mut(hit.start() - first)
            {
                *id = motif_ids[Pattern::motif_index(hit.pattern())];
                next_hit += 1;
            }
            vectorised!(|| ids.iter_mut().zip(stretch).for_each(|(to, id)| *to = convert(*id)));
        }
        for Segment { place, span, opens } in batch.segments(0..ids.len()) {
            let hits = split_off_while(&mut best, |hit| hit.start() < span.end);
            self.add_motif_columns(hits.iter().map(|hit| (hit.class(), hit.pattern())), out);
            // The separators between sequences get no token, so later ids move up over theirs.
            let kept = out.count();
            if span.start != kept {
                ids.copy_within(span.clone(), kept);
            }
            out.end_part(place, span.len() as u64, opens, kept + span.len());
        }
    }

    /// Overlap mode, from the ids that an engine has `made` for every start of the batch. They
    /// replace the content of `id_bytes`, and are left out of `out`.
    pub fn ready_made(self, batch: &Batch, made: Ids, out: &mut Tokens, id_bytes: &mut Vec<u8>) {
        out.reset(Layout::EveryBase);
        id_bytes.clear();
        let first_motif = self.model.vocabulary.first_motif;
        let mut segments = batch.segments(0..made.ids.len()).peekable();
        while let Some(Segment { place, span, opens }) = segments.next() {
            let ids = &made.ids[span];
            // The last segment has all the motif tokens that are left, so a batch within one long
            // sequence needs no counting.
            let mut lengths = &made.lengths[out.lengths.len()..];
            if segments.peek().is_some() {
                let motifs = ids.iter().filter(|&&id| u32::from(id) >= first_motif);
                lengths = &lengths[..motifs.count()];
            }
            out.lengths.extend_from_slice(lengths);
            id_bytes.extend_from_slice(bytemuck::cast_slice(ids));
            out.end_part(place, ids.len() as u64, opens, out.count() + ids.len());
        }
    }

    /// Non-overlap mode, for the batch up to `end`. The `sites` are in order, and do not overlap.
    pub fn tiled(self, batch: &Batch, end: usize, mut sites: &[Site], out: &mut Tokens) {
        out.reset(Layout::Tiled);
        let mut tiler = Tiler::new(&self.model.pieces, &batch.codes[..end]);
        for Segment { place, span, opens } in batch.segments(0..end) {
            let within = split_off_while(&mut sites, |site| site.start < span.end);
            let mut at = span.start;
            vectorised!(|| {
                for site in within {
                    tiler.tile(at..site.start, &mut out.ids);
                    out.ids.push(self.token_id(site.pattern));
                    at = site.start + self.model.library.length(site.pattern);
                }
            });
            tiler.tile(at..span.end, &mut out.ids);
            self.add_motif_columns(within.iter().map(|site| (site.class, site.pattern)), out);
            out.end_part(place, span.len() as u64, opens, out.ids.len());
        }
    }

    /// Every hit as a token, for a scan. The hits lie in `range` of the batch, in order, and their
    /// starts count from the start of that range.
    pub fn listed(self, batch: &Batch, range: Range<usize>, mut hits: &[Hit], out: &mut Tokens) {
        out.reset(Layout::Listed);
        for Segment { place, span, opens } in batch.segments(range.clone()) {
            let within = split_off_while(&mut hits, |hit| range.start + hit.start() < span.end);
            out.ids.extend(within.iter().map(|hit| self.token_id(hit.pattern())));
            out.starts
                .extend(within.iter().map(|hit| (range.start + hit.start() - span.start) as u64));
            self.add_motif_columns(within.iter().map(|hit| (hit.class(), hit.pattern())), out);
            out.end_part(place, span.len() as u64, opens, out.ids.len());
        }
    }

    /// Adds to listed hits the bases that each matched, on its own strand.
    pub fn add_matched(self, codes: &[u8], hits: &[Hit], out: &mut Tokens) {
        for hit in hits {
            let under = &codes[hit.start()..][..self.model.library.length(hit.pattern())];
            push_matched(under.iter().copied(), hit.pattern(), out);
        }
    }

    /// As [`listed`](Self::listed), for the hits that a selector has left. With `matched`, their bases too.
    pub fn filtered(self, stretches: &[HitStretch], matched: bool, out: &mut Tokens) {
        out.reset(Layout::Listed);
        for stretch in stretches {
            let sites = stretch.hits.iter().map(|hit| hit.site);
            out.ids.extend(sites.clone().map(|site| self.token_id(site.pattern)));
            out.starts.extend(sites.clone().map(|site| site.start as u64));
            self.add_motif_columns(sites.map(|site| (site.class, site.pattern)), out);
            out.end_part(stretch.place(), stretch.bases as u64, stretch.opens, out.ids.len());
        }
        if matched {
            for hit in stretches.iter().flat_map(|stretch| &stretch.hits) {
                let pattern = hit.site.pattern;
                push_matched(hit.codes(self.model.library.length(pattern)), pattern, out);
            }
        }
    }

    fn token_id(self, pattern: u16) -> u32 {
        self.model.motif_ids[Pattern::motif_index(pattern)]
    }

    /// Fills the columns of motif tokens, from their classes and patterns.
    fn add_motif_columns(self, hits: impl Iterator<Item = (u32, u16)> + Clone, out: &mut Tokens) {
        let library = &*self.model.library;
        out.lengths.extend(hits.clone().map(|(_, pattern)| library.length(pattern) as u8));
        if self.details {
            let first = out.patterns.len();
            out.patterns.extend(hits.clone().map(|(_, pattern)| pattern));
            out.scores.extend(hits.map(|(class, _)| library.score(class)));
            if !self.p_values {
                return out.p_values.resize(out.scores.len(), f64::NAN);
            }
            let added = out.patterns[first..].iter().zip(&out.scores[first..]);
            // Most of these look-ups miss the cache, and asking ahead lets many overlap.
            const AHEAD: usize = 24;
            let mut ahead = added.clone().skip(AHEAD);
            out.p_values.extend(added.map(|(&pattern, &score)| {
                if let Some((&pattern, &score)) = ahead.next() {
                    library.prefetch_p_value(pattern, score);
                }
                library.p_value(pattern, score)
            }));
        }
    }
}

fn push_matched(codes: impl Iterator<Item = u8>, pattern: u16, out: &mut Tokens) {
    let first = out.matched.len();
    out.matched.extend(codes);
    if Pattern::is_reverse(pattern) {
        dna::reverse_complement(&mut out.matched[first..]);
    }
}

/// Splits off the leading items that pass a test. The items must be sorted so that all which pass
/// come first.
fn split_off_while<'a, T>(items: &mut &'a [T], test: impl Fn(&T) -> bool) -> &'a [T] {
    let count = match items.last() {
        Some(last) if test(last) => items.len(),
        _ => items.iter().take_while(|item| test(item)).count(),
    };
    items.split_off(..count).expect("the count is within the slice")
}
