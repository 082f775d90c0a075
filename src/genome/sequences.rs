//! The stream that every source of sequences presents.

use std::sync::Arc;

use super::{Bases, Place, ReadAhead};
use crate::error::Result;

/// A record of a file that can be read at any place.
#[derive(Clone, Debug)]
pub struct Record {
    pub name: String,
    pub length: u64,
}

/// The records of one file. The methods are those of [`Sequences`].
pub trait Records: Send {
    fn advance(&mut self) -> Result<bool>;
    fn name(&self) -> &str;
    fn bases(&mut self) -> Result<&[u8]>;
    fn consume(&mut self, count: usize);

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        self.bases().map(Bases::Lent)
    }

    fn read_ahead(&self) -> Option<Arc<ReadAhead>> {
        None
    }
}

/// Sequences one after another, each read in pieces. It begins before the first.
pub trait Sequences: Send {
    /// Skips what is left of this sequence, and tells whether there is another.
    fn advance(&mut self) -> Result<bool>;

    /// The place of the next base.
    fn place(&self) -> Place<'_>;

    /// The codes of some next bases. There are none only at the sequence's end.
    fn bases(&mut self) -> Result<&[u8]>;

    /// As [`bases`](Self::bases), but where it can it only says where they are, so that another
    /// thread can fetch them.
    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        self.bases().map(Bases::Lent)
    }

    /// Passes over `count` of the bases that were given last.
    fn consume(&mut self, count: usize);

    /// A way for other threads to prepare the next bases, if the file being read has one.
    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        Ok(None)
    }

    /// Hands up to `limit` of this sequence's next bases to `take`, and returns their number.
    fn read(&mut self, limit: u64, take: &mut dyn FnMut(&[u8])) -> Result<u64> {
        let mut total = 0;
        while total < limit {
            let bases = self.bases()?;
            let count = (bases.len() as u64).min(limit - total) as usize;
            if count == 0 {
                break;
            }
            take(&bases[..count]);
            self.consume(count);
            total += count as u64;
        }
        Ok(total)
    }

    /// Passes over up to `limit` bases of this sequence, and returns their number.
    fn skip(&mut self, limit: u64) -> Result<u64> {
        let mut total = 0;
        while total < limit
            && let count @ 1.. = self.locate_bases()?.first(limit - total).len()
        {
            self.consume(count);
            total += count as u64;
        }
        Ok(total)
    }
}
