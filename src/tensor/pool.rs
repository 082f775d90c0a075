//! Tensors in device memory of our own, which other libraries borrow through DLPack.
//!
//! A borrower lets go of a tensor on the host while its kernels may still be reading it, on streams
//! that we cannot see. So the memory is only *retired*, and is used again after the whole device has
//! been waited for. That wait is shared among many calls. A caller that allocates the tensors
//! itself has no need of any of this.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use cudarc::driver::sys::{CUevent_wait_flags, CUstream};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, result};

use super::{Field, Padded, Shape};
use crate::error::Result;
use crate::scan::cuda::driver::{self, CallersContext};
use crate::threads::lock;

/// The device is waited for when so many allocations, or bytes, are retired.
const RETIRED_ALLOCATIONS: usize = 32;
const RETIRED_BYTES: usize = 256 << 20;

/// A value that may own CUDA objects. A forked process cannot use or free those, and leaks them.
pub struct ProcessBound<T> {
    value: Option<T>,
    process: u32,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), process: std::process::id() }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.process == std::process::id())
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        let _context = CallersContext::save();
        match self.get() {
            Some(_) => self.value = None,
            None => std::mem::forget(self.value.take()),
        }
    }
}

/// The memory of all fields. It does not come from a stream's memory pool, because other GPUs cannot
/// reach that, and PyTorch copies between GPUs as if they could.
struct Allocation {
    address: u64,
    bytes: usize,
    context: Arc<CudaContext>,
}

impl Allocation {
    fn new(context: &Arc<CudaContext>, bytes: usize) -> Result<Self> {
        driver::enter(context)?;
        // SAFETY: the memory is written by a kernel before anything reads it.
        let address = unsafe { result::malloc_sync(bytes) }?;
        Ok(Self { address, bytes, context: context.clone() })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // A device that has failed frees nothing, and its next use reports the failure.
        if driver::enter(&self.context).is_ok() {
            // SAFETY: the pool drops an allocation only after it has waited for all work on it.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

pub struct Pool {
    /// The stream that writes the tensors.
    stream: Arc<CudaStream>,
    /// Allocations that no other stream can be using.
    idle: Mutex<Vec<Allocation>>,
    /// Allocations that a borrower's kernels may still be reading.
    retired: Mutex<Vec<Allocation>>,
}

impl Pool {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream, idle: Mutex::default(), retired: Mutex::default() }
    }

    fn take(&self, bytes: usize) -> Result<Allocation> {
        if self.enough_is_retired() {
            self.reclaim()?;
        }
        let mut idle = lock(&self.idle);
        let fitting =
            idle.iter().position(|allocation| (bytes..=4 * bytes).contains(&allocation.bytes));
        if let Some(fitting) = fitting {
            return Ok(idle.swap_remove(fitting));
        }
        drop(idle);
        let allocate = || Allocation::new(self.stream.context(), bytes.next_power_of_two());
        allocate().or_else(|_| {
            // The memory that is lacking may be in our own allocations.
            self.reclaim()?;
            lock(&self.idle).clear();
            allocate()
        })
    }

    fn enough_is_retired(&self) -> bool {
        let retired = lock(&self.retired);
        let bytes: usize = retired.iter().map(|allocation| allocation.bytes).sum();
        retired.len() >= RETIRED_ALLOCATIONS || bytes >= RETIRED_BYTES
    }

    /// Frees the idle allocations, and makes the retired ones idle.
    fn reclaim(&self) -> Result<()> {
        let retired = std::mem::take(&mut *lock(&self.retired));
        let waited = if retired.is_empty() {
            driver::wait(&self.stream)
        } else {
            self.stream.context().synchronize().map_err(Into::into)
        };
        match waited {
            Ok(()) => *lock(&self.idle) = retired,
            Err(_) => lock(&self.retired).extend(retired),
        }
        waited
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A device that has failed reads nothing more.
        let _ = self.reclaim();
    }
}

/// The distance from a field to the next in an allocation. DLPack asks for this alignment.
fn room(shape: Shape, field: Field) -> usize {
    shape.bytes(field).max(1).next_multiple_of(256)
}

/// The tensors of a [`Padded`], in a GPU's memory.
pub struct DeviceTensors {
    pub shape: Shape,
    allocation: Option<Allocation>,
    lent: AtomicBool,
    /// Recorded after the kernel that writes the tensors.
    pub(super) ready: CudaEvent,
    pool: Arc<Pool>,
}

impl DeviceTensors {
    pub(super) fn new(pool: &Arc<Pool>, shape: Shape) -> Result<Self> {
        let ready = pool.stream.context().new_event(None)?;
        let allocation = Some(pool.take(shape.fields().map(|field| room(shape, field)).sum())?);
        Ok(Self { shape, allocation, lent: AtomicBool::new(false), ready, pool: pool.clone() })
    }

    /// Zero for a field that the shape lacks.
    pub(super) fn address(&self, field: Field) -> u64 {
        if !self.shape.has(field) {
            return 0;
        }
        let first = self.allocation.as_ref().map_or(0, |allocation| allocation.address);
        let earlier = self.shape.fields().take_while(|&other| other != field);
        first + earlier.map(|other| room(self.shape, other) as u64).sum::<u64>()
    }

    /// Gives a field's address to a library whose streams we cannot see.
    pub fn lend(&self, field: Field) -> u64 {
        self.lent.store(true, Ordering::Relaxed);
        self.address(field)
    }

    pub fn ordinal(&self) -> usize {
        self.pool.stream.context().ordinal()
    }

    /// Makes a stream's later work wait for the tensors.
    ///
    /// # Safety
    /// `stream` must be a live stream, or the number of a default one.
    pub unsafe fn order_before(&self, stream: usize) -> Result<()> {
        self.pool.stream.context().bind_to_thread()?;
        // SAFETY: the event is ours, and the stream is the caller's promise.
        Ok(unsafe {
            result::stream::wait_event(
                stream as CUstream,
                self.ready.cu_event(),
                CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT,
            )
        }?)
    }

    /// `T` is the field's type of number. A field that the shape lacks is empty.
    pub fn read<T: Pod>(&self, field: Field) -> Result<Vec<T>> {
        if !self.shape.has(field) {
            return Ok(Vec::new());
        }
        let count = self.shape.bytes(field) / size_of::<T>();
        // SAFETY: the allocation has this much room for the field.
        unsafe { driver::read(&self.pool.stream, self.address(field), count) }
    }

    pub fn to_host(&self) -> Result<Padded> {
        Ok(Padded {
            shape: self.shape,
            input_ids: self.read(Field::InputIds)?,
            attention_mask: self.read(Field::AttentionMask)?,
            labels: self.read(Field::Labels)?,
            spans: self.read(Field::Spans)?,
            strands: self.read(Field::Strands)?,
            scores: self.read(Field::Scores)?,
            base_ids: self.read(Field::BaseIds)?,
            loss_weight: self.read(Field::LossWeight)?,
        })
    }
}

impl Drop for DeviceTensors {
    fn drop(&mut self) {
        let allocations = if *self.lent.get_mut() { &self.pool.retired } else { &self.pool.idle };
        lock(allocations).extend(self.allocation.take());
    }
}
