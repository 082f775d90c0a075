//! What a run did, and where its time went.

use std::ops::AddAssign;
use std::time::{Duration, Instant};

/// Times are summed over the workers, and leave out their waits for each other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub bases: u64,
    pub tokens: u64,
    /// Reading, inflating, parsing and batching.
    pub read: Duration,
    /// Everything in the engine, with the wait for a device.
    pub scan: Duration,
    /// Choosing among hits, and making tokens.
    pub resolve: Duration,
    /// The part of `resolve` that one worker does at a time.
    pub join: Duration,
    /// Formatting and writing.
    pub write: Duration,
    /// The part of `write` that one worker does at a time.
    pub commit: Duration,
    /// By the devices' own clocks.
    pub transfer: Duration,
    pub kernels: Duration,
}

impl AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.bases += other.bases;
        self.tokens += other.tokens;
        self.read += other.read;
        self.scan += other.scan;
        self.resolve += other.resolve;
        self.join += other.join;
        self.write += other.write;
        self.commit += other.commit;
        self.transfer += other.transfer;
        self.kernels += other.kernels;
    }
}

/// Runs `work`, and adds its time to each of `totals`.
pub fn timed<T, const N: usize>(totals: [&mut Duration; N], work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    let elapsed = began.elapsed();
    totals.into_iter().for_each(|total| *total += elapsed);
    result
}
