//! Fewer and better hits for a scan: the best of each matrix, or those that win within their TF.
//!
//! Both depend on hits that may lie in other batches. So a worker first filters each [`HitStretch`] of its batch
//! by what that alone shows. Then, in turn, it joins its first stretch to what the last batch left
//! undecided, and leaves what is undecided at its own end.

use std::ops::Range;
use std::sync::Arc;

use super::resolve::{Claims, Site, Verdict};
use crate::error::{Result, refuse};
use crate::genome::{Batch, Place, Segment, StoredPlace};
use crate::message::{Named, Setting, Switch, message};
use crate::motif::{Library, MAX_COLUMNS, Pattern, QValues};
use crate::scan::Hit;

/// Which hits a scan lists. By default, all. Those that are asked for apply in this order: `max_q`,
/// `best_site`, `collapse`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct HitFilter {
    /// List only the best hit of each matrix in each sequence
    #[cfg_attr(feature = "cli", arg(long))]
    pub best_site: bool,
    /// Take each TF's or group's hits best first, and drop those that overlap one already taken
    #[cfg_attr(feature = "cli", arg(long))]
    pub collapse: bool,
    /// Add Benjamini and Hochberg's q-values, for each matrix; the input is read twice
    #[cfg_attr(feature = "cli", arg(long))]
    pub q_values: bool,
    /// List only hits whose q-value is at most Q, and add q-values
    #[cfg_attr(feature = "cli", arg(long, value_name = "Q", allow_hyphen_values = true))]
    pub max_q: Option<f64>,
}

impl HitFilter {
    pub(crate) fn check(self) -> Result<()> {
        match self.max_q {
            Some(q) if !(q > 0.0 && q <= 1.0) => {
                refuse(message!("{} is {}, but must be above 0 and at most 1", Named("max_q"), &q))
            }
            _ => Ok(()),
        }
    }

    /// The setting that asks for q-values, if one does.
    pub(crate) fn q_setting(self) -> Option<Setting> {
        self.max_q.map(|_| Named("max_q")).or(self.q_values.then_some(Switch("q_values")))
    }
}

/// Some consecutive bases of one sequence, and the hits that start there.
pub struct HitStretch {
    place: StoredPlace,
    names: String,
    pub bases: usize,
    /// Whether the sequence begins here, and whether it ends here.
    pub opens: bool,
    closes: bool,
    /// In the order in which they are listed.
    pub hits: Vec<CandidateHit>,
}

#[derive(Clone, Copy)]
pub struct CandidateHit {
    /// Its start counts from the stretch's first base.
    pub site: Site,
    /// Under `collapse`, whether it may yet lose.
    is_open: bool,
    /// The bases under it, if they are wanted, since its batch may be gone when it is listed.
    codes: SiteCodes,
}

/// Up to 64 known bases, with the first in the lowest bits.
#[derive(Clone, Copy, Default)]
struct SiteCodes([u64; 2]);

impl SiteCodes {
    fn new(codes: &[u8]) -> Self {
        let mut words = [0; 2];
        for (at, &code) in codes.iter().enumerate() {
            words[at / 32] |= u64::from(code) << (at % 32 * 2);
        }
        Self(words)
    }
}

impl CandidateHit {
    /// The first `length` codes under it, as they were read.
    pub fn codes(self, length: usize) -> impl Iterator<Item = u8> {
        (0..length).map(move |at| (self.codes.0[at / 32] >> (at % 32 * 2) & 3) as u8)
    }
}

