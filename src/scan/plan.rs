//! Where to put a pattern's seeds, so that the fewest words list it. Both tuned engines look up the
//! word at each position, and test only the patterns that it lists.
//!
//! One seed lists the words that stay within the whole budget `D`. For a long pattern those are many,
//! and two seeds do better: of two sets of columns that lie apart, a hit has the first within `d`, or
//! else the second within `D - d - 1`. Any choice finds every hit, so rough estimates will do.

use std::ops::{Range, RangeInclusive};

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

pub struct SeedPlan {
    pub first: Seed,
    pub second: Option<Seed>,
    /// About what a random word costs. At a price of one, that is how often it lists the pattern.
    pub cost: f32,
}

/// What an engine can use, and what that costs it.
pub struct Terms<'a> {
    /// The bases in a word.
    pub length: usize,
    /// The columns where a word may begin.
    pub columns: RangeInclusive<usize>,
    /// The cost of being listed, by the word's column.
    pub price: &'a dyn Fn(usize) -> f32,
    /// The cost, for each base, of the hits that two seeds both find.
    pub surcharge: f32,
}

impl SeedPlan {
    pub fn new(pattern: &Pattern, terms: &Terms) -> Self {
        let (columns, budget, length) = (pattern.deficits.len(), pattern.budget, terms.length);
        let last = columns.saturating_sub(length);
        let seed = |counted: &Range<usize>, budget| Seed {
            column: counted.start.min(last),
            counted: counted.clone(),
            budget,
        };
        let priced = |stretch: Range<usize>| {
            let price = (terms.price)(stretch.start.min(last));
            (shares_within(pattern, stretch.clone()).map(|share| share * price), stretch)
        };
        let words = terms.columns.clone().map(|start| start..columns.min(start + length));
        let mut stretches: Vec<_> = words.map(priced).collect();
        let (costs, stretch) = stretches
            .iter()
            .min_by(|a, b| a.0[STEPS - 1].total_cmp(&b.0[STEPS - 1]))
            .expect("the terms allow a word");
        let mut best = Self { first: seed(stretch, budget), second: None, cost: costs[STEPS - 1] };
        if last == 0 || budget == 0 || best.cost <= terms.surcharge {
            return best;
        }

        // Words that overlap can still count stretches that do not.
        let ends = (1..length).flat_map(|size| [0..size, columns - size..columns]);
        stretches
            .extend(ends.filter(|end| terms.columns.contains(&end.start.min(last))).map(priced));
        for (first_costs, first) in stretches.iter().filter(|(_, first)| first.start < last) {
            for (second_costs, second) in stretches.iter().filter(|(_, s)| first.end <= s.start) {
                for (step, (a, b)) in
                    (0..).zip(first_costs.iter().zip(second_costs[1..].iter().rev()))
                {
                    let cost = a + b + terms.surcharge;
                    if cost < best.cost {
                        let own = budget * step / (STEPS as u32 - 1);
                        let second = Some(seed(second, budget - own - 1));
                        best = Self { first: seed(first, own), second, cost };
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
