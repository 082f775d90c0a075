//! Sequences packed end to end. Each is followed by an unknown base, the *separator*, so that no
//! hit or piece can span two sequences, and engines need not know where they meet.

use std::ops::Range;

use super::{Place, StoredPlace};

/// The part of one sequence that lies in a batch.
#[derive(Clone, Debug)]
pub struct Segment<'a> {
    /// The place of its first base.
    pub place: Place<'a>,
    /// Its range of the batch's codes.
    pub span: Range<usize>,
    /// Whether the sequence begins with this segment. If not, it continues from the batch before.
    pub opens: bool,
}

/// A [`Segment`] as a [`BatchLayout`] stores it.
struct SegmentEntry {
    place: StoredPlace,
    span: Range<usize>,
    opens: bool,
}

/// Which sequences lie where in a batch.
#[derive(Default)]
pub(super) struct BatchLayout {
    entries: Vec<SegmentEntry>,
    pub names: String,
    /// The number of codes, with the separators.
    pub length: usize,
}

impl BatchLayout {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.names.clear();
        self.length = 0;
    }

    /// The segments, cut to `range`. An empty sequence is included if its separator is in the
    /// range.
    pub fn segments(&self, range: Range<usize>) -> impl Iterator<Item = Segment<'_>> {
        let first = self.entries.partition_point(|entry| entry.span.end < range.start);
        let entries =
            self.entries[first..].iter().take_while(move |entry| entry.span.start < range.end);
        entries.filter_map(move |entry| {
            let span = entry.span.start.max(range.start)..entry.span.end.min(range.end);
            let opens = entry.opens && span.start == entry.span.start;
            let mut place = entry.place.get(&self.names);
            place.position = place.position.after((span.start - entry.span.start) as u64);
            (opens || !span.is_empty()).then_some(Segment { place, span, opens })
        })
    }

    pub fn segment_count(&self) -> usize {
        self.entries.len()
    }

    /// The spans of all the segments.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.entries.iter().map(|entry| entry.span.clone())
    }

    /// Appends `range` of `other`. That range must continue the stream from where this layout
    /// ends.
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
        let place = place.store(&mut self.names);
        self.entries.push(SegmentEntry { place, span: self.length..self.length, opens });
    }

    pub fn extend_segment(&mut self, bases: usize) {
        self.length += bases;
        self.entries.last_mut().expect("a segment has begun").span.end = self.length;
    }
}

/// The codes that one worker scans at a time, and the sequences that they come from.
#[derive(Default)]
pub struct Batch {
    pub codes: Vec<u8>,
    pub(super) layout: BatchLayout,
}

impl Batch {
    pub fn clear(&mut self) {
        self.codes.clear();
        self.layout.clear();
    }

    /// The segments, cut to `range`.
    pub fn segments(&self, range: Range<usize>) -> impl Iterator<Item = Segment<'_>> {
        self.layout.segments(range)
    }

    /// Appends `range` of `other`. That range must continue the stream from where this batch ends.
    pub fn append(&mut self, other: &Self, range: Range<usize>) {
        self.layout.append(&other.layout, range.clone());
        self.codes.extend_from_slice(&other.codes[range]);
    }
}
