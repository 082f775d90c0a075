//! The look-ups in plain Rust, for any processor.

use super::BlockScanner;
use super::bytes::{LANES, LookUps};
use super::pass::Pass;

#[derive(Clone, Copy)]
struct Portable;

pub fn run(scanner: &mut BlockScanner, pass: Pass) {
    scanner.run(Portable, pass);
}

impl LookUps for Portable {
    const GROUP: usize = 2;
    type Table = [u8; 16];
    type Bytes = [u8; LANES];

    #[inline(always)]
    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes {
        *bytes
    }

    #[inline(always)]
    fn look_up(self, table: &Self::Table, pairs: Self::Bytes) -> Self::Bytes {
        pairs.map(|pair| table[usize::from(pair % 16)])
    }

    #[inline(always)]
    fn add(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes {
        std::array::from_fn(|lane| a[lane].saturating_add(b[lane]))
    }

    #[inline(always)]
    fn at_most(self, bytes: Self::Bytes, limit: u8) -> u64 {
        bytes.iter().rev().fold(0, |mask, &byte| mask << 1 | u64::from(byte <= limit))
    }
}
