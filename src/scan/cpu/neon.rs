//! The filter's look-ups in NEON, which every 64-bit Arm processor has.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use super::filter::{BlockFilter, LookUps, Pass};
use super::planes::Plane;

#[derive(Clone, Copy)]
struct Neon;

pub fn run(filter: &mut BlockFilter, pass: Pass) {
    filter.run(Neon, pass);
}

impl LookUps for Neon {
    #[inline(always)]
    fn survivors<const N: usize>(
        self,
        tables: &[[u8; 16]; N],
        planes: &[Plane; N],
        limit: u8,
    ) -> u64 {
        const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];
        // SAFETY: NEON is part of the target, and each load reads exactly the array it is given.
        unsafe {
            let mut sums = [vdupq_n_u8(0); 4];
            for (table, plane) in tables.iter().zip(planes) {
                let table = vld1q_u8(table.as_ptr());
                let quarters = vld1q_u8_x4(plane.0.as_ptr());
                let quarters = [quarters.0, quarters.1, quarters.2, quarters.3];
                for (sum, quarter) in sums.iter_mut().zip(quarters) {
                    *sum = vqaddq_u8(*sum, vqtbl1q_u8(table, quarter));
                }
            }
            // NEON has no instruction that collects a bit from each lane. So each lane keeps one bit
            // of a byte, and neighbours are added until 64 bits remain.
            let limit = vdupq_n_u8(limit);
            let bits = vld1q_u8(BITS.as_ptr());
            let [a, b, c, d] = sums.map(|sum| vandq_u8(vcleq_u8(sum, limit), bits));
            let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
        }
    }
}
