//! For each anchor word, the patterns that are still possible, and their tables.

use std::ops::Range;

use super::bytes::{ByteScale, ByteTables, LANES, group_deficits};
use crate::motif::{Library, Pattern};
use crate::scan::plan::{Seed, SeedPlan, SeedTerms, share_within_budget};

/// The longest anchor. With a flank on either side it fills the 58 bits that one load of packed
/// bases is sure to give.
pub const MAX_ANCHOR: usize = 5;
pub const WORDS: usize = 1 << (2 * MAX_ANCHOR);
/// The bases that the filter sees on either side of the anchor.
pub const FLANK: usize = 12;
/// A *plane* is one group of bases in the flanks. They are numbered from the left. There are most of them
/// where a group is a pair.
pub const MAX_PLANES: usize = FLANK;
/// Exact scoring takes pairs of bases in *quads* of this many, so that it has only three lengths of loop.
pub const QUAD: usize = 4;
const MAX_QUADS: usize = FLANK / QUAD;

/// How an index cuts up the bases around a position.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The bases in an anchor.
    pub anchor: usize,
    /// The bases in a plane.
    pub group: usize,
}

/// A probe that an anchor word leaves within budget.
#[derive(Clone, Copy)]
pub struct AnchorEntry {
    pub probe: u32,
    /// Where the probe's tables begin in [`AnchorIndex::rounded`].
    pub first_table: u32,
    /// Where they begin in [`AnchorIndex::exact`].
    pub first_quad: u32,
    /// The word's own deficit.
    pub deficit: u32,
    /// The rest of the budget, on the scale of the rounded tables.
    pub limit: u8,
    pub first_plane: u8,
    pub plane_count: u8,
}

/// A pattern with an anchor at one of its seeds.
pub struct Probe {
    pub budget: u32,
    pub first_class: u32,
    pub id: u16,
    /// The pattern's place in the library's list, if it has columns beyond the flanks.
    pub overhanging: Option<u16>,
    /// For a second seed, the place of the first in [`AnchorIndex::first_seeds`]. For any other, 0.
    pub first_seed: u16,
    pub first_seed_offset: u8,
    /// The column where the anchor begins.
    pub offset: u8,
    /// The first pair of the flanks that holds one of its columns.
    pub first_pair: u8,
}

/// For each of four pairs of columns, the exact deficit of each pair of bases.
#[repr(align(64))]
pub struct ExactQuad(pub [[u16; 16]; QUAD]);

pub struct AnchorIndex {
    pub anchor: usize,
    /// For each word and each number of quads, the entries in the order of their plane counts.
    entries: Vec<AnchorEntry>,
    /// Where each of those lists begins, and where the last ends.
    list_starts: Vec<usize>,
    pub probes: Vec<Probe>,
    /// A table for each probe and plane.
    pub rounded: ByteTables,
    pub exact: Vec<ExactQuad>,
    /// For each pattern with two seeds, a bit for each word that the first lists. An empty set comes first.
    pub first_seeds: Vec<[u64; WORDS / 64]>,
}

/// What a [`Probe`] is built from.
#[derive(Clone, Copy)]
struct PlannedProbe<'a> {
    placement: Placement<'a>,
    seed: &'a Seed,
    /// The pattern's place in the library's list.
    pattern_index: u16,
    first_seed: u16,
    first_seed_offset: u8,
}

