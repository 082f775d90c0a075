//! A hit and its priority.

use bytemuck::{Pod, Zeroable};

use super::counts_to_offsets;
use crate::simd::{prefetch, vectorised};

/// A pattern at a start: its class (26 bits), start (22) and pattern id (16), from the top down.
///
/// That is the order of the tie-breaks, so of two hits the smaller number wins. The kernels build
/// the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Hit(u64);

const START_SHIFT: u32 = u16::BITS;
const START_BITS: u32 = 22;
const CLASS_SHIFT: u32 = START_SHIFT + START_BITS;

impl Hit {
    /// The most starts in one scan.
    pub const MAX_STARTS: usize = 1 << START_BITS;
    /// Loses to every hit.
    pub const NONE: Self = Self(u64::MAX);

    pub fn new(class: u32, start: usize, pattern: u16) -> Self {
        Self(u64::from(class) << CLASS_SHIFT | (start as u64) << START_SHIFT | u64::from(pattern))
    }

    /// The same hit, `distance` further on.
    pub fn moved(self, distance: usize) -> Self {
        Self(self.0 + ((distance as u64) << START_SHIFT))
    }

    pub fn with_class(self, class: u32) -> Self {
        Self::new(class, self.start(), self.pattern())
    }

    pub fn class(self) -> u32 {
        (self.0 >> CLASS_SHIFT) as u32
    }

    /// Where the hit begins, counted from the first of the codes that were scanned. That is the start
    /// of the range of a batch, and not of a sequence.
    pub fn start(self) -> usize {
        (self.0 >> START_SHIFT) as usize % Self::MAX_STARTS
    }

    pub fn pattern(self) -> u16 {
        self.0 as u16
    }

    /// Sorts by start, and best first within a start. `spare` is scratch space.
    pub fn sort_by_start(hits: &mut Vec<Self>, spare: &mut Vec<Self>) {
        if hits.len() < 512 {
            return hits.sort_unstable_by_key(|&hit| (hit.start(), hit));
        }
        // This is a radix sort of two digits, each with half of the bits that the starts use. The few
        // hits that share a start are then sorted by comparison.
        let used_bits = hits.iter().fold(0, |used, hit| used | hit.start());
        let bits = (usize::BITS - used_bits.leading_zeros()).div_ceil(2);
        spare.resize(hits.len(), Hit::NONE);
        for shift in [START_SHIFT, START_SHIFT + bits] {
            vectorised(
                #[inline(always)]
                || counting_pass(hits, spare, shift, bits),
            );
            std::mem::swap(hits, spare);
        }
        hits.chunk_by_mut(|a, b| a.start() == b.start())
            .filter(|tied| tied.len() > 1)
            .for_each(<[Hit]>::sort_unstable);
    }
}

/// Copies `hits` to `sorted` in the order of the digit of `bits` bits at `shift`. Ties keep their order.
#[inline(always)]
fn counting_pass(hits: &[Hit], sorted: &mut [Hit], shift: u32, bits: u32) {
    const DIGITS: usize = 1 << 13;
    let mut cursors = [0u32; DIGITS];
    // The remainder changes nothing, but shows the compiler that every digit has a cursor.
    let mask = ((1 << bits) - 1) % DIGITS;
    let digit = |hit: &Hit| (hit.0 >> shift) as usize & mask;
    hits.iter().for_each(|hit| cursors[digit(hit)] += 1);
    counts_to_offsets(&mut cursors[..=mask]);
    for hit in hits {
        let cursor = &mut cursors[digit(hit)];
        prefetch(sorted, *cursor as usize + 1);
        sorted[*cursor as usize] = *hit;
        *cursor += 1;
    }
}
