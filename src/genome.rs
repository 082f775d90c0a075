//! From sequence files to batches of base codes. No step holds a whole record in memory.
//!
//! 1. [`Files`] reads FASTA, FASTQ and 2bit as a stream of [`Sequences`]. A [`Genome`] can instead
//!    be read at any coordinate, for the regions of a BED file.
//! 2. Adapters cut or filter that stream: [`Windows`] and [`ShardSequences`].
//! 3. A [`Batcher`] packs the stream into [`Batch`]es of bounded size.
//!
//! A *record* is a named entry of a file, such as a chromosome. A *sequence* is what is tokenized
//! on its own: a whole record, a window or a region. A *segment* is the part of a sequence that
//! lies in one batch. A *code* is a base as a small number; see [`crate::dna`].

mod bases;
mod batch;
mod batcher;
mod bed;
mod bgzip;
mod block_cache;
mod blocks;
mod cases;
mod descriptions;
mod faidx;
mod fasta;
mod fastq;
mod file_handle;
mod files;
mod fingerprint;
mod headers;
mod indexed;
mod letters;
mod lines;
mod memory;
mod names;
mod open;
mod packed;
mod parse;
mod peaks;
mod place;
mod regions;
#[cfg(any(test, feature = "cli"))]
pub mod sample;
mod sequences;
mod shard;
mod shifts;
mod source;
#[cfg(test)]
mod tests;
mod windows;

pub use bases::Bases;
pub use batch::{Batch, Segment};
pub use batcher::{Batcher, Claim};
pub use bed::{Bed, BedOptions};
pub use blocks::ReadAhead;
pub use files::{Files, ReadMeter, holds_sequences};
pub use fingerprint::Fingerprint;
pub use headers::HeaderCoordinates;
pub use indexed::{Genome, ReadCodes};
pub use lines::Lines;
pub use memory::{InMemory, bad_letter};
#[cfg(feature = "vcf")]
pub use names::coordinate;
pub use names::{Names, Record, Region};
pub use parse::Parsed;
pub use peaks::RegionEdits;
pub use place::{Place, Position, StoredPlace};
pub use regions::{RegionSet, Regions};
pub use sequences::Sequences;
pub use shard::{Shard, ShardSequences};
pub use shifts::{Shift, Shifts, ShiftsByName};
pub use source::{AppliedVariants, Source, count_bases};
pub use windows::Windows;
