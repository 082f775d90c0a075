//! The haplotypes of some samples, held sparsely.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Haplotype;
use super::lists::Lists;
use crate::genome::Shifts;

/// What a list of the temporary file holds. The last three are there for each haplotype.
#[derive(Clone, Copy)]
pub(super) enum List {
    Edits,
    /// The codes that the edits add, end to end.
    Codes,
    /// The numbers of the edits that a haplotype carries.
    Carried(usize),
    Shifts(usize),
    /// For each of those shifts, the number of an edit on its record.
    ShiftEdits(usize),
}

impl List {
    pub fn number(self) -> usize {
        match self {
            Self::Edits => 0,
            Self::Codes => 1,
            Self::Carried(haplotype) => 2 + 3 * haplotype,
            Self::Shifts(haplotype) => 3 + 3 * haplotype,
            Self::ShiftEdits(haplotype) => 4 + 3 * haplotype,
        }
    }
}

/// What the VCF has on one record.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CalledRecord {
    pub edits: Range<u32>,
    /// For each sample, the most alleles in one of its calls, or 0 if it has none.
    pub ploidies: Vec<u8>,
    /// Whether it is the Y chromosome, which a sample with no call on it lacks.
    pub is_y: bool,
}

/// All of a cohort that is not in its file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CohortIndex {
    pub samples: Vec<String>,
    /// For each sample, its ploidy on a record where it has no call.
    pub usual_ploidies: Vec<u8>,
    /// By the genome's numbers of its records.
    pub records: HashMap<usize, CalledRecord>,
}

impl CohortIndex {
    /// A haplotype's number among all. The samples' first *sides* come first, and count from 0.
    pub fn number(&self, sample: usize, side: usize) -> usize {
        side * self.samples.len() + sample
    }
}

pub struct Cohort {
    pub(super) index: CohortIndex,
    pub(super) lists: Lists,
}

impl Cohort {
    /// The samples' names, in the order in which they were asked for.
    pub fn samples(&self) -> &[String] {
        &self.index.samples
    }

    /// How many haplotypes a sample has of a record: the most alleles in one of its calls there. With no
    /// call there it is the most in any, or else two. But the sample has none of a Y that has rows.
    pub fn ploidy(&self, sample: usize, record: usize) -> usize {
        match self.index.records.get(&record) {
            Some(called) if called.is_y || called.ploidies[sample] > 0 => called.ploidies[sample],
            _ => self.index.usual_ploidies[sample],
        }
        .into()
    }

    /// `side` counts from 0, and users count it from 1.
    pub fn haplotype(&self, sample: usize, side: usize, record: usize) -> Haplotype<'_> {
        let carried = self.lists.get(List::Carried(self.index.number(sample, side)).number());
        Haplotype {
            record,
            carried: &carried[self.on_record(carried, record)],
            edits: self.lists.get(List::Edits.number()),
            codes: self.lists.get(List::Codes.number()),
        }
    }

    /// There are none unless the cohort was read for a [`Purpose`](super::Purpose) that needs them.
    pub fn shifts(&self, sample: usize, side: usize, record: usize) -> Shifts<'_> {
        let number = self.index.number(sample, side);
        let rows = self.on_record(self.lists.get(List::ShiftEdits(number).number()), record);
        Shifts::new(&self.lists.get(List::Shifts(number).number())[rows])
    }

    /// The places of a record's edits among some numbers of edits.
    fn on_record(&self, edits: &[u32], record: usize) -> Range<usize> {
        let Some(called) = self.index.records.get(&record) else { return 0..0 };
        let before = |first| edits.partition_point(|&edit| edit < first);
        before(called.edits.start)..before(called.edits.end)
    }

    /// Warnings of what the VCF leaves unsaid about these records of the genome.
    pub fn uncalled<'a>(&self, records: impl Iterator<Item = (usize, &'a str)>) -> Vec<String> {
        let samples = self.samples();
        let mut warnings = Vec::new();
        let mut without_rows = Vec::new();
        for (record, name) in records {
            if !self.index.records.contains_key(&record) {
                without_rows.push(name);
                continue;
            }
            let lack_it = |&sample: &usize| self.ploidy(sample, record) == 0;
            let lacking = (0..samples.len()).filter(lack_it).map(|sample| &*samples[sample]);
            warnings.extend(first_and_count(lacking, "or for").map(|samples| {
                format!("the VCF has no call on {name} for {samples}, and so no haplotype of it")
            }));
        }
        warnings.extend(first_and_count(without_rows.into_iter(), "or on").map(|records| {
            format!(
                "the VCF has no row on the record {records}, so there every haplotype is the reference"
            )
        }));
        warnings
    }

    /// The open file, and the rest as bytes. Another process makes the cohort again from these.
    #[cfg(feature = "python")]
    pub fn shared(&self) -> (&std::fs::File, Vec<u8>) {
        let rest = serde_json::to_vec(&(&self.index, &self.lists.spans));
        (&self.lists.file, rest.expect("plain data always encodes"))
    }

    #[cfg(feature = "python")]
    pub fn from_shared(file: std::fs::File, rest: &[u8]) -> crate::Result<Self> {
        let (index, spans) = serde_json::from_slice(rest)
            .map_err(|error| crate::Error::damaged(format!("the shared genotypes: {error}")))?;
        Ok(Self { index, lists: Lists::new(file, spans)? })
    }
}

/// Such as `chr1 or on 3 more`. There is nothing if there are no names.
pub(super) fn first_and_count<'a>(
    mut names: impl Iterator<Item = &'a str>,
    joiner: &str,
) -> Option<String> {
    let first = names.next()?;
    Some(match names.count() {
        0 => first.into(),
        count => format!("{first} {joiner} {count} more"),
    })
}
