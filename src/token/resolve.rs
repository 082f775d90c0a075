//! Non-overlap mode: take hits in priority order, and keep each that overlaps none kept so far.
//!
//! A *chunk* is the range of a batch that is scanned at once, which is usually all of it.
//!
//! A chunk does not know its neighbours' hits, and in a repeat one decision can ripple along for
//! megabases, so no fixed margin is safe. Instead, doubt is tracked. The bases that a neighbour's
//! hits could reach start out *in doubt*. A hit that overlaps a kept one is dropped. Otherwise, if
//! it touches a base in doubt, it stays *open* and puts its own bases in doubt. Otherwise it is kept.
//! Kept and dropped are final, and open hits overlap no kept one.
//!
//! Threads do this for their chunks at once, in a [`Chunk`]. Then, in order, the [`Seam`] judges
//! each chunk's open hits together with those of the chunks before, with only the right edge in
//! doubt. Doubt spreads leftwards only to strictly worse classes, because the earlier start wins a
//! tie, so what stays open is short even in a repeat.
//!
//! Rightwards, doubt can fill a whole chunk of a repeat. Hardly any hit is then dropped, and all
//! would be sorted and judged twice. So a chunk with many open hits stops, and *defers* its worse
//! hits to the seam, which knows the left edge and can drop most of them at a glance.

mod bands;
mod chunk;
mod claims;
mod seam;

pub use self::chunk::Chunk;
pub use self::claims::{Claims, Verdict};
pub use self::seam::Seam;
use crate::scan::Hit;

/// A [`Hit`] with room for any start, since the bases that wait at a seam can outgrow a batch. The
/// fields are in the order of the tie-breaks, so the smaller site wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub class: u32,
    pub start: usize,
    pub pattern: u16,
}

impl Site {
    /// The hit, for a chunk whose first base is at the offset `origin`.
    fn new(hit: Hit, origin: usize) -> Self {
        Self { class: hit.class(), start: origin + hit.start(), pattern: hit.pattern() }
    }
}
