//! A large file, line by line. A binary one is taken so many bytes at a time.

use std::path::Path;
use std::sync::Arc;

use memchr::memchr2;

use crate::error::{Error, InFile, Result};
use crate::input::text::unpadded;
use crate::input::{self, Bytes};
use crate::interrupt;
use crate::threads::Threads;

const MAX_LINE: usize = 1 << 27;
/// The most bytes that are taken at once, such as the header or a row of a BCF file.
const MAX_BYTES: usize = 1 << 28;

pub struct Lines {
    pub label: String,
    bytes: Bytes,
    threads: Arc<Threads>,
    /// The buffered text. The lines that have not been returned yet begin at `at`.
    text: Vec<u8>,
    at: usize,
    /// Whether the last line ended with CR, so that an LF after it belongs to the same line end.
    after_return: bool,
    /// The number of the last line returned, from 1.
    pub number: u64,
}

impl Lines {
    pub fn new(label: String, bytes: Bytes, threads: Arc<Threads>) -> Self {
        Self { label, bytes, threads, text: Vec::new(), at: 0, after_return: false, number: 0 }
    }

    /// `-` is standard input.
    pub fn open(path: &Path, threads: usize) -> Result<Self> {
        let bytes = input::open(path, Arc::default(), threads)?;
        Ok(Self::new(input::label(path), bytes, Threads::new(threads)?.into()))
    }

    /// The next line, trimmed. LF, CRLF and CR all end one.
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        let mut searched = 0;
        let end = loop {
            let rest = &self.text[self.at..];
            if !rest.is_empty() && std::mem::take(&mut self.after_return) && rest[0] == b'\n' {
                self.at += 1;
            } else if let Some(end) = memchr2(b'\n', b'\r', &rest[searched..]) {
                self.after_return = rest[searched + end] == b'\r';
                break self.at + searched + end;
            } else {
                searched = rest.len();
                if searched > MAX_LINE {
                    self.number += 1;
                    return Err(
                        self.fault(format!("the line is over the limit of {MAX_LINE} bytes"))
                    );
                }
                let file_has_ended = self.refill()? == 0;
                if file_has_ended && searched == 0 {
                    return Ok(None);
                }
                if file_has_ended {
                    // The last line has no line end.
                    break self.text.len();
                }
            }
        };
        let start = self.at;
        self.at = self.text.len().min(end + 1);
        self.number += 1;
        Ok(Some(unpadded(&self.text[start..end]).trim_ascii_end()))
    }

    /// The next `count` bytes, or all that are left. They are not taken.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        while self.text.len() - self.at < count && self.refill()? > 0 {}
        Ok(&self.text[self.at..self.text.len().min(self.at + count)])
    }

    /// The next `count` bytes. There are none if the file ends first, or if they are past the limit.
    pub fn take(&mut self, count: usize) -> Result<Option<&[u8]>> {
        if count > MAX_BYTES || self.peek(count)?.len() < count {
            return Ok(None);
        }
        self.at += count;
        Ok(Some(&self.text[self.at - count..self.at]))
    }

    /// An error at the last line returned.
    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::at_line(&self.label, self.number, &cause)
    }

    /// Drops the lines that were returned, reads more text, and returns how many bytes it added.
    fn refill(&mut self) -> Result<usize> {
        interrupt::check()?;
        self.text.drain(..self.at);
        self.at = 0;
        self.bytes.append_to(&mut self.text, &self.threads).in_file(&self.label)
    }
}
