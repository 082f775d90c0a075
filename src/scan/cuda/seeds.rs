//! The tables of kernels/seed.cuh: for each word, the patterns that it leaves possible, and for each
//! pattern, its deficits as bytes.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::cost;
use super::plan::{Seed, SeedPlan};
use super::tables::DevicePattern;
use crate::error::{Error, Result};
use crate::motif::{Library, Pattern};
use crate::scan::counts_to_offsets;

pub const SEED_LENGTHS: RangeInclusive<usize> = 4..=12;
/// The table is built in parts, by the last bases of its words, so that each part stays in cache.
const PART_BASES: usize = 3;
/// A larger table would take longer to build than it saves.
const MAX_BYTES: usize = 256 << 20;
/// A table of this size is quick to build, and nothing is given up to make it smaller.
const SMALL_BYTES: usize = 8 << 20;
/// Each base less makes a table about a quarter of the size, which is worth this factor of work. Every
/// word lists a wide motif, so with many of those a longer word only multiplies the table.
const TOLERATED_WORK: f64 = 1.1;
/// Deficits are scaled so that every pattern has this budget, as kernels/filters.cuh expects.
const QUAD_BUDGET: u64 = 254;

/// Four columns of a pattern, each with a byte for A, C, G and T.
type ColumnQuad = [[u8; 4]; 4];

pub struct Seeds {
    pub length: usize,
    /// For each word, where its entries begin; then their total.
    pub lists: Vec<u32>,
    /// As [`entry`] makes them.
    pub entries: Vec<u32>,
    /// Deficits on the scale of `QUAD_BUDGET`, rounded down.
    pub quads: Vec<ColumnQuad>,
    /// For each quad, the lower and the upper bytes of its deficits.
    pub exact_quads: Vec<[ColumnQuad; 2]>,
    /// For each quad, its pattern's place in the library.
    pub quad_patterns: Vec<u16>,
    plans: Vec<SeedPlan>,
}

/// A plan for every pattern with words of one length, before any table is built.
struct TablePlan {
    length: usize,
    plans: Vec<SeedPlan>,
    /// The seed kernel's estimated work for each base.
    work: f64,
}

impl TablePlan {
    fn new(library: &Library, length: usize) -> Self {
        let plan = |pattern| SeedPlan::new(pattern, length);
        let plans: Vec<SeedPlan> = library.patterns().par_iter().map(plan).collect();
        Self { length, work: cost::seed_kernel(library, &plans), plans }
    }

    /// The largest table that fits in `room`, unless that is large and a smaller one does nearly as
    /// well.
    fn choose(library: &Library, lengths: RangeInclusive<usize>, room: usize) -> Option<Self> {
        let mut fitting = lengths
            .rev()
            .map(|length| Self::new(library, length))
            .filter(|plan| plan.bytes() <= room as f64);
        let mut chosen = fitting.next()?;
        let most_work = chosen.work * TOLERATED_WORK;
        while chosen.bytes() > SMALL_BYTES as f64 {
            match fitting.next() {
                Some(smaller) if smaller.work <= most_work => chosen = smaller,
                _ => break,
            }
        }
        Some(chosen)
    }

    /// The table's estimated size. Each word has its entries, and one number in `lists`.
    fn bytes(&self) -> f64 {
        let entries_per_word: f64 = self.plans.iter().map(|plan| f64::from(plan.cost)).sum();
        let words = f64::from(1 << (2 * self.length));
        size_of::<u32>() as f64 * (entries_per_word + 1.0) * words
    }
}

impl Seeds {
    /// Seeds of the `asked` length, or else of one that suits the library and the GPU's `cache`. Their
    /// table fits in `room`. Unless they are `required`, there are none where the dense kernel would
    /// do less work.
    pub fn choose(
        library: &Library,
        asked: Option<usize>,
        cache: usize,
        room: usize,
        required: bool,
    ) -> Result<Option<Self>> {
        // The default library's table takes 19 MB with 10 bases, and 7 MB with 9.
        let longest = if cache >= 40 << 20 { 10 } else { 9 };
        let lengths = match asked {
            Some(length) => length..=length,
            None => *SEED_LENGTHS.start()..=longest,
        };
        let required = required || asked.is_some();
        match TablePlan::choose(library, lengths, room.min(MAX_BYTES)) {
            Some(plan) if required || plan.work < cost::dense_kernel(library) => {
                Ok(Some(Self::new(library.patterns(), plan.plans, plan.length)))
            }
            None if required => Err(Error::Device(
                "the seed table is too large; use shorter seeds, or cuda-dense".into(),
            )),
            _ => Ok(None),
        }
    }

