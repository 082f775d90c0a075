//! A DNA motif scanner and tokenizer for CPUs and NVIDIA GPUs. Every engine gives the same tokens.
//!
//! Make a [`Tokenizer`] from [`Settings`], which decide the tokens, and a [`Runtime`], which decides
//! only where they are worked out. Give it sequences in memory:
//!
//! ```
//! use motiftok::{Mode, Runtime, Settings, Tokenizer};
//!
//! let mut settings = Settings::default();
//! settings.mode = Mode::NonOverlap;
//! let tokenizer = Tokenizer::new(&settings, &Runtime::default())?;
//! let encoding = tokenizer.encode("TTGCCACCAGGGGGCGCTA")?;
//! let tokens: Vec<&str> = encoding.tokens().map(|token| token.text).collect();
//! assert_eq!(tokens, ["T", "T", "<TF:CTCF>", "T", "A"]);
//! # Ok::<(), motiftok::Error>(())
//! ```
//!
//! Or give it files. `doctor` and `bench` exist only as commands. Whatever another command does is
//! one call here:
//!
//! | Command | Call |
//! |---|---|
//! | `tokenize`, `scan` | [`Tokenizer::tokenize_file`], [`Tokenizer::scan_file`] |
//! | `effects` | `Tokenizer::effects` |
//! | `build`, `inspect` | [`Tokenizer::save`] or [`save_replacing`](Tokenizer::save_replacing), [`Tokenizer::describe`], [`Store::summary`] |
//! | `export`, `merge`, `verify` | [`Store::export`], [`Store::merge`], [`verify`] |
//! | `corpus`, `train-bpe` | [`Corpus::make`], `BpeTraining::write` |
//! | `enrich` | [`Tokenizer::enrich`] |
//! | `msa` | `Conversion::write` |
//! | `plot` | `Tokenizer::plot`, `Store::plot` |
//!
//! The Cargo features `plot`, `zarr` (alignments), `vcf` (effects and haplotypes), `parquet` and `train-bpe` each add that
//! job, and `cli` adds the command with all of them. They are on by default.

// Some of the core serves only the command and Python.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "zarr")]
mod align;
#[cfg(feature = "cli")]
mod allocator;
#[cfg(feature = "cli")]
mod bench;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod corpus;
mod disk;
mod dna;
#[cfg(feature = "vcf")]
mod effect;
mod enrich;
mod error;
#[cfg(all(feature = "cli", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzz;
mod genome;
#[cfg(feature = "vcf")]
mod haplotype;
mod input;
mod interrupt;
#[cfg(feature = "cli")]
mod job;
mod memory;
mod message;
mod motif;
mod output;
#[cfg(feature = "plot")]
mod plot;
#[cfg(feature = "python")]
mod python;
mod random;
mod run;
mod scan;
mod simd;
mod spelling;
mod store;
mod table;
// Most of it serves Python alone, and tests cover it without.
#[cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]
mod tensor;
#[cfg(test)]
mod testing;
mod threads;
mod token;
mod tokenizer;
#[cfg(feature = "vcf")]
mod vcf;
mod verify;

#[cfg(feature = "zarr")]
pub use align::Conversion;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use bench::each_stage;
#[cfg(feature = "train-bpe")]
pub use corpus::BpeTraining;
pub use corpus::{Corpus, Fitting};
#[cfg(feature = "vcf")]
pub use effect::{EffectJob, Variants};
pub use enrich::{Control, Controls, Enrichment};
pub use error::{Error, Result};
pub use genome::{HeaderCoordinates, RegionEdits, Shard, Source};
#[cfg(feature = "vcf")]
pub use haplotype::{Haplotypes, Samples, Unphased};
pub use message::Message;
pub use motif::{Background, Matrix, MatrixRows, Pseudocount, ShortMotifs, Strands, Threshold};
pub use output::{Format, Output};
#[cfg(feature = "plot")]
pub use plot::View;
pub use run::{Device, Outcome, Runtime};
pub use store::{Store, StoredSequence, Summary, TfCount};
pub use table::{CellValue, ColumnsBy, HitMatrix, Table, TablePieces};
pub use token::{
    Description, Encoding, Fallback, HitFilter, Masked, Masking, Match, MatrixDescription, Mode,
    MotifLayer, Predict, Preset, Settings, Strand, Token,
};
pub use tokenizer::{FileJob, Tokenizer};
pub use verify::verify;

/// So that the tests run the example of this page.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct RustPage;
