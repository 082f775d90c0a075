//! The look-ups in NEON, which every 64-bit Arm processor has.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::bytes::{LANES, LookUps};

#[derive(Clone, Copy)]
pub struct Neon;

impl LookUps for Neon {
    const GROUP: usize = 2;
    type Table = [u8; 16];
    type Bytes = [uint8x16_t; 4];

    #[inline(always)]
    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes {
        // SAFETY: NEON is part of the target, and any load reads exactly the array it is given.
        unsafe {
            let quarters = vld1q_u8_x4(bytes.as_ptr());
            [quarters.0, quarters.1, quarters.2, quarters.3]
        }
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Bytes {
        // SAFETY: NEON is part of the target, and any load reads exactly the array it is given.
        unsafe { [vdupq_n_u8(byte); 4] }
    }

    #[inline(always)]
    fn load_table(self, table: &Self::Table) -> Self::Bytes {
        // SAFETY: NEON is part of the target, and any load reads exactly the array it is given.
        unsafe { [vld1q_u8(table.as_ptr()); 4] }
    }

    #[inline(always)]
    fn look_up(self, table: Self::Bytes, pairs: Self::Bytes) -> Self::Bytes {
        // SAFETY: NEON is part of the target, and any load reads exactly the array it is given.
        unsafe { std::array::from_fn(|quarter| vqtbl1q_u8(table[quarter], pairs[quarter])) }
    }

    #[inline(always)]
    fn subtract(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes {
        // SAFETY: NEON is part of the target, and any load reads exactly the array it is given.
        unsafe { std::array::from_fn(|quarter| vqsubq_u8(a[quarter], b[quarter])) }
    }

    #[inline(always)]
    fn lanes_not_zero(self, bytes: Self::Bytes) -> u64 {
        // SAFETY: NEON is part of the target, and any load reads exactly the array it is given.
        unsafe {
            // NEON has no instruction that collects a bit from each lane. So each lane keeps one bit
            // of a byte, and neighbours are added until 64 bits remain.
            const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];
            let bits = vld1q_u8(BITS.as_ptr());
            let [a, b, c, d] = bytes.map(|quarter| vandq_u8(vtstq_u8(quarter, quarter), bits));
            let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
        }
    }
}
