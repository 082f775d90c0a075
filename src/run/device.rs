//! Choosing an engine. No choice made here changes a token.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;

use super::{Listener, Messages, Pipeline};
use crate::error::{Error, Result, refuse};
use crate::message::{Spelling, field};
use crate::scan::cuda::{self, Cuda, Gpus, Kernel};
use crate::scan::{Cpu, Engine, Hit, Isa, Joining, Reference, Warn};
use crate::spelling::spelling;
use crate::threads::Threads;
use crate::token::Model;

const MAX_THREADS: usize = 1024;
/// This many more threads than cores may be asked for. They can fill waits for a slow disk, and they
/// let any machine run a job on several.
const SPARE_THREADS: usize = 4;
/// A job that gives each thread fewer bases than this is over in a second, before a GPU could repay
/// the time that it takes to start and to close.
const BASES_WORTH_A_GPU: u64 = 1 << 26;
/// Where the size of a batch is given, a job is measured in batches.
const BATCHES_WORTH_A_GPU: u64 = 64;

/// Where to scan. It parses from `auto`, `cpu`, `cuda` and `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The CPU, and for a large job the GPU with the most free memory, once that has started.
    #[default]
    Auto,
    /// The CPU, with the best instruction set that it has.
    Cpu,
    /// All visible GPUs. This never falls back to the CPU.
    Cuda,
    /// One GPU, numbered from 0.
    CudaOrdinal(usize),
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let device = match &*text.to_ascii_lowercase() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda),
            other => {
                other.strip_prefix("cuda:").and_then(|n| n.parse().ok()).map(Self::CudaOrdinal)
            }
        };
        device.ok_or_else(|| {
            Error::setting(format!("the device '{text}' is not auto, cpu, cuda or cuda:N"))
        })
    }
}

/// One engine, for comparing it with the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum EngineChoice {
    Reference,
    CpuPortable,
    CpuNeon,
    CpuAvx2,
    CpuAvx512,
    CudaDense,
    CudaSeed,
}

impl EngineChoice {
    pub fn isa(self) -> Option<Isa> {
        match self {
            Self::CpuPortable => Some(Isa::Portable),
            Self::CpuNeon => Some(Isa::Neon),
            Self::CpuAvx2 => Some(Isa::Avx2),
            Self::CpuAvx512 => Some(Isa::Avx512),
            _ => None,
        }
    }

    pub fn kernel(self) -> Option<Kernel> {
        match self {
            Self::CudaDense => Some(Kernel::Dense),
            Self::CudaSeed => Some(Kernel::Seed),
            _ => None,
        }
    }
}

impl fmt::Display for EngineChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&spelling(self))
    }
}

/// How to run a tokenizer. Start from [`Runtime::default`] and change fields.
#[derive(Clone, Default)]
pub struct Runtime {
    /// By default, [`Device::Auto`].
    pub device: Device,
    /// By default, one for each core. So too if this exceeds the cores by more than four.
    pub threads: Option<NonZeroUsize>,
    pub(crate) engine: Option<EngineChoice>,
    pub(crate) batch_size: Option<NonZeroUsize>,
    pub(crate) tuning: cuda::Tuning,
    /// The one GPU that `Auto` and `Cuda` may use, in place of their own choice.
    pub(crate) only_gpu: Option<usize>,
    pub(crate) listener: Option<Arc<dyn Listener>>,
    /// How warnings name a setting, if not as Rust does.
    pub(crate) spelling: Option<Spelling>,
}

impl Runtime {
    pub(crate) fn messages(&self) -> Messages {
        Messages::new(self.listener.clone(), self.spelling.unwrap_or(field))
    }

    pub(crate) fn thread_count(&self) -> usize {
        let cores = || std::thread::available_parallelism().ok().map(NonZeroUsize::get);
        usable_threads(self.threads.map(NonZeroUsize::get), cores)
    }

