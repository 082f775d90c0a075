//! Planning a pattern's *probes*: the places where its anchors lie, and the planes to look up for each.
//!
//! Only every few positions are sampled. So a pattern is planned for each *phase*, which is a remainder
//! of the anchor's column modulo the stride, and exactly one phase meets samples at any start.
//!
//! One probe lists the words that stay within the whole budget `D`. For a long pattern those are most,
//! and two probes do better: of two anchors that lie apart, a hit has the first within `d`, or else
//! the second within `D - d - 1`.
//!
//! What the anchor's word leaves of the budget is the *slack*. With little slack a look-up or two rule
//! out nearly every lane, and with more it takes more. Any plan finds every hit, so rough estimates
//! will do.

use super::bytes::LANES;
use super::shape::{MAX_PLANES, Shape};
use crate::motif::Pattern;
use crate::scan::shares::{STEPS, Shares, add_column};

// The unit of cost is the look-up of one plane, for one vector.
/// Finding a vector's survivors, and recording them.
const RECORDING_COST: f32 = 2.0;
/// Loading a probe's tables, which all the vectors of a word share.
const ENTRY_COST: f32 = 15.0;
/// Listing, dealing and scoring one survivor.
const SURVIVOR_COST: f32 = 35.0;
/// The room in cache that a second probe takes, and the hits that both probes find.
const SECOND_PROBE_COST: f32 = 0.2;

pub struct PhasePlan {
    pub first: ProbePlan,
    pub second: Option<ProbePlan>,
    /// For each vector of samples, in look-ups.
    pub cost: f32,
}

#[derive(Clone, Copy)]
pub struct ProbePlan {
    /// The column where the anchor begins. The anchor may overhang either end of the pattern.
    pub offset: isize,
    /// A word lists the probe only if its own deficit is at most this.
    pub word_budget: u32,
    /// The planes, the most selective first.
    pub planes: [u8; MAX_PLANES],
    /// For each step of slack, how many of them to look up.
    pub look_ups: [u8; STEPS],
}

impl ProbePlan {
    /// The same probe on the pattern's other strand.
    pub fn mirrored(&self, pattern: &Pattern, shape: Shape) -> Self {
        let last_plane = shape.planes() as u8 - 1;
        Self {
            offset: pattern.deficits.len() as isize - shape.anchor as isize - self.offset,
            // Planes past the last come at the end of the list, and are never looked up.
            planes: self.planes.map(|plane| last_plane.saturating_sub(plane)),
            ..*self
        }
    }
}

/// A place for an anchor.
struct Choice {
    plan: ProbePlan,
    /// For each step of the budget, the cost of a probe whose words are allowed that much.
    costs: Shares,
}

/// The deficits of a column; zeros outside the pattern.
pub fn column(pattern: &Pattern, column: isize) -> [u32; 4] {
    pattern.deficits.get(column as usize).copied().unwrap_or_default()
}

pub struct ProbePlanner {
    shape: Shape,
    /// What one vector's trial costs beyond its look-ups.
    trial_cost: f32,
}

impl ProbePlanner {
    /// A word's samples will fill about so many `vectors`.
    pub fn new(shape: Shape, vectors: f32) -> Self {
        Self { shape, trial_cost: RECORDING_COST + ENTRY_COST / vectors }
    }

    /// The cheapest plan for each phase.
    pub fn plan(&self, pattern: &Pattern) -> Vec<PhasePlan> {
        let Shape { anchor, stride, .. } = self.shape;
        let length = pattern.deficits.len();
        // An anchor must cover at least one column.
        let end = (length.saturating_sub(anchor) + stride).min(length) as isize;
        let plan_phase = |first: isize| {
            let offsets = (first..end).step_by(stride);
            self.cheapest(
                &Vec::from_iter(offsets.map(|offset| self.choice(pattern, offset))),
                pattern.budget,
            )
        };
        (1 - stride as isize..=0).map(plan_phase).collect()
    }

