//! The driver, its devices, and their memory.
//!
//! Every call to the driver takes a lock that all threads share, and each of cudarc's safe calls makes
//! a second one to check the thread's context. So the calls that every batch makes go straight to the
//! driver, and their caller first [enters](enter) the context, once.
#![allow(unsafe_code)]

mod loading;
mod nvml;
mod pinned;
mod thread;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bytemuck::Pod;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{
    CudaContext, CudaEvent, CudaFunction, CudaSlice, CudaStream, DevicePtr, DriverError, result,
};

use self::loading::Loaded;
pub use self::nvml::freest_first;
pub use self::pinned::TransferBuffer;
pub use self::thread::{CallersContext, enter};
#[cfg(feature = "python")]
pub use self::thread::{allow_calls_during_capture, current_gpu};
use crate::error::{Error, Result};

/// The embedded PTX needs CUDA 12.0, and a compute capability of 7.5, which is Turing's.
const OLDEST_DRIVER: i32 = 12_000;
const OLDEST_GPU: (i32, i32) = (7, 5);

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let cause =
            error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
        let why = format!("CUDA failed: {cause} ({:?})", error.0);
        match error.0 {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::DeviceFull(why),
            _ => Self::Device(why),
        }
    }
}

/// Loads the driver's library if the machine has one, but does not start it.
pub fn driver_present() -> bool {
    loading::load() != Loaded::Nothing
}

/// The id of the process that started the driver, or zero if none has.
static STARTER: AtomicU32 = AtomicU32::new(0);

fn started_here() -> bool {
    STARTER.load(Ordering::Relaxed) == std::process::id()
}

/// Starts the driver, and returns the number of GPUs, which is at least one.
pub fn device_count() -> Result<usize> {
    let refuse = |why: &str| Err(Error::Device(why.into()));
    match loading::load() {
        Loaded::Driver => {}
        Loaded::Nothing => {
            return refuse("no NVIDIA driver was found (libcuda.so.1 does not load)");
        }
        Loaded::Stub => {
            return refuse(
                "a CUDA toolkit's stub is loaded in place of the NVIDIA driver; take its stubs folder off LD_LIBRARY_PATH",
            );
        }
    }
    let process = std::process::id();
    if STARTER
        .compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed)
        .is_err_and(|starter| starter != process)
    {
        return refuse(
            "CUDA was started before this process was forked; start workers by spawn, or give them the CPU",
        );
    }
    let mut version = 0;
    // SAFETY: the call writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    // cudarc would panic at a call that an old driver lacks.
    if version < OLDEST_DRIVER {
        let major = version / 1000;
        let minor = version % 1000 / 10;
        return Err(Error::Device(format!(
            "the NVIDIA driver supports CUDA {major}.{minor}, but 12.0 is needed (driver 525 or later)"
        )));
    }
    match CudaContext::device_count()? {
        ..=0 => refuse("CUDA sees no GPU"),
        count => Ok(count as usize),
    }
}

pub fn device_names() -> Result<Vec<String>> {
    let name = |ordinal| Ok(result::device::get_name(result::device::get(ordinal as i32)?)?);
    (0..device_count()?).map(name).collect()
}

/// A GPU's context, and what the driver says about its size.
pub struct CudaDevice {
    pub context: Arc<CudaContext>,
    pub name: String,
    /// Its compute capability: the major version, and the minor.
    pub capability: (i32, i32),
    pub free_memory: usize,
    pub cache_bytes: usize,
    pub multiprocessors: usize,
    pub shared_per_block: usize,
    pub shared_per_multiprocessor: usize,
}

