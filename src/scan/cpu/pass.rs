//! The scan of one block, as each method sees it.

use crate::motif::Library;
use crate::scan::Hit;

/// The starts in a *stretch*. What is kept for each start of one fits the first-level cache.
pub const STRETCH: usize = 2048;

pub struct Pass<'a> {
    pub library: &'a Library,
    pub codes: &'a [u8],
    /// Hits that start here or later belong to the next block.
    pub starts: usize,
    /// Whether each hit must come exactly once. If not, only the best of each start is sure to come,
    /// and it may come twice.
    pub wants_all: bool,
    pub collector: &'a mut dyn Collector,
}

/// Receives a block's hits, whose starts count from the block's first. It ends the pass by returning `false`.
pub trait Collector {
    fn take(&mut self, hits: &[Hit]) -> bool;

    /// Takes hits that all start in the stretch of this number.
    fn take_from_stretch(&mut self, _stretch: usize, hits: &[Hit]) -> bool {
        self.take(hits)
    }
}
