//! The look-ups in plain Rust, for any processor.

use super::bytes::{LANES, LookUps};

/// Its tables have so many entries: 16 for pairs of bases. With 64, tests run the code for triples on
/// any processor.
#[derive(Clone, Copy)]
pub struct Portable<const ENTRIES: usize>;

impl<const ENTRIES: usize> LookUps for Portable<ENTRIES> {
    const GROUP: usize = ENTRIES.ilog(4) as usize;
    type Table = [u8; ENTRIES];
    type Bytes = [u8; LANES];

    #[inline(always)]
    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes {
        *bytes
    }

    #[inline(always)]
    fn load_table(self, table: &Self::Table) -> Self::Bytes {
        std::array::from_fn(|lane| table[lane % ENTRIES])
    }

    #[inline(always)]
    fn look_up(self, table: Self::Bytes, groups: Self::Bytes) -> Self::Bytes {
        groups.map(|group| table[usize::from(group) % ENTRIES])
    }

    #[inline(always)]
    fn subtract(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes {
        std::array::from_fn(|lane| a[lane].saturating_sub(b[lane]))
    }

    #[inline(always)]
    fn lanes_not_zero(self, bytes: Self::Bytes) -> u64 {
        let bytes = bytes.map(|byte| byte.saturating_add(127));
        // The product moves the top bit of each of eight bytes into the highest byte.
        let of_eight = |eight: &[u8; 8]| {
            let bits = u64::from_le_bytes(*eight) & u64::from_le_bytes([128; 8]);
            bits.wrapping_mul(0x0002_0408_1020_4081) >> 56
        };
        bytes.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | of_eight(eight))
    }
}
