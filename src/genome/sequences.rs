//! The stream that every source of sequences presents.

use std::sync::Arc;

use super::{Bases, Genome, Place, ReadAhead, Region};
use crate::error::Result;

/// A stream of sequences, each of which is read a few bases at a time, as with
/// [`std::io::BufRead`].
///
/// A new stream has no current sequence: call [`advance`](Self::advance) to move to the first.
pub trait Sequences: Send {
    /// Skips the rest of the current sequence and moves to the next. Returns false if there is
    /// none.
    fn advance(&mut self) -> Result<bool>;

    /// The place of the next base.
    fn place(&self) -> Place<'_>;

    /// The codes of one or more of the next bases, without consuming them. The slice is empty only
    /// at the end of the current sequence.
    fn bases(&mut self) -> Result<&[u8]>;

    /// Like [`bases`](Self::bases), but it may return only where the bases are, so that another
    /// thread can do the work of reading them.
    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        self.bases().map(Bases::Borrowed)
    }

    /// Moves past the first `count` of the bases that `bases` or `locate_bases` last returned.
    fn consume(&mut self, count: usize);

    /// A way for other threads to prepare the next bases, if the file being read has one.
    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        Ok(None)
    }

    /// The chromosome that the current record's header says it is. Only a reader of files knows that.
    fn chromosome(&self) -> Option<&str> {
        None
    }

    /// If the stream reads regions: their genomes, and the regions that it has not begun.
    fn regions_ahead(&self) -> Option<(&[Arc<Genome>], &[Region])> {
        None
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

    /// Moves past up to `limit` bases of this sequence, and returns their number.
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
