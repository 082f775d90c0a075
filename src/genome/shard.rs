//! One of several parts of a job. Parts are stretches of whole sequences, as equal as that allows.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Bases, Place, ReadAhead, Sequences};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub index: u32,
    pub count: u32,
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').map(|(i, n)| (i.trim().parse(), n.trim().parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("a shard is I/N, with I from 0 to N - 1"),
        }
    }
}

pub struct Shard {
    inner: Box<dyn Sequences>,
    /// The weight passed so far: one for each base, and one for each sequence.
    passed: u64,
    /// The sequences that begin at these weights are the shard's.
    own: Range<u64>,
    begun: bool,
}

impl Shard {
    /// `rehearsal` and `inner` are the same sequences. The first is read to weigh them.
    pub fn new(
        rehearsal: &mut dyn Sequences,
        inner: Box<dyn Sequences>,
        share: Share,
    ) -> Result<Self> {
        let mut total = 0;
        while rehearsal.advance()? {
            total += 1 + u128::from(rehearsal.skip(u64::MAX)?);
        }
        let edge = |index: u32| (total * u128::from(index)).div_ceil(share.count.into()) as u64;
        Ok(Self { inner, passed: 0, own: edge(share.index)..edge(share.index + 1), begun: false })
    }
}

impl Sequences for Shard {
    fn advance(&mut self) -> Result<bool> {
        loop {
            if std::mem::replace(&mut self.begun, true) {
                self.passed += 1 + self.inner.skip(u64::MAX)?;
            }
            if self.passed >= self.own.end || !self.inner.advance()? {
                return Ok(false);
            }
            if self.passed >= self.own.start {
                return Ok(true);
            }
        }
    }

    fn place(&self) -> Place<'_> {
        self.inner.place()
    }

    fn bases(&mut self) -> Result<&[u8]> {
        self.inner.bases()
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        self.inner.locate_bases()
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.inner.read_ahead()
    }

    fn consume(&mut self, count: usize) {
        self.passed += count as u64;
        self.inner.consume(count);
    }
}
