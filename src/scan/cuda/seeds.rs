//! The tables of kernels/seed.cuh: for each word, the patterns that it leaves possible, and for each
//! pattern, its deficits as bytes.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::tables::DevicePattern;
use crate::error::{Error, Result};
use crate::motif::{Library, Pattern};
use crate::scan::counts_to_offsets;
use crate::scan::plan::{Seed, SeedPlan, Terms};

pub const SEED_LENGTHS: RangeInclusive<usize> = 4..=12;
/// The table is built in parts, by the last bases of its words, so that each part stays in cache.
const PART_BASES: usize = 3;
/// A larger table would take longer to build than it saves.
const MAX_BYTES: usize = 256 << 20;
/// `QUAD_BUDGET` in the kernel.
const QUAD_BUDGET: u64 = 254;

/// Four columns of a pattern, each with a byte for A, C, G and T.
type ColumnQuad = [[u8; 4]; 4];

pub struct Seeds {
    pub length: usize,
    /// For each word, where its entries begin; then their total.
    pub lists: Vec<u32>,
    pub entries: Vec<u32>,
    /// Deficits on the scale of `QUAD_BUDGET`, rounded down.
    pub quads: Vec<ColumnQuad>,
    /// For each quad, the lower and the upper bytes of its deficits.
    pub exact_quads: Vec<[ColumnQuad; 2]>,
    /// For each quad, its pattern's place in the library.
    pub quad_patterns: Vec<u16>,
    plans: Vec<SeedPlan>,
}

impl Seeds {
    /// Seeds of the `asked` length, or else the longest whose table suits the GPU's `cache` and fits
    /// in `room`. Unless they are `required`, there are none where the dense kernel would do as well.
    pub fn choose(
        library: &Library,
        asked: Option<usize>,
        cache: usize,
        room: usize,
        required: bool,
    ) -> Result<Option<Self>> {
        // The default library's table takes 19 MB with 10 bases, and 7 MB with 9.
        let longest = if cache >= 40 << 20 { 10 } else { 9 };
        let lengths = asked.map_or(*SEED_LENGTHS.start()..=longest, |length| length..=length);
        for length in lengths.rev() {
            let plan = |pattern: &Pattern| {
                let columns = 0..=pattern.deficits.len().saturating_sub(length);
                SeedPlan::new(pattern, &Terms { length, columns, price: &|_| 1.0, surcharge: 0.0 })
            };
            let plans: Vec<SeedPlan> = library.patterns().par_iter().map(plan).collect();
            let per_word: f64 = plans.iter().map(|plan| f64::from(plan.cost)).sum();
            if !required && asked.is_none() && per_word > plans.len() as f64 / 4.0 {
                return Ok(None);
            }
            if 4.0 * (per_word + 1.0) * f64::from(1 << (2 * length)) <= room.min(MAX_BYTES) as f64 {
                return Ok(Some(Self::new(library.patterns(), plans, length)));
            }
        }
        match required || asked.is_some() {
            true => Err(Error::Device(
                "the seed table is too large; use shorter seeds, or cuda-dense".into(),
            )),
            false => Ok(None),
        }
    }

    fn new(patterns: &[Pattern], plans: Vec<SeedPlan>, length: usize) -> Self {
        let mut quads = Vec::new();
        let mut exact_quads = Vec::new();
        let mut quad_patterns = Vec::new();
        let mut seeds = Vec::new();
        for (index, (pattern, plan)) in patterns.iter().zip(&plans).enumerate() {
            let entry = (quads.len() << 11 | (pattern.deficits.len().div_ceil(4) - 1) << 6) as u32;
            seeds.extend(plan.seeds().map(|seed| (pattern, seed, entry | seed.column as u32)));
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
        let (mut lists, mut entries) =
            (vec![0], Vec::with_capacity(parts.iter().map(|part| part.1.len()).sum()));
        for (ends, part) in parts {
            lists.extend(ends.iter().map(|end| end + entries.len() as u32));
            entries.extend(part);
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

    /// Tells the records of patterns with two seeds how to avoid reporting a hit twice.
    pub fn mark(&self, records: &mut [DevicePattern]) {
        for (record, SeedPlan { first, second, .. }) in records.iter_mut().zip(&self.plans) {
            if let Some(second) = second {
                record.second_seed = second.column as u8;
                record.first_budget = first.budget;
                record.first_columns = [first.counted.start as u32, first.counted.end as u32];
            }
        }
    }
}

/// A byte for each deficit of up to four columns. Columns past a pattern's end cost nothing.
fn quad(columns: &[[u32; 4]], byte: impl Fn(u32) -> u8) -> ColumnQuad {
    std::array::from_fn(|index| columns.get(index).map_or([0; 4], |column| column.map(&byte)))
}

/// The entries of the words that end in the bases of `part`, and where each word's entries end.
fn build_part(seeds: &[(&Pattern, &Seed, u32)], length: usize, part: u32) -> (Vec<u32>, Vec<u32>) {
    let free = length - PART_BASES;
    let (mut listed, mut words, mut longer) = (Vec::new(), Vec::new(), Vec::new());
    for &(pattern, seed, entry) in seeds {
        // Each is the end of a word, with what it leaves of the pattern's budget and of the seed's.
        words.clear();
        words.push((0, pattern.budget, seed.budget));
        for place in (0..length).rev() {
            let deficits = pattern.deficits.get(seed.column + place).copied().unwrap_or_default();
            let counted = u32::from(seed.counted.contains(&(seed.column + place)));
            let bases = match place.checked_sub(free) {
                Some(fixed) => part >> (2 * fixed) & 3..(part >> (2 * fixed) & 3) + 1,
                None => 0..4,
            };
            longer.clear();
            for &(word, whole, own) in &words {
                longer.extend(bases.clone().filter_map(|base| {
                    let deficit = deficits[base as usize];
                    Some((
                        word << 2 | base,
                        u32::checked_sub(whole, deficit)?,
                        u32::checked_sub(own, counted * deficit)?,
                    ))
                }));
            }
            std::mem::swap(&mut words, &mut longer);
        }
        listed.extend(words.iter().map(|&(word, ..)| (word % (1 << (2 * free)), entry)));
    }

    let (mut cursors, mut entries) = (vec![0u32; 1 << (2 * free)], vec![0; listed.len()]);
    listed.iter().for_each(|&(word, _)| cursors[word as usize] += 1);
    counts_to_offsets(&mut cursors);
    for (word, entry) in listed {
        entries[cursors[word as usize] as usize] = entry;
        cursors[word as usize] += 1;
    }
    (cursors, entries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{human, jaspar};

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
