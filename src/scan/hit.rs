//! A hit and its priority.

use bytemuck::{Pod, Zeroable};

/// A pattern at a start: its class (26 bits), start (22) and pattern id (16), from the top down.
///
/// That is the order of the tie-breaks, so of two hits the smaller number wins. The kernels build
/// the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Hit(u64);

impl Hit {
    /// The most starts in one scan.
    pub const MAX_STARTS: usize = 1 << 22;
    /// Loses to every hit.
    pub const NONE: Self = Self(u64::MAX);

    pub fn new(class: u32, start: usize, pattern: u16) -> Self {
        Self(u64::from(class) << 38 | (start as u64) << 16 | u64::from(pattern))
    }

    /// The same hit, `distance` further on.
    pub fn moved(self, distance: usize) -> Self {
        Self(self.0 + ((distance as u64) << 16))
    }

    pub fn with_class(self, class: u32) -> Self {
        Self::new(class, self.start(), self.pattern())
    }

    pub fn class(self) -> u32 {
        (self.0 >> 38) as u32
    }

    pub fn start(self) -> usize {
        (self.0 >> 16) as usize % Self::MAX_STARTS
    }

    pub fn pattern(self) -> u16 {
        self.0 as u16
    }

    /// Sorts best first. `spare` is scratch space.
    pub fn sort_by_priority(hits: &mut Vec<Self>, spare: &mut Vec<Self>) {
        sort_by_field(hits, spare, Self::class);
    }

    /// Sorts by start, and best first within a start. `spare` is scratch space.
    pub fn sort_by_start(hits: &mut Vec<Self>, spare: &mut Vec<Self>) {
        sort_by_field(hits, spare, |hit| hit.start() as u32);
    }
}

/// Sorts by `field`, then by priority: two counting passes over the halves of the field, and a
/// comparison sort of the few hits that share a value.
fn sort_by_field(hits: &mut Vec<Hit>, spare: &mut Vec<Hit>, field: impl Fn(Hit) -> u32) {
    if hits.len() < 512 {
        return hits.sort_unstable_by_key(|&hit| (field(hit), hit));
    }
    let used = hits.iter().fold(0, |used, &hit| used | field(hit));
    let bits = (u32::BITS - used.leading_zeros()).div_ceil(2);
    let mut cursors = [0u32; 1 << 13];
    spare.resize(hits.len(), Hit::NONE);
    for shift in [0, bits] {
        let digit = |hit| (field(hit) >> shift) as usize % (1 << bits);
        let cursors = &mut cursors[..1 << bits];
        cursors.fill(0);
        hits.iter().for_each(|&hit| cursors[digit(hit)] += 1);
        cursors.iter_mut().fold(0, |total, cursor| total + std::mem::replace(cursor, total));
        for &hit in &*hits {
            let cursor = &mut cursors[digit(hit)];
            spare[*cursor as usize] = hit;
            *cursor += 1;
        }
        std::mem::swap(hits, spare);
    }
    hits.chunk_by_mut(|&a, &b| field(a) == field(b)).for_each(<[Hit]>::sort_unstable);
}