    /// Runs set-up work within the thread count.
    pub(crate) fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        // Set-up is too short to repay starting more.
        Threads::new(self.thread_count().min(16))?.install(work)
    }

    /// Puts a model on an engine. Leaving out a GPU that does not work adds to `warnings`.
    pub(crate) fn start(&self, model: Arc<Model>, warnings: &mut Vec<String>) -> Result<Pipeline> {
        let engine = self.install(|| self.engine(&model, warnings))?;
        Ok(self.pipeline(model, engine))
    }

    pub(crate) fn may_defer_gpus(&self) -> bool {
        self.device == Device::Auto && self.engine.is_none()
    }

    /// Puts a model on the CPU. A GPU is started once a job turns out to be large, and joins it when
    /// it is ready.
    pub(crate) fn start_on_cpu(&self, model: Arc<Model>, warn: Warn) -> Result<Pipeline> {
        let cpu = self.install(|| Cpu::new(model.library.clone(), Isa::best()))?;
        let in_batches = self.batch_size().map(|batch| BATCHES_WORTH_A_GPU * batch as u64);
        let worthwhile = in_batches.unwrap_or(BASES_WORTH_A_GPU) * self.thread_count() as u64;
        let model_for_gpus = model.clone();
        let runtime = self.clone();
        let warn_of_gpus = warn.clone();
        let start = move || {
            let mut warnings = Vec::new();
            let gpus = runtime.install(|| runtime.gpus_if_any(&model_for_gpus, &mut warnings));
            let gpus = gpus.inspect_err(|why| warnings.push(on_the_cpu(why)));
            warnings.iter().for_each(|warning| warn_of_gpus(warning));
            gpus.ok().flatten()
        };
        let engine = Joining::new(Box::new(cpu), Box::new(start), worthwhile, warn);
        Ok(self.pipeline(model, Box::new(engine)))
    }

    pub(crate) fn pipeline(&self, model: Arc<Model>, engine: Box<dyn Engine>) -> Pipeline {
        Pipeline::new(model, engine, self.thread_count(), self.batch_size())
    }

    pub(crate) fn batch_size(&self) -> Option<usize> {
        self.batch_size.map(|size| size.get().min(Hit::MAX_STARTS))
    }

    pub(crate) fn cuda(&self, model: &Model) -> Result<Cuda> {
        let gpus = match (self.device, self.only_gpu) {
            (Device::CudaOrdinal(ordinal), _) => Gpus::One(ordinal),
            // A launcher may show each rank only its own GPU.
            (_, Some(rank)) => Gpus::One(rank % cuda::driver::device_count()?),
            (Device::Auto, None) => Gpus::Freest,
            _ => Gpus::All,
        };
        let options = cuda::Options {
            gpus,
            ids: model.id_maker(),
            kernel: self.engine.and_then(EngineChoice::kernel),
            tuning: self.tuning,
            threads: self.thread_count(),
        };
        Cuda::new(model.library.clone(), &options)
    }

    /// Whether the device asked for allows this engine.
    pub(crate) fn allows(&self, engine: EngineChoice) -> bool {
        self.device == Device::Auto || (self.device == Device::Cpu) == engine.kernel().is_none()
    }

    fn engine(&self, model: &Model, warnings: &mut Vec<String>) -> Result<Box<dyn Engine>> {
        let cpu = |isa| Ok(Box::new(Cpu::new(model.library.clone(), isa)?) as Box<dyn Engine>);
        match (self.engine, self.device) {
            (Some(engine), _) if !self.allows(engine) => {
                refuse(format!("the engine {engine} does not run on the device asked for"))
            }
            (Some(EngineChoice::Reference), _) => Ok(Box::new(Reference(model.library.clone()))),
            (Some(engine), _) => engine.isa().map_or_else(|| self.gpus(model, warnings), cpu),
            (None, Device::Cuda | Device::CudaOrdinal(_)) => self.gpus(model, warnings),
            (None, Device::Auto) => {
                self.gpus_if_any(model, warnings)?.map_or_else(|| cpu(Isa::best()), Ok)
            }
            (None, Device::Cpu) => cpu(Isa::best()),
        }
    }

    fn gpus(&self, model: &Model, warnings: &mut Vec<String>) -> Result<Box<dyn Engine>> {
        let cuda = self.cuda(model)?;
        warnings.extend_from_slice(cuda.warnings());
        Ok(Box::new(cuda))
    }

    /// There are none without a driver or a pattern to scan for. If none works, that is a warning.
    fn gpus_if_any(
        &self,
        model: &Model,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Box<dyn Engine>>> {
        if model.library.patterns().is_empty() || !cuda::driver_present() {
            return Ok(None);
        }
        match self.gpus(model, warnings) {
            Err(why @ (Error::Device(_) | Error::DeviceFull(_))) => {
                warnings.push(on_the_cpu(&why));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

/// Threads far beyond the cores would only take memory and turns, so then there is one for each core.
/// Counting the `cores` reads several files, and is left out where it cannot matter.
fn usable_threads(asked: Option<usize>, cores: impl FnOnce() -> Option<usize>) -> usize {
    let threads = match asked {
        None => cores().unwrap_or(1),
        Some(asked) if asked <= 1 + SPARE_THREADS => asked,
        Some(asked) => cores().filter(|cores| asked > cores + SPARE_THREADS).unwrap_or(asked),
    };
    threads.min(MAX_THREADS)
}

fn on_the_cpu(why: &Error) -> String {
    format!("scanning on the CPU: {why}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_threads_beyond_the_cores_are_granted_but_not_many() {
        for (asked, cores, granted) in [(5, 1, 5), (6, 2, 6), (7, 2, 2), (1000, 16, 16), (9, 64, 9)]
        {
            assert_eq!(usable_threads(Some(asked), || Some(cores)), granted);
        }
        assert_eq!(usable_threads(None, || Some(12)), 12);
        assert_eq!(usable_threads(Some(usize::MAX), || None), MAX_THREADS);
    }
}
