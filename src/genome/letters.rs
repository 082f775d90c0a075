//! Letters to codes, with white space left out, in one pass.
//!
//! The text is taken in *groups* of a fixed size. A whole group is translated at once, as if it held
//! only A, C, G, T and N. Its codes are kept up to the first *odd* byte, which is any other, and the
//! next group begins after that byte. In most files the only odd bytes are the line ends.

#[cfg(target_arch = "x86_64")]
mod avx2;

use crate::dna::{self, BLANK, INVALID, UNKNOWN};
use crate::input::text::BYTE_ORDER_MARK;

const GROUP: usize = 64;
const LOWER_CASE_BIT: u8 = 0x20;
/// This shift turns [`LOWER_CASE_BIT`] into [`UNKNOWN`].
const CASE_TO_UNKNOWN: i32 = 3;

/// The start of a text, up to the first byte that is neither a base nor white space.
#[derive(Debug, PartialEq)]
pub struct LeadingBases {
    /// In bytes of the text.
    pub length: usize,
    pub line_feeds: u64,
}

/// A translated group.
struct Group {
    /// Those of odd bytes are of no use.
    codes: [u8; GROUP],
    /// A bit for each odd byte, the first in the lowest.
    odd: u64,
}

/// Appends the codes of `text`, skipping white space. Fails with the index of a byte that is not
/// DNA.
pub fn append_bases(text: &[u8], skip_masked: bool, codes: &mut Vec<u8>) -> Result<(), usize> {
    let leading = append_leading(text, skip_masked, codes);
    if leading.length == text.len() { Ok(()) } else { Err(leading.length) }
}

/// Appends the codes of the bases that `text` begins with.
pub fn append_leading(text: &[u8], skip_masked: bool, codes: &mut Vec<u8>) -> LeadingBases {
    #[cfg(target_arch = "x86_64")]
    if let Some(leading) = avx2::append_leading(text, skip_masked, codes) {
        return leading;
    }
    append_leading_with(translate, text, skip_masked, codes)
}

/// [`append_leading`], given a function that does what [`translate`] does.
#[inline(always)]
fn append_leading_with(
    translate: impl Fn(&[u8; GROUP], u8) -> Group,
    text: &[u8],
    skip_masked: bool,
    codes: &mut Vec<u8>,
) -> LeadingBases {
    let masked_bit = if skip_masked { LOWER_CASE_BIT } else { 0 };
    let mut rest = text;
    let mut line_feeds = 0;
    // Where the last odd byte lay in its group. The next line probably ends there too. Checking that
    // guess is a branch, so the processor can load the next group before it has translated this one.
    let mut width = 0;
    let mut last_group;
    while !rest.is_empty() {
        let letters = match rest.first_chunk() {
            Some(letters) => letters,
            None => {
                // Zeros are odd, so no code of the padding is kept.
                last_group = [0; GROUP];
                last_group[..rest.len()].copy_from_slice(rest);
                &last_group
            }
        };
        let group = translate(letters, masked_bit);
        let before = codes.len();
        codes.extend_from_slice(&group.codes);
        if group.odd == 0 {
            rest = &rest[GROUP..];
            continue;
        }
        let first_odd_is_at_width = group.odd << (GROUP - 1 - width) == 1 << (GROUP - 1);
        if first_odd_is_at_width && letters[width] == b'\n' {
            codes.truncate(before + width);
            rest = &rest[width + 1..];
            line_feeds += 1;
            continue;
        }
        width = group.odd.trailing_zeros() as usize;
        codes.truncate(before + width);
        let odd = append_odd(&rest[width..], skip_masked, codes);
        rest = &rest[width + odd.length..];
        line_feeds += odd.line_feeds;
        if odd.length == 0 {
            break;
        }
    }
    LeadingBases { length: text.len() - rest.len(), line_feeds }
}

