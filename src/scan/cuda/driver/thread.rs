//! What CUDA keeps for each thread, and so shares between us and our caller: the current context, and
//! the calls that are allowed while a graph is being captured.

use std::cell::Cell;

use cudarc::driver::sys::{self, CUstreamCaptureMode as CaptureMode};
use cudarc::driver::{CudaContext, result};

use super::{driver_present, started_here};
use crate::error::Result;

thread_local! {
    /// The mode that the thread had before we relaxed it.
    static FORMER_MODE: Cell<Option<CaptureMode>> = const { Cell::new(None) };
}

/// Makes a context the thread's current one, and [allows](allow_calls_during_capture) the thread's
/// calls while another library captures a graph.
pub fn enter(context: &CudaContext) -> Result<()> {
    context.bind_to_thread()?;
    allow_calls_during_capture();
    Ok(())
}

/// By default, a wait or an allocation on any thread ruins a graph that another thread is capturing,
/// because the graph might depend on it. No graph depends on ours, which use streams of their own.
/// The thread should have a context.
pub fn allow_calls_during_capture() {
    if FORMER_MODE.get().is_none() && driver_present() {
        FORMER_MODE.set(exchange_mode(CaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED));
    }
}

fn exchange_mode(mut mode: CaptureMode) -> Option<CaptureMode> {
    // SAFETY: the call reads and writes one value.
    unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result().ok().map(|()| mode)
}

/// The GPU that some library has made the thread's current one, as `torch.cuda.set_device` does.
/// The driver must have been loaded. There is none before it is started.
#[cfg(feature = "python")]
pub fn current_gpu() -> Option<usize> {
    let mut device = 0;
    // SAFETY: the call writes one integer, and fails on a thread that has no context.
    unsafe { sys::cuCtxGetDevice(&mut device) }.result().ok().map(|()| device as usize)
}

/// Restores the thread's context and capture mode when it is dropped. PyTorch takes its current device
/// from the thread's context, and our calls change that.
pub struct CallersContext {
    /// It is null on a thread that has no context, and absent before the driver is started.
    context: Option<sys::CUcontext>,
    was_relaxed: bool,
}

impl CallersContext {
    pub fn save() -> Self {
        let current = started_here().then(result::ctx::get_current).and_then(Result::ok);
        Self {
            context: current.map(Option::unwrap_or_default),
            was_relaxed: FORMER_MODE.get().is_some(),
        }
    }
}

impl Drop for CallersContext {
    fn drop(&mut self) {
        if !self.was_relaxed
            && let Some(mode) = FORMER_MODE.take()
        {
            exchange_mode(mode);
        }
        if let Some(context) = self.context {
            // SAFETY: the context was current on this thread, and its owner has not let go of it since.
            let _ = unsafe { result::ctx::set_current(context) };
        }
    }
}
