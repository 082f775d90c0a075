//! Translating a group of letters with AVX2's byte shuffles.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::must_cast;

use super::{CASE_TO_UNKNOWN, GROUP, Group, LOWER_CASE_BIT, LeadingBases, append_leading_with};
use crate::dna::LETTERS;
use crate::simd::has_avx2;

/// There is none if the processor lacks AVX2.
pub fn append_leading(text: &[u8], skip_masked: bool, codes: &mut Vec<u8>) -> Option<LeadingBases> {
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn with_avx2(text: &[u8], skip_masked: bool, codes: &mut Vec<u8>) -> LeadingBases {
        append_leading_with(|letters, masked| translate(letters, masked), text, skip_masked, codes)
    }
    // SAFETY: the processor has these features.
    has_avx2().then(|| unsafe { with_avx2(text, skip_masked, codes) })
}

/// A table for a shuffle, which looks a byte up by its low four bits. Those tell A, C, G, T and N
/// apart. All other entries hold a value that no letter has once it is in upper case.
const fn table(values: [u8; 5]) -> __m256i {
    let mut entries = [LOWER_CASE_BIT; 16];
    let mut code = 0;
    while code < LETTERS.len() {
        entries[LETTERS[code] as usize % 16] = values[code];
        code += 1;
    }
    must_cast([entries; 2])
}

#[inline]
#[target_feature(enable = "avx2")]
fn translate(letters: &[u8; GROUP], masked_bit: u8) -> Group {
    const UPPER_CASE: __m256i = table(LETTERS);
    const CODES: __m256i = table([0, 1, 2, 3, 4]);
    let mut halves: [__m256i; 2] = must_cast(*letters);
    let mut common = 0;
    for (index, half) in halves.iter_mut().enumerate() {
        let upper = _mm256_andnot_si256(_mm256_set1_epi8(LOWER_CASE_BIT as i8), *half);
        // For a byte that is not ASCII the shuffle gives zero, which differs from that byte too.
        let is_common = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(UPPER_CASE, *half), upper);
        common |= u64::from(_mm256_movemask_epi8(is_common) as u32) << (32 * index);
        let masked = _mm256_and_si256(*half, _mm256_set1_epi8(masked_bit as i8));
        let unknown_if_masked = _mm256_srli_epi16::<CASE_TO_UNKNOWN>(masked);
        *half = _mm256_max_epu8(_mm256_shuffle_epi8(CODES, *half), unknown_if_masked);
    }
    Group { codes: must_cast(halves), odd: !common }
}
