//! Multiple alignments, as a matrix with a row for each base of a reference and a column for each
//! species. A cell is one of `ACGT-`, and the reference is the first column.

mod archive;
mod conserve;
mod container;
mod maf;
pub mod manifest;
mod species;
mod store;
mod transpose;
mod writer;
mod zarr;

pub use archive::{Archive, is_zip};
pub use conserve::{Conservation, Sites, conserved};
pub use maf::{Maf, MafBlock};
pub use store::{Alignment, holds_alignment};
pub use writer::{AlignmentWriter, names_zip};

/// A gap, an unknown base, an absent species and an unaligned stretch.
pub const GAP: u8 = b'-';

/// The cell for any letter.
#[inline(always)]
pub fn cell(letter: u8) -> u8 {
    let upper = letter & 0xDF;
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
        // C and G have this bit, and differ by 4. A and T differ by 0x15.
        base => base ^ if base & 2 == 2 { 4 } else { 0x15 },
    }
}
