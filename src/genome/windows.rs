//! Sequences cut into windows.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::{Bases, Genome, Place, ReadAhead, Region, Sequences};
use crate::error::Result;

/// Makes each `size` bases of a sequence a sequence of their own, and keeps a short last one.
pub struct Windows {
    inner: Box<dyn Sequences>,
    size: u64,
    /// The most bases that the current window can still give. It is `None` until the first
    /// `advance`.
    left: Option<u64>,
}

impl Windows {
    pub fn new(inner: Box<dyn Sequences>, size: NonZeroU64) -> Self {
        Self { inner, size: size.get(), left: None }
    }
}

impl Sequences for Windows {
    fn advance(&mut self) -> Result<bool> {
        if let Some(left) = self.left.replace(self.size) {
            self.inner.skip(left)?;
            // If the inner sequence has more bases, they make the next window.
            if self.inner.locate_bases()?.len() > 0 {
                return Ok(true);
            }
        }
        self.inner.advance()
    }

    fn place(&self) -> Place<'_> {
        self.inner.place()
    }

    fn bases(&mut self) -> Result<&[u8]> {
        let bases = self.inner.bases()?;
        let count = self.left.unwrap_or(0).min(bases.len() as u64);
        Ok(&bases[..count as usize])
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        Ok(self.inner.locate_bases()?.first(self.left.unwrap_or(0)))
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.inner.read_ahead()
    }

    fn regions_ahead(&self) -> Option<(&[Arc<Genome>], &[Region])> {
        self.inner.regions_ahead()
    }

    fn consume(&mut self, count: usize) {
        self.left = self.left.map(|left| left - count as u64);
        self.inner.consume(count);
    }
}
