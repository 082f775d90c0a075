//! The text of a plain, gzip, bgzip or zstd file, in portions that several threads can load at once.
//!
//! Portions are claimed in order, by one thread at a time. The thread then *loads* its portion, in
//! parallel with others: it reads that of a plain file, or inflates that of bgzip. A pipe, and the
//! output of a gzip or zstd decoder, can only be read in order, so there the claim does all the work.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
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
    /// A regular file, and its size when it was opened.
    opened: Option<(Arc<File>, u64)>,
    /// The number of bytes taken from the file, before decompression, is added to this.
    taken: Arc<AtomicU64>,
}

/// Where the text comes from.
enum ByteSource {
    /// A plain file, which can be read at any offset, and the part of it that is not claimed yet.
    File(Arc<File>, Range<u64>),
    /// A plain pipe, or the output of a decoder.
    Stream(Stream),
    Blocks(Blocks),
}

/// Bytes that were claimed, and what is still to do to get their text.
pub enum Portion {
    /// A range of a file is to be read.
    InFile(Arc<File>, Range<u64>),
    /// The claim has put bgzip blocks in its buffer.
    Blocks,
    /// The claim has put the text in its buffer.
    Text,
}

impl Portion {
    /// Leaves the portion's text in `buffer`, which must be the one that the claim was given.
    pub fn load(self, buffer: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::InFile(file, location) => {
                buffer.resize((location.end - location.start) as usize, 0);
                file.read_exact_at(buffer, location.start).map_err(|error| match error.kind() {
                    ErrorKind::UnexpectedEof => {
                        io::Error::other("the file shrank while it was read")
                    }
                    _ => error,
                })
            }
            Self::Blocks => bgzf::inflate(&buffer.clone(), buffer).map_err(explain),
            Self::Text => Ok(()),
        }
    }
}

impl Bytes {
    /// Only a regular file, which is read from its start, has a `size`.
    pub(super) fn new(
        file: File,
        size: Option<u64>,
        taken: Arc<AtomicU64>,
        threads: usize,
    ) -> io::Result<Self> {
        let file = Arc::new(file);
        let opened = size.map(|size| (file.clone(), size));
        let mut pipe = Pipe(file.clone());
        let header = read_header(&mut pipe)?;
        let whole =
            Counted { reader: Cursor::new(header.clone()).chain(pipe), taken: taken.clone() };
        let whole = BufReader::with_capacity(1 << 17, whole);
        let source = if bgzf::block_size(&header).is_some() {
            ByteSource::Blocks(Blocks { rest: Box::new(whole), after_empty_block: false })
        } else if header.starts_with(&GZIP_MAGIC) {
            ByteSource::Stream(if size.is_some_and(|size| gzip::repays_threads(size, threads)) {
                gzip::inflate_in_parallel(file, taken.clone(), threads)?
            } else {
                Box::new(MultiGzDecoder::new(whole))
            })
        } else if is_zstd(&header) {
            ByteSource::Stream(Box::new(zstd::Decoder::with_buffer(whole)?))
        } else if let Some(size) = size {
            ByteSource::File(file, 0..size)
        } else {
            ByteSource::Stream(Box::new(whole))
        };
        Ok(Self { start: Vec::new(), source, opened, taken })
    }

    /// Whether this is a file that is not compressed.
    pub fn is_plain_file(&self) -> bool {
        matches!(self.source, ByteSource::File(..))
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
            return Ok(Some(Portion::Text));
        }
        let claimed = self.claim_from_source(buffer);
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

    fn claim_from_source(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<Portion>> {
        match &mut self.source {
            ByteSource::File(_, rest) if rest.is_empty() => Ok(None),
            ByteSource::File(file, rest) => {
                let location = rest.start..rest.end.min(rest.start + PORTION as u64);
                rest.start = location.end;
                self.taken.fetch_add(location.end - location.start, Ordering::Relaxed);
                Ok(Some(Portion::InFile(file.clone(), location)))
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
                Ok((length > 0).then_some(Portion::Text))
            }
            ByteSource::Blocks(blocks) => {
                if let Some(sequel) = blocks.read(buffer)? {
                    self.source = ByteSource::Stream(sequel);
                }
                Ok(Some(Portion::Blocks))
            }
        }
    }
}

/// The blocks of bgzip.
struct Blocks {
    rest: Box<dyn BufRead + Send>,
    /// A whole file ends with an empty block, so one that ends elsewhere is truncated.
    after_empty_block: bool,
}

impl Blocks {
    /// Puts the next few in `buffer`. If they are the last, it returns the text that follows them.
    /// There is some if the file goes on as ordinary gzip, as when two files were concatenated.
    fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<Option<Stream>> {
        buffer.clear();
        for _ in 0..PORTION / bgzf::MAX_TEXT {
            let header = read_header(&mut self.rest)?;
            if header.is_empty() && self.after_empty_block {
                return Ok(Some(Box::new(io::empty())));
            } else if header.is_empty() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let Some(size) = bgzf::block_size(&header) else {
                let rest = std::mem::replace(&mut self.rest, Box::new(io::empty()));
                return Ok(Some(Box::new(MultiGzDecoder::new(Cursor::new(header).chain(rest)))));
            };
            let start = buffer.len();
            buffer.extend(header);
            buffer.resize(start + size, 0);
            self.rest.read_exact(&mut buffer[start + bgzf::HEADER..])?;
            // A block's last four bytes give the length of its text.
            self.after_empty_block = buffer.ends_with(&[0; 4]);
        }
        Ok(None)
    }
}

/// As many bytes as a bgzip block's header has, or all that are left.
fn read_header(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    stream.take(bgzf::HEADER as u64).read_to_end(&mut header)?;
    Ok(header)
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
