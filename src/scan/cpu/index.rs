//! For each anchor word, the patterns that are still possible, and their tables.

use std::ops::Range;

use crate::motif::{Library, Pattern};
use crate::scan::plan::{Seed, SeedPlan, SeedTerms};

/// The longest anchor. With a flank on either side it fills the 58 bits that one load of packed
/// bases is sure to give.
pub const MAX_ANCHOR: usize = 5;
pub const WORDS: usize = 1 << (2 * MAX_ANCHOR);
/// The bases that the filter sees on either side of the anchor.
pub const FLANK: usize = 12;
/// A plane is a pair of bases in the flanks. They are numbered from the left.
pub const PLANES: usize = FLANK;

/// A probe that an anchor word leaves within budget.
#[derive(Clone, Copy)]
pub struct AnchorEntry {
    pub probe: u32,
    /// Where the probe's tables begin in [`AnchorIndex::rounded`].
    pub first_table: u32,
    /// The word's own deficit.
    pub deficit: u32,
    /// The rest of the budget, on the scale of the rounded tables.
    pub limit: u8,
    pub first_plane: u8,
    pub plane_count: u8,
}

/// A pattern with an anchor at one of its seeds.
#[repr(C)]
pub struct Probe {
    /// The exact tables of its first four planes.
    pub quad: PlaneQuad,
    pub budget: u32,
    pub first_class: u32,
    /// Where the exact tables of its other planes are in [`AnchorIndex::quads`].
    pub more: Range<u32>,
    /// The pattern's place in the library's list, if it has columns beyond the flanks.
    pub overhanging: Option<u16>,
    /// For a second seed: the first one's column, and its place in [`AnchorIndex::first_seeds`].
    pub first_seed: Option<(u8, u16)>,
    pub id: u16,
    /// The column where the anchor begins.
    pub offset: u8,
}

/// For each of four planes, the deficit of each pair of bases.
#[repr(align(64))]
pub struct PlaneQuad(pub [[u16; 16]; 4]);

pub struct AnchorIndex {
    pub anchor: usize,
    /// For each word, its entries in the order of their plane counts.
    pub lists: Vec<Vec<AnchorEntry>>,
    pub probes: Vec<Probe>,
    /// For each probe and plane, the deficit of each pair of bases, scaled to a byte.
    pub rounded: Vec<[u8; 16]>,
    pub quads: Vec<PlaneQuad>,
    /// For each pattern with two seeds, a bit for each word that the first lists.
    pub first_seeds: Vec<[u64; WORDS / 64]>,
}

/// What a [`Probe`] is built from.
struct PlannedProbe<'a> {
    placement: Placement<'a>,
    seed: &'a Seed,
    /// The pattern's place in the library's list.
    pattern_index: u16,
    /// As in [`Probe::first_seed`].
    first_seed: Option<(u8, u16)>,
}

impl AnchorIndex {
    pub fn new(library: &Library, anchor: usize) -> Self {
        let plans: Vec<SeedPlan> =
            library.patterns().iter().map(|pattern| plan(library, pattern, anchor)).collect();
        let mut planned = Vec::new();
        let mut first_seeds = Vec::new();
        for (index, (pattern, plan)) in library.patterns().iter().zip(&plans).enumerate() {
            let pattern_index = index as u16;
            let first = Placement { pattern, anchor, offset: plan.first.column };
            planned.push(PlannedProbe {
                placement: first,
                seed: &plan.first,
                pattern_index,
                first_seed: None,
            });
            if let Some(seed) = &plan.second {
                let mut listed = [0; WORDS / 64];
                first.each_word(&plan.first, |word, _| listed[word / 64] |= 1 << (word % 64));
                planned.push(PlannedProbe {
                    placement: Placement { offset: seed.column, ..first },
                    seed,
                    pattern_index,
                    first_seed: Some((first.offset as u8, first_seeds.len() as u16)),
                });
                first_seeds.push(listed);
            }
        }
        // The filter has a loop for each number of planes, and takes the entries in that order.
        planned.sort_by_key(|probe| (probe.placement.planes().len(), probe.first_seed.is_some()));

        let lists = vec![Vec::new(); 1 << (2 * anchor)];
        let mut index = Self {
            anchor,
            lists,
            probes: Vec::new(),
            rounded: Vec::new(),
            quads: Vec::new(),
            first_seeds,
        };
        for probe in planned {
            index.add(probe);
        }
        index
    }

