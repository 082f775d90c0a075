//! The sites that genetic variants break or create.
//!
//! 1. [`crate::vcf`] packs the bases around many alleles into a batch, and an engine scans that as it
//!    would any other. For a sample's own haplotypes, [`crate::haplotype`] packs them.
//! 2. [`sites`] keeps the best hit of each motif that touches each change. Where only one allele has a
//!    hit, it scores the other's windows one by one, and takes the p-value from [`p_values`].
//! 3. [`workers`] do that for several blocks of the file at once, and hand the effects in order to
//!    [`text`] or [`table`].

#[cfg(feature = "zarr")]
mod conservation;
mod job;
mod options;
mod p_values;
mod sites;
mod table;
mod text;
mod workers;

pub use job::EffectJob;
pub use options::Variants;
pub use sites::{Effect, EffectKind, Site, SiteFinder, SiteTables};
