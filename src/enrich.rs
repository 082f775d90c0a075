//! Which motifs are commoner in some sequences than in their controls.
//!
//! 1. Each sequence gets a control: its own bases shuffled, or a window of the genome that is like it.
//!    Or else the controls come from a file.
//! 2. Both sets are scanned. No hit is kept: for each matrix, the sequences that hold one are counted.
//! 3. Fisher's test compares the two counts of each matrix.

mod compare;
mod feed;
mod options;
#[cfg(feature = "plot")]
mod plot;
mod result;
mod shuffle;
mod statistics;
mod survey;
mod tally;
mod windows;

pub use options::{Control, Controls};
#[cfg(feature = "plot")]
pub use plot::check_top;
pub use result::Enrichment;
