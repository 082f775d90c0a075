//! The text of a plain, gzip, bgzip or zstd file, in portions that several threads can load at once.
//!
//! Portions are claimed in order, by one thread at a time. For a plain or bgzip file a claim only
//! says where the portion lies. The thread then *loads* it, in parallel with others. A pipe, and
//! the output of a gzip or zstd decoder, can only be read in order, so there the claim does the
//! reading.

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

/// The decompressed content of one input, which is called its *text* whatever it holds.
pub struct Bytes {
    /// Text that was loaded early, to tell the file's format. It is the next portion.
    start: Vec<u8>,
    source: ByteSource,
    framing: Framing,
    /// A regular file, and its size when it was opened.
    opened: Option<(Arc<File>, u64)>,
    /// The number of bytes taken from the file, before decompression, is added to this.
    taken: Arc<AtomicU64>,
}

/// What the bytes of the source are.
#[derive(Clone, Copy, PartialEq)]
enum Framing {
    /// The text itself.
    Text,
    /// bgzip blocks. A whole file ends with an empty block, so one that ends elsewhere is
    /// truncated.
    Bgzf { after_empty_block: bool },
}

/// Where the bytes come from.
enum ByteSource {
    /// A file that can be read at any offset, and the part of it that is not claimed yet.
    File(Arc<File>, Range<u64>),
    /// A pipe, or the output of a decoder.
    Stream(Stream),
}

/// Bytes that were claimed, and what is still to do to get their text.
pub struct Portion {
    /// The file and the range to read, or `None` if the claim has read the bytes into its buffer.
    location: Option<(Arc<File>, Range<u64>)>,
    is_bgzf: bool,
}