impl HitStretch {
    pub fn place(&self) -> Place<'_> {
        self.place.get(&self.names)
    }

    /// Adds the stretch that follows it.
    fn append(&mut self, mut next: Self) {
        next.hits.iter_mut().for_each(|hit| hit.site.start += self.bases);
        self.hits.append(&mut next.hits);
        self.bases += next.bases;
        self.closes = next.closes;
    }

    /// Keeps its first `bases`, and returns the rest.
    fn split_off(&mut self, bases: usize) -> Self {
        let kept = self.hits.partition_point(|hit| hit.site.start < bases);
        let mut hits = self.hits.split_off(kept);
        hits.iter_mut().for_each(|hit| hit.site.start -= bases);
        let mut place = self.place.clone();
        place.position = place.position.after(bases as u64);
        let names = self.names.clone();
        let rest = Self { place, names, bases: self.bases - bases, opens: false, hits, ..*self };
        self.bases = bases;
        rest
    }
}

/// A worker's scratch space.
#[derive(Default)]
pub struct SelectorScratch {
    /// For each motif, the index of its best hit so far.
    best: Vec<Option<usize>>,
    /// The name index of each open hit, and its index in the stretch.
    open: Vec<(u16, u32)>,
    is_dropped: Vec<bool>,
    claims: Claims,
}

/// A [`HitFilter`] for one library and one input.
pub struct HitSelector {
    filter: HitFilter,
    library: Arc<Library>,
    name_indices: Vec<u16>,
    q_values: Option<Arc<QValues>>,
}

impl HitSelector {
    pub fn new(filter: HitFilter, library: Arc<Library>, q_values: Option<Arc<QValues>>) -> Self {
        Self { filter, name_indices: library.name_indices(), library, q_values }
    }

    pub fn drop_insignificant(&self, hits: &mut Vec<Hit>) {
        if let (Some(q_values), Some(most)) = (&self.q_values, self.filter.max_q) {
            hits.retain(|hit| q_values.of(hit.pattern(), self.library.score(hit.class())) <= most);
        }
    }

    /// Whether hits must go through [`stretches`](Self::stretches) and [`join`](Self::join).
    pub fn compares_hits(&self) -> bool {
        self.filter.best_site || self.filter.collapse
    }

    /// The filtered stretches of a `range` of a batch. Its `hits` are in order, and their starts count from the
    /// start of that range.
    pub fn stretches(
        &self,
        batch: &Batch,
        range: Range<usize>,
        mut hits: &[Hit],
        keeps_codes: bool,
        scratch: &mut SelectorScratch,
    ) -> Vec<HitStretch> {
        let mut stretches = Vec::new();
        for Segment { place, span, opens } in batch.segments(range.clone()) {
            let count = hits.partition_point(|hit| range.start + hit.start() < span.end);
            let (within, later) = hits.split_at(count);
            hits = later;
            let candidate = |hit: &Hit| {
                let at = range.start + hit.start();
                let length = if keeps_codes { self.library.length(hit.pattern()) } else { 0 };
                let site =
                    Site { class: hit.class(), start: at - span.start, pattern: hit.pattern() };
                CandidateHit {
                    site,
                    is_open: true,
                    codes: SiteCodes::new(&batch.codes[at..at + length]),
                }
            };
            let mut names = String::new();
            let mut stretch = HitStretch {
                place: place.store(&mut names),
                names,
                bases: span.len(),
                opens,
                closes: span.end < range.end,
                hits: within.iter().map(candidate).collect(),
            };
            self.drop_losers(&mut stretch, !opens, scratch);
            stretches.push(stretch);
        }
        stretches
    }

    /// Makes `stretches` those that are decided, given what the batches before have left `undecided`. This
    /// is done in the order of the batches.
    pub fn join(
        &self,
        undecided: &mut Option<HitStretch>,
        stretches: &mut Vec<HitStretch>,
        scratch: &mut SelectorScratch,
    ) {
        if let Some(mut stretch) = undecided.take() {
            match stretches.first() {
                Some(first) if !first.opens => stretch.append(stretches.remove(0)),
                // The sequence ended exactly with the last batch.
                _ => stretch.closes = true,
            }
            self.drop_losers(&mut stretch, false, scratch);
            stretches.insert(0, stretch);
        }
        if let Some(mut last) = stretches.pop_if(|last| !last.closes) {
            let first_open = last.hits.iter().find(|hit| hit.is_open);
            let decided = first_open.map_or(last.bases, |hit| hit.site.start);
            if self.filter.best_site || decided == 0 {
                *undecided = Some(last);
            } else {
                *undecided = Some(last.split_off(decided));
                stretches.push(last);
            }
        }
        stretches.retain(|stretch| stretch.opens || stretch.bases > 0);
    }

