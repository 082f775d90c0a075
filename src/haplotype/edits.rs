//! The bases of one haplotype of one record.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::genome::Genome;

/// An allele, less the bases that it shares with its REF.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Edit {
    /// The first base of the reference that it removes, or that follows what it inserts.
    pub start: u64,
    /// The number of its line in the VCF.
    pub line: u64,
    /// Where the codes that it adds begin, among those of all edits.
    pub(super) first_code: u64,
    pub removed: u32,
    pub added: u32,
    /// How many bases of the REF lie before `start`.
    pub(super) lead: u32,
    /// Which ALT it is, from 1. It is 0 if it makes the bases of an unphased call unknown.
    pub alternate: u32,
}

impl Edit {
    /// Whether it is no ALT, and only makes the bases of an unphased call unknown.
    pub fn makes_unknown(&self) -> bool {
        self.alternate == 0
    }

    pub fn end(&self) -> u64 {
        self.start + u64::from(self.removed)
    }

    /// The first base of its REF.
    pub(super) fn anchor(&self) -> u64 {
        self.start - u64::from(self.lead)
    }
}

/// One haplotype of one record.
#[derive(Clone, Copy)]
pub struct Haplotype<'a> {
    pub(super) record: usize,
    /// The numbers of its edits among `edits`. They are in order, and do not overlap.
    pub(super) carried: &'a [u32],
    pub(super) edits: &'a [Edit],
    pub(super) codes: &'a [u8],
}

impl<'a> Haplotype<'a> {
    /// Its edits, from the first that ends at or after `place`.
    pub fn edits_from(self, place: u64) -> impl Iterator<Item = &'a Edit> + Clone {
        let edit = move |&number: &u32| &self.edits[number as usize];
        let first = self.carried.partition_point(|number| edit(number).end() < place);
        self.carried[first..].iter().map(edit)
    }

    /// The place among its edits of one ALT of a line of the VCF, if it carries that.
    pub(super) fn find(self, line: u64, alternate: u32) -> Option<usize> {
        let edit = |number: u32| &self.edits[number as usize];
        let index = self.carried.binary_search_by_key(&line, |&number| edit(number).line).ok()?;
        (edit(self.carried[index]).alternate == alternate).then_some(index)
    }

    pub fn added_codes(self, edit: &Edit) -> &'a [u8] {
        &self.codes[edit.first_code as usize..][..edit.added as usize]
    }

    /// Appends the bases whose [places](crate::genome::Shifts) lie in a span of the reference, but no
    /// more than `most`.
    ///
    /// `skips_masked` says whether `genome` reads lower case as unknown. An allele has the case of the
    /// first base of its REF, as in `bcftools consensus`.
    pub fn read(
        self,
        genome: &Genome,
        skips_masked: bool,
        places: Range<u64>,
        most: u64,
        codes: &mut Vec<u8>,
    ) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        let edits = self.edits_from(places.start);
        // The reference is read once, so first find how much of it is needed.
        let mut end = places.start.saturating_add(most).min(places.end);
        let mut first = places.start;
        let mut count = 0;
        // Bases that are inserted after a record's last have that one's place.
        let ends_the_record = |end| end == genome.records[self.record].length;
        for edit in edits.clone().take_while(|edit| edit.start <= places.end) {
            if edit.start >= end && !ends_the_record(end) {
                break;
            }
            end = places.end.min(end + u64::from(edit.removed.saturating_sub(edit.added)));
            first = first.min(edit.anchor());
            count += 1;
        }
        if count == 0 {
            return genome.read(self.record, first..end, false, codes);
        }
        let mut reference = Vec::new();
        genome.read(self.record, first..end, false, &mut reference)?;
        let index = |place: u64| (place.min(end) - first) as usize;

        let before = codes.len();
        codes.reserve(reference.len());
        let mut at = places.start;
        for edit in edits.take(count) {
            codes.extend_from_slice(&reference[index(at)..index(edit.start.max(at))]);
            let mut added = self.added_codes(edit);
            if edit.end() >= end && !ends_the_record(end) {
                added = &added[..added.len().min((end - edit.start) as usize)];
            }
            let passed = places.start.saturating_sub(edit.start) as usize;
            let added = added.get(passed..).unwrap_or_default();
            if skips_masked && reference[index(edit.anchor())] == UNKNOWN {
                codes.resize(codes.len() + added.len(), UNKNOWN);
            } else {
                codes.extend_from_slice(added);
            }
            at = edit.end();
        }
        codes.extend_from_slice(&reference[index(at)..]);
        codes.truncate(before.saturating_add(most as usize));
        Ok(())
    }
}
