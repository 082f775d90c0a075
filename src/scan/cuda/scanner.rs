//! One batch's stream and buffers: pack, upload, scan, download.
//!
//! How many hits a scan finds is known only when it is done. To wait for that number before copying
//! them would take a second round trip to the device. So the download is queued with the scan, for a
//! little more than the last scan found, and a second one is made only if that falls short.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::cast_slice;
use cudarc::driver::CudaStream;

use super::driver::{self, BlockingEvent, Buffer, TransferBuffer};
use super::input::{InputLayout, Scan};
use super::launch::Gpu;
use crate::error::Result;
use crate::scan::{Hit, Ids, Scanner, Wanted};

const WORD: usize = size_of::<u64>();
/// The first download is for this many times the hits that the last scan leads one to expect.
const HEADROOM: f64 = 1.0625;

/// Time by a device's own clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceTime {
    /// Copies to and from the device.
    pub transfer: Duration,
    pub kernels: Duration,
}

/// A scan, and how its results lie in the output. First comes the directory, whose first word is the
/// number of hits. Then come either the hits, or an id for each start and a length for each hit.
#[derive(Clone, Copy, PartialEq)]
struct Request {
    wanted: Wanted,
    starts: usize,
    directory_words: usize,
}

impl Request {
    fn lengths_begin(self) -> usize {
        self.directory_words + (size_of::<u16>() * self.starts).div_ceil(WORD)
    }

    /// The words of the output if there are so many `hits`.
    fn words(self, hits: usize) -> usize {
        match self.wanted {
            Wanted::Ids => self.lengths_begin() + hits.div_ceil(WORD),
            Wanted::AllHits | Wanted::BestHits => self.directory_words + hits,
        }
    }
}

pub struct CudaScanner {
    input: TransferBuffer,
    layout: InputLayout,
    output: TransferBuffer,
    /// The best hits, when ids are made of them and they stay on the device.
    hits: Buffer,
    /// The scan that has been queued and not yet waited for.
    pending: Option<Request>,
    /// The words of the output whose download has been queued.
    downloaded: usize,
    /// The hits for each start in the last scan.
    density: f64,
    done: BlockingEvent,
    stream: Arc<CudaStream>,
    gpu: Arc<Gpu>,
}

impl CudaScanner {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        let stream = gpu.device.context.new_stream()?;
        Ok(Self {
            input: TransferBuffer::new(&stream, 1024)?,
            layout: InputLayout::new(0),
            output: TransferBuffer::new(&stream, 1024)?,
            hits: Buffer::new(&stream, 0)?,
            pending: None,
            downloaded: 0,
            density: 0.0,
            done: BlockingEvent::new(&gpu.device.context)?,
            stream,
            gpu,
        })
    }

    /// Scans, and then times the same steps again, with the kernels repeated so many times.
    pub fn time(&mut self, codes: &[u8], wanted: Wanted, repeats: u32) -> Result<DeviceTime> {
        let request = self.request(codes.len(), wanted);
        let count = self.count(codes, request)?;
        self.output.reserve(request.words(count))?;
        let mark = |stream: &CudaStream| -> Result<BlockingEvent> {
            let mark = BlockingEvent::new(stream.context())?;
            mark.record(stream).map(|()| mark)
        };
        let began = mark(&self.stream)?;
        self.input.upload(self.layout.words())?;
        let uploaded = mark(&self.stream)?;
        (0..repeats).try_for_each(|_| self.launch(request))?;
        let scanned = mark(&self.stream)?;
        self.output.download(0..request.words(count))?;
        let downloaded = mark(&self.stream)?;
        Ok(DeviceTime {
            transfer: uploaded.since(&began)? + downloaded.since(&scanned)?,
            kernels: scanned.since(&uploaded)? / repeats,
        })
    }

    fn request(&self, starts: usize, wanted: Wanted) -> Request {
        let lacks_ids = wanted == Wanted::Ids && self.gpu.ids.is_none();
        let wanted = if lacks_ids { Wanted::BestHits } else { wanted };
        Request { wanted, starts, directory_words: 1 + self.gpu.tiles(starts) }
    }

    /// Queues every step of a scan.
    fn queue(&mut self, codes: &[u8], request: Request) -> Result<()> {
        driver::enter(&self.gpu.device.context)?;
        self.wait()?;
        self.layout = InputLayout::new(codes.len());
        self.input.reserve(self.layout.words())?;
        self.output.reserve(request.words(request.starts))?;
        if request.wanted == Wanted::Ids {
            self.hits.reserve(size_of::<Hit>() * request.starts)?;
        }
        self.layout.pack(codes, &mut self.input);
        self.input.upload(self.layout.words())?;
        self.launch(request)?;
        let expected = (HEADROOM * self.density * request.starts as f64) as usize;
        self.downloaded = 0;
        self.queue_download(request, request.words(expected).min(self.output.capacity()))
    }

    fn launch(&mut self, request: Request) -> Result<()> {
        let Request { wanted, starts, directory_words } = request;
        let after_directory = self.output.address_of(directory_words);
        let lengths = self.output.address_of(request.lengths_begin());
        let id_kernel = self.gpu.ids.as_ref().filter(|_| wanted == Wanted::Ids);
        let (hits, capacity) = match id_kernel {
            Some(_) => (self.hits.address(), starts),
            None => (after_directory, self.output.capacity() - directory_words),
        };
        let scan = &mut Scan {
            input: &self.input,
            layout: self.layout,
            starts,
            best_only: wanted != Wanted::AllHits,
            directory: &mut self.output,
            hits,
            capacity,
        };
        // SAFETY: `queue` has made room for a hit at every start, and all buffers are this stream's.
        unsafe {
            self.gpu.launch(&self.stream, scan)?;
            if let Some(kernel) = id_kernel {
                kernel.launch(&self.stream, scan, self.gpu.waves, after_directory, lengths)?;
            }
        }
        Ok(())
    }

    /// Queues a copy of the rest of the output's first `words`.
    fn queue_download(&mut self, request: Request, words: usize) -> Result<()> {
        self.output.download(self.downloaded..words)?;
        self.downloaded = words;
        self.pending = Some(request);
        self.done.record(&self.stream)
    }

    fn wait(&mut self) -> Result<()> {
        self.pending.take().map_or(Ok(()), |_| self.done.wait())
    }

    /// Waits for a scan, which it queues unless it has been begun. Returns the number of hits, even if
    /// there was no room for them all.
    fn count(&mut self, codes: &[u8], request: Request) -> Result<usize> {
        if self.pending != Some(request) {
            self.queue(codes, request)?;
        }
        self.wait()?;
        let count = self.output.host()[0] as usize;
        self.density = count as f64 / request.starts.max(1) as f64;
        Ok(count)
    }

    /// The whole output of the last scan, which found `count` hits and had room for them.
    fn results(&mut self, request: Request, count: usize) -> Result<&[u64]> {
        let words = request.words(count);
        if words > self.downloaded {
            driver::enter(&self.gpu.device.context)?;
            self.queue_download(request, words)?;
            self.wait()?;
        }
        Ok(&self.output.host()[..words])
    }
}