impl CudaDevice {
    /// The driver must have been started, by [`device_count`].
    pub fn open(ordinal: usize) -> Result<Self> {
        let device = result::device::get(ordinal as i32)?;
        let name = result::device::get_name(device)?;
        // SAFETY: the driver gave out this device.
        let number = |attribute| unsafe { result::device::get_attribute(device, attribute) };
        let major = number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        // A context takes time and memory, so a GPU that is too old gets none.
        if (major, minor) < OLDEST_GPU {
            return Err(Error::Device(format!(
                "cuda:{ordinal} ({name}) has compute capability {major}.{minor}, but 7.5 is needed"
            )));
        }
        let context = CudaContext::new(ordinal)?;
        enter(&context)?;
        // SAFETY: a buffer is either used by one stream alone, or never written once that stream has
        // been waited for. So cudarc need not record an event for every use.
        unsafe { context.disable_event_tracking() };
        let size = |attribute| number(attribute).map(|value| value as usize);
        Ok(Self {
            name,
            capability: (major, minor),
            free_memory: context.mem_get_info()?.0,
            cache_bytes: size(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            multiprocessors: size(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_per_block: size(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
            shared_per_multiprocessor: size(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
            context,
        })
    }
}

/// Device memory, which is never empty.
pub struct Buffer(CudaSlice<u8>);

impl Buffer {
    pub fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        enter(stream.context())?;
        // SAFETY: any bits are valid bytes, and the host reads only what was written since.
        Ok(Self(unsafe { stream.alloc(bytes.max(1)) }?))
    }

    /// Starts a copy of `values`, which may be dropped as soon as this returns.
    pub fn holding<T: Pod>(stream: &Arc<CudaStream>, values: &[T]) -> Result<Self> {
        let mut buffer = Self::new(stream, size_of_val(values))?;
        if !values.is_empty() {
            stream.memcpy_htod(bytemuck::cast_slice::<T, u8>(values), &mut buffer.0)?;
        }
        Ok(buffer)
    }

    pub fn address(&self) -> u64 {
        self.0.device_ptr(self.0.stream()).0
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// Makes room for `bytes`, and may lose the content.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes() {
            *self = Self::new(self.0.stream(), bytes.next_power_of_two())?;
        }
        Ok(())
    }

    /// Queues the zeroing of the first `bytes`. The thread must be in the context.
    pub fn zero(&mut self, bytes: usize) -> Result<()> {
        assert!(bytes <= self.bytes());
        let stream = self.0.stream().cu_stream();
        // SAFETY: the buffer has these bytes, and is freed in the order of this stream.
        Ok(unsafe { result::memset_d8_async(self.address(), 0, bytes, stream) }?)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // cudarc frees the memory in whatever context the thread has.
        let _ = enter(self.0.context());
    }
}

/// Makes a stream whose kernels go before those that are queued on ordinary streams.
pub fn urgent_stream(context: &Arc<CudaContext>) -> Result<Arc<CudaStream>> {
    enter(context)?;
    let (_, most_urgent) = result::stream::get_priority_range()?;
    Ok(context.new_stream_with_priority(most_urgent)?)
}

/// Sleeps until a stream's work is done. CUDA's own wait for a stream keeps a core busy.
pub fn wait(stream: &CudaStream) -> Result<()> {
    enter(stream.context())?;
    Ok(stream.record_event(Some(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC))?.synchronize()?)
}

/// Waits for a stream's work, and copies values from a device.
///
/// # Safety
/// The device of the stream must hold `count` values at `address`.
pub unsafe fn read<T: Pod>(stream: &CudaStream, address: u64, count: usize) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); count];
    // A copy to pageable memory would wait too, but without sleeping.
    wait(stream)?;
    if count > 0 {
        // SAFETY: the source is the caller's promise, and the stream is waited for before `values` moves.
        unsafe { result::memcpy_dtoh_async(&mut values, address, stream.cu_stream()) }?;
    }
    wait(stream)?;
    Ok(values)
}

/// An event that a thread sleeps on, and so leaves its core to another.
pub struct BlockingEvent(CudaEvent);

impl BlockingEvent {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Ok(Self(context.new_event(Some(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC))?))
    }

    /// Queues the event after a stream's work so far. The thread must be in the context.
    pub fn record(&self, stream: &CudaStream) -> Result<()> {
        // SAFETY: the event and the stream are both alive.
        Ok(unsafe { result::event::record(self.0.cu_event(), stream.cu_stream()) }?)
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        Ok(unsafe { result::event::synchronize(self.0.cu_event()) }?)
    }

    /// Waits for both events, and returns the time between them by the device's clock.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        let milliseconds = earlier.0.elapsed_ms(&self.0)?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default())
    }
}

/// The size of a launch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub block_threads: usize,
    pub shared_bytes: usize,
}

/// Queues a kernel. The thread must be in the context.
///
/// # Safety
/// The kernel must take one struct with the layout of `parameters`. The memory that they point to
/// must be large enough, and last until the kernel has run.
pub unsafe fn launch<T: Pod>(
    stream: &CudaStream,
    kernel: &CudaFunction,
    grid: Grid,
    mut parameters: T,
) -> Result<()> {
    let blocks = (grid.blocks as u32, 1, 1);
    let threads = (grid.block_threads as u32, 1, 1);
    let arguments = &mut [(&raw mut parameters).cast()];
    let shared_bytes = grid.shared_bytes as u32;
    let (kernel, stream) = (kernel.cu_function(), stream.cu_stream());
    // SAFETY: the driver copies the argument at once, and the rest is the caller's promise.
    Ok(unsafe { result::launch_kernel(kernel, blocks, threads, shared_bytes, stream, arguments) }?)
}
