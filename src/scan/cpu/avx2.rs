//! The look-ups in AVX2.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::RunPass;
use super::bytes::{LANES, LookUps};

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
    fn look_up(self, table: &Self::Table, pairs: Self::Bytes) -> Self::Bytes {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe {
            let table = _mm256_broadcastsi128_si256(cast(*table));
            [_mm256_shuffle_epi8(table, pairs[0]), _mm256_shuffle_epi8(table, pairs[1])]
        }
    }

    #[inline(always)]
    fn add(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe { [_mm256_adds_epu8(a[0], b[0]), _mm256_adds_epu8(a[1], b[1])] }
    }

    #[inline(always)]
    fn at_most(self, bytes: Self::Bytes, limit: u8) -> u64 {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe {
            let limit = _mm256_set1_epi8(limit as i8);
            let mut mask = 0;
            for (half, bytes) in bytes.into_iter().enumerate() {
                // AVX2 cannot order unsigned bytes, but a byte is at most `limit` if the larger is `limit`.
                let within = _mm256_cmpeq_epi8(_mm256_max_epu8(bytes, limit), limit);
                mask |= u64::from(_mm256_movemask_epi8(within) as u32) << (32 * half);
            }
            mask
        }
    }

    #[inline(always)]
    fn keep_valid(self, masks: &mut [u64; 8], valid: &[u64; 8]) -> u8 {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe {
            let mut zeros = 0;
            let valid: [__m256i; 2] = cast(*valid);
            for (half, masks) in masks.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let kept = _mm256_and_si256(cast(*masks), valid[half]);
                *masks = cast(kept);
                let is_zero = _mm256_cmpeq_epi64(kept, _mm256_setzero_si256());
                zeros |= _mm256_movemask_pd(cast(is_zero)) << (4 * half);
            }
            !zeros as u8
        }
    }
}
