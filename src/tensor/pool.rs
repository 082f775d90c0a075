//! Tensors in device memory of our own, which other libraries borrow through DLPack.
//!
//! A borrower lets go of a tensor on the host while its kernels may still be reading it, on streams
//! that we cannot see. So the memory is only *retired*, and is used again after the whole device has
//! been waited for. That wait is shared among many calls. A caller that allocates the tensors
//! itself has no need of any of this.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUevent_wait_flags, CUstream};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, result};

use super::Padded;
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

/// One of the tensors. They lie in an allocation in this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    InputIds,
    AttentionMask,
    Labels,
    Spans,
}

impl Field {
    pub const ALL: [Self; 4] = [Self::InputIds, Self::AttentionMask, Self::Labels, Self::Spans];
}

/// The size of the tensors.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub width: usize,
    /// Without masking there are no labels.
    pub masked: bool,
}

impl Shape {
    pub fn has(self, field: Field) -> bool {
        self.masked || field != Field::Labels
    }

    /// The dimensions of a field's tensor.
    pub fn sizes(self, field: Field) -> Vec<usize> {
        match field {
            Field::Spans => vec![self.rows, self.width, 2],
            _ => vec![self.rows, self.width],
        }
    }

    /// The distance from one field to the next. DLPack asks for this alignment.
    fn field_bytes(self) -> usize {
        (8 * self.rows * self.width).max(1).next_multiple_of(256)
    }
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
        // The spans, which come last, take the room of two fields.
        let allocation = Some(pool.take((Field::ALL.len() + 1) * shape.field_bytes())?);
        Ok(Self { shape, allocation, lent: AtomicBool::new(false), ready, pool: pool.clone() })
    }

    pub(super) fn address(&self, field: Field) -> u64 {
        let first = self.allocation.as_ref().map_or(0, |allocation| allocation.address);
        first + (field as usize * self.shape.field_bytes()) as u64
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

    pub fn read(&self, field: Field) -> Result<Vec<i64>> {
        let count = self.shape.sizes(field).iter().product();
        // SAFETY: the allocation has this much room for the field.
        unsafe { driver::read(&self.pool.stream, self.address(field), count) }
    }

    pub fn to_host(&self) -> Result<Padded> {
        Ok(Padded {
            rows: self.shape.rows,
            width: self.shape.width,
            input_ids: self.read(Field::InputIds)?,
            attention_mask: self.read(Field::AttentionMask)?,
            spans: self.read(Field::Spans)?,
            labels: self.shape.masked.then(|| self.read(Field::Labels)).transpose()?,
        })
    }
}

impl Drop for DeviceTensors {
    fn drop(&mut self) {
        let allocations = if *self.lent.get_mut() { &self.pool.retired } else { &self.pool.idle };
        lock(allocations).extend(self.allocation.take());
    }
}
