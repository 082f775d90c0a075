//! Exact scores for the filter's survivors.

use super::block::Packed;
use crate::motif::Library;
use crate::simd::prefetch;

/// Eight columns: for each pair of them, the deficit of each pair of bases.
#[repr(align(64))]
struct Octet([[u16; 16]; 4]);

/// What rescoring needs of one pattern.
#[derive(Clone, Copy)]
pub struct Exact {
    pub budget: u32,
    pub first_class: u32,
    first_octet: u32,
    octets: u16,
    pub id: u16,
}

pub struct Rescorer {
    /// In the order of the library's patterns.
    pub patterns: Vec<Exact>,
    octets: Vec<Octet>,
}

impl Rescorer {
    pub fn new(library: &Library) -> Self {
        let (mut patterns, mut octets) = (Vec::new(), Vec::new());
        for pattern in library.patterns() {
            patterns.push(Exact {
                budget: pattern.budget,
                first_class: pattern.first_class,
                first_octet: octets.len() as u32,
                octets: pattern.deficits.len().div_ceil(8) as u16,
                id: pattern.id,
            });
            octets.extend(pattern.deficits.chunks(8).map(|columns| {
                let cell =
                    |column, base: usize| columns.get(column).map_or(0, |c: &[u32; 4]| c[base]);
                // The limit on weights keeps the deficit of two columns within 16 bits.
                let pair =
                    |i, bases: usize| (cell(2 * i, bases & 3) + cell(2 * i + 1, bases >> 2)) as u16;
                Octet(std::array::from_fn(|i| std::array::from_fn(|bases| pair(i, bases))))
            }));
        }
        Self { patterns, octets }
    }

    #[inline(always)]
    pub fn prefetch(&self, pattern: usize) {
        let first = self.patterns[pattern].first_octet as usize;
        prefetch(&self.octets, first);
        prefetch(&self.octets, first + 1);
    }

    /// The deficit of the window at `start`, with unknown bases read as A.
    #[inline(always)]
    pub fn deficit(&self, pattern: &Exact, packed: &Packed, start: usize) -> u32 {
        let first = pattern.first_octet as usize;
        let mut deficit = 0;
        for (i, octet) in self.octets[first..first + usize::from(pattern.octets)].iter().enumerate()
        {
            let bases = packed.bases(start + 8 * i) as usize;
            for (pair, deficits) in octet.0.iter().enumerate() {
                deficit += u32::from(deficits[bases >> (4 * pair) & 15]);
            }
        }
        deficit
    }
}
