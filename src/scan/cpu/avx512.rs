//! The look-ups in AVX-512. Byte shuffles need only BW, so every AVX-512 server has them.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::RunPass;
use super::bytes::{LANES, LookUps, SlabWindow};

/// Its tables have so many entries: 16 for pairs of bases, or 64 for triples, which take VBMI's
/// permutation of 64 bytes.
#[derive(Clone, Copy)]
struct Avx512<const ENTRIES: usize>;

pub fn detect() -> Option<RunPass> {
    let present = super::avx2::detect().is_some()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl");
    present.then_some(|scanner, pass| scanner.run(Avx512::<16>, pass))
}

pub fn detect_vbmi() -> Option<RunPass> {
    let present = detect().is_some() && is_x86_feature_detected!("avx512vbmi");
    present.then_some(|scanner, pass| scanner.run(Avx512::<64>, pass))
}

impl<const ENTRIES: usize> LookUps for Avx512<ENTRIES> {
    const GROUP: usize = ENTRIES.ilog(4) as usize;
    type Table = [u8; ENTRIES];
    type Bytes = __m512i;

    #[inline(always)]
    fn compiled<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,popcnt")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi,bmi1,bmi2,popcnt")]
        fn with_vbmi<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `detect` and `detect_vbmi` each make an `Avx512` only if the processor has its features.
        unsafe { if const { ENTRIES == LANES } { with_vbmi(work) } else { with_avx512(work) } }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes {
        cast(*bytes)
    }

    #[inline(always)]
    fn load_table(self, table: &Self::Table) -> Self::Bytes {
        if const { ENTRIES == LANES } {
            return cast(*table);
        }
        // SAFETY: an `Avx512` is made only after `detect` has succeeded, and no intrinsic here touches memory.
        unsafe { _mm512_broadcast_i32x4(cast(*table)) }
    }

    #[inline(always)]
    fn look_up(self, table: Self::Bytes, groups: Self::Bytes) -> Self::Bytes {
        if const { ENTRIES == LANES } {
            // SAFETY: only `detect_vbmi` makes an `Avx512<64>`, and the intrinsic touches no memory.
            return unsafe { _mm512_permutexvar_epi8(groups, table) };
        }
        // SAFETY: an `Avx512` is made only after `detect` has succeeded, and no intrinsic here touches memory.
        unsafe { _mm512_shuffle_epi8(table, groups) }
    }

    #[inline(always)]
    fn subtract(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes {
        // SAFETY: an `Avx512` is made only after `detect` has succeeded, and no intrinsic here touches memory.
        unsafe { _mm512_subs_epu8(a, b) }
    }

    #[inline(always)]
    fn lanes_not_zero(self, bytes: Self::Bytes) -> u64 {
        // SAFETY: an `Avx512` is made only after `detect` has succeeded, and no intrinsic here touches memory.
        unsafe { _mm512_test_epi8_mask(bytes, bytes) }
    }

    #[inline(always)]
    fn masks_not_zero(self, masks: &[u64; 8]) -> u8 {
        // SAFETY: an `Avx512` is made only after `detect` has succeeded, and no intrinsic here touches memory.
        unsafe { _mm512_test_epi64_mask(cast(*masks), cast(*masks)) }
    }

    #[inline(always)]
    fn deficits<'a>(self, window: impl Fn(usize) -> SlabWindow<'a>) -> [u32; 4] {
        // SAFETY: `detect` succeeds only where the processor has AVX2 too.
        unsafe { super::avx2::deficits(window) }
    }
}
