//! A DNA motif scanner and tokenizer for CPUs and NVIDIA GPUs. Every engine gives the same tokens.
//!
//! 1. `motif` turns count matrices into integer weights with exact p-values.
//! 2. `genome` streams sequences into batches.
//! 3. `scan` finds where a motif, on either strand, passes the threshold.
//! 4. `token` chooses among the hits, and fills the rest with bases or longer pieces.
//! 5. `run` drives those steps on all cores, and `output` writes the result.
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

mod align;
// Python is its one user, and tests cover it without.
mod bench;
#[doc(hidden)]
pub mod cli;
mod corpus;
mod disk;
mod dna;
mod error;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod genome;
mod input;
mod interrupt;
mod memory;
mod motif;
mod output;
mod plot;
#[cfg(feature = "python")]
mod python;
mod random;
mod recipe;
mod run;
mod scan;
mod simd;
mod store;
#[cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]
mod tensor;
#[cfg(test)]
mod testing;
mod threads;
mod token;
mod tokenizer;

#[doc(hidden)]
pub use bench::Stages;

pub use error::{Error, Result};
pub use motif::{Background, MatrixRows, Threshold};
pub use run::{Device, Runtime};
pub use store::{Store, StoredSequence};
pub use token::{
    Encoding, Fallback, Masked, Masking, Match, Mode, MotifLayer, Settings, Strand, Token,
};
pub use tokenizer::Tokenizer;
