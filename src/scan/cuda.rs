//! The CUDA engine. docs/gpu.md has the design, and `kernels/` the device code.
//!
//! [`tables`] and [`seeds`] lay a library out for the kernels. A [`Gpu`] holds those tables on one
//! device. Each worker thread has a [`CudaScanner`], with a stream and pinned buffers of its own, so
//! that the copies and kernels of different workers overlap.

pub mod driver;
pub mod launch;
mod options;
pub mod probe;
mod scanner;
mod seeds;
mod tables;
#[cfg(test)]
pub mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayon::prelude::*;

use self::driver::Device;
pub use self::driver::{device_names, driver_present};
use self::launch::Gpu;
pub use self::options::{Kernel, Options, Tuning};
use self::scanner::CudaScanner;
use self::seeds::Seeds;
use self::tables::Tables;
use super::{Engine, Scanner};
use crate::error::{Error, Result};
use crate::motif::Library;

/// While one worker's kernel runs, another's copies and a third's host work can.
const WORKERS_PER_GPU: usize = 3;
/// Two tiles for each multiprocessor of an H100. More would spare driver calls, but the host's buffers
/// would leave its caches, and the host decides the rate.
pub const LARGEST_BATCH: usize = 1 << 19;
const SMALLEST_BATCH: usize = 1 << 12;
/// Device memory for each start of a batch: its hit, with room for the buffer to double.
const BYTES_PER_START: usize = 24;

pub struct Cuda {
    gpus: Vec<Arc<Gpu>>,
    kernel: Kernel,
    batch_starts: usize,
    scanners_made: AtomicUsize,
}

impl Cuda {
    /// Loads the library on the GPUs, and checks each against the CPU.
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
        let devices: Vec<Device> =
            ordinals.into_par_iter().map(Device::open).collect::<Result<_>>()?;
        let least = |size: fn(&Device) -> usize| devices.iter().map(size).min().unwrap_or(0);
        let (free, cache) =
            (least(|device| device.free_memory), least(|device| device.cache_bytes));

        let tables = Tables::new(&library);
        let seeds = match options.kernel {
            Some(Kernel::Dense) => None,
            kernel => Seeds::choose(
                &library,
                options.tuning.seed_length,
                cache,
                free / 4,
                kernel.is_some(),
            )?,
        };
        let load = |device| {
            let gpu = Arc::new(Gpu::load(device, &tables, seeds.as_ref(), options.tuning)?);
            probe::check(&gpu, &library).map(|()| gpu)
        };
        let gpus: Vec<_> = devices.into_par_iter().map(load).collect::<Result<_>>()?;

        let workers = WORKERS_PER_GPU.max(options.threads.div_ceil(gpus.len()));
        let affordable = free / 2 / workers / BYTES_PER_START;
        Ok(Self {
            gpus,
            kernel: if seeds.is_some() { Kernel::Seed } else { Kernel::Dense },
            batch_starts: 1 << affordable.clamp(SMALLEST_BATCH, LARGEST_BATCH).ilog2(),
            scanners_made: AtomicUsize::new(0),
        })
    }

    /// The time that one scan of `codes` takes the first GPU, with bases and hits staying there.
    pub fn resident_time(&self, codes: &[u8], best_only: bool) -> Result<Duration> {
        CudaScanner::new(self.gpus[0].clone())?.resident_time(codes, best_only)
    }
}

impl Engine for Cuda {
    fn describe(&self) -> String {
        let names: Vec<&str> = self.gpus.iter().map(|gpu| &*gpu.device.name).collect();
        let count = |same: &[&str]| match same.len() {
            1 => same[0].to_string(),
            count => format!("{count} x {}", same[0]),
        };
        let names: Vec<String> = names.chunk_by(|a, b| a == b).map(count).collect();
        format!("cuda-{} on {}", self.kernel.name(), names.join(" and "))
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        let turn = self.scanners_made.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(CudaScanner::new(self.gpus[turn % self.gpus.len()].clone())?))
    }

    fn gpus(&self) -> &[Arc<Gpu>] {
        &self.gpus
    }

    fn batch_starts(&self) -> usize {
        self.batch_starts
    }

    fn workers(&self, threads: usize) -> usize {
        threads.max(WORKERS_PER_GPU * self.gpus.len())
    }
}