    fn cheapest(&self, choices: &[Choice], budget: u32) -> PhasePlan {
        const LAST: usize = STEPS - 1;
        let alone = choices.iter().min_by(|a, b| a.costs[LAST].total_cmp(&b.costs[LAST]));
        let alone = alone.expect("each phase has an offset");
        let mut best = PhasePlan { first: alone.plan, second: None, cost: alone.costs[LAST] };
        let apart = self.shape.anchor.div_ceil(self.shape.stride);
        for (index, first) in choices.iter().enumerate().filter(|_| budget > 0) {
            for second in choices.iter().skip(index + apart) {
                // Each step of the budget that the first gets is one that the second does not.
                let cost_at =
                    |step: usize| first.costs[step] + second.costs[LAST - step] + SECOND_PROBE_COST;
                let least = (0..LAST)
                    .map(|step| cost_at(step).to_bits())
                    .min()
                    .map_or(best.cost, f32::from_bits);
                if least < best.cost {
                    let step =
                        (0..LAST).position(|step| cost_at(step) == least).unwrap_or(0) as u32;
                    // A step stands for the deficits that round to it.
                    let word_budget = (budget * (2 * step + 1) / (2 * LAST as u32)).min(budget - 1);
                    best = PhasePlan {
                        first: ProbePlan { word_budget, ..first.plan },
                        second: Some(ProbePlan {
                            word_budget: budget - word_budget - 1,
                            ..second.plan
                        }),
                        cost: least,
                    };
                }
            }
        }
        best
    }

    fn choice(&self, pattern: &Pattern, offset: isize) -> Choice {
        let shape = self.shape;
        let columns_from = |first: isize, count: usize| {
            let inside =
                first.max(0)..(first + count as isize).min(pattern.deficits.len() as isize);
            inside.map(|at| column(pattern, at))
        };
        let columns_of =
            |plane: u8| columns_from(offset + shape.plane_distance(plane.into()), shape.group);
        // A deficit beyond half the budget rules out little more than one of just that size.
        let selectivity = |plane: u8| -> u32 {
            columns_of(plane).flatten().map(|deficit| deficit.min(pattern.budget / 2 + 1)).sum()
        };
        let mut ranked: [_; MAX_PLANES] = std::array::from_fn(|plane| {
            let is_seen = plane < shape.planes();
            (if is_seen { selectivity(plane as u8) } else { 0 }, plane as u8)
        });
        ranked.sort_unstable_by_key(|&(selectivity, plane)| (u32::MAX - selectivity, plane));
        // The filter needs a plane, even if the anchor covers the whole pattern.
        let useful = ranked.iter().filter(|&&(selectivity, _)| selectivity > 0).count().max(1);
        let planes = ranked.map(|(_, plane)| plane);

        let add = |shares, deficits| add_column(&shares, deficits, pattern.budget);
        let mut look_ups = [0; STEPS];
        let mut costs = [f32::INFINITY; STEPS];
        // For each step of slack, the share of lanes that survive the planes so far.
        let mut surviving = [1.0; STEPS];
        for (count, &plane) in (1..).zip(&planes[..useful]) {
            surviving = columns_of(plane).fold(surviving, add);
            for step in 0..STEPS {
                let survivors = LANES as f32 * surviving[step];
                let cost = self.trial_cost + f32::from(count) + SURVIVOR_COST * survivors;
                look_ups[step] = if cost < costs[step] { count } else { look_ups[step] };
                costs[step] = if cost < costs[step] { cost } else { costs[step] };
            }
        }
        let mut words = [0.0; STEPS];
        words[0] = 1.0;
        // This is the share of the words that have each step of deficit.
        let words = columns_from(offset, shape.anchor).fold(words, add);
        let mut total = 0.0;
        let costs = std::array::from_fn(|step| {
            total += words[step] * costs[STEPS - 1 - step];
            total
        });
        Choice { plan: ProbePlan { offset, word_budget: pattern.budget, planes, look_ups }, costs }
    }
}
