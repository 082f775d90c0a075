//! Which method scans for which pattern. Every choice gives the same hits, so rough costs will do.
//!
//! The unit of cost is one look-up of a vector of lanes, for each base.

use std::sync::OnceLock;

use super::bytes::LANES;
use super::index::{AnchorIndex, Anchored};
use super::probes::ProbePlanner;
use super::shape::Shape;
use super::sweep::SweepTables;
use super::words::{WORD_LENGTH, WordTable};
use crate::motif::{Library, Pattern};

/// Looking up each start's word in the table.
const WORD_TABLE_COST: f32 = 2.0;
/// Sorting one sample by its anchor, and laying out its flanks.
const SORTING_COST: f32 = 8.0;
/// Scoring one hit, which the table is spared: with anchors, and in a sweep.
const ANCHORED_HIT_COST: f32 = 30.0;
const SWEPT_HIT_COST: f32 = 50.0;

/// The methods are planned once for each of these sizes of block.
#[derive(Clone, Copy)]
pub struct BlockSize {
    fewest_starts: usize,
    /// The anchor's length and the stride. A longer anchor lists fewer patterns, and a longer stride
    /// leaves fewer samples to sort. But both leave fewer for each word, and so its vectors emptier.
    sampling: Option<(usize, usize)>,
}

pub const BLOCK_SIZES: [BlockSize; 5] = [
    BlockSize { fewest_starts: 0, sampling: None },
    BlockSize { fewest_starts: 2 << 10, sampling: Some((3, 1)) },
    BlockSize { fewest_starts: 12 << 10, sampling: Some((4, 1)) },
    BlockSize { fewest_starts: 96 << 10, sampling: Some((5, 2)) },
    BlockSize { fewest_starts: 1_500_000, sampling: Some((6, 3)) },
];

impl BlockSize {
    /// The place in [`BLOCK_SIZES`] for a block of so many starts.
    pub fn of(starts: usize) -> usize {
        BLOCK_SIZES.partition_point(|size| size.fewest_starts <= starts) - 1
    }
}

/// The share of starts that are hits of a pattern, under the background.
fn hit_rate(library: &Library, pattern: &Pattern) -> f32 {
    library.motif(pattern.id).tail[pattern.budget as usize] as f32
}

/// The table of a library's short patterns, which blocks of all sizes share.
pub struct ShortPatterns {
    pub table: WordTable,
    /// Those that are not in it after all, by their places in the library's list.
    left_out: Vec<u16>,
}

/// The methods for blocks of one size.
pub struct Methods {
    pub uses_table: bool,
    pub anchors: Option<AnchorIndex>,
    pub swept: SweepTables,
}

impl Methods {
    /// If the table of short patterns pays, it is built in `table`, unless it is there already.
    pub fn new(
        library: &Library,
        table: &OnceLock<ShortPatterns>,
        size: BlockSize,
        group: usize,
    ) -> Self {
        let shape = size.sampling.map(|(anchor, stride)| Shape { anchor, stride, group });
        let planner = Planner { library, group, shape, starts: 2 * size.fewest_starts };
        let all = (0..library.patterns().len()).map(|index| index as u16);
        let (mut short, long): (Vec<u16>, Vec<u16>) =
            all.partition(|&index| planner.pattern(index).deficits.len() <= WORD_LENGTH);
        let mut division = Division::default();
        planner.divide(&long, &mut division);

        // Where the positions are sorted anyway, a short pattern costs little more than its hits.
        let cost_without_table = |&index: &u16| {
            if planner.pays_to_sort(&division) {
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
        planner.divide(&short, &mut division);

        let sorts = planner.pays_to_sort(&division);
        let Division { anchored, anchored_places, mut swept, .. } = division;
        if !sorts {
            swept.extend(anchored_places);
        }
        Self {
            uses_table,
            anchors: shape.filter(|_| sorts).map(|shape| AnchorIndex::new(anchored, shape)),
            swept: SweepTables::new(library, swept, group),
        }
    }
}

/// Patterns, by the method that is cheaper for each once the samples are sorted.
#[derive(Default)]
struct Division<'a> {
    anchored: Vec<Anchored<'a>>,
    anchored_places: Vec<u16>,
    swept: Vec<u16>,
    /// What the anchored ones would cost more if they were swept.
    saving: f32,
}

/// It names patterns by their places in the library's list.
struct Planner<'a> {
    library: &'a Library,
    group: usize,
    shape: Option<Shape>,
    /// In a typical block.
    starts: usize,
}

impl<'a> Planner<'a> {
    fn pattern(&self, index: u16) -> &'a Pattern {
        &self.library.patterns()[usize::from(index)]
    }

    fn pays_to_sort(&self, division: &Division) -> bool {
        self.shape.is_some_and(|shape| division.saving > SORTING_COST / shape.stride as f32)
    }

    /// Adds patterns to a `division`. Their places must be in order. A motif's strands go to the same method.
    fn divide(&self, indices: &[u16], division: &mut Division<'a>) {
        let Some(shape) = self.shape else { return division.swept.extend(indices) };
        let vectors = shape.vectors(self.starts);
        let probe_planner = ProbePlanner::new(shape, vectors);
        // A word's last vector is half empty, on average.
        let vectors_per_base = (vectors + 0.5) / vectors / (shape.stride * LANES) as f32;
        let motif_of = |index: u16| Pattern::motif_index(self.pattern(index).id);
        for places in indices.chunk_by(|&a, &b| motif_of(a) == motif_of(b)) {
            let strands: Vec<_> = places.iter().map(|&index| self.pattern(index)).collect();
            let phases = probe_planner.plan(strands[0]);
            let cost = 2.0 * vectors_per_base * phases.iter().map(|phase| phase.cost).sum::<f32>();
            let saving = places.iter().map(|&index| self.sweep_cost(index)).sum::<f32>() - cost;
            if saving > 0.0 {
                division.saving += saving;
                division.anchored.push(Anchored { strands, phases });
                division.anchored_places.extend(places);
            } else {
                division.swept.extend(places);
            }
        }
    }

    fn sweep_cost(&self, index: u16) -> f32 {
        /// Finding a vector's survivors, and recording them.
        const RECORDING: f32 = 2.0;
        /// A sweep's loads lie across cache lines, which the sorted planes never do.
        const LOOK_UP: f32 = 1.7;
        let pattern = self.pattern(index);
        let look_ups = pattern.deficits.len().div_ceil(self.group) as f32;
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
        let size = BLOCK_SIZES[BlockSize::of(starts)];
        let methods = Methods::new(library, &OnceLock::new(), size, 2);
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
