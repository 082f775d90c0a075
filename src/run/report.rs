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
    /// Formatting and writing.
    pub write: Duration,
    pub in_turn: InTurn,
}

/// The parts of those times that cannot overlap. No number of cores ends a run sooner than the longest.
#[derive(Clone, Copy, Debug, Default)]
pub struct InTurn {
    /// Claiming text to parse. From a pipe or a decoder, that means reading it.
    pub text: Duration,
    /// Claiming batches, with any wait for their text.
    pub batch: Duration,
    /// Joining chunks, in non-overlap mode.
    pub join: Duration,
    /// Giving tokens to the sink, and waiting for its files.
    pub sink: Duration,
    /// All the writes to the one file that took longest.
    pub file: Duration,
}

impl InTurn {
    pub fn longest(&self) -> Duration {
        self.text.max(self.batch).max(self.join).max(self.sink).max(self.file)
    }
}

impl AddAssign for InTurn {
    fn add_assign(&mut self, other: Self) {
        self.text += other.text;
        self.batch += other.batch;
        self.join += other.join;
        self.sink += other.sink;
        self.file = self.file.max(other.file);
    }
}

impl AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.bases += other.bases;
        self.tokens += other.tokens;
        self.read += other.read;
        self.scan += other.scan;
        self.resolve += other.resolve;
        self.write += other.write;
        self.in_turn += other.in_turn;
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