    fn new(patterns: &[Pattern], plans: Vec<SeedPlan>, length: usize) -> Self {
        let mut quads = Vec::new();
        let mut exact_quads = Vec::new();
        let mut quad_patterns = Vec::new();
        let mut seeds = Vec::new();
        for (index, (pattern, plan)) in patterns.iter().zip(&plans).enumerate() {
            let quad_count = pattern.deficits.len().div_ceil(4);
            for seed in plan.seeds() {
                seeds.push(PatternSeed {
                    pattern,
                    seed,
                    entry: entry(quads.len(), quad_count, seed.column),
                });
            }
            let scale = |deficit| {
                (u64::from(deficit) * QUAD_BUDGET / u64::from(pattern.budget.max(1))).min(255) as u8
            };
            for columns in pattern.deficits.chunks(4) {
                quads.push(quad(columns, scale));
                // The limit on weights keeps a deficit within 16 bits.
                let lower = quad(columns, |deficit| deficit as u8);
                let upper = quad(columns, |deficit| (deficit >> 8) as u8);
                exact_quads.push([lower, upper]);
            }
            quad_patterns.resize(quads.len(), index as u16);
        }

        let parts: Vec<_> = (0..1 << (2 * PART_BASES))
            .into_par_iter()
            .map(|part| build_part(&seeds, length, part))
            .collect();
        let mut lists = vec![0];
        let mut entries = Vec::with_capacity(parts.iter().map(|part| part.entries.len()).sum());
        for part in parts {
            lists.extend(part.list_ends.iter().map(|end| end + entries.len() as u32));
            entries.extend(part.entries);
        }
        Self { length, lists, entries, quads, exact_quads, quad_patterns, plans }
    }

    /// The device memory that these take.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.lists)
            + size_of_val(&*self.entries)
            + size_of_val(&*self.quads)
            + size_of_val(&*self.exact_quads)
            + size_of_val(&*self.quad_patterns)
    }

    /// Gives each pattern that has two seeds what the kernel needs to report a hit only once.
    pub fn mark_second_seeds(&self, patterns: &mut [DevicePattern]) {
        for (pattern, SeedPlan { first, second, .. }) in patterns.iter_mut().zip(&self.plans) {
            if let Some(second) = second {
                pattern.second_seed = second.column as u8;
                pattern.first_budget = first.budget;
                pattern.first_columns = [first.counted.start as u32, first.counted.end as u32];
            }
        }
    }
}

/// A byte for each deficit of up to four columns. Columns past a pattern's end cost nothing.
fn quad(columns: &[[u32; 4]], byte: impl Fn(u32) -> u8) -> ColumnQuad {
    std::array::from_fn(|index| columns.get(index).map_or([0; 4], |column| column.map(&byte)))
}

/// Packs what the kernel needs to test a pattern: its first quad (21 bits), the distance from that to
/// its last quad (5), and the column where the seed begins (6). kernels/filters.cuh unpacks it.
fn entry(first_quad: usize, quad_count: usize, column: usize) -> u32 {
    (first_quad << 11 | (quad_count - 1) << 6 | column) as u32
}

/// One seed of a pattern, with the entry that words list it by.
struct PatternSeed<'a> {
    pattern: &'a Pattern,
    seed: &'a Seed,
    entry: u32,
}

/// The last bases of a word, which is built from its end, and what they leave of the two budgets.
struct WordSuffix {
    bases: u32,
    pattern_budget: u32,
    seed_budget: u32,
}

/// The lists of the words that share their last [`PART_BASES`] bases.
struct TablePart {
    /// For each word, where its list ends in `entries`.
    list_ends: Vec<u32>,
    entries: Vec<u32>,
}

