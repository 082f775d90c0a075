//! A pretraining corpus: whole windows of the main chromosomes, in three splits.
//!
//! A first pass over the genomes makes the [`Plan`]: how many windows each record gives, and to which
//! split. Every later pass streams the windows of one split.

mod folder;
mod names;
mod plan;
mod sample;
mod windows;

pub use folder::{BPE, CORPUS_FOLDER, REPORT, TOKENIZER};
pub use plan::{Plan, Rules, Split};
pub use sample::BpeTraining;