    /// Drops the hits that are known to lose. With `is_left_unseen`, undecided hits may reach into the
    /// stretch from before it.
    fn drop_losers(
        &self,
        stretch: &mut HitStretch,
        is_left_unseen: bool,
        scratch: &mut SelectorScratch,
    ) {
        if self.filter.best_site {
            self.keep_best(stretch, scratch);
        }
        let knows_best = !self.filter.best_site || (stretch.opens && stretch.closes);
        if self.filter.collapse && knows_best {
            self.collapse(stretch, is_left_unseen, scratch);
        }
    }

    fn keep_best(
        &self,
        stretch: &mut HitStretch,
        SelectorScratch { best, .. }: &mut SelectorScratch,
    ) {
        best.resize(self.name_indices.len(), None);
        let motif_of = |hit: &CandidateHit| Pattern::motif_index(hit.site.pattern);
        for (index, hit) in stretch.hits.iter().enumerate() {
            let best = &mut best[motif_of(hit)];
            if best.is_none_or(|best| hit.site < stretch.hits[best].site) {
                *best = Some(index);
            }
        }
        // Taking each motif's entry leaves the scratch space clear.
        let mut indices = 0..;
        stretch.hits.retain(|hit| {
            let index = indices.next();
            best[motif_of(hit)].take_if(|best| Some(*best) == index).is_some()
        });
    }

    /// Applies the rule of non-overlap mode, with its doubt at the edges, to each *cluster*: the open hits
    /// of one name that overlap in a chain.
    fn collapse(
        &self,
        stretch: &mut HitStretch,
        is_left_unseen: bool,
        scratch: &mut SelectorScratch,
    ) {
        let SelectorScratch { open, is_dropped, claims, .. } = scratch;
        let name_of =
            |hit: &CandidateHit| self.name_indices[Pattern::motif_index(hit.site.pattern)];
        let end_of = |site: Site| site.start + self.library.length(site.pattern);
        let hits = &mut stretch.hits;
        open.clear();
        let open_hits = hits.iter().zip(0..).filter(|(hit, _)| hit.is_open);
        open.extend(open_hits.map(|(hit, index)| (name_of(hit), index)));
        open.sort_unstable();
        is_dropped.clear();
        is_dropped.resize(hits.len(), false);

        let mut rest = &mut open[..];
        while let Some(&(name, first)) = rest.first() {
            let origin = hits[first as usize].site.start;
            let mut end = origin + 1;
            let mut size = 0;
            while let Some(&(other_name, index)) = rest.get(size)
                && let site = hits[index as usize].site
                && other_name == name
                && site.start < end
            {
                end = end.max(end_of(site));
                size += 1;
            }
            let (cluster, later) = rest.split_at_mut(size);
            rest = later;

            claims.reset(end.min(stretch.bases) - origin);
            if is_left_unseen && origin < MAX_COLUMNS {
                claims.doubt_left_edge();
            }
            cluster.sort_unstable_by_key(|&(_, index)| hits[index as usize].site);
            for &(_, index) in &*cluster {
                let hit = &mut hits[index as usize];
                let verdict =
                    claims.judge(hit.site.start - origin, self.library.length(hit.site.pattern));
                hit.is_open = verdict == Verdict::Open;
                is_dropped[index as usize] = verdict == Verdict::Dropped;
            }
        }
        let mut is_dropped = is_dropped.iter();
        hits.retain(|_| is_dropped.next() == Some(&false));
    }
}
