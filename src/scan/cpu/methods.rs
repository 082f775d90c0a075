//! Which method scans for which pattern. Every choice gives the same hits, so rough costs will do.
//!
//! The unit of cost is one look-up of a vector of lanes, for each base.

use std::sync::OnceLock;

use super::bytes::LANES;
use super::index::{AnchorIndex, MAX_ANCHOR, Shape, hit_rate};
use super::sweep::SweepTables;
use super::words::{WORD_LENGTH, WordTable};
use crate::motif::{Library, Pattern};
use crate::scan::plan::SeedPlan;

/// Looking up each start's word in the table.
const WORD_TABLE_COST: f32 = 2.0;
/// Sorting the positions by their anchors, and laying out their flanks.
const SORTING_COST: f32 = 4.5;
/// Scoring one hit, which the table is spared: with anchors, and in a sweep.
const ANCHORED_HIT_COST: f32 = 30.0;
const SWEPT_HIT_COST: f32 = 50.0;
/// The share of the lanes that hold a position, after sorting.
const LANES_FILLED: f32 = 0.85;
/// A shorter anchor rules out too few patterns.
const SHORTEST_ANCHOR: usize = 3;

/// The anchor length for a block of so many starts. A longer anchor lists fewer patterns, but it spreads
/// the positions over more words, and a word with few positions leaves its vectors half empty.
pub fn anchor_length(starts: usize) -> usize {
    const FEWEST_POSITIONS_PER_WORD: usize = 48;
    let words = (starts / FEWEST_POSITIONS_PER_WORD).max(1);
    (words.ilog(4) as usize).min(MAX_ANCHOR)
}

/// The table of a library's short patterns, which blocks of all sizes share.
pub struct ShortPatterns {
    pub table: WordTable,
    /// Those that are not in it after all, by their places in the library's list.
    left_out: Vec<u16>,
}

/// The methods for blocks of one anchor length.
pub struct Methods {
    pub uses_table: bool,
    pub anchors: Option<AnchorIndex>,
    pub swept: SweepTables,
}

impl Methods {
    /// If the table of short patterns pays, it is built in `table`, unless it is there already.
    pub fn new(library: &Library, table: &OnceLock<ShortPatterns>, shape: Shape) -> Self {
        let planner = Planner { library, shape };
        let all = (0..library.patterns().len()).map(|index| index as u16);
        let (mut short, long): (Vec<u16>, Vec<u16>) =
            all.partition(|&index| planner.pattern(index).deficits.len() <= WORD_LENGTH);
        let mut division = planner.divide(&long);

        // Where the positions are sorted anyway, a short pattern costs little more than its hits.
        let cost_without_table = |&index: &u16| {
            if division.pays_to_sort() {
                ANCHORED_HIT_COST * hit_rate(library, planner.pattern(index))
            } else {
                planner.sweep_cost(index)
            }
        };
        let uses_table = short.iter().map(cost_without_table).sum::<f32>() > WORD_TABLE_COST;
        if uses_table {
            let build = || {
                let mut left_out = short.clone();
                ShortPatterns { table: WordTable::take_from(library, &mut left_out), left_out }
            };
            short = table.get_or_init(build).left_out.clone();
        }
        division.add(planner.divide(&short));

        let sorts = division.pays_to_sort();
        let Division { anchored, mut swept, .. } = division;
        if !sorts {
            swept.extend(anchored.iter().map(|&(index, _)| index));
        }
        Self {
            uses_table,
            anchors: sorts.then(|| AnchorIndex::new(library, &anchored, shape)),
            swept: SweepTables::new(library, swept, shape.group),
        }
    }
}

/// Patterns, by the method that is cheaper for each once the positions are sorted.
#[derive(Default)]
struct Division {
    anchored: Vec<(u16, SeedPlan)>,
    swept: Vec<u16>,
    /// What the anchored ones would cost more if they were swept.
    saving: f32,
}

impl Division {
    fn pays_to_sort(&self) -> bool {
        self.saving > SORTING_COST
    }

    fn add(&mut self, other: Self) {
        self.anchored.extend(other.anchored);
        self.swept.extend(other.swept);
        self.saving += other.saving;
    }
}

/// It names patterns by their places in the library's list.
struct Planner<'a> {
    library: &'a Library,
    shape: Shape,
}

impl Planner<'_> {
    fn pattern(&self, index: u16) -> &Pattern {
        &self.library.patterns()[usize::from(index)]
    }

    fn divide(&self, indices: &[u16]) -> Division {
        let mut division = Division::default();
        if self.shape.anchor < SHORTEST_ANCHOR {
            division.swept = indices.into();
            return division;
        }
        for &index in indices {
            let (plan, cost) = self.shape.plan(self.library, self.pattern(index));
            let saving = self.sweep_cost(index) - cost / (LANES_FILLED * LANES as f32);
            if saving > 0.0 {
                division.saving += saving;
                division.anchored.push((index, plan));
            } else {
                division.swept.push(index);
            }
        }
        division
    }

    fn sweep_cost(&self, index: u16) -> f32 {
        /// Comparing a vector with its limit, and recording the outcome.
        const RECORDING: f32 = 2.0;
        /// A sweep's loads lie across cache lines, which the sorted planes never do.
        const LOOK_UP: f32 = 1.15;
        let pattern = self.pattern(index);
        let look_ups = pattern.deficits.len().div_ceil(self.shape.group) as f32;
        (LOOK_UP * look_ups + RECORDING) / LANES as f32
            + SWEPT_HIT_COST * hit_rate(self.library, pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{consensus, jaspar, library};

    /// Whether the table, the anchors and the sweep are used.
    fn used(library: &Library, starts: usize) -> [bool; 3] {
        let shape = Shape { anchor: anchor_length(starts), group: 2 };
        let methods = Methods::new(library, &OnceLock::new(), shape);
        [methods.uses_table, methods.anchors.is_some(), !methods.swept.is_empty()]
    }

    #[test]
    fn only_a_large_library_on_a_long_input_pays_for_sorting() {
        assert_eq!(used(&jaspar(), 200_000)[..2], [true, true]);
        assert_eq!(used(&jaspar(), 512), [true, false, true]);
        let one_motif = library(&[consensus("M", "GATTACAGATTA")], 1e-4);
        assert_eq!(used(&one_motif, 200_000), [false, false, true]);
    }
}
