//! Multiple alignments, as a matrix with a row for each base of a reference and a column for each
//! species. A cell is one of `ACGT-`, and the reference is the first column.

mod archive;
mod conserve;
mod container;
mod convert;
mod maf;
pub mod manifest;
mod species;
mod store;
mod transpose;
mod writer;
mod zarr;

pub use archive::{Archive, is_zip};
pub use conserve::{AlignedSites, conserved};
#[cfg(feature = "vcf")]
pub use conserve::{Unaligned, conservation_among};
pub use convert::Conversion;
pub use maf::{Maf, MafBlock};
pub use species::Species;
pub use store::{Alignment, holds_alignment};
pub use writer::AlignmentWriter;

/// A gap, an unknown base, an absent species and an unaligned stretch.
pub const GAP: u8 = b'-';

/// The cell for any letter.
#[inline(always)]
pub fn cell(letter: u8) -> u8 {
    // Clearing this bit makes a letter upper case. With `|` in place of `||`, loops over this function
    // have no branches, and compile to vector code.
    let upper = letter & !0x20;
    let known = (upper == b'A') | (upper == b'C') | (upper == b'G') | (upper == b'T');
    if known {
        upper
    } else if upper == b'U' {
        b'T'
    } else {
        GAP
    }
}

/// The cell opposite a letter.
#[inline(always)]
pub fn complement(letter: u8) -> u8 {
    match cell(letter) {
        GAP => GAP,
        base => {
            // Of the four letters, only C and G have this bit. A `match` would not compile to vector code.
            let is_c_or_g = base & 2 == 2;
            base ^ if is_c_or_g { b'C' ^ b'G' } else { b'A' ^ b'T' }
        }
    }
}
