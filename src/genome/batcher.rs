//! Cutting a stream of sequences into batches, in two steps. Workers take turns to make a
//! [`Claim`], which only says where a batch's bases are. Each then fetches its bases, in parallel
//! with the others.
//!
//! The *starts* of a batch are its first codes, at which its hits and tokens may start. The codes
//! after them are *lookahead*: they let a hit reach past the last start, and they begin the next
//! batch too.

use std::ops::Range;
use std::sync::Arc;

use super::batch::BatchLayout;
use super::blocks::FastaBlock;
use super::{Bases, Batch, Genome, ReadAhead, Region, Sequences};
use crate::dna::UNKNOWN;
use crate::error::Result;

/// The owned form of [`Bases`], which stays valid after the stream has moved on.
enum Stretch {
    /// A range of the claim's `copied` codes.
    Copied(Range<usize>),
    Parsed(Arc<FastaBlock>, Range<usize>),
    Unread(Arc<Genome>, Region),
}

/// A batch whose bases are not fetched yet.
#[derive(Default)]
pub struct Claim {
    layout: BatchLayout,
    /// The bases of all the segments, end to end. One stretch can serve many windows.
    stretches: Vec<Stretch>,
    copied: Vec<u8>,
    /// Scratch space for the codes of an unread stretch.
    decoded: Vec<u8>,
}

impl Claim {
    /// Replaces the content of `batch` by the claimed bases, with their separators. The claim is
    /// left empty.
    pub fn fetch(&mut self, batch: &mut Batch) -> Result<()> {
        std::mem::swap(&mut batch.layout, &mut self.layout);
        batch.codes.clear();
        let mut spans = batch.layout.spans();
        let mut span_end = 0;
        for stretch in self.stretches.drain(..) {
            let mut codes = match &stretch {
                Stretch::Copied(span) => &self.copied[span.clone()],
                Stretch::Parsed(block, span) => &block.parsed.codes[span.clone()],
                Stretch::Unread(genome, Region { record, span, reverse, .. }) => {
                    self.decoded.clear();
                    genome.read(*record, span.clone(), *reverse, &mut self.decoded)?;
                    &self.decoded
                }
            };
            while !codes.is_empty() {
                if batch.codes.len() == span_end {
                    // This segment is full. Add its separator, and move to the next segment.
                    let span = spans.next().expect("every base has a segment");
                    batch.codes.resize(span.start, UNKNOWN);
                    span_end = span.end;
                }
                let (within, later) = codes.split_at(codes.len().min(span_end - batch.codes.len()));
                batch.codes.extend_from_slice(within);
                codes = later;
            }
        }
        batch.codes.resize(batch.layout.length, UNKNOWN);
        self.clear();
        Ok(())
    }

    fn clear(&mut self) {
        self.layout.clear();
        self.stretches.clear();
        self.copied.clear();
    }

    /// Adds bases. If they directly follow the last stretch, that is extended.
    fn add(&mut self, bases: Bases) {
        match (bases, self.stretches.last_mut()) {
            (Bases::Borrowed(codes), Some(Stretch::Copied(span))) => {
                self.copied.extend_from_slice(codes);
                span.end = self.copied.len();
            }
            (Bases::Borrowed(codes), _) => {
                let start = self.copied.len();
                self.copied.extend_from_slice(codes);
                self.stretches.push(Stretch::Copied(start..self.copied.len()));
            }
            (Bases::Parsed(block, span), Some(Stretch::Parsed(last, last_span)))
                if Arc::ptr_eq(block, last) && last_span.end == span.start =>
            {
                last_span.end = span.end;
            }
            (Bases::Parsed(block, span), _) => {
                self.stretches.push(Stretch::Parsed(block.clone(), span));
            }
            (Bases::Unread(genome, region), Some(Stretch::Unread(last, last_region)))
                if Arc::ptr_eq(genome, last) && region.follows(last_region) =>
            {
                last_region.span.start = last_region.span.start.min(region.span.start);
                last_region.span.end = last_region.span.end.max(region.span.end);
            }
            (Bases::Unread(genome, region), _) => {
                self.stretches.push(Stretch::Unread(genome.clone(), region));
            }
        }
    }

