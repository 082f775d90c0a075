//! Sequences in: files are read as a stream of [`Sequences`], which adapters cut or filter, and a
//! [`Batcher`] packs into [`Batch`]es of bounded size. No step holds a whole record.

mod bases;
mod batch;
mod batcher;
mod bed;
mod blocks;
mod faidx;
mod fasta;
mod fastq;
mod files;
mod fingerprint;
mod handle;
mod indexed;
mod lines;
mod memory;
mod names;
mod packed;
mod parse;
mod place;
mod regions;
mod repeats;
mod sequences;
mod shard;
mod source;
#[cfg(test)]
mod tests;
mod windows;

pub use bases::Bases;
pub use batch::{Batch, Segment};
pub use batcher::{Batcher, Claim};
pub use blocks::ReadAhead;
pub use files::{Files, ReadMeter, holds_sequences};
pub use fingerprint::Fingerprint;
pub use indexed::Genome;
pub use lines::Lines;
pub use memory::{InMemory, bad_letter};
pub use names::{Names, Region};
pub use parse::Parsed;
pub use place::{Place, Position};
pub use sequences::{Record, Sequences};
pub use shard::{Shard, Share};
pub use source::{Source, count_bases};
pub use windows::Windows;
