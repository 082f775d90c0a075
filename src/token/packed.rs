//! Codes at four bases a byte, so that the word at any place is one load.

use crate::simd::vectorised;

/// Words may be read from this many bases past the end.
const SLACK: usize = 64;

#[derive(Default)]
pub struct PackedCodes(Vec<u8>);

impl PackedCodes {
    /// Replaces the content. An unknown base reads as A, and so does all that lies past the end.
    pub fn set(&mut self, codes: &[u8]) {
        // The product moves the low bits of each byte into the top one, with the first base highest.
        let pack = |four: &[u8; 4]| {
            ((u32::from_le_bytes(*four) & 0x0303_0303).wrapping_mul(0x4010_0401) >> 24) as u8
        };
        let (fours, rest) = codes.as_chunks();
        self.0.resize(fours.len(), 0);
        vectorised(
            #[inline(always)]
            || self.0.iter_mut().zip(fours).for_each(|(byte, four)| *byte = pack(four)),
        );
        self.0.push(pack(&std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))));
        self.0.extend([0; SLACK / 4 + 8]);
    }

    /// The number of the word of 1 to 16 bases at `start`, in alphabetical order.
    #[inline(always)]
    pub fn word(&self, start: usize, length: usize) -> u32 {
        let bytes = self.0[start / 4..start / 4 + 8].try_into().expect("these are eight bytes");
        (u64::from_be_bytes(bytes) << (2 * (start % 4)) >> (64 - 2 * length)) as u32
    }
}