impl Drop for CudaScanner {
    fn drop(&mut self) {
        // A queued scan needs the buffers and the tables. If the wait fails, so has the device, and
        // then it runs nothing more.
        let _ = self.wait();
    }
}

/// Reads a tile's word in the directory: where its hits begin in the upper half, and their number in
/// the lower.
fn hits_of_tile(word: u64) -> Range<usize> {
    let first = (word >> 32) as usize;
    let count = word as u32 as usize;
    first..first + count
}

impl Scanner for CudaScanner {
    fn begin(&mut self, codes: &[u8], starts: usize, wanted: Wanted) -> Result<()> {
        self.queue(codes, self.request(starts, wanted))
    }

    fn ids(&mut self, codes: &[u8], starts: usize) -> Result<Option<Ids<'_>>> {
        let request = self.request(starts, Wanted::Ids);
        if request.wanted != Wanted::Ids {
            return Ok(None);
        }
        let count = self.count(codes, request)?.min(starts);
        let output = self.results(request, count)?;
        let ids = &cast_slice(&output[request.directory_words..])[..starts];
        let lengths = &cast_slice(&output[request.lengths_begin()..])[..count];
        Ok(Some(Ids { ids, lengths }))
    }

    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        let request = self.request(starts, Wanted::BestHits);
        let count = self.count(codes, request)?.min(starts);
        let (directory, found) = self.results(request, count)?.split_at(request.directory_words);
        hits.clear();
        // Tiles finish in any order, and the directory says where each put its hits.
        for &tile in &directory[1..] {
            // A GPU that gives a wrong directory is to fail its probe, and not to cause a panic.
            hits.extend_from_slice(cast_slice(found.get(hits_of_tile(tile)).unwrap_or_default()));
        }
        Ok(())
    }

    fn all_hits(
        &mut self,
        codes: &[u8],
        starts: usize,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) -> Result<bool> {
        let request = self.request(starts, Wanted::AllHits);
        let mut count = self.count(codes, request)?;
        while count <= limit && request.words(count) > self.output.capacity() {
            self.output.reserve(request.words(count))?;
            count = self.count(codes, request)?;
        }
        if count > limit {
            return Ok(false);
        }
        let found = &self.results(request, count)?[request.directory_words..];
        cast_slice::<_, Hit>(found).clone_into(hits);
        Ok(true)
    }
}
