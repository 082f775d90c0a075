//! The look-ups in AVX-512. Byte shuffles need only BW, so every AVX-512 server has them.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::RunPass;
use super::bytes::{LANES, LookUps, SlabWindow};

#[derive(Clone, Copy)]
struct Avx512;

/// All of [`Avx512`], and a permutation of 64 bytes, which looks up three bases at once.
#[derive(Clone, Copy)]
struct Avx512Vbmi;

pub fn detect() -> Option<RunPass> {
    let present = super::avx2::detect().is_some()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl");
    present.then_some(|scanner, pass| scanner.run(Avx512, pass))
}

pub fn detect_vbmi() -> Option<RunPass> {
    let present = detect().is_some() && is_x86_feature_detected!("avx512vbmi");
    present.then_some(|scanner, pass| scanner.run(Avx512Vbmi, pass))
}

impl LookUps for Avx512 {
    const GROUP: usize = 2;
    type Table = [u8; 16];
    type Bytes = __m512i;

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
    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes {
        cast(*bytes)
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Bytes {
        cast([byte; LANES])
    }

    #[inline(always)]
    fn load_table(self, table: &Self::Table) -> Self::Bytes {
        // SAFETY: an `Avx512` is made only after `detect` has succeeded, and no intrinsic here touches memory.
        unsafe { _mm512_broadcast_i32x4(cast(*table)) }
    }

    #[inline(always)]
    fn look_up(self, table: Self::Bytes, pairs: Self::Bytes) -> Self::Bytes {
        // SAFETY: an `Avx512` is made only after `detect` has succeeded, and no intrinsic here touches memory.
        unsafe { _mm512_shuffle_epi8(table, pairs) }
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

impl LookUps for Avx512Vbmi {
    const GROUP: usize = 3;
    type Table = [u8; 64];
    type Bytes = __m512i;

    #[inline(always)]
    fn compiled<T>(self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi,bmi1,bmi2,popcnt")]
        fn with_vbmi<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `detect_vbmi` makes an `Avx512Vbmi` only if the processor has these features.
        unsafe { with_vbmi(work) }
    }

    #[inline(always)]
    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes {
        Avx512.load(bytes)
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Bytes {
        Avx512.splat(byte)
    }

    #[inline(always)]
    fn load_table(self, table: &Self::Table) -> Self::Bytes {
        Avx512.load(table)
    }

    #[inline(always)]
    fn look_up(self, table: Self::Bytes, triples: Self::Bytes) -> Self::Bytes {
        // SAFETY: only `detect_vbmi` makes an `Avx512Vbmi`, and the intrinsic touches no memory.
        unsafe { _mm512_permutexvar_epi8(triples, table) }
    }

    #[inline(always)]
    fn subtract(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes {
        Avx512.subtract(a, b)
    }

    #[inline(always)]
    fn lanes_not_zero(self, bytes: Self::Bytes) -> u64 {
        Avx512.lanes_not_zero(bytes)
    }

    #[inline(always)]
    fn masks_not_zero(self, masks: &[u64; 8]) -> u8 {
        Avx512.masks_not_zero(masks)
    }

    #[inline(always)]
    fn deficits<'a>(self, window: impl Fn(usize) -> SlabWindow<'a>) -> [u32; 4] {
        Avx512.deficits(window)
    }
}
