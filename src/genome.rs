//! Sequences in: files are read as a stream of [`Sequences`], which adapters cut or filter, and a
//! [`Batcher`] packs into [`Batch`]es of bounded size. No step holds a whole record.

mod batch;
mod bed;
mod bytes;
mod faidx;
mod fasta;
mod fastq;
mod files;
mod indexed;
mod lines;
mod memory;
mod packed;
mod parse;
mod regions;
mod sequences;
mod shard;
mod source;
#[cfg(test)]
mod tests;
mod windows;

pub use batch::{Batch, Batcher, Segment};
pub use bed::{Names, Region, other_spelling};
pub use files::{Files, ReadMeter, holds_sequences};
pub use indexed::Genome;
pub use lines::Lines;
pub use memory::{InMemory, bad_letter};
pub use parse::Parsed;
pub use sequences::{Place, Record, Sequences};
pub use shard::{Shard, Share};
pub use source::{Source, count_bases};
pub use windows::Windows;