    fn add(&mut self, probe: PlannedProbe) {
        let PlannedProbe { placement, seed, pattern_index, first_seed } = probe;
        let &Pattern { budget, first_class, id, .. } = placement.pattern;
        let planes = placement.planes();
        // Deficits are scaled so that the budget is at most 254, which puts a saturated sum, 255, over
        // every limit. They are rounded down, so no hit is lost. The factor has 16 bits of fraction.
        let factor = (254 << 16) / u64::from(budget.max(1));
        let scale = |deficit: u32| ((u64::from(deficit) * factor) >> 16).min(255) as u8;
        placement.each_word(seed, |word, deficit| {
            self.lists[word].push(AnchorEntry {
                probe: self.probes.len() as u32,
                first_table: self.rounded.len() as u32,
                deficit,
                limit: scale(budget - deficit),
                first_plane: planes.start as u8,
                plane_count: planes.len() as u8,
            });
        });
        self.rounded.extend(planes.clone().map(|plane| placement.pair_deficits(plane).map(scale)));

        // The limit on weights keeps the deficit of two columns within 16 bits.
        let exact = |plane| placement.pair_deficits(plane).map(|deficit| deficit as u16);
        let quad = |first| PlaneQuad(std::array::from_fn(|i| exact(first + i)));
        let more = self.quads.len() as u32;
        self.quads.extend(planes.clone().step_by(4).skip(1).map(quad));
        self.probes.push(Probe {
            quad: quad(planes.start),
            budget,
            first_class,
            more: more..self.quads.len() as u32,
            overhanging: (placement.offset.max(placement.right()) > FLANK).then_some(pattern_index),
            first_seed,
            id,
            offset: placement.offset as u8,
        });
    }
}

/// Chooses the seeds that take the fewest look-ups. It considers only the places from which the flanks
/// cover as many columns as they can, since a column that the filter cannot see costs many false survivors.
fn plan(library: &Library, pattern: &Pattern, anchor: usize) -> SeedPlan {
    // The unit of cost is the look-up of one plane.
    /// The cost of comparing a vector with its limit, and recording the outcome.
    const RECORDING: f32 = 3.0;
    /// The cost of rescoring hits twice, at a rate of one hit a base.
    const RESCORING: f32 = 1500.0;
    let last = pattern.deficits.len().saturating_sub(anchor);
    // The last offset from which the flank covers all columns to the left, and the first from which it
    // covers all to the right.
    let left_seen = last.min(FLANK);
    let right_seen = last.saturating_sub(FLANK);
    let hit_rate = library.motif(pattern.id).tail[pattern.budget as usize] as f32;
    let terms = SeedTerms {
        length: anchor,
        columns: left_seen.min(right_seen)..=left_seen.max(right_seen),
        price: &|offset| Placement { pattern, anchor, offset }.planes().len() as f32 + RECORDING,
        surcharge: RESCORING * hit_rate,
    };
    SeedPlan::new(pattern, &terms)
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

    /// The planes that hold columns of the pattern. The filter needs at least one, so a pattern that
    /// the anchor covers whole gets a plane that costs nothing.
    fn planes(&self) -> Range<usize> {
        let first = PLANES / 2 - self.offset.min(FLANK).div_ceil(2);
        first..(PLANES / 2 + self.right().min(FLANK).div_ceil(2)).max(first + 1)
    }

    /// The deficits at `distance` from the anchor's first column; zeros outside the pattern.
    fn column(&self, distance: isize) -> [u32; 4] {
        let column = self.offset.checked_add_signed(distance);
        column.and_then(|column| self.pattern.deficits.get(column)).copied().unwrap_or_default()
    }

    /// The deficit of each pair of bases in a plane. A pair's first base is in its lowest bits.
    fn pair_deficits(&self, plane: usize) -> [u32; 16] {
        // The planes of the right flank lie past the anchor.
        let skipped = if plane < PLANES / 2 { 0 } else { self.anchor };
        let distance = (2 * plane + skipped) as isize - FLANK as isize;
        let first = self.column(distance);
        let second = self.column(distance + 1);
        std::array::from_fn(|pair| first[pair & 3] + second[pair >> 2])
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
