//! The filter's look-ups in AVX2.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::RunPass;
use super::filter::LookUps;
use super::planes::Plane;

#[derive(Clone, Copy)]
struct Avx2;

pub fn detect() -> Option<RunPass> {
    let present = crate::simd::has_avx2();
    present.then_some(|filter, pass| filter.run(Avx2, pass))
}

impl LookUps for Avx2 {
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
    fn survivors<const N: usize>(
        self,
        tables: &[[u8; 16]; N],
        planes: &[Plane; N],
        limit: u8,
    ) -> u64 {
        // SAFETY: only `detect` makes an `Avx2`, and no intrinsic here touches memory.
        unsafe {
            let mut sums = [_mm256_setzero_si256(); 2];
            for (table, plane) in tables.iter().zip(planes) {
                let table = _mm256_broadcastsi128_si256(cast(*table));
                for (sum, half) in sums.iter_mut().zip(cast::<_, [__m256i; 2]>(plane.0)) {
                    *sum = _mm256_adds_epu8(*sum, _mm256_shuffle_epi8(table, half));
                }
            }
            let limit = _mm256_set1_epi8(limit as i8);
            let mut mask = 0;
            for (half, sum) in sums.into_iter().enumerate() {
                // AVX2 cannot order unsigned bytes, but `sum <= limit` if the larger is `limit`.
                let within = _mm256_cmpeq_epi8(_mm256_max_epu8(sum, limit), limit);
                mask |= u64::from(_mm256_movemask_epi8(within) as u32) << (32 * half);
            }
            mask
        }
    }
}
