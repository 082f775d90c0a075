//! Codes at four bases a byte, so that a word of up to 16 bases, at any offset, takes one load.

use crate::simd::vectorised;

/// Words may be read from this many bases past the end.
const SLACK: usize = 64;

#[derive(Default)]
pub struct PackedCodes(Vec<u8>);

impl PackedCodes {
    /// Replaces the content. An unknown base reads as A, and so does all that lies past the end.
    pub fn set(&mut self, codes: &[u8]) {
        let (fours, rest) = codes.as_chunks();
        self.0.resize(fours.len(), 0);
        vectorised!(|| self
            .0
            .iter_mut()
            .zip(fours)
            .for_each(|(byte, four)| *byte = pack_four(four)));
        self.0.push(pack_four(&std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))));
        self.0.extend([0; SLACK / 4 + 8]);
    }

    /// The word of 1 to 16 bases at `start`, as its rank in the alphabetical order of all words
    /// that long.
    #[inline(always)]
    pub fn word(&self, start: usize, length: usize) -> u32 {
        let bytes = self.0[start / 4..start / 4 + 8].try_into().expect("these are eight bytes");
        // The first shift drops the bases before the word, and the second those after it.
        (u64::from_be_bytes(bytes) << (2 * (start % 4)) >> (64 - 2 * length)) as u32
    }
}

/// Four codes as one byte, with the first base in the highest bits.
#[inline(always)]
fn pack_four(codes: &[u8; 4]) -> u8 {
    let two_bits_each = u32::from_le_bytes(*codes) & 0x0303_0303;
    // The product adds four shifted copies, each of which puts one code into the top byte.
    (two_bits_each.wrapping_mul(0x4010_0401) >> 24) as u8
}
