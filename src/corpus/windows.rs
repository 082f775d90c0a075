//! The windows that a corpus can use.

use std::sync::Arc;

use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::genome::{Place, ReadAhead, Sequences};

/// Reads on to the record's next whole window with at most 5% unknown bases, if it has one.
pub fn next_eligible(record: &mut dyn Sequences, size: u64, codes: &mut Vec<u8>) -> Result<bool> {
    loop {
        codes.clear();
        if record.read(size, &mut |bases| codes.extend(bases))? < size {
            return Ok(false);
        }
        if 20 * memchr::memchr_iter(UNKNOWN, codes).count() as u64 <= size {
            return Ok(true);
        }
    }
}

/// The first eligible windows of each record.
pub struct Chosen {
    records: Box<dyn Sequences>,
    size: u64,
    /// How many each later record gives, up to the last that gives any, and this one still does.
    quotas: std::vec::IntoIter<u64>,
    left: u64,
    codes: Vec<u8>,
    consumed: usize,
}

impl Chosen {
    pub fn new(records: Box<dyn Sequences>, size: u64, mut quotas: Vec<u64>) -> Self {
        quotas.truncate(quotas.iter().rposition(|&quota| quota > 0).map_or(0, |last| last + 1));
        Self { records, size, quotas: quotas.into_iter(), left: 0, codes: Vec::new(), consumed: 0 }
    }
}

impl Sequences for Chosen {
    fn advance(&mut self) -> Result<bool> {
        while self.left == 0 || !next_eligible(&mut *self.records, self.size, &mut self.codes)? {
            match self.quotas.next() {
                Some(quota) if self.records.advance()? => self.left = quota,
                _ => return Ok(false),
            }
        }
        (self.left, self.consumed) = (self.left - 1, 0);
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        let after = self.records.place();
        Place {
            position: after.position.before((self.codes.len() - self.consumed) as u64),
            ..after
        }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        Ok(&self.codes[self.consumed..])
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.records.read_ahead()
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}
