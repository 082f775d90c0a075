//! The alleles that are left out, counted by their cause.

use std::collections::BTreeMap;

use super::{MAX_CHANGE, Origin};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Symbolic,
    Ambiguous,
    ArrayIndel,
    Unchanged,
    TooLong,
    Mismatch,
    MissingRecord,
    Filtered,
    Overlapping,
}

impl Cause {
    fn describe(self) -> String {
        match self {
            Self::Symbolic => "symbolic, a breakend or *".into(),
            Self::Ambiguous => "an unknown base in ALT".into(),
            Self::ArrayIndel => "I or D in place of bases".into(),
            Self::Unchanged => "the same bases as REF".into(),
            Self::TooLong => format!("a change of over {MAX_CHANGE} bases"),
            Self::Mismatch => "a REF that the genome contradicts".into(),
            Self::MissingRecord => "on a record that the genome lacks".into(),
            Self::Filtered => "a FILTER that is not PASS".into(),
            Self::Overlapping => "overlaps an earlier one of its haplotype".into(),
        }
    }
}

struct SkipCount {
    alleles: u64,
    /// The number of the first one's line.
    first: u64,
}

#[derive(Default)]
pub struct Skipped(BTreeMap<Cause, SkipCount>);

impl Skipped {
    pub fn count(&mut self, cause: Cause, line: u64) {
        self.0.entry(cause).or_insert(SkipCount { alleles: 0, first: line }).alleles += 1;
    }

    /// Adds those of later lines.
    pub fn add(&mut self, later: Self) {
        for (cause, SkipCount { alleles, first }) in later.0 {
            self.0.entry(cause).or_insert(SkipCount { alleles: 0, first }).alleles += alleles;
        }
    }

    /// Why the first kind of them was skipped, if any were.
    pub fn cause(&self) -> Option<String> {
        self.0.keys().next().map(|cause| cause.describe())
    }

    pub fn warnings(&self, origin: &Origin) -> Vec<String> {
        let warning = |(cause, count): (&Cause, &SkipCount)| {
            let cause = cause.describe();
            let place = origin.place(count.first);
            match count.alleles {
                1 => format!("skipped 1 allele ({cause}), at {place}"),
                many => format!("skipped {many} alleles ({cause}); the first is at {place}"),
            }
        };
        self.0.iter().map(warning).collect()
    }
}