/// As [`append_leading`], but a byte at a time, and only as far as the bytes are odd.
fn append_odd(text: &[u8], skip_masked: bool, codes: &mut Vec<u8>) -> LeadingBases {
    let mut leading = LeadingBases { length: 0, line_feeds: 0 };
    while let Some(&byte) = text.get(leading.length)
        && !is_common(byte)
    {
        match dna::code(byte) {
            INVALID if text[leading.length..].starts_with(BYTE_ORDER_MARK.as_bytes()) => {
                leading.length += BYTE_ORDER_MARK.len() - 1;
            }
            INVALID => break,
            BLANK => leading.line_feeds += u64::from(byte == b'\n'),
            _ if skip_masked && byte.is_ascii_lowercase() => codes.push(UNKNOWN),
            code => codes.push(code),
        }
        leading.length += 1;
    }
    leading
}

/// Whether a byte is A, C, G, T or N, in either case. It has no branch, so loops over it vectorise.
#[inline(always)]
pub fn is_common(byte: u8) -> bool {
    let upper = byte & !LOWER_CASE_BIT;
    (upper ^ b'A').min(upper ^ b'C').min(upper ^ b'G').min(upper ^ b'T').min(upper ^ b'N') == 0
}

/// A letter in which `masked_bit` is set reads as unknown. Arithmetic stands in for the table of
/// [`dna::code`], so that the loop vectorises.
#[inline(always)]
fn translate(letters: &[u8; GROUP], masked_bit: u8) -> Group {
    /// A product with this has the lowest bits of the other factor's eight bytes as its top byte.
    const GATHER_LOWEST_BITS: u64 = 0x0102_0408_1020_4080;
    let mut codes = [0; GROUP];
    let mut is_odd = [0; GROUP];
    for ((&letter, code), is_odd) in letters.iter().zip(&mut codes).zip(&mut is_odd) {
        // In ASCII, bits 1 to 3 tell the five letters apart. `base` is 0 to 3 for A, C, G and T,
        // and 0 for N, which is the only one with bit 3 set.
        let base = ((letter >> 1) ^ (letter >> 2)) & 3;
        let unknown = (letter >> 1) & UNKNOWN;
        *code = (base | unknown).max((letter & masked_bit) >> CASE_TO_UNKNOWN);
        *is_odd = u8::from(!is_common(letter));
    }
    let mut odd = 0;
    for (index, eight) in is_odd.as_chunks::<8>().0.iter().enumerate() {
        odd |= (u64::from_le_bytes(*eight).wrapping_mul(GATHER_LOWEST_BITS) >> 56) << (8 * index);
    }
    Group { codes, odd }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    fn assert_agrees_with_the_table(text: &[u8]) {
        let length = text.iter().take_while(|&&byte| dna::code(byte) != INVALID).count();
        let line_feeds = text[..length].iter().filter(|&&byte| byte == b'\n').count() as u64;
        for skip_masked in [false, true] {
            let code = |&byte: &u8| match skip_masked && byte.is_ascii_lowercase() {
                true => UNKNOWN,
                false => dna::code(byte),
            };
            let mut expected = vec![3];
            expected.extend(text[..length].iter().map(code).filter(|&code| code != BLANK));
            let mut best = vec![3];
            let mut portable = vec![3];
            let leading = LeadingBases { length, line_feeds };
            assert_eq!(append_leading(text, skip_masked, &mut best), leading);
            assert_eq!(append_leading_with(translate, text, skip_masked, &mut portable), leading);
            assert_eq!(best, expected);
            assert_eq!(portable, expected);
        }
    }

    #[test]
    fn every_byte_reads_as_in_the_table() {
        for byte in 0..=255 {
            for at in [0, 31, 32, 63, 64, 99] {
                let mut text = [b'C'; 100];
                text[at] = byte;
                assert_agrees_with_the_table(&text);
            }
        }
    }

    #[test]
    fn lines_of_any_width_read_as_in_the_table() {
        const RARE: &[u8] = b"\n\n\r \tRyUu-x>*";
        let mut random = SplitMix64::new(3);
        for width in (0..140).cycle().take(700) {
            let line_end = ["\n", "\n", "\r\n", "\r"][random.below(4)];
            let mut text = Vec::new();
            for _ in 0..6 {
                text.extend((0..width).map(|_| b"ACGTNacgtn"[random.below(10)]));
                text.extend(line_end.bytes());
            }
            for _ in 0..random.below(4) {
                let at = random.below(text.len());
                text[at] = RARE[random.below(RARE.len())];
            }
            assert_agrees_with_the_table(&text[..text.len() - random.below(5)]);
        }
    }
}
