//! A DNA motif scanner and tokenizer.

mod dna;
mod error;
mod motif;
mod random;
mod scan;
#[cfg(test)]
mod testing;
mod text;

pub use error::{Error, Result};
pub use motif::Background;
