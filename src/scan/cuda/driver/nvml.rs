//! How much memory each GPU has free, from NVML, the library behind `nvidia-smi`.
//!
//! CUDA tells that only inside a context, which takes a third of a second and hundreds of megabytes
//! of a GPU that may be someone else's.

use std::cmp::Reverse;
use std::ffi::{c_char, c_int, c_void};

use cudarc::driver::{result, sys};
use libloading::Library;

/// Zero is success.
type Status = c_int;
type Handle = *mut c_void;

/// NVML's `nvmlMemory_t`, in bytes.
#[derive(Default)]
#[repr(C)]
struct Memory {
    total: u64,
    free: u64,
    used: u64,
}

/// The ordinals of the `count` visible GPUs, the one with the most free memory first. Those that NVML
/// says nothing of come last, in order. The driver must have been started.
pub fn freest_first(count: usize) -> Vec<usize> {
    let mut ordinals = Vec::from_iter(0..count);
    if count > 1
        && let Some(free) = free_memory(count)
    {
        ordinals.sort_by_key(|&ordinal| Reverse(free[ordinal]));
    }
    ordinals
}

fn free_memory(count: usize) -> Option<Vec<Option<u64>>> {
    type StartOrStop = unsafe extern "C" fn() -> Status;
    type Find = unsafe extern "C" fn(*const c_char, *mut Handle) -> Status;
    type Measure = unsafe extern "C" fn(Handle, *mut Memory) -> Status;
    // SAFETY: the library's initialisers may run on any thread, these are the calls' signatures, and each
    // writes only to the value that it is given. NVML counts its users, so others keep theirs when we stop.
    unsafe {
        let library = Library::new("libnvidia-ml.so.1").ok()?;
        let start = library.get::<StartOrStop>("nvmlInit_v2").ok()?;
        let stop = library.get::<StartOrStop>("nvmlShutdown").ok()?;
        let find = library.get::<Find>("nvmlDeviceGetHandleByPciBusId_v2").ok()?;
        let measure = library.get::<Measure>("nvmlDeviceGetMemoryInfo").ok()?;
        // NVML numbers the GPUs in its own way, so a GPU is found by its address on the bus.
        let free_on = |ordinal: usize| {
            let device = result::device::get(ordinal as i32).ok()?;
            let mut address = [0; 32];
            let mut handle = std::ptr::null_mut();
            let mut memory = Memory::default();
            let room = address.len() as c_int;
            sys::cuDeviceGetPCIBusId(address.as_mut_ptr(), room, device).result().ok()?;
            let is_known =
                find(address.as_ptr(), &mut handle) == 0 && measure(handle, &mut memory) == 0;
            is_known.then_some(memory.free)
        };
        if start() != 0 {
            return None;
        }
        let free = (0..count).map(free_on).collect();
        stop();
        Some(free)
    }
}
