//! One worker's stream and buffers: pack, upload, scan, download.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC;
use cudarc::driver::{CudaEvent, CudaStream};

use super::driver::Mirror;
use super::launch::{Gpu, InputLayout};
use crate::error::Result;
use crate::scan::{DeviceTime, Hit, Scanner};

pub struct CudaScanner {
    input: Mirror,
    /// The number of hits. In a scan for the best hits, a word for each tile follows.
    directory: Mirror,
    hits: Mirror,
    /// Marks between the steps. A wait for one sleeps, and leaves the core to another worker.
    marks: [CudaEvent; 4],
    time: DeviceTime,
    stream: Arc<CudaStream>,
    gpu: Arc<Gpu>,
}

impl CudaScanner {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        let stream = gpu.device.context.new_stream()?;
        let mark = || gpu.device.context.new_event(Some(CU_EVENT_BLOCKING_SYNC));
        let mirror = || Mirror::new(&stream, 1024);
        let marks = [mark()?, mark()?, mark()?, mark()?];
        Ok(Self {
            input: mirror()?,
            directory: mirror()?,
            hits: mirror()?,
            marks,
            time: DeviceTime::default(),
            stream,
            gpu,
        })
    }

    pub fn resident_time(&mut self, codes: &[u8], best_only: bool) -> Result<Duration> {
        // Repeats fill a tenth of a second, so that the GPU reaches its full clock.
        const ENOUGH: Duration = Duration::from_millis(100);
        let count = self.scan(codes, codes.len(), best_only)?;
        self.hits.reserve(count)?;
        let mut repeats = 1;
        let mut took = self.take_device_time().kernels;
        while took < ENOUGH {
            repeats *= 4;
            self.mark(0)?;
            (0..repeats).try_for_each(|_| self.launch(codes.len(), best_only))?;
            self.mark(1)?;
            took = self.between(0, 1)?;
        }
        Ok(took / repeats)
    }

    /// Scans, and returns the number of hits, even if there was no room for them all.
    fn scan(&mut self, codes: &[u8], starts: usize, best_only: bool) -> Result<usize> {
        let layout = InputLayout::new(starts);
        let tiles = self.gpu.tiles(starts);
        self.input.reserve(layout.words())?;
        self.directory.reserve(1 + tiles)?;
        self.hits.reserve(starts)?;
        layout.pack(codes, &mut self.input)?;

        self.mark(0)?;
        self.input.upload(layout.words())?;
        self.mark(1)?;
        self.launch(starts, best_only)?;
        self.mark(2)?;
        self.directory.download(if best_only { 1 + tiles } else { 1 })?;
        self.mark(3)?;
        self.marks[3].synchronize()?;
        self.time.transfer += self.between(0, 1)? + self.between(2, 3)?;
        self.time.kernels += self.between(1, 2)?;
        Ok(self.directory.host()?[0] as usize)
    }

    fn launch(&mut self, starts: usize, best_only: bool) -> Result<()> {
        self.gpu.launch(
            &self.stream,
            [&mut self.input, &mut self.directory, &mut self.hits],
            starts,
            best_only,
        )
    }

    fn download(&mut self, count: usize) -> Result<()> {
        if count > 0 {
            self.mark(0)?;
            self.hits.download(count)?;
            self.mark(1)?;
            self.time.transfer += self.between(0, 1)?;
        }
        Ok(())
    }

    fn mark(&self, mark: usize) -> Result<()> {
        Ok(self.marks[mark].record(&self.stream)?)
    }

    /// Waits for two marks, and returns the time between them.
    fn between(&self, first: usize, second: usize) -> Result<Duration> {
        self.marks[second].synchronize()?;
        let milliseconds = self.marks[first].elapsed_ms(&self.marks[second])?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default())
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
    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        let count = self.scan(codes, starts, true)?;
        self.download(count)?;
        let found: &[Hit] = bytemuck::cast_slice(self.hits.host()?);
        hits.clear();
        // Tiles finish in any order, and the directory says where each put its hits.
        for &tile in &self.directory.host()?[1..1 + self.gpu.tiles(starts)] {
            hits.extend_from_slice(&found[hits_of_tile(tile)]);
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
        let mut count = self.scan(codes, starts, false)?;
        while count <= limit && count > self.hits.capacity() {
            self.hits.reserve(count)?;
            count = self.scan(codes, starts, false)?;
        }
        if count > limit {
            return Ok(false);
        }
        self.download(count)?;
        hits.clear();
        hits.extend_from_slice(bytemuck::cast_slice(&self.hits.host()?[..count]));
        Ok(true)
    }

    fn take_device_time(&mut self) -> DeviceTime {
        std::mem::take(&mut self.time)
    }
}