impl AnchorIndex {
    /// Each plan is for the pattern at a place in the library's list.
    pub fn new(library: &Library, plans: &[(u16, SeedPlan)], shape: Shape) -> Self {
        let mut planned = Vec::new();
        let mut first_seeds = vec![[0; WORDS / 64]];
        for &(pattern_index, ref plan) in plans {
            let pattern = &library.patterns()[usize::from(pattern_index)];
            let placement = Placement { pattern, anchor: shape.anchor, offset: plan.first.column };
            let first = PlannedProbe {
                placement,
                seed: &plan.first,
                pattern_index,
                first_seed: 0,
                first_seed_offset: placement.offset as u8,
            };
            planned.push(first);
            if let Some(seed) = &plan.second {
                let mut listed = [0; WORDS / 64];
                placement.each_word(&plan.first, |word, _| listed[word / 64] |= 1 << (word % 64));
                let placement = Placement { offset: seed.column, ..placement };
                let first_seed = first_seeds.len() as u16;
                planned.push(PlannedProbe { placement, seed, first_seed, ..first });
                first_seeds.push(listed);
            }
        }
        // The filter has a loop for each number of planes, and takes the entries in that order.
        planned.sort_by_key(|probe| probe.placement.groups(shape.group).len());

        let mut index = Self {
            anchor: shape.anchor,
            entries: Vec::new(),
            list_starts: vec![0],
            probes: Vec::new(),
            rounded: ByteTables::default(),
            exact: Vec::new(),
            first_seeds,
        };
        let mut lists = vec![Vec::new(); index.words() * MAX_QUADS];
        for probe in planned {
            index.add(probe, shape.group, &mut lists);
        }
        index.entries.reserve_exact(lists.iter().map(Vec::len).sum());
        for list in lists {
            index.entries.extend(list);
            index.list_starts.push(index.entries.len());
        }
        index
    }

    pub fn words(&self) -> usize {
        1 << (2 * self.anchor)
    }

    /// For each word, its entries with one, two and three quads.
    pub fn lists(&self) -> impl Iterator<Item = [&[AnchorEntry]; MAX_QUADS]> {
        let list =
            |number: usize| &self.entries[self.list_starts[number]..self.list_starts[number + 1]];
        (0..self.words()).map(move |word| std::array::from_fn(|at| list(word * MAX_QUADS + at)))
    }

    fn add(&mut self, probe: PlannedProbe, group: usize, lists: &mut [Vec<AnchorEntry>]) {
        let PlannedProbe { placement, seed, pattern_index, first_seed, first_seed_offset } = probe;
        let &Pattern { budget, first_class, id, .. } = placement.pattern;
        let planes = placement.groups(group);
        let pairs = placement.groups(2);
        let quads = pairs.len().div_ceil(QUAD);
        let scale = ByteScale::for_budget(budget);
        placement.each_word(seed, |word, deficit| {
            lists[word * MAX_QUADS + quads - 1].push(AnchorEntry {
                probe: self.probes.len() as u32,
                first_table: self.rounded.count() as u32,
                first_quad: self.exact.len() as u32,
                deficit,
                limit: scale.apply(budget - deficit),
                first_plane: planes.start as u8,
                plane_count: planes.len() as u8,
            });
        });
        for plane in planes {
            self.rounded.push(placement.flank_columns(plane, group), scale);
        }
        self.probes.push(Probe {
            budget,
            first_class,
            id,
            overhanging: placement.overhangs().then_some(pattern_index),
            first_seed,
            first_seed_offset,
            offset: placement.offset as u8,
            first_pair: pairs.start as u8,
        });
        let exact_table = |pair| {
            let deficits = group_deficits(placement.flank_columns(pair, 2));
            // The limit on weights keeps the deficit of two columns within 16 bits.
            std::array::from_fn(|bases| deficits[bases] as u16)
        };
        for first in pairs.step_by(QUAD) {
            self.exact.push(ExactQuad(std::array::from_fn(|pair| exact_table(first + pair))));
        }
    }
}

impl Shape {
    /// Chooses the seeds that take the fewest look-ups, and gives their cost for each vector of positions.
    ///
    /// It considers only the places from which the flanks cover as many columns as they can, since a
    /// column that the filter cannot see costs many false survivors.
    pub fn plan(self, library: &Library, pattern: &Pattern) -> (SeedPlan, f32) {
        // The unit of cost is the look-up of one plane.
        /// Comparing a vector with its limit, and recording the outcome.
        const RECORDING: f32 = 2.5;
        /// Scoring one survivor exactly.
        const SCORING: f32 = 15.0;
        /// Scoring one of its columns beyond the flanks.
        const UNSEEN_COLUMN: f32 = 2.0;
        let Self { anchor, group } = self;
        let length = pattern.deficits.len();
        let last = length.saturating_sub(anchor);
        // The last offset from which the flank covers all columns to the left, and the first from which it
        // covers all to the right.
        let left_seen = last.min(FLANK);
        let right_seen = last.saturating_sub(FLANK);
        let planes = |offset| Placement { pattern, anchor, offset }.groups(group).len();
        let terms = SeedTerms {
            length: anchor,
            columns: left_seen.min(right_seen)..=left_seen.max(right_seen),
            price: &|offset| planes(offset) as f32 + RECORDING,
            surcharge: SCORING * LANES as f32 * hit_rate(library, pattern),
        };
        let plan = SeedPlan::new(pattern, &terms);
        let mut cost = plan.cost;
        for seed in plan.seeds().filter(|_| length > anchor + 2 * FLANK) {
            let seen = seed.column.saturating_sub(FLANK)..length.min(seed.column + anchor + FLANK);
            let each = SCORING + UNSEEN_COLUMN * (length - seen.len()) as f32;
            cost += each * LANES as f32 * share_within_budget(pattern, seen);
        }
        (plan, cost)
    }
}

