//! A pretraining corpus: whole windows of the main chromosomes, in three splits.
//!
//! A first pass over the genomes makes the [`Allotment`]: how many windows each record gives, and to
//! which split. Every later pass streams the windows of one split.

mod allotment;
mod folder;
mod make;
mod names;
mod options;
#[cfg(feature = "train-bpe")]
mod sample;
#[cfg(feature = "python")]
mod splits;
mod windows;

use allotment::Allotment;
pub use folder::REPORT;
use options::Split;
pub use options::{Corpus, Fitting};
#[cfg(feature = "train-bpe")]
pub use sample::BpeTraining;
