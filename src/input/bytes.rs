//! The text of a plain, gzip, bgzip or zstd file, in portions that several threads can load at once.
//!
//! Portions are claimed in order, by one thread at a time. For a plain or bgzip file a claim only
//! says where the portion lies. A pipe must be read while it is claimed, and so must the output of a
//! decoder.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::MultiGzDecoder;

use super::pipe::Pipe;
use super::{bgzf, gzip};
use crate::threads::Threads;

pub const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
/// The most text in a portion.
pub const PORTION: usize = 4 * bgzf::MAX_TEXT;

type Stream = Box<dyn Read + Send>;

pub struct Bytes {
    /// Text that was loaded early, to tell the file's format. It is the next portion.
    start: Vec<u8>,
    input: Supply,
    /// Present while the input is bgzip: whether the last block was the empty one that ends a file.
    bgzf_closed: Option<bool>,
    /// Grows by the bytes that are taken from the file.
    taken: Arc<AtomicU64>,
}

enum Supply {
    /// A file that can be read at any place, and the part of it that is not claimed yet.
    File(Arc<File>, Range<u64>),
    Stream(Stream),
}

/// Bytes that were claimed, and what is still to do to get their text.
pub struct Portion {
    /// Where the bytes lie, unless the claim has read them already.
    place: Option<(Arc<File>, Range<u64>)>,
    is_bgzf: bool,
}

impl Portion {
    /// Leaves the portion's text in `buffer`, which is the one that the claim was given.
    pub fn load(self, buffer: &mut Vec<u8>) -> io::Result<()> {
        if let Some((file, place)) = self.place {
            buffer.resize((place.end - place.start) as usize, 0);
            file.read_exact_at(buffer, place.start).map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => io::Error::other("the file shrank while it was read"),
                _ => error,
            })?;
        }
        if self.is_bgzf {
            let blocks = buffer.clone();
            bgzf::inflate(&blocks, buffer).map_err(explain)?;
        }
        Ok(())
    }
}

impl Bytes {
    pub(super) fn of_file(
        file: File,
        size: u64,
        taken: Arc<AtomicU64>,
        threads: usize,
    ) -> io::Result<Self> {
        Self::new(Supply::File(file.into(), 0..size), taken, threads)
    }

    pub(super) fn of_stream(file: File, taken: Arc<AtomicU64>) -> io::Result<Self> {
        let stream = BufReader::with_capacity(1 << 17, Counted(Pipe(file), taken.clone()));
        Self::new(Supply::Stream(Box::new(stream)), taken, 1)
    }

    fn new(input: Supply, taken: Arc<AtomicU64>, threads: usize) -> io::Result<Self> {
        let mut bytes = Self { start: Vec::new(), input, bgzf_closed: None, taken };
        let start = bytes.peek(bgzf::HEADER)?;
        if bgzf::block_size(&start).is_some() {
            bytes.bgzf_closed = Some(false);
        } else if start.starts_with(&GZIP_MAGIC) {
            let decoder = match &bytes.input {
                Supply::File(file, whole) if gzip::repays_threads(whole.end, threads) => {
                    gzip::inflate_in_parallel(file.clone(), bytes.taken.clone(), threads)?
                }
                _ => Box::new(MultiGzDecoder::new(bytes.take_rest(Vec::new())?)),
            };
            bytes.input = Supply::Stream(decoder);
        } else if is_zstd(&start) {
            let decoder = zstd::Decoder::with_buffer(bytes.take_rest(Vec::new())?)?;
            bytes.input = Supply::Stream(Box::new(decoder));
        }
        Ok(bytes)
    }

    /// Whether this is a file that is not compressed.
    pub fn is_plain_file(&self) -> bool {
        matches!(self.input, Supply::File(..)) && self.bgzf_closed.is_none()
    }

