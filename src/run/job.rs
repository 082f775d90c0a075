//! What a pipeline is asked to do.

use std::ops::Range;

use super::Sink;
use crate::genome::{Batch, Sequences};
use crate::motif::HitCounts;
use crate::scan::Hit;
use crate::token::HitSelector;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Tokenize,
    /// List hits.
    Scan,
}

/// What a scan does with its hits.
#[derive(Clone, Copy)]
pub enum Listing<'a> {
    All,
    Filtered(&'a HitSelector),
    /// They are only counted, and the sink gets none.
    Counted(&'a HitCounts),
    /// They are handed, in no order, to a function that the workers call side by side. The sink gets none.
    Handed(&'a TakeHits<'a>),
}

/// Takes the hits of a range of a batch's starts.
type TakeHits<'a> = dyn Fn(&Batch, Range<usize>, &[Hit]) + Sync + 'a;

pub struct Job<'a> {
    pub task: Task,
    pub listing: Listing<'a>,
    pub sequences: &'a mut dyn Sequences,
    pub sink: &'a mut dyn Sink,
    /// The number of bases, if it is known. A small job then starts fewer threads.
    pub bases: Option<usize>,
    /// A guess at that number, or zero. Batches are sized by it.
    pub expected_bases: usize,
    /// Whether `sequences` stands within a sequence whose first tokens the sink has already.
    pub resumed: bool,
    /// Told the number of bases of each write.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl<'a> Job<'a> {
    pub fn new(task: Task, sequences: &'a mut dyn Sequences, sink: &'a mut dyn Sink) -> Self {
        Self {
            task,
            listing: Listing::All,
            sequences,
            sink,
            bases: None,
            expected_bases: 0,
            resumed: false,
            progress: &|_| (),
        }
    }
}
