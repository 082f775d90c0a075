//! Sequences packed end to end. An unknown base follows each, so that no hit or piece can span two,
//! and engines need not know where they meet.

use std::ops::Range;

use super::{Place, Position};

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
struct SegmentEntry {
    input: u32,
    name: Range<usize>,
    position: Position,
    span: Range<usize>,
    opens: bool,
}

/// Which sequences lie where in a batch.
#[derive(Default)]
pub(super) struct Outline {
    entries: Vec<SegmentEntry>,
    pub names: String,
    /// The number of codes, with the separators.
    pub length: usize,
}

impl Outline {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.names.clear();
        self.length = 0;
    }

    /// The segments, cut to `range`. An empty sequence lies where its separator does.
    pub fn segments(&self, range: Range<usize>) -> impl Iterator<Item = Segment<'_>> {
        let first = self.entries.partition_point(|entry| entry.span.end < range.start);
        let entries =
            self.entries[first..].iter().take_while(move |entry| entry.span.start < range.end);
        entries.filter_map(move |entry| {
            let span = entry.span.start.max(range.start)..entry.span.end.min(range.end);
            let opens = entry.opens && span.start == entry.span.start;
            let position = entry.position.after((span.start - entry.span.start) as u64);
            let place =
                Place { input: entry.input, name: &self.names[entry.name.clone()], position };
            (opens || !span.is_empty()).then_some(Segment { place, span, opens })
        })
    }

    /// The number of segments.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The spans of all the segments.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.entries.iter().map(|entry| entry.span.clone())
    }

    /// Appends `range` of an outline that goes on where this one ends.
    pub fn append(&mut self, other: &Self, range: Range<usize>) {
        let before = self.length;
        for Segment { place, span, opens } in other.segments(range.clone()) {
            self.length = before + span.start - range.start;
            if opens || self.entries.is_empty() {
                self.begin_segment(place, opens);
            }
            self.extend_segment(span.len());
        }
        self.length = before + range.len();
    }

    pub fn begin_segment(&mut self, place: Place, opens: bool) {
        let name = self.names.len()..self.names.len() + place.name.len();
        self.names.push_str(place.name);
        let span = self.length..self.length;
        self.entries.push(SegmentEntry {
            input: place.input,
            name,
            position: place.position,
            span,
            opens,
        });
    }

    pub fn extend_segment(&mut self, bases: usize) {
        self.length += bases;
        self.entries.last_mut().expect("a segment has begun").span.end = self.length;
    }
}

#[derive(Default)]
pub struct Batch {
    pub codes: Vec<u8>,
    pub(super) outline: Outline,
}

impl Batch {
    pub fn clear(&mut self) {
        self.codes.clear();
        self.outline.clear();
    }

    /// The segments, cut to `range`.
    pub fn segments(&self, range: Range<usize>) -> impl Iterator<Item = Segment<'_>> {
        self.outline.segments(range)
    }

    /// Appends `range` of a batch that goes on where this one ends.
    pub fn append(&mut self, other: &Self, range: Range<usize>) {
        self.outline.append(&other.outline, range.clone());
        self.codes.extend_from_slice(&other.codes[range]);
    }
}
