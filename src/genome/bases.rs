//! Bases that a source hands out, without copying or decoding them.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::FastaBlock;
use super::{Genome, Region};

pub enum Bases<'a> {
    /// Codes that last only until the source is used again.
    Lent(&'a [u8]),
    /// Some of the codes of a block of FASTA.
    Parsed(&'a Arc<FastaBlock>, Range<usize>),
    /// Bases that are still in their file.
    Unread(&'a Arc<Genome>, Region),
}

impl Bases<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Lent(codes) => codes.len(),
            Self::Parsed(_, span) => span.len(),
            Self::Unread(_, region) => region.len() as usize,
        }
    }

    /// The first `count` bases, or all if there are fewer.
    pub fn first(self, count: u64) -> Self {
        let count = count.min(self.len() as u64) as usize;
        match self {
            Self::Lent(codes) => Self::Lent(&codes[..count]),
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
            Self::Lent(codes) => Self::Lent(&codes[skipped..]),
            Self::Parsed(block, span) => Self::Parsed(block, span.start + skipped..span.end),
            Self::Unread(genome, region) => {
                Self::Unread(genome, region.split_after(skipped as u64).1)
            }
        }
    }
}
