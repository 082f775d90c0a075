//! Splitting a job into shards, which separate runs can do.
//!
//! A shard is a run of whole sequences. A sequence's *weight* is the number of its bases plus one,
//! so that empty sequences count too, and the shards weigh as nearly the same as whole sequences
//! allow.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Bases, Place, ReadAhead, Sequences};
use crate::error::Result;

/// Which shard of a job a run does: number `index`, from 0, of `count`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// Which shard, from 0.
    pub index: u32,
    /// How many shards the job has.
    pub count: u32,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').map(|(i, n)| (i.trim().parse(), n.trim().parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("a shard is I/N, with I from 0 to N - 1"),
        }
    }
}

/// The sequences of a stream that belong to one [`Shard`].
pub struct ShardSequences {
    inner: Box<dyn Sequences>,
    /// The weight of all that has been read or skipped of `inner`.
    passed: u64,
    /// A sequence is in this shard if the weight before it is in this range.
    own: Range<u64>,
    begun: bool,
}

impl ShardSequences {
    /// `first_pass` and `inner` must give the same sequences. The first is read to its end, to find
    /// their total weight.
    pub fn new(
        first_pass: &mut dyn Sequences,
        inner: Box<dyn Sequences>,
        shard: Shard,
    ) -> Result<Self> {
        let mut total = 0;
        while first_pass.advance()? {
            total += 1 + u128::from(first_pass.skip(u64::MAX)?);
        }
        let edge = |index: u32| (total * u128::from(index)).div_ceil(shard.count.into()) as u64;
        Ok(Self { inner, passed: 0, own: edge(shard.index)..edge(shard.index + 1), begun: false })
    }
}

impl Sequences for ShardSequences {
    fn advance(&mut self) -> Result<bool> {
        loop {
            if self.begun {
                self.passed += 1 + self.inner.skip(u64::MAX)?;
            }
            self.begun = true;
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
