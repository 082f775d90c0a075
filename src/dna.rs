//! Bases as codes: A, C, G and T are 0 to 3, so the complement of `code` is `3 - code`.

use crate::simd::vectorised;

/// The letters of the four bases, and of [`UNKNOWN`].
pub const LETTERS: [u8; 5] = *b"ACGTN";
/// The code of N, the other IUPAC letters, X and `-`. It also separates the sequences of a batch.
pub const UNKNOWN: u8 = 4;
/// What [`code`] gives for white space.
pub const BLANK: u8 = 5;
/// What [`code`] gives for a byte that has no place in DNA.
pub const INVALID: u8 = 6;

/// The code of a letter in either case, [`BLANK`] or [`INVALID`].
pub fn code(letter: u8) -> u8 {
    const CODES: [u8; 256] = {
        let mut codes = [INVALID; 256];
        let mut byte = 0;
        while byte < 256 {
            codes[byte] = match (byte as u8).to_ascii_uppercase() {
                b'A' => 0,
                b'C' => 1,
                b'G' => 2,
                b'T' | b'U' => 3,
                b'N' | b'R' | b'Y' | b'S' | b'W' | b'K' | b'M' => UNKNOWN,
                b'B' | b'D' | b'H' | b'V' | b'X' | b'-' => UNKNOWN,
                b' ' | b'\t' | b'\r' | b'\n' => BLANK,
                _ => INVALID,
            };
            byte += 1;
        }
        codes
    };
    CODES[letter as usize]
}

/// Which of A, C, G and T an IUPAC letter in either case stands for.
pub fn allowed_bases(letter: u8) -> Option<[bool; 4]> {
    const LETTERS_THAT_ALLOW: [&[u8]; 4] =
        [b"AMRWDHVNX", b"CMSYBHVNX", b"GKRSBDVNX", b"TUKWYBDHNX"];
    let allowed = LETTERS_THAT_ALLOW.map(|letters| letters.contains(&letter.to_ascii_uppercase()));
    allowed.contains(&true).then_some(allowed)
}

pub fn reverse_complement(codes: &mut [u8]) {
    codes.reverse();
    codes.iter_mut().for_each(|code| *code = if *code < UNKNOWN { 3 - *code } else { *code });
}

pub fn letter(code: u8) -> u8 {
    LETTERS[usize::from(code)]
}

pub fn letters(codes: &[u8]) -> Vec<u8> {
    let mut letters = codes.to_vec();
    spell(&mut letters);
    letters
}

/// Turns codes into their letters, in place.
pub fn spell(codes: &mut [u8]) {
    // Comparisons stand in for the table of `letter`, so that the loop vectorises.
    for code in codes {
        let if_it_is = |other: u8| LETTERS[usize::from(other)] * u8::from(*code == other);
        *code = if_it_is(0) | if_it_is(1) | if_it_is(2) | if_it_is(3) | if_it_is(UNKNOWN);
    }
}

/// Packs codes 32 at a time, the first in the lowest bits: two bits a base into `bases`, where an
/// unknown base reads as A, and one bit a base into `unknown`. Both slices are filled to their
/// ends, with unknown bases once `codes` runs out.
pub fn pack(codes: &[u8], bases: &mut [u64], unknown: &mut [u32]) {
    assert!(bases.len() == unknown.len() && codes.len() <= 32 * bases.len());
    let (whole, rest) = codes.as_chunks::<32>();
    vectorised!(|| {
        // Unknown bases are rare, and without them the loop is simple enough to vectorise. So
        // each group is packed as if it had none, and packed again if it turns out to have one.
        for ((codes, bases), unknown) in
            whole.chunks(8).zip(bases.chunks_mut(8)).zip(unknown.chunks_mut(8))
        {
            let fours = codes
                .as_flattened()
                .as_chunks::<4>()
                .0
                .iter()
                .map(|four| u32::from_le_bytes(*four));
            let mut seen = 0;
            for (packed, four) in
                bytemuck::must_cast_slice_mut::<_, u8>(bases).iter_mut().zip(fours)
            {
                *packed = pack_four_known(four);
                seen |= four;
            }
            unknown.fill(0);
            if seen & u32::from_le_bytes([UNKNOWN; 4]) != 0 {
                for ((codes, bases), unknown) in codes.iter().zip(bases).zip(unknown) {
                    (*bases, *unknown) = pack_32(codes);
                }
            }
        }
    });
    bases[whole.len()..].fill(0);
    unknown[whole.len()..].fill(u32::MAX);
    if !rest.is_empty() {
        let mut last = [UNKNOWN; 32];
        last[..rest.len()].copy_from_slice(rest);
        (bases[whole.len()], unknown[whole.len()]) = pack_32(&last);
    }
}

/// Packs the codes of four known bases, given as little-endian bytes, with the first in the lowest
/// bits.
#[inline(always)]
fn pack_four_known(four: u32) -> u8 {
    // The product adds four shifted copies, each of which puts one code into the top byte.
    (four.wrapping_mul(0x0104_1040) >> 24) as u8
}

/// Packs 32 codes into one element of each of the two slices of [`pack`].
#[inline(always)]
fn pack_32(codes: &[u8; 32]) -> (u64, u32) {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut bases = 0;
    let mut unknown = 0;
    for (i, eight) in codes.as_chunks::<8>().0.iter().enumerate() {
        let eight = u64::from_le_bytes(*eight);
        // Each product moves the low bits of every byte next to each other, with no carries.
        let known = eight & (3 * ONES);
        let pairs = (known | known >> 6) & 0x000F_000F_000F_000F;
        bases |= (pairs.wrapping_mul(0x0001_0010_0100_1000) >> 48) << (16 * i);
        unknown |=
            (((eight >> 2 & ONES).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32) << (8 * i);
    }
    (bases, unknown)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    #[test]
    fn packing_keeps_every_code_and_pads_with_unknown_bases() {
        let mut random = SplitMix64::new(1);
        for length in 0..100 {
            let codes: Vec<u8> = (0..length).map(|_| random.below(5) as u8).collect();
            let mut bases = [7; 4];
            let mut unknown = [7; 4];
            pack(&codes, &mut bases, &mut unknown);
            for i in 0..128 {
                let read = (bases[i / 32] >> (i % 32 * 2) & 3) as u8
                    | ((unknown[i / 32] >> (i % 32) & 1) as u8) << 2;
                assert_eq!(read, codes.get(i).copied().unwrap_or(UNKNOWN));
            }
        }
    }
}