    /// The first of the text, which stays to be claimed: enough to tell its format.
    pub fn start(&mut self) -> io::Result<&[u8]> {
        const ENOUGH: usize = 1 << 12;
        let mut start = std::mem::take(&mut self.start);
        let mut buffer = Vec::new();
        while start.len() < ENOUGH
            && let Some(portion) = self.claim(&mut buffer)?
        {
            portion.load(&mut buffer)?;
            start.extend_from_slice(&buffer);
        }
        self.start = start;
        Ok(&self.start)
    }

    /// The next portion, which may use `buffer` until it is loaded. There is none at the end.
    pub fn claim(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<Portion>> {
        if !self.start.is_empty() {
            *buffer = std::mem::take(&mut self.start);
            return Ok(Some(Portion { place: None, is_bgzf: false }));
        }
        match self.bgzf_closed {
            Some(_) => self.claim_blocks(buffer),
            None => self.claim_text(buffer),
        }
        .map_err(explain)
    }

    /// All the text, if that is at most `limit` bytes.
    pub fn read_all(&mut self, limit: usize) -> io::Result<Option<Vec<u8>>> {
        let mut text = Vec::new();
        let mut buffer = Vec::new();
        while let Some(portion) = self.claim(&mut buffer)? {
            portion.load(&mut buffer)?;
            text.extend_from_slice(&buffer);
            if text.len() > limit {
                return Ok(None);
            }
        }
        Ok(Some(text))
    }

    /// Appends the next text, a portion for each thread, and returns its length: zero only at the end.
    pub fn append_to(&mut self, text: &mut Vec<u8>, threads: &Threads) -> io::Result<usize> {
        let before = text.len();
        while text.len() == before {
            let mut claimed = Vec::new();
            while claimed.len() < threads.count().min(16) {
                let mut buffer = Vec::new();
                let Some(portion) = self.claim(&mut buffer)? else { break };
                claimed.push((portion, buffer));
            }
            if claimed.is_empty() {
                break;
            }
            let load =
                |(portion, mut buffer): (Portion, _)| portion.load(&mut buffer).and(Ok(buffer));
            for loaded in threads.map(claimed, load) {
                text.extend_from_slice(&loaded?);
            }
        }
        Ok(text.len() - before)
    }

    fn claim_text(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<Portion>> {
        let place = match &mut self.input {
            Supply::File(_, rest) if rest.is_empty() => return Ok(None),
            Supply::File(file, rest) => {
                let place = rest.start..rest.end.min(rest.start + PORTION as u64);
                rest.start = place.end;
                self.taken.fetch_add(place.end - place.start, Ordering::Relaxed);
                Some((file.clone(), place))
            }
            Supply::Stream(stream) => {
                buffer.resize(PORTION, 0);
                let length = read_fully(stream, buffer)?;
                buffer.truncate(length);
                if length < PORTION {
                    // A terminal would wait for a second end of input.
                    *stream = Box::new(io::empty());
                }
                if length == 0 {
                    return Ok(None);
                }
                None
            }
        };
        Ok(Some(Portion { place, is_bgzf: false }))
    }

    /// Claims the next few bgzip blocks. Of a file, it reads only their headers.
    fn claim_blocks(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<Portion>> {
        let mut claimed = 0;
        if let Supply::Stream(_) = self.input {
            buffer.clear();
        }
        for _ in 0..PORTION / bgzf::MAX_TEXT {
            let header = self.take(bgzf::HEADER)?;
            let Some(size) = bgzf::block_size(&header) else {
                return self.end_blocks(header, claimed, buffer);
            };
            let body = (size - bgzf::HEADER) as u64;
            let whole = match &mut self.input {
                Supply::File(_, rest) => {
                    rest.start += body;
                    self.taken.fetch_add(body, Ordering::Relaxed);
                    rest.start <= rest.end
                }
                Supply::Stream(stream) => {
                    buffer.extend(header);
                    stream.take(body).read_to_end(buffer)? as u64 == body
                }
            };
            if !whole {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            claimed += size as u64;
            self.bgzf_closed = Some(self.last_block_is_empty(size, buffer)?);
        }
        Ok(Some(self.blocks_before(0, claimed)))
    }

    /// A block ends with the length of its text. Only a very small one is worth the look.
    fn last_block_is_empty(&self, size: usize, buffer: &[u8]) -> io::Result<bool> {
        const LARGEST_EMPTY: usize = 64;
        let mut length = [0; 4];
        match &self.input {
            _ if size > LARGEST_EMPTY => return Ok(false),
            Supply::File(file, rest) => file.read_exact_at(&mut length, rest.start - 4)?,
            Supply::Stream(_) => length.copy_from_slice(&buffer[buffer.len() - 4..]),
        }
        Ok(length == [0; 4])
    }

    /// Ends a claim where no block begins, but only `rest`: nothing, or an ordinary gzip member.
    fn end_blocks(
        &mut self,
        rest: Vec<u8>,
        claimed: u64,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Option<Portion>> {
        if rest.is_empty() && self.bgzf_closed == Some(false) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let portion = self.blocks_before(rest.len() as u64, claimed);
        self.bgzf_closed = None;
        self.input = Supply::Stream(match rest.is_empty() {
            true => Box::new(io::empty()),
            false => Box::new(MultiGzDecoder::new(self.take_rest(rest)?)),
        });
        if claimed == 0 { self.claim_text(buffer) } else { Ok(Some(portion)) }
    }

    /// The portion of `size` bytes that ends `distance` before what is not yet taken.
    fn blocks_before(&self, distance: u64, size: u64) -> Portion {
        let place = match &self.input {
            Supply::File(file, rest) => {
                let end = rest.start - distance;
                Some((file.clone(), end - size..end))
            }
            Supply::Stream(_) => None,
        };
        Portion { place, is_bgzf: true }
    }

    /// Reads the next `count` bytes, or all that are left.
    fn take(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        match &mut self.input {
            Supply::File(file, rest) => {
                bytes.truncate(count.min((rest.end - rest.start) as usize));
                file.read_exact_at(&mut bytes, rest.start)?;
                rest.start += bytes.len() as u64;
            }
            Supply::Stream(stream) => {
                let length = read_fully(stream, &mut bytes)?;
                bytes.truncate(length);
            }
        }
        Ok(bytes)
    }

    /// As [`take`](Self::take), but the bytes stay to be read again.
    fn peek(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let bytes = self.take(count)?;
        match &mut self.input {
            Supply::File(_, rest) => rest.start -= bytes.len() as u64,
            Supply::Stream(stream) => {
                let rest = std::mem::replace(stream, Box::new(io::empty()));
                *stream = Box::new(Cursor::new(bytes.clone()).chain(rest));
            }
        }
        Ok(bytes)
    }

    /// All that is left of the input, after `first`, for a decoder to read.
    fn take_rest(&mut self, first: Vec<u8>) -> io::Result<BufReader<Stream>> {
        let rest = match std::mem::replace(&mut self.input, Supply::Stream(Box::new(io::empty()))) {
            Supply::File(file, rest) => {
                (&*file).seek(SeekFrom::Start(rest.start))?;
                Box::new(Counted(file, self.taken.clone()))
            }
            Supply::Stream(stream) => stream,
        };
        Ok(BufReader::with_capacity(1 << 17, Box::new(Cursor::new(first).chain(rest))))
    }
}

/// Puts a decoder's complaint in a user's words.
fn explain(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => io::Error::other("the compressed file is truncated"),
        ErrorKind::InvalidInput | ErrorKind::InvalidData => {
            io::Error::other(format!("the gzip file is damaged ({error})"))
        }
        _ => error,
    }
}

/// pzstd begins its files with a frame that decoders skip.
fn is_zstd(start: &[u8]) -> bool {
    start.starts_with(&ZSTD_MAGIC) || start.starts_with(b"P*M\x18")
}

/// Fills as much of `buffer` as `stream` has bytes for, and returns their number.
fn read_fully(stream: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut done = 0;
    while done < buffer.len() {
        match stream.read(&mut buffer[done..]) {
            Ok(0) => break,
            Ok(length) => done += length,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(done)
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
