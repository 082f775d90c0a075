//! A reference to the next bases of a stream. Making one copies and decodes nothing, so that work
//! can be left to another thread.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::FastaBlock;
use super::{Genome, Region};

pub enum Bases<'a> {
    /// Codes in the stream's own buffer. They must be copied before the stream is used again.
    Borrowed(&'a [u8]),
    /// A range of the codes of a parsed block of FASTA, which can outlive the stream.
    Parsed(&'a Arc<FastaBlock>, Range<usize>),
    /// Bases that have not been read from their file yet.
    Unread(&'a Arc<Genome>, Region),
}

impl Bases<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Borrowed(codes) => codes.len(),
            Self::Parsed(_, span) => span.len(),
            Self::Unread(_, region) => region.len() as usize,
        }
    }

    /// The first `count` bases, or all if there are fewer.
    pub fn first(self, count: u64) -> Self {
        let count = count.min(self.len() as u64) as usize;
        match self {
            Self::Borrowed(codes) => Self::Borrowed(&codes[..count]),
            Self::Parsed(block, span) => Self::Parsed(block, span.start..span.start + count),
            Self::Unread(genome, region) => {
                Self::Unread(genome, region.split_after(count as u64).0)
            }
        }
    }

    /// The last `count` bases, or all if there are fewer.
    pub fn last(self, count: usize) -> Self {
        let skipped = self.len().saturating_sub(count);
        match self {
            Self::Borrowed(codes) => Self::Borrowed(&codes[skipped..]),
            Self::Parsed(block, span) => Self::Parsed(block, span.start + skipped..span.end),
            Self::Unread(genome, region) => {
                Self::Unread(genome, region.split_after(skipped as u64).1)
            }
        }
    }
}
