//! The interface of the scan engines.

use std::sync::Arc;
use std::time::Duration;

use super::Hit;
use super::cuda::launch::Gpu;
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

    /// How many scanners should work at once when `threads` may compute. An engine whose scanners
    /// sleep while a device works asks for more.
    fn workers(&self, threads: usize) -> usize {
        threads
    }

    /// Tells the engine about how many bases are still to come.
    fn expect(&self, _bases: u64) {}
}

/// What one thread scans with: an engine's tables, and buffers of its own.
///
/// Both calls look for hits that start in `codes[..starts]` and end within `codes`, and replace the
/// content of `hits`. `starts` is at most [`Hit::MAX_STARTS`], and `codes` is at most
/// [`MAX_COLUMNS`](crate::motif::MAX_COLUMNS) longer.
pub trait Scanner: Send {
    /// Finds the best hit of each start that has one, in the order of the starts.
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

    /// The time that a GPU has spent on this scanner's scans since the last call of this method.
    fn take_device_time(&mut self) -> DeviceTime {
        DeviceTime::default()
    }
}

/// Time by a device's own clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceTime {
    /// Copies to and from the device.
    pub transfer: Duration,
    pub kernels: Duration,
}
