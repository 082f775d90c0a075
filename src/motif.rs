//! From motif files to the patterns that engines scan for.
//!
//! 1. A reader turns text into [`Matrix`]es, and a [`Collection`] gathers those of several files.
//! 2. [`Motif::calibrate`] trims them, makes integer weights against a [`Background`], and computes
//!    the exact p-value of every score that passes the [`Threshold`].
//! 3. A [`Library`] orders the motifs, gives each strand a [`Pattern`], and ranks every passing score.

mod background;
pub mod built_in;
mod calibrate;
mod calibration;
mod clusters;
mod collection;
pub mod format;
mod given;
mod groups;
mod library;
mod matrix;
mod null;
mod q_values;
mod ranking;
mod selection;
mod warnings;

pub use background::Background;
pub use calibrate::{Motif, is_plausible_p_value};
pub use calibration::{Calibration, Pseudocount, ShortMotifs, Strands, Threshold};
pub use clusters::cluster_names;
pub use collection::Collection;
pub use format::MatrixRows;
pub use library::{Library, Pattern};
pub use matrix::Matrix;
pub use q_values::{HitCounts, QValues};
pub use warnings::{never_matching, too_short};

/// The most columns that a matrix may have after trimming.
pub const MAX_COLUMNS: usize = 64;
/// The most columns that a matrix may have before trimming.
const MAX_UNTRIMMED_COLUMNS: usize = 1000;
/// The most matrices in a library. Their patterns are numbered in 16 bits.
pub const MAX_MOTIFS: usize = 32_000;
/// The most passing scores in a library, over all its matrices.
pub const MAX_SCORES: usize = 1 << 26;
