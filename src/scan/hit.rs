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
}
