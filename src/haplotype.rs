//! People's own sequences: the reference, with the alleles that one side of a sample's genotypes names.
//!
//! 1. [`Samples`] says whose genotypes are wanted, and what becomes of calls that are not phased.
//! 2. [`Cohort::read`] goes through the VCF once. Each allele that somebody carries becomes an [`Edit`],
//!    and each haplotype gets the sorted numbers of its edits, at four bytes each. These lists lie in a
//!    temporary file, so memory does not grow with them, and processes can share them.
//! 3. A [`Haplotype`] is one of those lists on one record. It makes any stretch of its bases from the
//!    reference's, with one binary search and a few copies.
//! 4. [`PersonalGenomes`] presents each haplotype as a genome that can be read at any coordinate. So the
//!    rest of the program reads it as it reads a 2bit file.
//! 5. A [`CarriedReader`] gives each allele among its neighbours on a haplotype, for the effects of variants.

mod actions;
mod carried;
mod cohort;
mod edits;
mod genomes;
mod lists;
mod reading;
mod samples;

pub use carried::CarriedReader;
pub use cohort::Cohort;
pub use edits::{Edit, Haplotype};
pub use genomes::PersonalGenomes;
pub use reading::Purpose;
pub use samples::{Haplotypes, Samples, Unphased};
