//! Tensors in device memory, which other libraries borrow.
//!
//! A borrower lets go of a tensor on the host while its kernels may still be reading it, on streams
//! that we cannot see. So the memory is only *retired*, and is used again after the whole device has
//! been waited for. That wait is shared among many batches.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUevent_wait_flags, CUstream};
use cudarc::driver::{CudaEvent, CudaStream, result};

use super::Padded;
use crate::error::Result;
use crate::run::lock;
use crate::scan::cuda::driver::{self, Buffer, CallersContext};

/// The device is waited for when so many blocks, or bytes, are retired.
const RETIRED_BLOCKS: usize = 32;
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

pub struct Pool {
    pub stream: Arc<CudaStream>,
    idle: Mutex<Vec<Buffer>>,
    retired: Mutex<Vec<Buffer>>,
}

impl Pool {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream, idle: Mutex::default(), retired: Mutex::default() }
    }

    fn take(&self, bytes: usize) -> Result<Buffer> {
        let mut idle = lock(&self.idle);
        let retired = {
            let mut retired = lock(&self.retired);
            let due = retired.len() >= RETIRED_BLOCKS
                || retired.iter().map(Buffer::bytes).sum::<usize>() >= RETIRED_BYTES;
            due.then(|| std::mem::take(&mut *retired))
        };
        if let Some(retired) = retired {
            self.stream.context().synchronize()?;
            *idle = retired;
        }
        match idle.iter().position(|block| (bytes..=4 * bytes).contains(&block.bytes())) {
            Some(fitting) => Ok(idle.swap_remove(fitting)),
            None => Buffer::new(&self.stream, bytes.next_power_of_two()),
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A device that has failed reads nothing more.
        let _ = self.stream.context().synchronize();
    }
}

/// In the order in which they lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    InputIds,
    AttentionMask,
    Labels,
    Spans,
}

/// A [`Padded`] batch on a device.
pub struct DeviceBatch {
    pub rows: usize,
    pub width: usize,
    pub masked: bool,
    block: Option<Buffer>,
    /// Recorded after the kernel that writes the tensors.
    pub(super) ready: CudaEvent,
    pool: Arc<Pool>,
}

impl DeviceBatch {
    pub(super) fn new(pool: &Arc<Pool>, rows: usize, width: usize, masked: bool) -> Result<Self> {
        let ready = pool.stream.context().new_event(None)?;
        let mut batch = Self { rows, width, masked, block: None, ready, pool: pool.clone() };
        batch.block = Some(pool.take(5 * batch.field_bytes())?);
        Ok(batch)
    }

    /// DLPack asks for this alignment.
    fn field_bytes(&self) -> usize {
        (8 * self.rows * self.width).max(1).next_multiple_of(256)
    }

    pub fn address(&self, field: Field) -> u64 {
        self.block.as_ref().map_or(0, Buffer::address)
            + (field as usize * self.field_bytes()) as u64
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
        let count = self.rows * self.width * if field == Field::Spans { 2 } else { 1 };
        // SAFETY: the block has this much room for the field.
        unsafe { driver::read(&self.pool.stream, self.address(field), count) }
    }

    pub fn to_host(&self) -> Result<Padded> {
        Ok(Padded {
            rows: self.rows,
            width: self.width,
            input_ids: self.read(Field::InputIds)?,
            attention_mask: self.read(Field::AttentionMask)?,
            spans: self.read(Field::Spans)?,
            labels: self.masked.then(|| self.read(Field::Labels)).transpose()?,
        })
    }
}

impl Drop for DeviceBatch {
    fn drop(&mut self) {
        lock(&self.pool.retired).extend(self.block.take());
    }
}
