//! Memory that the host and a device both hold.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, result};

use super::{Buffer, enter};
use crate::error::Result;

const WORD: usize = size_of::<u64>();

/// Words of the host's memory that a device can copy without the host's help.
struct Pinned {
    first: *mut u64,
    words: usize,
    context: Arc<CudaContext>,
}

// SAFETY: the memory belongs to this value alone, and any thread may use or free it.
unsafe impl Send for Pinned {}

impl Pinned {
    /// The thread must be in the context.
    fn new(context: &Arc<CudaContext>, words: usize) -> Result<Self> {
        // SAFETY: any bits are valid words.
        // With no flags the memory is not write-combined, which would make the host's reads slow.
        let first = unsafe { result::malloc_host(WORD * words, 0) }?.cast();
        Ok(Self { first, words, context: context.clone() })
    }

    fn words(&mut self) -> &mut [u64] {
        // SAFETY: the driver gave this many words, aligned to a page.
        unsafe { std::slice::from_raw_parts_mut(self.first, self.words) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _ = enter(&self.context);
        // SAFETY: nothing refers to the words any more, and the call waits for copies of them.
        let _ = unsafe { result::free_host(self.first.cast()) };
    }
}

/// Words in pinned memory, and as many on the device. Copies run on the stream that made it, and the
/// host's words must be left alone until that stream has been waited for. A thread that queues a copy
/// must be in the context.
pub struct TransferBuffer {
    device: Buffer,
    host: Pinned,
    /// Freeing pinned memory waits for the whole device, so what is outgrown is kept until the end.
    /// All of it together is smaller than `host`.
    outgrown: Vec<Pinned>,
}

impl TransferBuffer {
    pub fn new(stream: &Arc<CudaStream>, words: usize) -> Result<Self> {
        let mut device = Buffer::new(stream, WORD * words)?;
        // A download may take a little more than a kernel has written.
        device.zero(WORD * words)?;
        Ok(Self { device, host: Pinned::new(stream.context(), words)?, outgrown: Vec::new() })
    }

    /// Makes room for `words`, and may lose the content. Sizes double, so a run soon stops allocating.
    pub fn reserve(&mut self, words: usize) -> Result<()> {
        if words > self.capacity() {
            let larger = Self::new(self.device.0.stream(), words.next_power_of_two())?;
            self.device = larger.device;
            self.outgrown.push(std::mem::replace(&mut self.host, larger.host));
        }
        Ok(())
    }

    pub fn capacity(&self) -> usize {
        self.host.words
    }

    /// The device's address of a word.
    pub fn address_of(&self, word: usize) -> u64 {
        self.device.address() + (WORD * word) as u64
    }

    pub fn address(&self) -> u64 {
        self.address_of(0)
    }

    pub fn host(&mut self) -> &mut [u64] {
        self.host.words()
    }

    /// Queues a copy of the first `words` to the device.
    pub fn upload(&mut self, words: usize) -> Result<()> {
        let stream = self.device.0.stream().cu_stream();
        let address = self.address();
        // SAFETY: the device has as many words as the host, and both outlive the copy.
        Ok(unsafe { result::memcpy_htod_async(address, &self.host()[..words], stream) }?)
    }

    /// Queues a copy of these words to the host.
    pub fn download(&mut self, words: Range<usize>) -> Result<()> {
        let stream = self.device.0.stream().cu_stream();
        let address = self.address_of(words.start);
        // SAFETY: the device has as many words as the host, and both outlive the copy.
        Ok(unsafe { result::memcpy_dtoh_async(&mut self.host()[words], address, stream) }?)
    }

    pub fn zero_first_word(&mut self) -> Result<()> {
        self.device.zero(WORD)
    }
}
