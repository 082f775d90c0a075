//! A block of packed bases.

use std::ops::Range;

use crate::dna;
use crate::motif::MAX_COLUMNS;

/// So many unknown bases lie before the block's first, so that a pattern can be laid over any anchor
/// without reading before the array. The position of `codes[i]` is therefore `PADDING + i`.
pub const PADDING: usize = 2 * MAX_COLUMNS;
/// And so many after its last, since positions are taken in whole groups.
const TRAILING: usize = 6 * MAX_COLUMNS;
/// Every position is below this. Taking it modulo this changes nothing, but it lets the compiler
/// leave out the bounds checks.
const POSITIONS: usize = 1 << 22;
/// The most starts in a block.
pub const BLOCK_STARTS: usize = POSITIONS - 16 * MAX_COLUMNS;

/// The packed bases of a block, to be read from any position.
pub struct BlockBases {
    bases: Box<PackedArray<u64>>,
    unknown: Box<PackedArray<u32>>,
}

/// An element for every 32 positions, and spare ones so that a wide read of the last stays in bounds.
#[derive(bytemuck::Zeroable)]
struct PackedArray<T>([T; POSITIONS / 32 + 4]);

const _: () = assert!(cfg!(target_endian = "little"), "packed words are read back as bytes");

impl BlockBases {
    pub fn new() -> Self {
        let mut unknown: Box<PackedArray<u32>> = bytemuck::zeroed_box();
        unknown.0[..PADDING / 32].fill(u32::MAX);
        Self { bases: bytemuck::zeroed_box(), unknown }
    }

    /// The bases after the last of `codes` count as unknown.
    #[inline(always)]
    pub fn pack(&mut self, codes: &[u8]) {
        // One number holds a group of 32 bases.
        let groups = PADDING / 32..(PADDING + codes.len() + TRAILING).div_ceil(32);
        dna::pack(codes, &mut self.bases.0[groups.clone()], &mut self.unknown.0[groups]);
    }

    /// How many known bases follow one another from a start of the block on, up to 64.
    #[inline(always)]
    pub fn known_from(&self, start: usize) -> usize {
        self.unknown(PADDING + start).trailing_zeros() as usize
    }

    /// Whether all the bases at these starts of the block are known. The ends must be multiples of 32.
    pub fn are_known(&self, starts: Range<usize>) -> bool {
        let groups = (PADDING + starts.start) / 32..(PADDING + starts.end) / 32;
        self.unknown.0[groups].iter().fold(0, |any, bits| any | bits) == 0
    }

    /// At least 29 bases from `position` on, the first in the lowest bits.
    #[inline(always)]
    pub fn bases(&self, position: usize) -> u64 {
        u64::from_le_bytes(bytes_at(&self.bases.0, position % POSITIONS / 4)) >> (position % 4 * 2)
    }

    /// The packed bytes from a position on, which must be a multiple of four.
    #[inline(always)]
    pub fn bytes<const N: usize>(&self, position: usize) -> &[u8; N] {
        let bytes: &[u8] = bytemuck::must_cast_slice(&self.bases.0);
        bytes[position / 4..].first_chunk().expect("unknown bases follow the block")
    }

    /// A bit for each unknown base among the 64 from `position` on.
    #[inline(always)]
    pub fn unknown(&self, position: usize) -> u64 {
        (u128::from_le_bytes(bytes_at(&self.unknown.0, position % POSITIONS / 8)) >> (position % 8))
            as u64
    }
}

#[inline(always)]
fn bytes_at<const N: usize>(words: &[impl bytemuck::Pod], at: usize) -> [u8; N] {
    bytemuck::must_cast_slice::<_, u8>(words)[at..at + N].try_into().expect("the slice has N bytes")
}
