//! The CUDA engine. `kernels/` has the device code, and its README the design.
//!
//! [`tables`] and [`seeds`] lay a library out for the kernels. A [`Gpu`] holds those tables on one
//! device, and a [`GpuSet`] is the GPUs that work. Each batch in flight has a [`CudaScanner`], with a
//! stream and pinned buffers of its own, so that its copies and kernels overlap those of the others.

mod cost;
pub mod driver;
mod gpu_set;
mod ids;
pub mod input;
pub mod launch;
mod module;
mod options;
mod plan;
pub mod probe;
mod scanner;
mod seeds;
mod tables;
#[cfg(test)]
pub mod tests;
mod waves;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use self::driver::CudaDevice;
pub use self::driver::{device_names, driver_present};
use self::gpu_set::GpuSet;
use self::launch::Gpu;
pub use self::options::{Gpus, Kernel, Options, Tuning};
use self::scanner::CudaScanner;
pub use self::scanner::DeviceTime;
use super::{Engine, Scanner};
use crate::error::{Error, Result};
use crate::motif::Library;
use crate::spelling::spelling;

/// While a worker reads, packs and writes one batch, the GPU scans the other.
const BATCHES_IN_FLIGHT: usize = 2;
/// The most starts in a batch. This is within 0.1% of one tile for each of the 264 blocks that an H100
/// runs at once. Larger batches would spare driver calls, but the host's buffers would not fit its caches.
pub const LARGEST_BATCH: usize = 1 << 19;

pub struct Cuda {
    gpu_set: GpuSet,
    scanners_made: AtomicUsize,
}

impl Cuda {
    /// Loads the library on the GPUs, and checks each against the CPU. A GPU that is busy, full, too
    /// old or wrong is left out with a [warning](Self::warnings). It is an error only if none works.
    pub fn new(library: Arc<Library>, options: &Options) -> Result<Self> {
        let count = driver::device_count()?;
        let groups = match options.gpus {
            Gpus::All => vec![Vec::from_iter(0..count)],
            Gpus::Freest => driver::freest_first(count).chunks(1).map(Vec::from).collect(),
            Gpus::One(ordinal) if ordinal < count => vec![vec![ordinal]],
            Gpus::One(ordinal) => Err(Error::Device(format!(
                "there is no cuda:{ordinal}; CUDA sees {count} GPU(s), numbered from 0"
            )))?,
        };
        let open = |&ordinal: &usize| (ordinal, CudaDevice::open(ordinal));
        let opened = groups.iter().map(|group| group.par_iter().map(open).collect());
        let gpu_set = GpuSet::new(opened, &library, options)?;
        Ok(Self { gpu_set, scanners_made: AtomicUsize::new(0) })
    }

    /// A sentence for each GPU that was left out, which names it and the cause.
    pub fn warnings(&self) -> &[String] {
        &self.gpu_set.warnings
    }

    /// A scanner on the first GPU, which can also time itself.
    pub fn timing_scanner(&self) -> Result<CudaScanner> {
        CudaScanner::new(self.gpu_set.gpus[0].clone())
    }
}

impl Engine for Cuda {
    fn describe(&self) -> String {
        let names: Vec<&str> = self.gpu_set.gpus.iter().map(|gpu| &*gpu.device.name).collect();
        let counted = |same: &[&str]| match same.len() {
            1 => same[0].to_string(),
            count => format!("{count} x {}", same[0]),
        };
        let names: Vec<String> = names.chunk_by(|a, b| a == b).map(counted).collect();
        format!("cuda-{} on {}", spelling(&self.gpu_set.kernel), names.join(" and "))
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        // Scanners are dealt out to the GPUs in turn.
        let turn = self.scanners_made.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(CudaScanner::new(self.gpu_set.gpus[turn % self.gpu_set.gpus.len()].clone())?))
    }

    fn gpus(&self) -> &[Arc<Gpu>] {
        &self.gpu_set.gpus
    }

    fn batch_starts(&self) -> usize {
        self.gpu_set.batch_starts
    }

    fn workers(&self, threads: usize) -> usize {
        threads.max(self.gpu_set.gpus.len())
    }

    fn batches_in_flight(&self) -> usize {
        BATCHES_IN_FLIGHT
    }
}
