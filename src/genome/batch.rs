//! Sequences packed end to end. An unknown base follows each, so that no hit or piece can span two,
//! and engines need not know where they meet.

use std::ops::Range;

use super::{Place, Sequences};
use crate::dna::UNKNOWN;
use crate::error::Result;

/// The part of one sequence that lies in a batch.
#[derive(Clone, Debug)]
pub struct Segment<'a> {
    /// The place of its first base.
    pub place: Place<'a>,
    /// Where its codes are.
    pub span: Range<usize>,
    /// Whether the sequence begins here.
    pub opens: bool,
}

/// A [`Segment`] whose name is a range of the batch's names.
struct Entry {
    input: u32,
    name: Range<usize>,
    position: u64,
    span: Range<usize>,
    opens: bool,
}

#[derive(Default)]
pub struct Batch {
    pub codes: Vec<u8>,
    entries: Vec<Entry>,
    names: String,
}

impl Batch {
    pub fn clear(&mut self) {
        self.codes.clear();
        self.entries.clear();
        self.names.clear();
    }

    /// The segments, cut to `range`. An empty sequence lies where its separator does.
    pub fn segments(&self, range: Range<usize>) -> impl Iterator<Item = Segment<'_>> {
        let first = self.entries.partition_point(|entry| entry.span.end < range.start);
        let entries =
            self.entries[first..].iter().take_while(move |entry| entry.span.start < range.end);
        entries.filter_map(move |entry| {
            let span = entry.span.start.max(range.start)..entry.span.end.min(range.end);
            let opens = entry.opens && span.start == entry.span.start;
            let position = entry.position + (span.start - entry.span.start) as u64;
            let place =
                Place { input: entry.input, name: &self.names[entry.name.clone()], position };
            (opens || !span.is_empty()).then_some(Segment { place, span, opens })
        })
    }

    /// Appends `range` of a batch that goes on where this one ends.
    pub fn append(&mut self, other: &Self, range: Range<usize>) {
        let before = self.codes.len();
        let moved = |at: usize| before + at - range.start;
        for Segment { place, span, opens } in other.segments(range.clone()) {
            match self.entries.last_mut() {
                Some(last) if !opens => last.span.end = moved(span.end),
                _ => self.push(place, moved(span.start)..moved(span.end), opens),
            }
        }
        self.codes.extend_from_slice(&other.codes[range]);
    }

    fn push(&mut self, place: Place, span: Range<usize>, opens: bool) {
        let name = self.names.len()..self.names.len() + place.name.len();
        self.names.push_str(place.name);
        self.entries.push(Entry {
            input: place.input,
            name,
            position: place.position,
            span,
            opens,
        });
    }
}

/// Cuts a stream of sequences into batches.
pub struct Batcher<'a> {
    source: &'a mut dyn Sequences,
    lookahead: usize,
    /// What was read past the last batch's starts, and so begins the next.
    ahead: Batch,
    in_sequence: bool,
    ended: bool,
}

impl<'a> Batcher<'a> {
    /// Every start of a batch is followed by `lookahead` codes, which is at least one, or by the
    /// input's end. If `resumed`, the source is within a sequence that an earlier run began.
    pub fn new(source: &'a mut dyn Sequences, lookahead: usize, resumed: bool) -> Self {
        Self { source, lookahead, ahead: Batch::default(), in_sequence: resumed, ended: false }
    }

    /// Refills `batch`, and returns the number of its starts: at most `size`, and none at the end.
    pub fn fill(&mut self, batch: &mut Batch, size: usize) -> Result<usize> {
        // Keeps the rows and names of a batch of very short records within bounds.
        const MAX_NAMES: usize = 4 << 20;
        batch.clear();
        batch.append(&self.ahead, 0..self.ahead.codes.len());
        if self.ahead.codes.is_empty() && self.in_sequence {
            batch.push(self.source.place(), 0..0, false);
        }
        let target = size + self.lookahead;
        while batch.codes.len() < target && !self.ended {
            if !self.in_sequence {
                if batch.names.len() > MAX_NAMES {
                    break;
                }
                self.ended = !self.source.advance()?;
                if self.ended {
                    break;
                }
                batch.push(self.source.place(), batch.codes.len()..batch.codes.len(), true);
            }
            let room = (target - batch.codes.len()) as u64;
            self.in_sequence =
                self.source.read(room, &mut |bases| batch.codes.extend(bases))? == room;
            batch.entries.last_mut().expect("a sequence is open").span.end = batch.codes.len();
            if !self.in_sequence {
                batch.codes.push(UNKNOWN);
            }
        }
        let starts = size.min(batch.codes.len());
        self.ahead.clear();
        self.ahead.append(batch, starts..batch.codes.len());
        Ok(starts)
    }
}