    fn bases_of<'a>(&'a self, stretch: &'a Stretch) -> Bases<'a> {
        match stretch {
            Stretch::Copied(span) => Bases::Borrowed(&self.copied[span.clone()]),
            Stretch::Parsed(block, span) => Bases::Parsed(block, span.clone()),
            Stretch::Unread(genome, region) => Bases::Unread(genome, region.clone()),
        }
    }

    /// Replaces this claim by the part of `other` that lies from the offset `start` on.
    fn copy_from(&mut self, other: &Self, start: usize) {
        self.clear();
        self.layout.append(&other.layout, start..other.layout.length);
        let mut missing: usize = self.layout.spans().map(|span| span.len()).sum();
        let mut wanted = Vec::new();
        for stretch in other.stretches.iter().rev() {
            if missing == 0 {
                break;
            }
            let bases = other.bases_of(stretch).last(missing);
            missing -= bases.len();
            wanted.push(bases);
        }
        wanted.into_iter().rev().for_each(|bases| self.add(bases));
    }
}

/// Hands out the claims for a stream, in order.
pub struct Batcher<'a> {
    sequences: &'a mut dyn Sequences,
    lookahead: usize,
    /// The lookahead of the last batch, with which the next batch begins.
    carried: Claim,
    /// Whether the stream is within a sequence whose separator has not been added yet.
    in_sequence: bool,
    ended: bool,
}

impl<'a> Batcher<'a> {
    /// A batch has `lookahead` codes after its last start, unless its last sequence ends sooner.
    /// `lookahead` is at least one. If `resumed`, `sequences` stands within a sequence that an earlier run
    /// began.
    pub fn new(sequences: &'a mut dyn Sequences, lookahead: usize, resumed: bool) -> Self {
        Self { sequences, lookahead, carried: Claim::default(), in_sequence: resumed, ended: false }
    }

    pub fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.sequences.read_ahead()
    }

    /// Claims the next batch, and returns the number of its starts. That is at most `size`, and is
    /// zero only at the end of the stream.
    pub fn claim(&mut self, claim: &mut Claim, size: usize) -> Result<usize> {
        // These limits bound the memory of a batch of very short records.
        const MAX_NAME_BYTES: usize = 4 << 20;
        const MAX_SEGMENTS: usize = 1 << 15;
        claim.copy_from(&self.carried, 0);
        if claim.layout.length == 0 && self.in_sequence {
            claim.layout.begin_segment(self.sequences.place(), false);
        }
        let target = size + self.lookahead;
        while claim.layout.length < target && !self.ended {
            if !self.in_sequence {
                if claim.layout.names.len() > MAX_NAME_BYTES
                    || claim.layout.segment_count() >= MAX_SEGMENTS
                {
                    break;
                }
                self.ended = !self.sequences.advance()?;
                if self.ended {
                    break;
                }
                claim.layout.begin_segment(self.sequences.place(), true);
            }
            let room = target - claim.layout.length;
            let bases = self.sequences.locate_bases()?.first(room as u64);
            let count = bases.len();
            self.in_sequence = count > 0;
            if self.in_sequence {
                claim.add(bases);
                claim.layout.extend_segment(count);
                self.sequences.consume(count);
            } else {
                // The sequence has ended, so leave room for its separator.
                claim.layout.length += 1;
            }
        }
        let starts = size.min(claim.layout.length);
        self.carried.copy_from(claim, starts);
        Ok(starts)
    }

    /// Claims and fetches the next batch in one step.
    pub fn fill(&mut self, batch: &mut Batch, size: usize) -> Result<usize> {
        let mut claim = Claim::default();
        let starts = self.claim(&mut claim, size)?;
        claim.fetch(batch).map(|()| starts)
    }
}
