//! From a VCF or BCF file to the bases of its alleles. Nothing here knows of motifs.
//!
//! 1. A [`VcfReader`] cuts the file into [`Block`]s of lines. It spells a BCF file's rows as VCF's
//!    lines, so all later steps serve both. This is the only step that must go in order.
//! 2. An [`AlleleReader`] parses a block's lines, holds each REF against the [`Reference`], and finds
//!    the changed span of each ALT, which is the same for every spelling of that allele.
//! 3. It packs the bases around each change, with and without it, into a batch of [`Alleles`].

mod alleles;
mod bcf;
mod change;
mod origin;
mod reader;
mod reference;
mod row;
mod skipped;

pub use alleles::{Allele, AlleleReader, Alleles};
pub use origin::Origin;
pub use reader::{Block, VcfReader};
pub use reference::Reference;
pub use skipped::Skipped;

/// The most bases in the changed span of either allele.
pub const MAX_CHANGE: usize = 10_000;
