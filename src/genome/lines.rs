//! A large file, line by line.

use std::path::Path;
use std::sync::Arc;

use memchr::memchr2;

use super::bytes::{BGZF_BLOCK, Bytes};
use super::parse::unpadded;
use crate::error::{Error, InFile, Result};
use crate::threads::Threads;

const MAX_LINE: usize = 1 << 27;

pub struct Lines {
    pub label: String,
    bytes: Bytes,
    threads: Arc<Threads>,
    /// What is left to read lies from `at` to `filled`.
    text: Vec<u8>,
    at: usize,
    filled: usize,
    after_return: bool,
    /// Of the last line given.
    pub number: u64,
}

impl Lines {
    /// `text` is what was already taken from `bytes`.
    pub fn new(label: String, bytes: Bytes, text: Vec<u8>, threads: Arc<Threads>) -> Self {
        Self {
            label,
            bytes,
            threads,
            at: 0,
            filled: text.len(),
            text,
            after_return: false,
            number: 0,
        }
    }

    /// `-` is standard input.
    pub fn open(path: &Path, threads: usize) -> Result<Self> {
        let threads = Threads::new(threads)?;
        let (label, bytes, start) = super::files::begin(path, Arc::default(), &threads)?;
        Ok(Self::new(label, bytes, start, threads.into()))
    }

    /// The next line, trimmed. LF, CRLF and CR all end one.
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        let mut searched = 0;
        let end = loop {
            let rest = &self.text[self.at..self.filled];
            if !rest.is_empty() && std::mem::take(&mut self.after_return) && rest[0] == b'\n' {
                self.at += 1;
            } else if let Some(end) = memchr2(b'\n', b'\r', &rest[searched..]) {
                self.after_return = rest[searched + end] == b'\r';
                break self.at + searched + end;
            } else {
                searched = rest.len();
                match (self.refill()?, searched) {
                    (0, 0) => return Ok(None),
                    (0, _) => break self.filled,
                    _ => {}
                }
            }
        };
        let start = std::mem::replace(&mut self.at, self.filled.min(end + 1));
        self.number += 1;
        Ok(Some(unpadded(&self.text[start..end]).trim_ascii_end()))
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::at_line(&self.label, self.number, cause)
    }

    fn refill(&mut self) -> Result<usize> {
        if self.at > 0 {
            self.text.copy_within(self.at..self.filled, 0);
            (self.at, self.filled) = (0, self.filled - self.at);
        }
        if self.filled > MAX_LINE {
            self.number += 1;
            return Err(self.fault(format!("the line is over the limit of {MAX_LINE} bytes")));
        }
        self.text.resize(self.text.len().max(self.filled + 4 * BGZF_BLOCK), 0);
        let read =
            self.bytes.fill(&mut self.text[self.filled..], &self.threads).in_file(&self.label)?;
        self.filled += read;
        Ok(read)
    }
}
