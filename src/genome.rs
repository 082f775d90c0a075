//! Sequences in: files are read as a stream of [`Sequences`], which adapters cut or filter, and a
//! [`Batcher`] packs into [`Batch`]es of bounded size. No step holds a whole record.

mod batch;
mod bytes;
mod fasta;
mod files;
mod memory;
mod parse;
mod sequences;
mod shard;
mod source;
#[cfg(test)]
mod tests;
mod windows;

pub use batch::{Batch, Batcher, Segment};
pub use files::{Files, ReadMeter, holds_sequences};
pub use memory::InMemory;
pub use parse::Parsed;
pub use sequences::{Place, Sequences};
pub use shard::{Shard, Share};
pub use source::{Source, count_bases};
pub use windows::Windows;
