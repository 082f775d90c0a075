//! Short bursts of parallel work, within the user's thread count.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{InFile, Result};

/// A pool that lives for one job. Rayon's global pool would ignore `--threads`, and hang after a fork.
pub struct Threads(ThreadPool);

impl Threads {
    pub fn new(count: usize) -> Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(count).build();
        pool.map(Self).map_err(std::io::Error::other).in_file("starting threads")
    }

    pub fn count(&self) -> usize {
        self.0.current_num_threads()
    }

    /// Runs `work`, whose parallel iterators then use this pool.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.install(work)
    }

    /// Maps `items` in parallel, or on the calling thread if there is only one thread or one item.
    pub fn map<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        work: impl Fn(I) -> T + Send + Sync,
    ) -> Vec<T> {
        if self.count() == 1 || items.len() < 2 {
            return items.into_iter().map(work).collect();
        }
        self.install(|| items.into_par_iter().map(work).collect())
    }
}

/// Locks a mutex even if a thread panicked while it held it. Use this only for a value that a panic
/// cannot leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
