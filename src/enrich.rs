//! Which motifs are commoner in some sequences than in their controls.
//!
//! 1. The sequences are read into memory, less those that repeat others: see [`sets`].
//! 2. Each gets a control: a window of the genome that is like it, or its own bases shuffled. Or else
//!    the controls come from a file.
//! 3. Where the two sets differ in length or GC, they are made alike: see [`balance`].
//! 4. Both are scanned once, at the loosest threshold. Each sequence's best site of each matrix shows
//!    which of the thresholds it passes.
//! 5. Fisher's test compares the two counts of each matrix at each threshold.

mod balance;
mod compare;
mod options;
#[cfg(feature = "plot")]
mod plot;
mod result;
mod sets;
mod shuffle;
mod statistics;
mod survey;
mod tally;
mod windows;

pub use options::{Control, Controls};
#[cfg(feature = "plot")]
pub use plot::check_top;
pub use result::Enrichment;
#[cfg(feature = "cli")]
pub use tally::ALPHAS;
