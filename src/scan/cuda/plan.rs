//! Where to put a pattern's seeds, so that the fewest words list it. The seed kernel looks up the
//! word at each position, and tests only the patterns that it lists.
//!
//! One seed lists the words that stay within the whole budget `D`. For a long pattern those are many,
//! and two seeds do better: of two sets of columns that lie apart, a hit has the first within `d`, or
//! else the second within `D - d - 1`. Any choice finds every hit, so rough estimates will do.

use std::ops::Range;

use crate::motif::Pattern;
use crate::scan::shares::{STEPS, Shares, add_column};

/// A word's place in a pattern, and the rule by which the word lists the pattern.
pub struct Seed {
    /// The pattern's column where the word begins.
    pub column: usize,
    /// The word lists the pattern only if its deficits in these columns sum to at most `budget`.
    /// They all lie within the word.
    pub counted: Range<usize>,
    pub budget: u32,
}

pub struct SeedPlan {
    pub first: Seed,
    pub second: Option<Seed>,
    /// The estimated share of the words that list the pattern.
    pub cost: f32,
}

/// Columns that a seed could count.
struct SeedChoice {
    counted: Range<usize>,
    /// For each step of the budget, the cost of a seed that is allowed that much: the share of words
    /// that are within it.
    costs: Shares,
}

impl SeedChoice {
    fn cost_with_whole_budget(&self) -> f32 {
        self.costs[STEPS - 1]
    }
}

impl SeedPlan {
    /// The cheapest plan, with one seed or with two, for words of `length` bases.
    pub fn new(pattern: &Pattern, length: usize) -> Self {
        let columns = pattern.deficits.len();
        let budget = pattern.budget;
        // A word begins at its first counted column, unless it would then overhang the pattern's end.
        let last_word_column = columns.saturating_sub(length);
        let word_column = |counted: &Range<usize>| counted.start.min(last_word_column);
        let add = |shares, &deficits| add_column(&shares, deficits, budget);
        let priced = |counted: Range<usize>| SeedChoice {
            costs: pattern.deficits[counted.clone()].iter().fold([1.0; STEPS], add),
            counted,
        };
        let seed = |choice: &SeedChoice, budget| Seed {
            column: word_column(&choice.counted),
            counted: choice.counted.clone(),
            budget,
        };

        let words = (0..=last_word_column).map(|start| start..columns.min(start + length));
        let mut choices: Vec<SeedChoice> = words.map(priced).collect();
        let cheapest = choices
            .iter()
            .min_by(|a, b| a.cost_with_whole_budget().total_cmp(&b.cost_with_whole_budget()))
            .expect("a pattern has a word");
        let mut best = Self {
            first: seed(cheapest, budget),
            second: None,
            cost: cheapest.cost_with_whole_budget(),
        };
        if last_word_column == 0 || budget == 0 {
            return best;
        }

        // Two seeds must not count the same column. In a short pattern their words overlap, so a
        // seed may also count just a few columns at either end of the pattern.
        let ends = (1..length).flat_map(|size| [0..size, columns - size..columns]);
        choices.extend(ends.map(priced));
        for first in choices.iter().filter(|first| first.counted.start < last_word_column) {
            for second in choices.iter().filter(|second| first.counted.end <= second.counted.start)
            {
                // Each step of the budget that the first seed gets is one that the second does not.
                let splits = first.costs.iter().zip(second.costs[1..].iter().rev());
                for (step, (first_cost, second_cost)) in (0..).zip(splits) {
                    let cost = first_cost + second_cost;
                    if cost < best.cost {
                        let first_budget = budget * step / (STEPS as u32 - 1);
                        best = Self {
                            first: seed(first, first_budget),
                            second: Some(seed(second, budget - first_budget - 1)),
                            cost,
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
