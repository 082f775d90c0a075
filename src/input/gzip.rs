//! Ordinary gzip, inflated on several threads by rapidgzip.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rapidgzip_core::{Decoder, ReadAt};

/// A thread that begins in the middle of a file takes nearly three times as long for each byte of DNA
/// as one that reads from the start. Fewer threads than this gain little or nothing by it.
const FEWEST_THREADS: usize = 6;
/// Each thread takes this much of the file at a time, so a smaller file has work for only one.
const SMALLEST_FILE: u64 = 1 << 20;

pub fn repays_threads(file_size: u64, threads: usize) -> bool {
    threads >= FEWEST_THREADS && file_size >= SMALLEST_FILE
}

/// The text of a whole file. The decoder's progress through the file, in bytes, is added to
/// `taken`.
pub fn inflate_in_parallel(
    file: Arc<File>,
    taken: Arc<AtomicU64>,
    threads: usize,
) -> io::Result<Box<dyn Read + Send>> {
    let decoder = Decoder::builder().decoder_threads(threads).build().map_err(io::Error::other)?;
    let reader = decoder.reader(Metered { file, reached: AtomicU64::new(0), taken });
    let damaged = |error| io::Error::other(format!("the gzip file is damaged ({error})"));
    let reader = reader.map_err(damaged)?;
    // By default the decoder would begin with a few threads, and take seconds to try more.
    reader.request_workers(threads).map_err(io::Error::other)?;
    Ok(Box::new(reader))
}

/// A file that reports progress. Threads read it out of order, so only the furthest read counts.
struct Metered {
    file: Arc<File>,
    /// The end of the furthest read so far.
    reached: AtomicU64,
    taken: Arc<AtomicU64>,
}

impl ReadAt for Metered {
    fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let length = FileExt::read_at(&*self.file, buffer, offset)?;
        let end = offset + length as u64;
        let before = self.reached.fetch_max(end, Ordering::Relaxed);
        self.taken.fetch_add(end.saturating_sub(before), Ordering::Relaxed);
        Ok(length)
    }
}