/// `last_bases` are the bases that all words of the part end in, the first in the lowest bits.
fn build_part(seeds: &[PatternSeed], length: usize, last_bases: u32) -> TablePart {
    let free_bases = length - PART_BASES;
    let part_words = 1 << (2 * free_bases);
    let mut listed = Vec::new();
    let mut suffixes = Vec::new();
    let mut longer = Vec::new();
    for &PatternSeed { pattern, seed, entry } in seeds {
        suffixes.clear();
        suffixes.push(WordSuffix {
            bases: 0,
            pattern_budget: pattern.budget,
            seed_budget: seed.budget,
        });
        for place in (0..length).rev() {
            let deficits = pattern.deficits.get(seed.column + place).copied().unwrap_or_default();
            let is_counted = seed.counted.contains(&(seed.column + place));
            let bases = match place.checked_sub(free_bases) {
                Some(fixed_place) => {
                    let base = (last_bases >> (2 * fixed_place)) & 3;
                    base..base + 1
                }
                None => 0..4,
            };
            longer.clear();
            for suffix in &suffixes {
                longer.extend(bases.clone().filter_map(|base| {
                    let deficit = deficits[base as usize];
                    let counted_deficit = if is_counted { deficit } else { 0 };
                    Some(WordSuffix {
                        bases: suffix.bases << 2 | base,
                        pattern_budget: suffix.pattern_budget.checked_sub(deficit)?,
                        seed_budget: suffix.seed_budget.checked_sub(counted_deficit)?,
                    })
                }));
            }
            std::mem::swap(&mut suffixes, &mut longer);
        }
        listed.extend(suffixes.iter().map(|word| (word.bases % part_words, entry)));
    }

    // This is a counting sort by word. It leaves each cursor at the end of its word's list.
    let mut cursors = vec![0u32; part_words as usize];
    let mut entries = vec![0; listed.len()];
    listed.iter().for_each(|&(word, _)| cursors[word as usize] += 1);
    counts_to_offsets(&mut cursors);
    for (word, entry) in listed {
        entries[cursors[word as usize] as usize] = entry;
        cursors[word as usize] += 1;
    }
    TablePart { list_ends: cursors, entries }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::motif::{Collection, Matrix};
    use crate::random::SplitMix64;
    use crate::testing::{human, jaspar, library};

    /// Motifs of 48 to 64 columns, which no word of ten bases can rule out.
    fn wide_motifs(count: usize) -> Vec<Matrix> {
        let mut random = SplitMix64::new(0);
        let motif = |index| {
            let mut columns = vec![[5.0; 4]; 48 + random.below(17)];
            columns.iter_mut().for_each(|column| column[random.below(4)] = 100.0);
            Matrix::of_counts(format!("W{index}"), format!("W{index}"), columns)
        };
        (0..count).map(motif).collect()
    }

    #[test]
    fn wide_motifs_get_the_seed_kernel_and_do_not_multiply_its_table() {
        let seeds_on_h100 = |matrices: &[Matrix]| {
            let library = library(matrices, 1e-4);
            Seeds::choose(&library, None, 50 << 20, usize::MAX, false).unwrap().unwrap()
        };
        let mut matrices = wide_motifs(20);
        assert!(seeds_on_h100(&matrices).bytes() < SMALL_BYTES);
        matrices.extend(Collection::built_in().into_matrices().unwrap().into_iter().step_by(10));
        assert!(seeds_on_h100(&matrices).bytes() < SMALL_BYTES);
    }

    #[test]
    fn the_default_library_gets_the_longest_seeds_that_fit() {
        for (room, length) in [(usize::MAX, 10), (10 << 20, 9)] {
            let plan = TablePlan::choose(&jaspar(), 4..=10, room).unwrap();
            assert_eq!(plan.length, length);
        }
    }

    #[test]
    fn seeds_leave_a_base_of_human_dna_few_of_the_default_patterns() {
        let codes = human();
        for (length, most) in [(9, 9.0), (10, 6.0)] {
            let seeds =
                Seeds::choose(&jaspar(), Some(length), 0, usize::MAX, true).unwrap().unwrap();
            let word = |codes: &[u8]| {
                codes.iter().rfold(0, |word, &code| word << 2 | usize::from(code & 3))
            };
            let listed = codes
                .windows(length)
                .map(word)
                .map(|word| seeds.lists[word + 1] - seeds.lists[word]);
            let per_base = f64::from(listed.sum::<u32>()) / codes.len() as f64;
            println!(
                "{length} bases: {per_base:.1} entries a base, {} in all, {} quads",
                seeds.entries.len(),
                seeds.quads.len()
            );
            assert!(per_base < most);
        }
    }
}
