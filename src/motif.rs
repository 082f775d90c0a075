//! From motif files to the patterns that engines scan for.
//!
//! 1. A reader turns text into [`Counts`].
//! 2. [`Motif::calibrate`] trims them, makes integer weights against a [`Background`], and computes
//!    the exact p-value of every score that passes the [`Threshold`].
//! 3. A [`Library`] orders the motifs, gives each strand a [`Pattern`], and ranks every passing score.

mod background;
mod calibrate;
mod counts;
pub mod format;
mod library;
mod null;

pub use background::Background;
pub use calibrate::{Motif, Threshold};
pub use counts::{Counts, built_in, read_counts, select};
pub use format::MatrixRows;
pub use library::{Library, Pattern};

/// The most columns that a matrix may have after trimming.
pub const MAX_COLUMNS: usize = 64;
/// The most matrices in a library. Their patterns are numbered in 16 bits.
pub const MAX_MOTIFS: usize = 32_000;
/// The most passing scores in a library, over all its matrices.
pub const MAX_SCORES: usize = 1 << 26;
