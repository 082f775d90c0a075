//! Non-overlap mode: take hits in priority order, and keep each that overlaps none kept so far.
//!
//! A chunk does not know its neighbours' hits, and in a repeat one decision can ripple along for
//! megabases, so no fixed margin is safe. Instead, doubt is tracked. The bases that a neighbour's
//! hits could reach start out *in doubt*. A hit that overlaps a kept one is dropped. Otherwise, if
//! it touches a base in doubt, it stays *open* and puts its own bases in doubt. Otherwise it is kept.
//! Kept and dropped are final, and open hits overlap no kept one.
//!
//! Threads do this for their chunks at once, in a [`Chunk`]. Then, in order, the [`Seam`] judges
//! each chunk's open hits together with those of the chunks before, with only the right edge in
//! doubt. Doubt spreads leftwards only to strictly worse classes, because the earlier start wins a
//! tie, so what stays open is short even in a repeat.

use std::ops::Range;

use super::Model;
use crate::genome::Batch;
use crate::motif::{Library, MAX_COLUMNS};
use crate::scan::Hit;

/// A [`Hit`] whose start has no limit. The fields stand in priority order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub class: u32,
    pub start: usize,
    pub pattern: u16,
}

impl Site {
    fn new(hit: Hit, origin: usize) -> Self {
        Self { class: hit.class(), start: origin + hit.start(), pattern: hit.pattern() }
    }
}

#[derive(PartialEq)]
enum Verdict {
    Kept,
    Open,
    Dropped,
}

/// For every 64 bases, a bit for each that is under a kept hit, and for each that is in doubt.
#[derive(Default)]
struct Claims(Vec<[u64; 2]>);

impl Claims {
    /// Starts over with `length` bases, and doubt after them.
    fn reset(&mut self, length: usize) {
        self.0.clear();
        self.0.resize(length / 64 + 2, [0; 2]);
        self.0[length / 64][1] = u64::MAX << (length % 64);
        self.0[length / 64 + 1][1] = u64::MAX;
    }

    fn doubt_left_edge(&mut self) {
        const _: () = assert!(MAX_COLUMNS <= 64);
        self.0[0][1] = u64::MAX;
    }

    /// Judges the next hit in priority order.
    #[inline]
    fn judge(&mut self, start: usize, length: usize) -> Verdict {
        let span = u128::from(u64::MAX >> (64 - length)) << (start % 64);
        let (low, high) = (span as u64, (span >> 64) as u64);
        let [first, second] = &mut self.0[start / 64..start / 64 + 2] else { unreachable!() };
        let touches = |kind: usize| first[kind] & low | second[kind] & high != 0;
        if touches(0) {
            return Verdict::Dropped;
        }
        let open = touches(1);
        first[usize::from(open)] |= low;
        second[usize::from(open)] |= high;
        if open { Verdict::Open } else { Verdict::Kept }
    }
}

/// One thread's part of the work.
#[derive(Default)]
pub struct Chunk {
    claims: Claims,
    kept: Vec<Hit>,
    open: Vec<Hit>,
    spare: Vec<Hit>,
    /// After [`Seam::join`]: the bases from where the last chunk's tokens ended, and the kept hits
    /// among those that are ready.
    pub bases: Batch,
    pub sites: Vec<Site>,
}

impl Chunk {
    /// Decides what the hits of `starts` bases decide alone.
    pub fn resolve(&mut self, library: &Library, hits: &mut Vec<Hit>, starts: usize) {
        Hit::sort_by_priority(hits, &mut self.spare);
        self.claims.reset(starts);
        self.claims.doubt_left_edge();
        self.kept.clear();
        self.open.clear();
        for &hit in &*hits {
            match self.claims.judge(hit.start(), library.length(hit.pattern())) {
                Verdict::Kept => self.kept.push(hit),
                Verdict::Open => self.open.push(hit),
                Verdict::Dropped => {}
            }
        }
        Hit::sort_by_start(&mut self.kept, &mut self.spare);
    }
}

/// What one chunk leaves to the next: the bases that have no tokens yet, and their hits.
#[derive(Default)]
pub struct Seam {
    bases: Batch,
    kept: Vec<Site>,
    open: Vec<Site>,
    claims: Claims,
}

impl Seam {
    /// Takes the next chunk, which resolved `range` of `batch`, and returns how many of
    /// `chunk.bases` are ready for their tokens.
    pub fn join(
        &mut self,
        model: &Model,
        batch: &Batch,
        range: Range<usize>,
        chunk: &mut Chunk,
    ) -> usize {
        let (bases, sites) = (&mut chunk.bases, &mut chunk.sites);
        std::mem::swap(bases, &mut self.bases);
        let origin = bases.codes.len();
        bases.append(batch, range);
        let length = |site: &Site| model.library.length(site.pattern);

        sites.clear();
        sites.append(&mut self.kept);
        sites.extend(chunk.kept.iter().map(|&hit| Site::new(hit, origin)));
        self.open.extend(chunk.open.iter().map(|&hit| Site::new(hit, origin)));
        // The stable sort merges runs that are in order already.
        self.open.sort();
        self.claims.reset(bases.codes.len());
        self.open.retain(|site| {
            let verdict = self.claims.judge(site.start, length(site));
            sites.extend((verdict == Verdict::Kept).then_some(*site));
            verdict == Verdict::Open
        });
        sites.sort_by_key(|site| site.start);

        let decided = self.open.iter().map(|site| site.start).min().unwrap_or(bases.codes.len());
        self.kept.extend(sites.drain(sites.partition_point(|site| site.start < decided)..));
        let gap = sites.last().map_or(0, |site| site.start + length(site));
        let ready = gap + model.pieces.settled(&bases.codes[gap..decided]);
        self.kept.iter_mut().chain(&mut self.open).for_each(|site| site.start -= ready);
        self.bases.clear();
        self.bases.append(bases, ready..bases.codes.len());
        ready
    }
}
