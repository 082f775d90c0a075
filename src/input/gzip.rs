//! Ordinary gzip, inflated on several threads by rapidgzip.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rapidgzip_core::{Decoder, DecoderReader, ReadAt};

/// A thread that begins in the middle of a file takes nearly three times as long for each byte of DNA
/// as one that reads from the start. Fewer threads than this gain little or nothing by it.
const FEWEST_THREADS: usize = 6;
/// Each thread takes this much of the file at a time, so a smaller file has work for only one.
const SMALLEST_FILE: u64 = 1 << 20;
/// The most text that a thread may get from the megabyte of the file that it has taken. Where there
/// is more, rapidgzip inflates all the rest of the file on one thread. A megabyte holds under 4 MB of
/// DNA, but a whole run of N beside it: 30 Mbp in hg38's chrY, and up to 59 Mbp where all of a human
/// chrY is masked. Memory is touched only as text fills it, and this is also what bounds it.
const MOST_TEXT: usize = 64 << 20;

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
    Ok(Box::new(inflate(ProgressFile { file, reached: AtomicU64::new(0), taken }, threads)?))
}

fn inflate(file: impl ReadAt + 'static, threads: usize) -> io::Result<DecoderReader> {
    let decoder = Decoder::builder().decoder_threads(threads).decoded_chunk_size(MOST_TEXT);
    let reader = decoder.build().map_err(io::Error::other)?.reader(file);
    let damaged = |error| io::Error::other(format!("the gzip file is damaged ({error})"));
    let reader = reader.map_err(damaged)?;
    // By default the decoder would begin with a few threads, and take seconds to try more.
    reader.request_workers(threads).map_err(io::Error::other)?;
    Ok(reader)
}

/// A file that reports progress. Threads read it out of order, so only the furthest read counts.
struct ProgressFile {
    file: Arc<File>,
    /// The end of the furthest read so far.
    reached: AtomicU64,
    taken: Arc<AtomicU64>,
}

impl ReadAt for ProgressFile {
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use flate2::{Compress, Compression, Crc, FlushCompress};
    use rapidgzip_core::DecoderPath;

    use super::*;
    use crate::random::SplitMix64;

    const HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3];
    /// What a thread takes of the file at a time, and what one thread alone reads at a time.
    const MEGABYTE: usize = 1 << 20;

    /// Blocks that refer to nothing before them, so that they can be repeated.
    fn deflate(text: &[u8], flush: FlushCompress) -> Vec<u8> {
        let mut blocks = Vec::with_capacity(text.len() + 64);
        Compress::new(Compression::default(), false)
            .compress_vec(text, &mut blocks, flush)
            .unwrap();
        blocks
    }

    /// One gzip member of texts that are each repeated, and the checksum of all that it holds.
    fn member(parts: &[(&[u8], usize)]) -> (Vec<u8>, u32) {
        let mut file = HEADER.to_vec();
        let mut crc = Crc::new();
        for &(text, copies) in parts {
            file.extend(deflate(text, FlushCompress::Sync).repeat(copies));
            (0..copies).for_each(|_| crc.update(text));
        }
        file.extend(deflate(b"", FlushCompress::Finish));
        file.extend(crc.sum().to_le_bytes());
        file.extend(crc.amount().to_le_bytes());
        (file, crc.sum())
    }

    /// A file that notes how far threads have shared it out.
    struct Watched {
        bytes: Vec<u8>,
        /// rapidgzip goes parallel only if that beats one thread on the start of the file. This
        /// holds up that one thread.
        handicap: Duration,
        shared_up_to: Arc<AtomicU64>,
    }

    impl ReadAt for Watched {
        fn len(&self) -> io::Result<u64> {
            Ok(self.bytes.len() as u64)
        }

        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
            if offset == HEADER.len() as u64 && buffer.len() < MEGABYTE {
                std::thread::sleep(self.handicap);
            }
            // A thread reads its megabyte together with some more, to finish its last block.
            if buffer.len() == MEGABYTE + MEGABYTE / 2 {
                self.shared_up_to.fetch_max(offset, Ordering::Relaxed);
            }
            (&self.bytes[offset as usize..]).read(buffer)
        }
    }

    #[test]
    fn threads_share_the_file_also_after_a_whole_chromosome_of_n() {
        if std::thread::available_parallelism().unwrap().get() == 1 {
            return;
        }
        let mut random = SplitMix64::new(0);
        let dna: Vec<u8> = (0..60_000).map(|_| b"ACGT"[random.below(4)]).collect();
        let million_unknown = format!("{}\n", "N".repeat(50)).repeat(20_000);
        let (bytes, checksum) =
            member(&[(&dna, 80), (million_unknown.as_bytes(), 60), (&dna, 900)]);

        // On a busy machine, a small handicap may not be enough.
        for handicap in [100, 400, 1600, 6400].map(Duration::from_millis) {
            let shared_up_to = Arc::new(AtomicU64::new(0));
            let file =
                Watched { bytes: bytes.clone(), handicap, shared_up_to: shared_up_to.clone() };
            let reader = inflate(file, 2).unwrap();
            let mut reader = flate2::CrcReader::new(reader);
            io::copy(&mut reader, &mut io::sink()).unwrap();
            assert_eq!(reader.crc().sum(), checksum);
            if reader.get_ref().stats().path == DecoderPath::MarkerWindow {
                let left = bytes.len() - shared_up_to.load(Ordering::Relaxed) as usize;
                assert!(left < 3 * MEGABYTE, "one thread inflated the last {left} bytes");
                return;
            }
        }
        panic!("rapidgzip never went parallel");
    }
}
