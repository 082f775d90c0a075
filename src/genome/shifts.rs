//! How the coordinates of a haplotype and those of the reference correspond.
//!
//! Each base of a haplotype has a *place* on the reference. A base that is kept or exchanged has its own,
//! and an inserted base has that of the reference base that follows it.

use std::borrow::Cow;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};

use bytemuck::{Pod, Zeroable};

use crate::error::Result;

/// Bases of a haplotype that stand for another number of the reference's, as at an insertion or a
/// deletion. From its ends to the next shift, the two coordinates go in step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Shift {
    pub start: u64,
    pub end: u64,
    pub ref_start: u64,
    pub ref_end: u64,
}

/// Knows the shifts of haplotypes' records. A VCF does, and so does a store that was made from one.
pub trait ShiftsByName: Send + Sync + RefUnwindSafe + UnwindSafe {
    /// `name` has the form `sample#haplotype#record`.
    fn shifts(&self, name: &str) -> Result<Shifts<'_>>;
}

/// The shifts of one haplotype of one record, in order.
#[derive(Clone)]
pub struct Shifts<'a> {
    rows: Cow<'a, [Shift]>,
    /// The bases between two shifts where the last place was found, since the next is seldom far.
    in_step: Range<u64>,
    /// The place of the first of those.
    first_place: u64,
}

impl<'a> Shifts<'a> {
    pub fn new(rows: impl Into<Cow<'a, [Shift]>>) -> Self {
        Self { rows: rows.into(), in_step: 0..0, first_place: 0 }
    }

    pub fn rows(&self) -> &[Shift] {
        &self.rows
    }

    #[inline(always)]
    pub fn place(&mut self, base: u64) -> u64 {
        if self.in_step.contains(&base) {
            return self.first_place.wrapping_add(base - self.in_step.start);
        }
        self.find_place(base)
    }

    /// The shifts may come from a damaged store, so no sum of them may panic.
    fn find_place(&mut self, base: u64) -> u64 {
        let next = self.rows.partition_point(|shift| shift.start <= base);
        let last = next.checked_sub(1).map_or(Shift::default(), |last| self.rows[last]);
        if base < last.end {
            return last.ref_start.wrapping_add(base.wrapping_sub(last.start)).min(last.ref_end);
        }
        self.in_step = last.end..self.rows.get(next).map_or(u64::MAX, |next| next.start);
        self.first_place = last.ref_end;
        last.ref_end.wrapping_add(base - last.end)
    }

    /// From the place of a span's first base to that of its last.
    #[inline(always)]
    pub fn reference_span(&mut self, span: Range<u64>) -> Range<u64> {
        let first = self.place(span.start);
        if span.is_empty() { first..first } else { first..self.place(span.end - 1).wrapping_add(1) }
    }

    /// The number of the haplotype's bases whose places lie before `place`.
    pub fn bases_before(&self, place: u64) -> u64 {
        let next = self.rows.partition_point(|shift| shift.ref_start < place);
        let Some(last) = self.rows[..next].last() else { return place };
        if place > last.ref_end {
            last.end + (place - last.ref_end)
        } else {
            last.end.min(last.start + (place - last.ref_start))
        }
    }
}
