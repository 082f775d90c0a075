//! The text of a plain, gzip, bgzip or zstd file. Plain files and bgzip are read by several threads.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::{GzDecoder, MultiGzDecoder};

use crate::text::{GZIP_MAGIC, ZSTD_MAGIC};
use crate::threads::Threads;

/// The most text in a bgzip block.
pub const BGZF_BLOCK: usize = 1 << 16;
const BGZF_HEADER: usize = 18;

type Stream = Box<dyn BufRead + Send>;

pub enum Bytes {
    /// Read from any offset.
    Plain {
        file: File,
        offset: u64,
        taken: Arc<AtomicU64>,
    },
    /// `closed` holds while the last block read was the empty one that ends a whole file.
    Bgzf {
        stream: Stream,
        blocks: Vec<u8>,
        closed: bool,
    },
    Serial(Box<dyn Read + Send>),
}

impl Bytes {
    /// Reads `file`, or else standard input, and adds the bytes taken from it to `taken`.
    pub fn open(file: Option<File>, taken: Arc<AtomicU64>) -> io::Result<Self> {
        let mut reader: Box<dyn Read + Send> = match file {
            Some(file) => {
                let mut magic = [0; 4];
                if file.metadata()?.is_file() {
                    file.read_at(&mut magic, 0)?;
                    if !magic.starts_with(&GZIP_MAGIC) && !is_zstd(&magic) {
                        return Ok(Self::Plain { file, offset: 0, taken });
                    }
                }
                Box::new(Counted(file, taken))
            }
            None => Box::new(Counted(io::stdin(), taken)),
        };
        let mut magic = Vec::new();
        reader.by_ref().take(4).read_to_end(&mut magic)?;
        let (gzip, zstd) = (magic.starts_with(&GZIP_MAGIC), is_zstd(&magic));
        let reader = Cursor::new(magic).chain(reader);
        Ok(match gzip {
            true => {
                let stream = Box::new(BufReader::with_capacity(1 << 17, reader));
                Self::Bgzf { stream, blocks: Vec::new(), closed: true }
            }
            false if zstd => Self::Serial(Box::new(zstd::Decoder::new(reader)?)),
            false => Self::Serial(Box::new(reader)),
        })
    }

    /// Puts the next text at the start of `text`, which has room for [`BGZF_BLOCK`] bytes or more,
    /// and returns its length: zero only at the end.
    pub fn fill(&mut self, text: &mut [u8], threads: &Threads) -> io::Result<usize> {
        let filled = self.fill_from_source(text, threads);
        filled.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("the compressed file is truncated"),
            ErrorKind::InvalidInput => {
                io::Error::other(format!("the gzip file is damaged ({error})"))
            }
            _ => error,
        })
    }

    fn fill_from_source(&mut self, text: &mut [u8], threads: &Threads) -> io::Result<usize> {
        match self {
            Self::Serial(reader) => read_fully(text, |rest, _| reader.read(rest)),
            Self::Plain { file, offset, taken } => {
                let share = text.len().div_ceil(threads.count());
                let parts = text.chunks_mut(share).zip((*offset..).step_by(share)).collect();
                let mut total = 0;
                for length in threads.map(parts, |(part, at)| {
                    read_fully(part, |rest, done| file.read_at(rest, at + done as u64))
                }) {
                    let length = length?;
                    total += length;
                    if length < share {
                        break;
                    }
                }
                *offset += total as u64;
                taken.fetch_add(total as u64, Ordering::Relaxed);
                Ok(total)
            }
            Self::Bgzf { stream, blocks, closed } => {
                blocks.clear();
                let (mut parts, mut room, mut ordinary) = (Vec::new(), &mut *text, None);
                while room.len() >= BGZF_BLOCK && !stream.fill_buf()?.is_empty() {
                    let first = blocks.len();
                    let Some(length) = read_block(stream, blocks)? else {
                        ordinary = Some(blocks.split_off(first));
                        break;
                    };
                    let part = room.split_off_mut(..length).expect("there is room for a block");
                    parts.push((first..blocks.len(), part));
                    *closed = length == 0;
                }
                let total = parts.iter().map(|(_, part)| part.len()).sum();
                let inflated = threads.map(parts, |(block, part)| inflate(&blocks[block], part));
                inflated.into_iter().collect::<io::Result<()>>()?;
                if let Some(header) = ordinary {
                    let rest =
                        Cursor::new(header).chain(std::mem::replace(stream, Box::new(io::empty())));
                    *self = Self::Serial(Box::new(MultiGzDecoder::new(rest)));
                    return Ok(total + self.fill_from_source(&mut text[total..], threads)?);
                }
                if total == 0 && !*closed {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                Ok(total)
            }
        }
    }
}

/// pzstd begins its files with a frame that decoders skip.
fn is_zstd(magic: &[u8]) -> bool {
    magic == ZSTD_MAGIC || magic == b"P*M\x18"
}

/// Puts the text of the bgzip block that `stream` begins with in `text`.
pub fn read_one_block(stream: &mut impl Read, text: &mut Vec<u8>) -> io::Result<()> {
    let mut block = Vec::new();
    text.resize(read_block(stream, &mut block)?.ok_or(ErrorKind::InvalidInput)?, 0);
    inflate(&block, text)
}

/// Appends a bgzip block, and returns the length of its text. At an ordinary gzip member, it appends
/// only the start and returns nothing.
fn read_block(stream: &mut impl Read, blocks: &mut Vec<u8>) -> io::Result<Option<usize>> {
    let mut header = [0; BGZF_HEADER];
    stream.read_exact(&mut header)?;
    blocks.extend(header);
    let [0x1F, 0x8B, 8, 4, _, _, _, _, _, _, 6, 0, b'B', b'C', 2, 0, low, high] = header else {
        return Ok(None);
    };
    let rest = (usize::from(u16::from_le_bytes([low, high])) + 1).saturating_sub(BGZF_HEADER);
    if stream.take(rest as u64).read_to_end(blocks)? < rest {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let length = u32::from_le_bytes(*blocks.last_chunk().expect("a header was added")) as usize;
    match length <= BGZF_BLOCK {
        true => Ok(Some(length)),
        false => Err(io::Error::new(ErrorKind::InvalidInput, "a bgzip block is too large")),
    }
}

fn inflate(block: &[u8], text: &mut [u8]) -> io::Result<()> {
    let mut decoder = GzDecoder::new(block);
    decoder.read_exact(text)?;
    // Reading past the end is what makes the decoder check the CRC.
    match decoder.read(&mut [0])? {
        0 => Ok(()),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "a bgzip block has the wrong length")),
    }
}

/// Calls `read` with what is left of `text` and the length done, until it is full or `read` ends.
fn read_fully(
    text: &mut [u8],
    mut read: impl FnMut(&mut [u8], usize) -> io::Result<usize>,
) -> io::Result<usize> {
    let mut done = 0;
    while done < text.len() {
        match read(&mut text[done..], done) {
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
