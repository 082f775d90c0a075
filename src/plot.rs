//! Pictures, as SVG or PNG: the tokens of a region or of its haplotypes, a genetic variant, and the TFs of a store.

#[cfg(feature = "vcf")]
mod allele;
pub mod canvas;
mod frequencies;
#[cfg(feature = "vcf")]
mod haplotypes;
pub mod logo;
mod picture;
mod raster;
mod region;
mod view;

pub use picture::write_picture;
pub use view::View;
