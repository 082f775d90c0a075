//! Estimates of each scan kernel's work, by which the engine chooses its kernel and its seeds.
//!
//! The unit is warp instructions for each base. The constants are fitted to the counts of
//! `scripts/count-work --both`. Every choice finds the same hits, so rough figures will do.

use super::plan::SeedPlan;
use crate::motif::{Library, Pattern};

/// Looking up a word, and a tile's bookkeeping.
const SEED_BASE: f64 = 5.5;
/// Dealing an entry to a lane, and queueing it if it survives.
const ENTRY: f64 = 2.5;
/// Rescoring and reporting a hit, apart from its columns.
const SEED_HIT: f64 = 5.0;
/// One column in the filter, or in the rescoring.
const SEED_COLUMN: f64 = 0.08;

const DENSE_BASE: f64 = 4.0;
const DENSE_COLUMN: f64 = 0.42;
/// Reporting a pattern's hits. The whole warp pays this if any of its 32 lanes has one.
const DENSE_REPORT: f64 = 2.3;

/// `plans` has one for each pattern, and its cost is the number of entries for a random word.
pub fn seed_kernel(library: &Library, plans: &[SeedPlan]) -> f64 {
    let work = |(pattern, plan): (&Pattern, &SeedPlan)| {
        let columns = SEED_COLUMN * pattern.deficits.len() as f64;
        let filtering = f64::from(plan.cost) * (ENTRY + columns);
        let rescoring = hit_chance(library, pattern) * (SEED_HIT + columns);
        filtering + rescoring
    };
    SEED_BASE + library.patterns().iter().zip(plans).map(work).sum::<f64>()
}

pub fn dense_kernel(library: &Library) -> f64 {
    let work = |pattern: &Pattern| {
        let warps_with_a_hit = (32.0 * hit_chance(library, pattern)).min(1.0);
        DENSE_COLUMN * pattern.deficits.len() as f64 + DENSE_REPORT * warps_with_a_hit
    };
    DENSE_BASE + library.patterns().iter().map(work).sum::<f64>()
}

/// The chance that a window of the background is a hit.
fn hit_chance(library: &Library, pattern: &Pattern) -> f64 {
    library.motif(pattern.id).tail.last().copied().unwrap_or_default()
}
