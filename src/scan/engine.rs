//! The interface of the scan engines.

use std::sync::Arc;

use super::cuda::launch::Gpu;
use super::{Hit, Ids};
use crate::error::Result;

/// Ends the message about an engine that runs, but fails a check of what it finds.
pub const WRONG_RESULTS: &str = "its hits differ from the CPU's";

/// A library made ready for one way of scanning. Threads share it.
pub trait Engine: Send + Sync {
    /// The engine's name, and the hardware that it uses.
    fn describe(&self) -> String;

    /// Makes a scanner for one more thread.
    fn scanner(&self) -> Result<Box<dyn Scanner>>;

    /// The number of starts in one call that this engine is fastest at.
    fn batch_starts(&self) -> usize;

    /// The GPUs that hold the library.
    #[cfg_attr(not(feature = "python"), allow(dead_code))]
    fn gpus(&self) -> &[Arc<Gpu>] {
        &[]
    }

    /// How many workers there should be when `threads` may compute. Each device needs one.
    fn workers(&self, threads: usize) -> usize {
        threads
    }

    /// How many batches a worker should have begun, each on a scanner of its own. With two, a device
    /// scans one while the worker deals with the other.
    fn batches_in_flight(&self) -> usize {
        1
    }

    /// Tells the engine about how many bases are still to come.
    fn expect(&self, _bases: u64) {}
}

/// What a scan is to give.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    AllHits,
    BestHits,
    /// The ids of overlap mode. A scanner that makes none finds the best hits.
    Ids,
}

/// What one thread scans with: an engine's tables, and buffers of its own.
///
/// Every call looks for hits that start in `codes[..starts]` and end within `codes`. `starts` is at
/// most [`Hit::MAX_STARTS`]. A call that takes `hits` replaces their content.
pub trait Scanner: Send {
    /// Lets a device start on a scan. The next call must ask for what is `wanted`, of the same codes.
    fn begin(&mut self, _codes: &[u8], _starts: usize, _wanted: Wanted) -> Result<()> {
        Ok(())
    }

    /// The ids of overlap mode, if this scanner makes them. `codes` must go on far enough for the
    /// longest piece.
    fn ids(&mut self, _codes: &[u8], _starts: usize) -> Result<Option<Ids<'_>>> {
        Ok(None)
    }

    /// Finds the best hit of each start that has one, in the order of the starts. Here and below,
    /// `codes` is at most [`MAX_COLUMNS`](crate::motif::MAX_COLUMNS) longer than `starts`.
    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()>;

    /// Finds every hit, in any order, and returns `true`. If and only if there are more than `limit`,
    /// it returns `false`, and `hits` is of no use: the caller tries again with fewer starts.
    fn all_hits(
        &mut self,
        codes: &[u8],
        starts: usize,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) -> Result<bool>;
}
