//! From a VCF or BCF file to the bases of its alleles. Nothing here knows of motifs.
//!
//! 1. A [`VcfReader`] cuts the file into [`Block`]s of lines. It spells the rows of BCF and of a plain
//!    list as VCF's lines, so the later steps serve all. This is the only step that must go in order.
//! 2. An [`AlleleReader`] parses a block's lines, holds each REF against the [`Reference`], and finds
//!    the changed span of each ALT, which is the same for every spelling of that allele.
//! 3. It packs the bases around each change, with and without it, into a batch of [`Alleles`].
//!
//! For haplotypes, [`Genotypes`] reads which alleles of a line each sample has.

mod alleles;
mod bcf;
mod change;
mod genotypes;
mod list;
mod locate;
mod origin;
mod reader;
mod reference;
mod row;
mod skipped;

pub use alleles::{Allele, AlleleName, AlleleReader, Alleles};
pub use change::{Change, trimmed};
pub use genotypes::{Call, Genotypes, sample_names};
#[cfg(feature = "plot")]
pub use list::joined_columns;
pub use locate::{Locator, Locus};
pub use origin::Origin;
pub use reader::{Block, VcfReader};
pub use reference::Reference;
pub use row::{Alternate, VcfRow};
pub use skipped::{Cause, Skipped};

/// The most bases in the changed span of either allele.
pub const MAX_CHANGE: usize = 10_000;
