//! The look-ups in AVX2.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::RunPass;
use super::bytes::{LANES, LookUps, SlabWindow};

#[derive(Clone, Copy)]
struct Avx2;

pub fn detect() -> Option<RunPass> {
    let present = crate::simd::has_avx2();
    present.then_some(|scanner, pass| scanner.run(Avx2, pass))
}

impl LookUps for Avx2 {
    const GROUP: usize = 2;
    type Table = [u8; 16];
    type Bytes = [__m256i; 2];

    #[inline(always)]
    fn compiled<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `detect` makes an `Avx2` only if the processor has these features.
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes {
        cast(*bytes)
    }

    #[inline(always)]
    fn load_table(self, table: &Self::Table) -> Self::Bytes {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe { [_mm256_broadcastsi128_si256(cast(*table)); 2] }
    }

    #[inline(always)]
    fn look_up(self, table: Self::Bytes, pairs: Self::Bytes) -> Self::Bytes {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe {
            [_mm256_shuffle_epi8(table[0], pairs[0]), _mm256_shuffle_epi8(table[1], pairs[1])]
        }
    }

    #[inline(always)]
    fn subtract(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe { [_mm256_subs_epu8(a[0], b[0]), _mm256_subs_epu8(a[1], b[1])] }
    }

    #[inline(always)]
    fn lanes_not_zero(self, [low, high]: Self::Bytes) -> u64 {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe {
            // This sum has its top bit set unless the lane is zero.
            let carry = _mm256_set1_epi8(127);
            let [low, high] = [_mm256_adds_epu8(low, carry), _mm256_adds_epu8(high, carry)];
            cast([_mm256_movemask_epi8(low), _mm256_movemask_epi8(high)])
        }
    }

    #[inline(always)]
    fn masks_not_zero(self, masks: &[u64; 8]) -> u8 {
        let [low, high]: [__m256i; 2] = cast(*masks);
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe {
            let low = _mm256_movemask_pd(cast(_mm256_cmpeq_epi64(low, _mm256_setzero_si256())));
            let high = _mm256_movemask_pd(cast(_mm256_cmpeq_epi64(high, _mm256_setzero_si256())));
            !(low | high << 4) as u8
        }
    }

    #[inline(always)]
    fn deficits<'a>(self, window: impl Fn(usize) -> SlabWindow<'a>) -> [u32; 4] {
        // SAFETY: only `detect` makes an `Avx2`, which shows that the processor has the features.
        unsafe { deficits(window) }
    }
}

/// [`LookUps::deficits`], which the AVX-512 sets use too.
///
/// # Safety
/// The processor must have AVX2.
#[inline(always)]
pub unsafe fn deficits<'a>(window: impl Fn(usize) -> SlabWindow<'a>) -> [u32; 4] {
    // SAFETY: the caller vouches for the processor, and no intrinsic here touches memory.
    unsafe {
        let [a, b] = [partial_sums(window(0)), partial_sums(window(1))];
        let first_two = _mm256_hadd_epi32(a, b);
        let [c, d] = [partial_sums(window(2)), partial_sums(window(3))];
        let [low, high]: [__m128i; 2] = cast(_mm256_hadd_epi32(first_two, _mm256_hadd_epi32(c, d)));
        cast(_mm_add_epi32(low, high))
    }
}

/// Eight numbers that add up to a window's deficit.
///
/// # Safety
/// The processor must have AVX2.
#[inline(always)]
unsafe fn partial_sums((codes, slabs): SlabWindow) -> __m256i {
    // SAFETY: the caller vouches for the processor, and no intrinsic here touches memory.
    unsafe {
        let mut sums = _mm256_setzero_si256();
        for (codes, slab) in cast::<_, [__m128i; 2]>(*codes).into_iter().zip(slabs) {
            let [a, c, g, t]: [__m256i; 4] = cast(*slab);
            // A blend goes by the top bit of each byte, so a code's bit is moved there in both its bytes.
            let is_g_or_t =
                _mm256_mullo_epi16(_mm256_cvtepu8_epi16(codes), _mm256_set1_epi16(0x4040));
            let is_c_or_t = _mm256_add_epi16(is_g_or_t, is_g_or_t);
            let a_or_c = _mm256_blendv_epi8(a, c, is_c_or_t);
            let g_or_t = _mm256_blendv_epi8(g, t, is_c_or_t);
            sums = _mm256_add_epi16(sums, _mm256_blendv_epi8(a_or_c, g_or_t, is_g_or_t));
        }
        _mm256_madd_epi16(sums, _mm256_set1_epi16(1))
    }
}
