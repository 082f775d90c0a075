//! A tokenizer's engines in this process, and the choice of their GPU.
//!
//! A context takes hundreds of MB of its GPU, and the other GPUs often belong to other ranks. So
//! `auto` and `cuda` mean one GPU here, and the first use shows which one is wanted. Until then the
//! driver is not even started, since no process that is forked afterwards could use CUDA. Where nothing
//! names a GPU, `auto` waits for a large job too.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::CString;
use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;

use super::detached;
use super::keywords::keyword;
use super::torch::empty_cache;
use crate::error::Result;
use crate::run::{Device, Runtime};
use crate::scan::cuda::driver;
use crate::tensor::{ProcessBound, TensorMaker};
use crate::threads::lock;
use crate::token::Model;

thread_local! {
    /// The GPU of the `Loader` that this thread collates for.
    static LOADERS_GPU: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Tells every tokenizer that this thread will use, even one inside a user's function, its GPU.
#[pyfunction]
pub fn set_loaders_gpu(gpu: usize) {
    LOADERS_GPU.set(Some(gpu));
}

/// The GPU that the program has made current, or else that of its rank under torchrun. Asking does not
/// start the driver.
fn own_gpu() -> Option<usize> {
    let current = driver::driver_present().then(driver::current_gpu).flatten();
    let rank = std::env::var("LOCAL_RANK").ok().and_then(|rank| rank.parse::<usize>().ok());
    // GPU 0 also becomes current in a program that has chosen none.
    current.filter(|&gpu| gpu > 0).or(rank)
}

/// A tokenizer whose engine is running.
pub struct Started {
    pub tokenizer: crate::Tokenizer,
    /// The GPU that was chosen for it. If that failed, `auto` runs on the CPU all the same.
    chosen_gpu: Option<usize>,
    /// It is made for the first padded batch.
    tensor_maker: Mutex<Option<Arc<TensorMaker>>>,
}

impl Started {
    /// The CPU has none.
    pub fn tensor_maker(&self) -> Result<Option<Arc<TensorMaker>>> {
        let pipeline = &self.tokenizer.pipeline;
        let mut tensor_maker = lock(&self.tensor_maker);
        if let (None, Some(gpu)) = (&*tensor_maker, pipeline.engine.gpus().first()) {
            *tensor_maker = Some(TensorMaker::new(pipeline, gpu.clone())?.into());
        }
        Ok(tensor_maker.clone())
    }
}

pub struct Engines {
    model: Arc<Model>,
    runtime: Runtime,
    /// The process that made the tokenizer. A forked one starts engines of its own.
    maker: u32,
    /// Locked only under the GIL, which a fork holds too, so a child never finds it locked.
    started: Mutex<Vec<ProcessBound<Arc<Started>>>>,
    /// The warnings given so far, by this tokenizer or by its copies on other devices.
    said: Arc<Mutex<HashSet<String>>>,
}

impl Engines {
    pub fn new(model: Arc<Model>, runtime: Runtime) -> Self {
        let maker = std::process::id();
        Self { model, runtime, maker, started: Mutex::default(), said: Arc::default() }
    }

    /// The engines of the same tokenizer on another device.
    pub fn on(&self, runtime: Runtime) -> Self {
        Self { said: self.said.clone(), ..Self::new(self.model.clone(), runtime) }
    }

    /// Starts the engine, unless that could start CUDA.
    pub fn start_without_cuda(&self, py: Python) -> PyResult<()> {
        let may_use_gpu =
            self.chooses_gpu() || matches!(self.runtime.device, Device::CudaOrdinal(_));
        if may_use_gpu && py.detach(driver::driver_present) {
            return Ok(());
        }
        self.get(py, None).map(drop)
    }

    /// Whether the program has asked for tensors on a GPU. `auto` alone does not, since the kind of a
    /// result must not depend on the machine.
    pub fn gives_device_tensors(&self, for_torch: bool) -> bool {
        let is_for_a_loaders_gpu = for_torch && LOADERS_GPU.get().is_some();
        self.runtime.device != Device::Auto || is_for_a_loaders_gpu
    }

    /// The engine for a GPU, if the tokenizer is free to take it. Without a GPU or a loader to
    /// follow, it is the engine that was started first.
    pub fn get(&self, py: Python, gpu: Option<usize>) -> PyResult<Arc<Started>> {
        let wanted = gpu.or(LOADERS_GPU.get()).filter(|_| self.chooses_gpu());
        if let Some(engine) = self.find(wanted) {
            return Ok(engine);
        }
        let engine = ProcessBound::new(Arc::new(self.start(py, wanted)?));
        // Another thread may have started one meanwhile.
        if let Some(engine) = self.find(wanted) {
            return Ok(engine);
        }
        lock(&self.started).push(engine);
        let engine = self.find(wanted).expect("this process has just started the engine");
        // That a forked worker takes the CPU is no news.
        if self.maker == std::process::id() {
            let category = py.get_type::<PyUserWarning>();
            for warning in &engine.tokenizer.warnings()[self.model.warnings(keyword).len()..] {
                let is_new = lock(&self.said).insert(warning.clone());
                if is_new {
                    PyErr::warn(py, &category, &CString::new(&**warning)?, 3)?;
                }
            }
        }
        Ok(engine)
    }

    fn chooses_gpu(&self) -> bool {
        match self.runtime.device {
            Device::Auto => !self.model.library.patterns().is_empty(),
            device => device == Device::Cuda,
        }
    }

    fn find(&self, wanted: Option<usize>) -> Option<Arc<Started>> {
        let started = lock(&self.started);
        let mut ours = started.iter().filter_map(ProcessBound::get);
        ours.find(|engine| wanted.is_none() || engine.chosen_gpu == wanted).cloned()
    }

    fn start(&self, py: Python, wanted: Option<usize>) -> PyResult<Started> {
        let mut runtime = self.runtime.clone();
        match (wanted, runtime.device) {
            // A forked process is most often one of a loader's many workers, and each would take a
            // context.
            (None, Device::Auto) if self.maker != std::process::id() => {
                runtime.device = Device::Cpu
            }
            (None, Device::Auto) => runtime.only_gpu = py.detach(own_gpu),
            (None, Device::Cuda) => runtime.only_gpu = py.detach(own_gpu).or(Some(0)),
            _ => runtime.only_gpu = wanted,
        }
        let model = self.model.clone();
        let tokenizer = if wanted.is_none() && matches!(runtime.device, Device::Auto | Device::Cpu)
        {
            detached(py, || crate::Tokenizer::start_at_once(model, &runtime))?
        } else {
            // The tables are sized by the free memory, of which PyTorch's cache may have left none.
            empty_cache(py)?;
            detached(py, || crate::Tokenizer::start(model, &runtime))?
        };
        let running_on = tokenizer.pipeline.engine.gpus().first();
        let chosen_gpu = wanted.or(running_on.map(|gpu| gpu.device.context.ordinal()));
        Ok(Started { tokenizer, chosen_gpu, tensor_maker: Mutex::default() })
    }
}