/// The share of starts that are hits of a pattern, under the background.
pub fn hit_rate(library: &Library, pattern: &Pattern) -> f32 {
    library.motif(pattern.id).tail[pattern.budget as usize] as f32
}

/// A pattern with its anchor at one column.
#[derive(Clone, Copy)]
struct Placement<'a> {
    pattern: &'a Pattern,
    anchor: usize,
    offset: usize,
}

impl Placement<'_> {
    /// The number of columns after the anchor.
    fn right(&self) -> usize {
        self.pattern.deficits.len().saturating_sub(self.offset + self.anchor)
    }

    fn overhangs(&self) -> bool {
        self.offset.max(self.right()) > FLANK
    }

    /// When the flanks are cut into groups of `size` bases, those that hold columns of the pattern. The
    /// filter needs at least one, so a pattern that the anchor covers whole gets one that costs nothing.
    fn groups(&self, size: usize) -> Range<usize> {
        let in_a_flank = FLANK / size;
        let first = in_a_flank - self.offset.min(FLANK).div_ceil(size);
        first..(in_a_flank + self.right().min(FLANK).div_ceil(size)).max(first + 1)
    }

    /// The deficits at `distance` from the anchor's first column; zeros outside the pattern.
    fn column(&self, distance: isize) -> [u32; 4] {
        let column = self.offset.checked_add_signed(distance);
        column.and_then(|column| self.pattern.deficits.get(column)).copied().unwrap_or_default()
    }

    /// The deficits of the columns in one group of `size` bases; zeros past the flanks.
    fn flank_columns(&self, group: usize, size: usize) -> impl Iterator<Item = [u32; 4]> {
        (group * size..(group + 1) * size).map(|place| {
            // The right flank lies past the anchor.
            let skipped = if place < FLANK { 0 } else { self.anchor };
            let distance = (place + skipped) as isize - FLANK as isize;
            if place < 2 * FLANK { self.column(distance) } else { [0; 4] }
        })
    }

    /// Gives `take` each word that the seed lists, with its deficit. A word's first base is in its
    /// lowest bits.
    fn each_word(&self, seed: &Seed, mut take: impl FnMut(usize, u32)) {
        self.extend(seed, self.anchor, WordEnd::default(), &mut take);
    }

    /// Tries every way to put `missing` more bases before `end` that stays within both budgets.
    fn extend(&self, seed: &Seed, missing: usize, end: WordEnd, take: &mut impl FnMut(usize, u32)) {
        let Some(place) = missing.checked_sub(1) else { return take(end.bases, end.deficit) };
        let is_counted = seed.counted.contains(&(self.offset + place));
        for (base, deficit) in self.column(place as isize).into_iter().enumerate() {
            let longer = WordEnd {
                bases: end.bases << 2 | base,
                deficit: end.deficit + deficit,
                counted_deficit: end.counted_deficit + if is_counted { deficit } else { 0 },
            };
            if longer.deficit <= self.pattern.budget && longer.counted_deficit <= seed.budget {
                self.extend(seed, place, longer, take);
            }
        }
    }
}

/// The last bases of an anchor word, which is built from its end.
#[derive(Clone, Copy, Default)]
struct WordEnd {
    bases: usize,
    deficit: u32,
    /// The part of the deficit that is in the columns which the seed counts.
    counted_deficit: u32,
}
