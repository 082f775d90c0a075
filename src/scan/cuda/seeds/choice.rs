//! Where to put a pattern's seeds, so that the fewest words list it.
//!
//! One seed lists the words that stay within the whole budget `D`. For a long pattern those are many,
//! and two seeds do better: of two sets of columns that lie apart, a hit has the first within `d`, or
//! else the second within `D - d - 1`. Any choice finds every hit, so rough estimates will do.

use std::ops::Range;

use crate::motif::Pattern;

/// Deficits are estimated in this many steps of the budget.
const STEPS: usize = 64;

pub struct Seed {
    /// The pattern's column where the word begins.
    pub column: usize,
    /// The columns, all within the word, whose deficits may come to `budget`.
    pub counted: Range<usize>,
    pub budget: u32,
}

pub struct Plan {
    pub first: Seed,
    pub second: Option<Seed>,
    /// About how many times a random word lists the pattern.
    pub share: f64,
}

impl Plan {
    pub fn new(pattern: &Pattern, length: usize) -> Self {
        let (columns, budget) = (pattern.deficits.len(), pattern.budget);
        let last = columns.saturating_sub(length);
        let seed = |counted: &Range<usize>, budget| Seed {
            column: counted.start.min(last),
            counted: counted.clone(),
            budget,
        };
        // Whole words, and the shorter stretches at either end.
        let ends =
            (1..length).filter(|_| last > 0).flat_map(|size| [0..size, columns - size..columns]);
        let stretches = (0..=last).map(|start| start..columns.min(start + length)).chain(ends);
        let stretches: Vec<_> =
            stretches.map(|stretch| (shares_within(pattern, stretch.clone()), stretch)).collect();

        let by_share = |a: &&([f32; STEPS], _), b: &&([f32; STEPS], _)| {
            a.0[STEPS - 1].total_cmp(&b.0[STEPS - 1])
        };
        let (shares, stretch) =
            stretches[..=last].iter().min_by(by_share).expect("a pattern has a first word");
        let mut best =
            Self { first: seed(stretch, budget), second: None, share: shares[STEPS - 1].into() };
        for (first_shares, first) in &stretches {
            let apart = stretches
                .iter()
                .filter(|(_, second)| first.end <= second.start && first.start < last);
            for (second_shares, second) in apart {
                let shares = first_shares
                    .iter()
                    .zip(second_shares.iter().rev())
                    .map(|(a, b)| f64::from(a + b));
                for (step, share) in shares.enumerate() {
                    let own = budget * step as u32 / (STEPS as u32 - 1);
                    if share < best.share && own < budget {
                        best = Self {
                            first: seed(first, own),
                            second: Some(seed(second, budget - own - 1)),
                            share,
                        };
                    }
                }
            }
        }
        best
    }

    pub fn seeds(&self) -> impl Iterator<Item = &Seed> {
        std::iter::once(&self.first).chain(&self.second)
    }
}

/// For each step of the budget, the share of words whose deficit over `columns` is within it.
fn shares_within(pattern: &Pattern, columns: Range<usize>) -> [f32; STEPS] {
    let mut shares = [1.0; STEPS];
    for column in &pattern.deficits[columns] {
        let before = std::mem::replace(&mut shares, [0.0; STEPS]);
        for &deficit in column {
            let steps = (deficit as f32 * (STEPS - 1) as f32 / pattern.budget.max(1) as f32).round()
                as usize;
            shares
                .iter_mut()
                .skip(steps)
                .zip(before)
                .for_each(|(share, before)| *share += before / 4.0);
        }
    }
    shares
}
