//! The CUDA engine. docs/gpu.md has the design, and `kernels/` the device code.
//!
//! [`tables`] and [`seeds`] lay a library out for the kernels. A [`Gpu`] holds those tables on one
//! device, and a [`Team`] is the GPUs that work. Each worker thread has a [`CudaScanner`], with a stream
//! and pinned buffers of its own, so that the copies and kernels of different workers overlap.

mod cost;
pub mod driver;
pub mod launch;
mod options;
pub mod probe;
mod scanner;
mod seeds;
mod tables;
mod team;
#[cfg(test)]
pub mod tests;
mod waves;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayon::prelude::*;

use self::driver::CudaDevice;
pub use self::driver::{device_names, driver_present};
use self::launch::Gpu;
pub use self::options::{Kernel, Options, Tuning};
use self::scanner::CudaScanner;
use self::team::Team;
use super::{Engine, Scanner};
use crate::error::{Error, Result};
use crate::motif::Library;

/// While one worker's kernel runs, a second worker can copy, and a third can work on the host.
const WORKERS_PER_GPU: usize = 3;
/// The most starts in a batch. This is within 0.1% of one tile for each of the 264 blocks that an H100
/// runs at once. Larger batches would spare driver calls, but the host's buffers would not fit its caches.
pub const LARGEST_BATCH: usize = 1 << 19;

pub struct Cuda {
    team: Team,
    scanners_made: AtomicUsize,
}

impl Cuda {
    /// Loads the library on the GPUs, and checks each against the CPU. A GPU that is busy, full, too
    /// old or wrong is left out with a [warning](Self::warnings). It is an error only if none works.
    pub fn new(library: Arc<Library>, options: &Options) -> Result<Self> {
        let count = driver::device_count()?;
        let ordinals = match options.ordinal {
            Some(ordinal) if ordinal >= count => {
                return Err(Error::Device(format!(
                    "there is no cuda:{ordinal}; CUDA sees {count} GPU(s), numbered from 0"
                )));
            }
            Some(ordinal) => ordinal..ordinal + 1,
            None => 0..count,
        };
        let opened =
            ordinals.into_par_iter().map(|ordinal| (ordinal, CudaDevice::open(ordinal))).collect();
        let team = Team::new(opened, &library, options)?;
        Ok(Self { team, scanners_made: AtomicUsize::new(0) })
    }

    /// A sentence for each GPU that was left out, which names it and the cause.
    pub fn warnings(&self) -> &[String] {
        &self.team.warnings
    }

    /// The time that one scan of `codes` takes the first GPU, with bases and hits staying there.
    pub fn resident_time(&self, codes: &[u8], best_only: bool) -> Result<Duration> {
        CudaScanner::new(self.team.gpus[0].clone())?.resident_time(codes, best_only)
    }
}

impl Engine for Cuda {
    fn describe(&self) -> String {
        let names: Vec<&str> = self.team.gpus.iter().map(|gpu| &*gpu.device.name).collect();
        let counted = |same: &[&str]| match same.len() {
            1 => same[0].to_string(),
            count => format!("{count} x {}", same[0]),
        };
        let names: Vec<String> = names.chunk_by(|a, b| a == b).map(counted).collect();
        format!("cuda-{} on {}", self.team.kernel.name(), names.join(" and "))
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        // Scanners are dealt out to the GPUs in turn.
        let turn = self.scanners_made.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(CudaScanner::new(self.team.gpus[turn % self.team.gpus.len()].clone())?))
    }

    fn gpus(&self) -> &[Arc<Gpu>] {
        &self.team.gpus
    }

    fn batch_starts(&self) -> usize {
        self.team.batch_starts
    }

    fn workers(&self, threads: usize) -> usize {
        threads.max(WORKERS_PER_GPU * self.team.gpus.len())
    }
}
