//! The filter's look-ups in plain Rust, for any processor.

use super::filter::{BlockFilter, LookUps, Pass};
use super::planes::Plane;

#[derive(Clone, Copy)]
struct Portable;

pub fn run(filter: &mut BlockFilter, pass: Pass) {
    filter.run(Portable, pass);
}

impl LookUps for Portable {
    #[inline(always)]
    fn survivors<const N: usize>(
        self,
        tables: &[[u8; 16]; N],
        planes: &[Plane; N],
        limit: u8,
    ) -> u64 {
        let mut mask = 0;
        for lane in (0..64).rev() {
            let look_up = |i: usize| u32::from(tables[i][usize::from(planes[i].0[lane] & 15)]);
            let sum: u32 = (0..N).map(look_up).sum();
            mask = mask << 1 | u64::from(sum <= limit.into());
        }
        mask
    }
}
