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
    /// The estimated cost of one random word. If every price is one, this is the share of the words
    /// that list the pattern.
    pub cost: f32,
}

/// The seeds that an engine can use, and what they cost it.
pub struct SeedTerms<'a> {
    /// The bases in a word.
    pub length: usize,
    /// The columns where a word may begin.
    pub columns: RangeInclusive<usize>,
    /// The cost of being listed, by the word's column.
    pub price: &'a dyn Fn(usize) -> f32,
    /// The cost, for each base, of the hits that two seeds both find.
    pub surcharge: f32,
}

/// Columns that a seed could count.
struct SeedChoice {
    counted: Range<usize>,
    /// For each step of the budget, the cost of a seed that is allowed that much.
    costs: [f32; STEPS],
}

impl SeedChoice {
    fn cost_with_whole_budget(&self) -> f32 {
        self.costs[STEPS - 1]
    }
}

impl SeedPlan {
    /// The cheapest plan, with one seed or with two.
    pub fn new(pattern: &Pattern, terms: &SeedTerms) -> Self {
        let columns = pattern.deficits.len();
        let budget = pattern.budget;
        // A word begins at its first counted column, unless it would then overhang the pattern's end.
        let last_word_column = columns.saturating_sub(terms.length);
        let word_column = |counted: &Range<usize>| counted.start.min(last_word_column);
        let priced = |counted: Range<usize>| {
            let price = (terms.price)(word_column(&counted));
            let costs = shares_within(pattern, counted.clone()).map(|share| share * price);
            SeedChoice { counted, costs }
        };
        let seed = |choice: &SeedChoice, budget| Seed {
            column: word_column(&choice.counted),
            counted: choice.counted.clone(),
            budget,
        };

        let words = terms.columns.clone().map(|start| start..columns.min(start + terms.length));
        let mut choices: Vec<SeedChoice> = words.map(priced).collect();
        let cheapest = choices
            .iter()
            .min_by(|a, b| a.cost_with_whole_budget().total_cmp(&b.cost_with_whole_budget()))
            .expect("the terms allow a word");
        let mut best = Self {
            first: seed(cheapest, budget),
            second: None,
            cost: cheapest.cost_with_whole_budget(),
        };
        if last_word_column == 0 || budget == 0 || best.cost <= terms.surcharge {
            return best;
        }

        // Two seeds must not count the same column. In a short pattern their words overlap, so a
        // seed may also count just a few columns at either end of the pattern.
        let ends = (1..terms.length).flat_map(|size| [0..size, columns - size..columns]);
        choices.extend(ends.filter(|end| terms.columns.contains(&word_column(end))).map(priced));
        for first in choices.iter().filter(|first| first.counted.start < last_word_column) {
            for second in choices.iter().filter(|second| first.counted.end <= second.counted.start)
            {
                // Each step of the budget that the first seed gets is one that the second does not.
                let splits = first.costs.iter().zip(second.costs[1..].iter().rev());
                for (step, (first_cost, second_cost)) in (0..).zip(splits) {
                    let cost = first_cost + second_cost + terms.surcharge;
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

/// The share of words whose deficit over `columns` is within the pattern's budget.
pub fn share_within_budget(pattern: &Pattern, columns: Range<usize>) -> f32 {
    shares_within(pattern, columns)[STEPS - 1]
}

/// For each step of the budget, the share of words whose deficit over `columns` is within it.
fn shares_within(pattern: &Pattern, columns: Range<usize>) -> [f32; STEPS] {
    let mut shares = [1.0; STEPS];
    for column in &pattern.deficits[columns] {
        let before = std::mem::replace(&mut shares, [0.0; STEPS]);
        for &deficit in column {
            let steps = deficit as f32 * (STEPS - 1) as f32 / pattern.budget.max(1) as f32;
            // A quarter of the words have this base, which moves them up by its deficit.
            for (share, before) in shares.iter_mut().skip(steps.round() as usize).zip(before) {
                *share += before / 4.0;
            }
        }
    }
    shares
}
