//! The filter's look-ups in AVX-512. Byte shuffles need only BW, so every AVX-512 server has them.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::RunPass;
use super::filter::LookUps;
use super::planes::Plane;

#[derive(Clone, Copy)]
struct Avx512;

pub fn detect() -> Option<RunPass> {
    let present = super::avx2::detect().is_some()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl");
    present.then_some(|filter, pass| filter.run(Avx512, pass))
}

impl LookUps for Avx512 {
    #[inline(always)]
    fn compiled<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,popcnt")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `detect` makes an `Avx512` only if the processor has these features.
        unsafe { with_avx512(work) }
    }

    #[inline(always)]
    fn survivors<const N: usize>(
        self,
        tables: &[[u8; 16]; N],
        planes: &[Plane; N],
        limit: u8,
    ) -> u64 {
        // SAFETY: only `detect` makes an `Avx512`, and no intrinsic here touches memory.
        unsafe {
            let mut sum = _mm512_setzero_si512();
            for (table, plane) in tables.iter().zip(planes) {
                let deficits =
                    _mm512_shuffle_epi8(_mm512_broadcast_i32x4(cast(*table)), cast(plane.0));
                sum = _mm512_adds_epu8(sum, deficits);
            }
            _mm512_cmple_epu8_mask(sum, _mm512_set1_epi8(limit as i8))
        }
    }
}
