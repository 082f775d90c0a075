//! A hit and its priority.

use std::ops::Range;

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

    /// The same hit, `distance` earlier.
    pub fn moved_back(self, distance: usize) -> Self {
        Self(self.0 - ((distance as u64) << START_SHIFT))
    }

    /// The same hit, so many classes worse.
    pub fn worse_by(self, classes: u32) -> Self {
        Self(self.0 + (u64::from(classes) << CLASS_SHIFT))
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

    /// The first start of the hit's group.
    pub fn group(&self) -> usize {
        self.start() >> GROUP_BITS << GROUP_BITS
    }

    /// The CPU engine gives hits in this order already. `spare` is scratch space.
    pub fn sort_by_group(hits: &mut Vec<Self>, spare: &mut Vec<Self>) {
        vectorised!(|| {
            if !hits.is_sorted_by_key(Self::group) {
                spare.resize(hits.len(), Hit::NONE);
                counting_pass(hits, spare, GROUP_BITS..START_BITS);
                std::mem::swap(hits, spare);
            }
        });
    }

    /// Sorts by start, and best first within a start. The hits must be distinct. `spare` is scratch
    /// space.
    pub fn sort_by_start(hits: &mut Vec<Self>, spare: &mut Vec<Self>) {
        // Hits are sorted a group at a time, which stays in cache.
        Self::sort_by_group(hits, spare);
        let mut rest = &mut hits[..];
        while let Some(first) = rest.first().map(Self::group) {
            let count = rest.partition_point(|hit| hit.group() == first);
            let (hits, later) = rest.split_at_mut(count);
            vectorised!(|| sort_group(hits, spare));
            rest = later;
        }
    }

    /// The same fields with the start on top, so that these numbers are ordered by start first.
    #[inline(always)]
    fn start_first(self) -> u64 {
        let start = (self.start() as u64) << (u64::BITS - START_BITS);
        start | u64::from(self.class()) << u16::BITS | u64::from(self.pattern())
    }

    #[inline(always)]
    fn from_start_first(key: u64) -> Self {
        let start = key >> (u64::BITS - START_BITS);
        let class = (key << START_BITS) >> (START_BITS + u16::BITS);
        Self::new(class as u32, start as usize, key as u16)
    }
}

/// The starts of a *group* of hits differ only in so many bits.
pub(super) const GROUP_BITS: u32 = 13;
const FEWEST_FOR_RADIX_SORT: usize = 64;
/// A *tie* is the hits that share a start. It is short if it has at most this many.
const SHORT_TIE: usize = 8;

#[inline(always)]
fn sort_group(hits: &mut [Hit], spare: &mut Vec<Hit>) {
    if hits.len() < FEWEST_FOR_RADIX_SORT {
        return hits.sort_unstable_by_key(|hit| hit.start_first());
    }
    spare.resize(hits.len(), Hit::NONE);
    counting_pass(hits, spare, 0..GROUP_BITS / 2);
    counting_pass(spare, hits, GROUP_BITS / 2..GROUP_BITS);
    sort_long_ties(hits);
    sort_short_ties(hits, spare);
}

/// Sorts each tie that is not short, among hits that are in the order of their starts.
#[inline(always)]
fn sort_long_ties(hits: &mut [Hit]) {
    let mut at = 0;
    while at + SHORT_TIE < hits.len() {
        let start = hits[at].start();
        if hits[at + SHORT_TIE].start() == start {
            let count = hits[at..].iter().take_while(|hit| hit.start() == start).count();
            hits[at..at + count].sort_unstable();
            at += count;
        } else {
            at += 1;
        }
    }
}

/// Sorts the short ties, among hits that are otherwise in order.
///
/// Finding and sorting each tie would take branches that cannot be predicted. But no hit is as far
/// as [`SHORT_TIE`] from its place, so its rank among its neighbours tells that place.
#[inline(always)]
fn sort_short_ties(hits: &mut [Hit], spare: &mut Vec<Hit>) {
    const BEFORE: usize = SHORT_TIE - 1;
    const WINDOW: usize = 2 * SHORT_TIE;
    spare.resize(hits.len() + WINDOW - 1, Hit::NONE);
    let keys: &mut [u64] = bytemuck::must_cast_slice_mut(spare);
    // The first and the last hits get neighbours that are on the right side of any hit.
    keys[..BEFORE].fill(u64::MIN);
    keys[BEFORE + hits.len()..].fill(u64::MAX);
    for (key, hit) in keys[BEFORE..].iter_mut().zip(&*hits) {
        *key = hit.start_first();
    }
    for (at, window) in keys.windows(WINDOW).enumerate() {
        let key = window[BEFORE];
        let greater = window.iter().filter(|&&other| other > key).count();
        hits[at + SHORT_TIE - greater] = Hit::from_start_first(key);
    }
}

/// Copies `hits` to `sorted` in the order of these `bits` of their starts. Ties keep their order.
#[inline(always)]
fn counting_pass(hits: &[Hit], sorted: &mut [Hit], bits: Range<u32>) {
    const DIGITS: usize = 1 << (START_BITS - GROUP_BITS);
    let mut cursors = [0u32; DIGITS];
    // The remainder changes nothing, but shows the compiler that every digit has a cursor.
    let mask = ((1 << bits.len()) - 1) % DIGITS;
    let digit = |hit: &Hit| (hit.0 >> (START_SHIFT + bits.start)) as usize & mask;
    hits.iter().for_each(|hit| cursors[digit(hit)] += 1);
    counts_to_offsets(&mut cursors[..=mask]);
    for hit in hits {
        let cursor = &mut cursors[digit(hit)];
        prefetch(sorted, *cursor as usize + 1);
        sorted[*cursor as usize] = *hit;
        *cursor += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    #[test]
    fn hits_are_sorted_by_start_and_then_by_priority() {
        let mut spare = Vec::new();
        for seed in 0..40 {
            let mut random = SplitMix64::new(seed);
            let starts = [1, 100, 2000, 30_000, Hit::MAX_STARTS][random.below(5)];
            let classes = [1, 5, 1 << 26][random.below(3)];
            let mut hits = Vec::new();
            for pattern in 0..random.below(2000) as u16 {
                hits.push(Hit::new(random.below(classes) as u32, random.below(starts), pattern));
            }
            random.shuffle(&mut hits);
            let mut expected = hits.clone();
            expected.sort_by_key(|&hit| (hit.start(), hit));
            Hit::sort_by_start(&mut hits, &mut spare);
            assert!(hits == expected, "seed {seed}");
        }
    }
}