impl Portion {
    /// Leaves the portion's text in `buffer`, which must be the one that the claim was given.
    pub fn load(self, buffer: &mut Vec<u8>) -> io::Result<()> {
        if let Some((file, location)) = self.location {
            buffer.resize((location.end - location.start) as usize, 0);
            file.read_exact_at(buffer, location.start).map_err(|error| match error.kind() {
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
        Self::new(ByteSource::File(file.into(), 0..size), taken, threads)
    }

    pub(super) fn of_stream(file: File, taken: Arc<AtomicU64>) -> io::Result<Self> {
        let stream =
            BufReader::with_capacity(1 << 17, Counted { reader: Pipe(file), taken: taken.clone() });
        Self::new(ByteSource::Stream(Box::new(stream)), taken, 1)
    }

    fn new(source: ByteSource, taken: Arc<AtomicU64>, threads: usize) -> io::Result<Self> {
        let opened = match &source {
            ByteSource::File(file, whole) => Some((file.clone(), whole.end)),
            ByteSource::Stream(_) => None,
        };
        let mut bytes = Self { start: Vec::new(), source, framing: Framing::Text, opened, taken };
        let start = bytes.peek(bgzf::HEADER)?;
        if bgzf::block_size(&start).is_some() {
            bytes.framing = Framing::Bgzf { after_empty_block: false };
        } else if start.starts_with(&GZIP_MAGIC) {
            let decoder = match &bytes.source {
                ByteSource::File(file, whole) if gzip::repays_threads(whole.end, threads) => {
                    gzip::inflate_in_parallel(file.clone(), bytes.taken.clone(), threads)?
                }
                _ => Box::new(MultiGzDecoder::new(bytes.take_rest(Vec::new())?)),
            };
            bytes.source = ByteSource::Stream(decoder);
        } else if is_zstd(&start) {
            let decoder = zstd::Decoder::with_buffer(bytes.take_rest(Vec::new())?)?;
            bytes.source = ByteSource::Stream(Box::new(decoder));
        }
        Ok(bytes)
    }

    /// Whether this is a file that is not compressed.
    pub fn is_plain_file(&self) -> bool {
        matches!(self.source, ByteSource::File(..)) && self.framing == Framing::Text
    }

    /// Enough of the start of the text to tell its format. The next claim still returns this text.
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

    /// Claims the next portion, or returns `None` at the end of the text. The claim may put bytes
    /// in `buffer`, so pass the same one to [`Portion::load`].
    pub fn claim(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<Portion>> {
        if !self.start.is_empty() {
            *buffer = std::mem::take(&mut self.start);
            return Ok(Some(Portion { location: None, is_bgzf: false }));
        }
        let claimed = match self.framing {
            Framing::Bgzf { .. } => self.claim_blocks(buffer),
            Framing::Text => self.claim_text(buffer),
        };
        if !matches!(claimed, Ok(Some(_))) {
            self.check_has_not_grown()?;
        }
        claimed.map_err(explain)
    }

    /// A file that is still being written would pass for a whole one.
    fn check_has_not_grown(&self) -> io::Result<()> {
        match &self.opened {
            Some((file, size)) if file.metadata()?.len() > *size => {
                Err(io::Error::other("the file grew while it was read"))
            }
            _ => Ok(()),
        }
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

    /// Loads a portion on each thread, and appends them to `text`. Returns the number of bytes
    /// added, which is zero only at the end.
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
        let location = match &mut self.source {
            ByteSource::File(_, rest) if rest.is_empty() => return Ok(None),
            ByteSource::File(file, rest) => {
                let location = rest.start..rest.end.min(rest.start + PORTION as u64);
                rest.start = location.end;
                self.taken.fetch_add(location.end - location.start, Ordering::Relaxed);
                Some((file.clone(), location))
            }
            ByteSource::Stream(stream) => {
                buffer.resize(PORTION, 0);
                let length = read_fully(stream, buffer)?;
                buffer.truncate(length);
                if length < PORTION {
                    // The stream has ended. Reading it again would make a terminal wait for a
                    // second Ctrl-D.
                    *stream = Box::new(io::empty());
                }
                if length == 0 {
                    return Ok(None);
                }
                None
            }
        };
        Ok(Some(Portion { location, is_bgzf: false }))
    }

    /// Claims the next few bgzip blocks. From a file, only their headers are read here.
    fn claim_blocks(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<Portion>> {
        let mut claimed = 0;
        if let ByteSource::Stream(_) = self.source {
            buffer.clear();
        }
        for _ in 0..PORTION / bgzf::MAX_TEXT {
            let header = self.take(bgzf::HEADER)?;
            let Some(size) = bgzf::block_size(&header) else {
                return self.end_blocks(header, claimed, buffer);
            };
            let body = (size - bgzf::HEADER) as u64;
            let whole = match &mut self.source {
                ByteSource::File(_, rest) => {
                    rest.start += body;
                    self.taken.fetch_add(body, Ordering::Relaxed);
                    rest.start <= rest.end
                }
                ByteSource::Stream(stream) => {
                    buffer.extend(header);
                    stream.take(body).read_to_end(buffer)? as u64 == body
                }
            };
            if !whole {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            claimed += size as u64;
            let after_empty_block = self.last_block_is_empty(size, buffer)?;
            self.framing = Framing::Bgzf { after_empty_block };
        }
        Ok(Some(self.blocks_before(0, claimed)))
    }

    /// Whether the block that was just claimed, of `size` bytes, holds no text. Its last four bytes
    /// give the length of its text, and are read only if the block is small enough to be empty.
    fn last_block_is_empty(&self, size: usize, buffer: &[u8]) -> io::Result<bool> {
        const LARGEST_EMPTY: usize = 64;
        let mut length = [0; 4];
        match &self.source {
            _ if size > LARGEST_EMPTY => return Ok(false),
            ByteSource::File(file, rest) => file.read_exact_at(&mut length, rest.start - 4)?,
            ByteSource::Stream(_) => length.copy_from_slice(&buffer[buffer.len() - 4..]),
        }
        Ok(length == [0; 4])
    }

    /// Ends a claim of `claimed` bytes, when the bytes taken next, `not_a_header`, begin no bgzip
    /// block. Either the file has ended, or it goes on as ordinary gzip, as when two files were
    /// concatenated.
    fn end_blocks(
        &mut self,
        not_a_header: Vec<u8>,
        claimed: u64,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Option<Portion>> {
        if not_a_header.is_empty() && self.framing == (Framing::Bgzf { after_empty_block: false }) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let portion = self.blocks_before(not_a_header.len() as u64, claimed);
        self.framing = Framing::Text;
        self.source = ByteSource::Stream(if not_a_header.is_empty() {
            Box::new(io::empty())
        } else {
            Box::new(MultiGzDecoder::new(self.take_rest(not_a_header)?))
        });
        if claimed == 0 { self.claim_text(buffer) } else { Ok(Some(portion)) }
    }

    /// The portion of bgzip blocks that has `size` bytes, and after which `distance` more were
    /// taken.
    fn blocks_before(&self, distance: u64, size: u64) -> Portion {
        let location = match &self.source {
            ByteSource::File(file, rest) => {
                let end = rest.start - distance;
                Some((file.clone(), end - size..end))
            }
            ByteSource::Stream(_) => None,
        };
        Portion { location, is_bgzf: true }
    }

    /// Reads the next `count` bytes, or all that are left.
    fn take(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        match &mut self.source {
            ByteSource::File(file, rest) => {
                bytes.truncate(count.min((rest.end - rest.start) as usize));
                file.read_exact_at(&mut bytes, rest.start)?;
                rest.start += bytes.len() as u64;
            }
            ByteSource::Stream(stream) => {
                let length = read_fully(stream, &mut bytes)?;
                bytes.truncate(length);
            }
        }
        Ok(bytes)
    }

    /// As [`take`](Self::take), but the bytes stay to be read again.
    fn peek(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let bytes = self.take(count)?;
        match &mut self.source {
            ByteSource::File(_, rest) => rest.start -= bytes.len() as u64,
            ByteSource::Stream(stream) => {
                let rest = std::mem::replace(stream, Box::new(io::empty()));
                *stream = Box::new(Cursor::new(bytes.clone()).chain(rest));
            }
        }
        Ok(bytes)
    }

    /// A reader of `first` and then of all that is left of the input, for a decoder.
    fn take_rest(&mut self, first: Vec<u8>) -> io::Result<BufReader<Stream>> {
        let rest =
            match std::mem::replace(&mut self.source, ByteSource::Stream(Box::new(io::empty()))) {
                ByteSource::File(file, rest) => {
                    (&*file).seek(SeekFrom::Start(rest.start))?;
                    Box::new(Counted { reader: file, taken: self.taken.clone() })
                }
                ByteSource::Stream(stream) => stream,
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

/// A zstd file begins with the magic number or, if pzstd wrote it, with a frame that decoders skip.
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

/// A reader that adds the number of bytes read to `taken`.
struct Counted<R> {
    reader: R,
    taken: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.taken.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
