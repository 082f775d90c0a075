//! One pass through a VCF, which decides the edits of every haplotype.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::cohort::{CalledRecord, Index, List};
use super::lists::ListWriter;
use super::{Cohort, Edit, Haplotypes, Samples, Unphased};
use crate::dna::UNKNOWN;
use crate::error::{Error, Result};
use crate::genome::{Names, Shift};
use crate::input::{self, text::excerpt};
use crate::interrupt;
use crate::message::{Choice, Message, message};
use crate::random::SplitMix64;
use crate::vcf::{
    Alternate, Block, Call, Cause, Genotypes, Locator, Locus, Reference, Skipped, VcfReader,
    VcfRow, sample_names, trimmed,
};

const LINES_AT_ONCE: usize = 1 << 10;

/// What a cohort is read for, which decides what is kept of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Bases anywhere, by their places on the reference. This needs no shifts.
    Bases,
    /// Those, and coordinates on the haplotypes too.
    BasesAndCoordinates,
    /// The same, but only within the reference's regions, if it has any.
    Regions,
}

/// What one of a row's alleles does to a haplotype.
enum Action {
    Keep,
    Skip(Cause),
    Apply(Box<Allele>),
}

struct Allele {
    edit: Edit,
    codes: Vec<u8>,
    /// Whether it only inserts or deletes, and after the first base of its REF.
    is_anchored_indel: bool,
    /// Whether its bases may be read.
    is_wanted: bool,
    /// Its number among the edits, once a haplotype carries it.
    number: Option<u32>,
}

/// Where a haplotype stands on the current record.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The end of the REF that was applied last.
    applied_end: u64,
    last_was_longer: bool,
    /// The last shift, which is not in its list yet.
    last_shift: Option<Shift>,
}

struct Reading<'a> {
    reference: &'a Reference,
    samples: &'a Samples,
    purpose: Purpose,
    index: Index,
    lists: ListWriter,
    skipped: Skipped,
    edit_count: u32,
    code_count: u64,
    /// The current record, and the start of its last row.
    record: usize,
    last_start: u64,
    /// That record's entry, which is not in the index yet.
    called: Option<CalledRecord>,
    /// By the haplotypes' numbers.
    progress: Vec<Progress>,
}

impl Cohort {
    /// Also gives the warnings, which count the alleles that were carried and left out.
    pub fn read(
        reference: &Reference,
        haplotypes: &Haplotypes,
        purpose: Purpose,
        threads: usize,
    ) -> Result<(Self, Vec<String>)> {
        let label = input::label(&haplotypes.vcf);
        let (mut vcf, _) = VcfReader::open(&haplotypes.vcf, true, threads)?;
        let columns = sample_names(vcf.header.last().map_or(&[], Vec::as_slice))
            .map_err(|cause| Error::input(format!("{label}, among the samples: {cause}")))?;
        let mut sample_of_column = vec![None; columns.len()];
        let mut samples = Vec::new();
        for column in haplotypes.samples.choose(&columns, &label)? {
            sample_of_column[column] = Some(samples.len());
            samples.push(columns[column].to_string());
        }
        let usual_ploidies = vec![0; samples.len()];
        let mut reading = Reading {
            reference,
            samples: &haplotypes.samples,
            purpose,
            index: Index { samples, usual_ploidies, records: HashMap::new() },
            lists: ListWriter::new()?,
            skipped: Skipped::default(),
            edit_count: 0,
            code_count: 0,
            record: 0,
            last_start: 0,
            called: None,
            progress: Vec::new(),
        };
        let names = Names::new([&*reference.genome.records]);
        let origin = vcf.origin.clone();
        let mut locator = Locator::new(reference, &names, &origin);
        locator.skip_mismatches = haplotypes.skip_mismatches;
        let mut block = Block::default();
        let mut row = VcfRow::default();
        let mut goes_on = true;
        while goes_on {
            interrupt::check()?;
            goes_on = vcf.read(LINES_AT_ONCE, &mut block)?;
            for line in 0..block.len() {
                let number = block.number(line);
                row.parse(block.line(line)).map_err(|cause| origin.fault(number, cause))?;
                // A telomere has no base, and an array's I or D does not say which.
                let locus = match row.reference() {
                    _ if row.position == 0 => Err(Cause::Symbolic),
                    "I" | "D" => Err(Cause::ArrayIndel),
                    _ => locator.locate(&row, number, 0)?,
                };
                let added =
                    reading.add_row(&row, block.line(line), number, locus, &sample_of_column);
                added.map_err(|cause| origin.fault(number, cause))?;
                reading.lists.write_if_full()?;
            }
        }
        reading.end_record();
        let Reading { mut index, lists, skipped, .. } = reading;
        for ploidy in index.usual_ploidies.iter_mut().filter(|ploidy| **ploidy == 0) {
            *ploidy = 2;
        }
        Ok((Self { index, lists: lists.finish()? }, skipped.warnings(&origin)))
    }
}

impl Reading<'_> {
    /// `locus` is the row's place in the genome, or the cause for which it is left out.
    fn add_row(
        &mut self,
        row: &VcfRow,
        line: &[u8],
        number: u64,
        mut locus: Result<Locus, Cause>,
        sample_of_column: &[Option<usize>],
    ) -> Result<(), Message> {
        let genotypes = Genotypes::of(line)?;
        let is_located = locus.is_ok();
        if let Ok(locus) = &locus {
            self.move_to(locus, row)?;
        }
        if !genotypes.passes {
            locus = Err(Cause::Filtered);
        }
        let mut actions = self.actions_of(row, number, &locus)?;
        let alternates = actions.len() - 1;
        // This one is for calls whose bases are made unknown.
        if let (Some(Unphased::Unknown), Ok(locus)) = (self.samples.unphased, &locus) {
            let codes = vec![UNKNOWN; row.reference_codes.len()];
            actions.push(self.action(locus, number, 0, codes, (0, 0)));
        }
        let ref_end = locus.as_ref().map_or(0, |locus| locus.span.end);
        let mut dealt = Vec::new();
        genotypes.each(sample_of_column, |sample, call| {
            if let Some(called) = self.called.as_mut().filter(|_| is_located) {
                called.ploidies[sample] = called.ploidies[sample].max(call.alleles.len() as u8);
            }
            let highest = call.alleles.iter().fold(0, |highest, &allele| allele.max(highest));
            if highest == 0 {
                return Ok(());
            }
            if highest as usize > alternates {
                let name = &self.index.samples[sample];
                return Err(
                    format!("{name} has allele {highest}, but the row has no such ALT").into()
                );
            }
            self.deal(sample, &call, row, &actions, &mut dealt)?;
            for (side, &allele) in dealt.iter().enumerate() {
                match &mut actions[allele as usize] {
                    Action::Keep => {}
                    Action::Skip(cause) => self.skipped.count(*cause, number),
                    Action::Apply(allele) => {
                        self.apply(self.index.number(sample, side), allele, ref_end)?
                    }
                }
            }
            Ok(())
        })
    }

    /// Goes on to a row, which must not lie before the last.
    fn move_to(&mut self, locus: &Locus, row: &VcfRow) -> Result<(), String> {
        let unsorted =
            |fault| format!("the VCF is not sorted, as {fault}; `bcftools sort` sorts it");
        if self.called.is_none() || locus.record != self.record {
            self.end_record();
            if self.index.records.contains_key(&locus.record) {
                let name = excerpt(row.sequence());
                return Err(unsorted(format!("{name} comes again after another record")));
            }
            self.record = locus.record;
            let ploidies = vec![0; self.index.samples.len()];
            self.called = Some(CalledRecord { edits: self.edit_count..self.edit_count, ploidies });
        } else if locus.span.start < self.last_start {
            return Err(unsorted(format!("POS {} follows {}", row.position, self.last_start + 1)));
        }
        self.last_start = locus.span.start;
        Ok(())
    }

    fn end_record(&mut self) {
        let Some(mut called) = self.called.take() else { return };
        for (haplotype, progress) in self.progress.drain(..).enumerate() {
            if let Some(shift) = progress.last_shift {
                self.lists.extend(List::Shifts(haplotype).number(), &[shift]);
            }
        }
        for (usual, &ploidy) in self.index.usual_ploidies.iter_mut().zip(&called.ploidies) {
            *usual = ploidy.max(*usual);
        }
        called.edits.end = self.edit_count;
        self.index.records.insert(self.record, called);
    }

    /// One for REF, and one for each ALT.
    fn actions_of(
        &self,
        row: &VcfRow,
        number: u64,
        locus: &Result<Locus, Cause>,
    ) -> Result<Vec<Action>, String> {
        let reference = &row.reference_codes;
        let mut actions = vec![Action::Keep];
        let [_, alternates] = row.id_and_alternates();
        for (text, alternate) in alternates.split(',').zip(1..) {
            let mut codes = Vec::new();
            actions.push(match (Alternate::parse(text, row.reference(), &mut codes)?, locus) {
                (Alternate::Absent, _) => continue,
                // Another row has the deletion that `*` stands for.
                _ if text == "*" => Action::Keep,
                (Alternate::Symbolic, _) => Action::Skip(Cause::Symbolic),
                (Alternate::ArrayIndel, _) => Action::Skip(Cause::ArrayIndel),
                (_, Err(cause)) => Action::Skip(*cause),
                _ if codes == *reference => Action::Keep,
                (_, Ok(locus)) => {
                    // A first base that both share stays out of the edit, even within a repeat, since
                    // the row before may have changed it.
                    let anchor = usize::from(codes[0] == reference[0]);
                    let (prefix, suffix) = trimmed(&reference[anchor..], &codes[anchor..]);
                    self.action(locus, number, alternate, codes, (anchor + prefix, suffix))
                }
            });
        }
        Ok(actions)
    }

    /// The action that puts `codes` in place of a REF, with which they share a prefix and a suffix.
    fn action(
        &self,
        locus: &Locus,
        line: u64,
        alternate: u32,
        codes: Vec<u8>,
        (prefix, suffix): (usize, usize),
    ) -> Action {
        let codes = codes[prefix..codes.len() - suffix].to_vec();
        let start = locus.span.start + prefix as u64;
        let removed = (locus.span.end - start) as u32 - suffix as u32;
        let added = codes.len() as u32;
        let edit =
            Edit { start, line, first_code: 0, removed, added, lead: prefix as u32, alternate };
        let is_anchored_indel = prefix > 0 && (removed == 0 || added == 0);
        let is_wanted = self.is_wanted(start, edit.end());
        Action::Apply(Box::new(Allele { edit, codes, is_anchored_indel, is_wanted, number: None }))
    }

    /// Whether any base may be read that lies in a span of the current record, or next to it.
    fn is_wanted(&self, start: u64, end: u64) -> bool {
        self.purpose != Purpose::Regions
            || self.reference.wants(self.record, start.saturating_sub(1)..end + 1)
    }

    /// Replaces `dealt` by the place among `actions` of each haplotype's allele.
    fn deal(
        &self,
        sample: usize,
        call: &Call,
        row: &VcfRow,
        actions: &[Action],
        dealt: &mut Vec<u32>,
    ) -> Result<(), Message> {
        call.alleles.clone_into(dealt);
        // Alleles that leave the reference as it is need no phase among themselves.
        let applied =
            |&allele: &u32| matches!(actions[allele as usize], Action::Apply(_)).then_some(allele);
        if call.is_phased || dealt.iter().all(|allele| applied(allele) == applied(&dealt[0])) {
            return Ok(());
        }
        let name = &self.index.samples[sample];
        match self.samples.unphased {
            Some(Unphased::Order) => {}
            Some(Unphased::Random) => {
                // The draw depends on nothing that another choice of samples or of rows would change.
                let record = &self.reference.genome.records[self.record].name;
                let call = format!("{name}\t{record}\t{}\t{}", row.position, row.reference());
                let key = SplitMix64::draw(self.samples.seed, xxh3_64(call.as_bytes()));
                SplitMix64::new(key).shuffle(dealt);
            }
            Some(Unphased::Unknown) => dealt.fill(actions.len() as u32 - 1),
            None => {
                return Err(message!(
                    "{}'s call is heterozygous and not phased, so its haplotypes are not known; phase the \
                     VCF, or give {}, {} or {}",
                    name,
                    Choice("unphased", "order"),
                    Choice("unphased", "random"),
                    Choice("unphased", "unknown")
                ));
            }
        }
        Ok(())
    }

    /// Gives a haplotype an allele of the current row, whose REF ends at `ref_end`, unless it overlaps
    /// the one before.
    fn apply(&mut self, haplotype: usize, allele: &mut Allele, ref_end: u64) -> Result<(), String> {
        if haplotype >= self.progress.len() {
            self.progress.resize(haplotype + 1, Progress::default());
        }
        let progress = &mut self.progress[haplotype];
        let edit = allele.edit;
        // As in `bcftools consensus`, an indel may begin at the last base of the REF before it, since it
        // leaves that base alone. Two insertions at one place have no order, so it may not follow one.
        let shared = u64::from(allele.is_anchored_indel && !progress.last_was_longer);
        if self.last_start + shared < progress.applied_end {
            self.skipped.count(Cause::Overlapping, edit.line);
            return Ok(());
        }
        progress.applied_end = ref_end;
        progress.last_was_longer = edit.added > edit.removed;
        let is_shift = edit.added != edit.removed && self.purpose != Purpose::Bases;
        if !allele.is_wanted && !is_shift {
            return Ok(());
        }
        let number = match allele.number {
            Some(number) => number,
            None => *allele.number.insert(self.keep(allele)?),
        };
        if allele.is_wanted {
            self.lists.extend(List::Carried(haplotype).number(), &[number]);
        }
        if is_shift {
            self.add_shifts_of(&edit, haplotype, number);
        }
        Ok(())
    }

    /// Adds an allele to the edits, and gives its number.
    fn keep(&mut self, allele: &Allele) -> Result<u32, String> {
        self.lists
            .extend(List::Edits.number(), &[Edit { first_code: self.code_count, ..allele.edit }]);
        self.lists.extend(List::Codes.number(), &allele.codes);
        self.code_count += allele.codes.len() as u64;
        let number = self.edit_count;
        self.edit_count =
            number.checked_add(1).ok_or("the samples carry over 2^32 different alleles")?;
        Ok(number)
    }

    fn add_shifts_of(&mut self, edit: &Edit, haplotype: usize, number: u32) {
        let before = self.progress[haplotype].last_shift.unwrap_or_default();
        let start = before.end + (edit.start - before.ref_end);
        let end = start + u64::from(edit.added);
        let (ref_start, ref_end) = (edit.start, edit.end());
        let length = self.reference.genome.records[self.record].length;
        if edit.added < edit.removed || ref_end < length {
            return self.add_shift(Shift { start, end, ref_start, ref_end }, haplotype, number);
        }
        // No base follows those that are inserted here, so they have the place of the record's last. The
        // second shift then passes over that place.
        let last = length - 1;
        let inserted = Shift { start, end, ref_start: ref_start.min(last), ref_end: last };
        self.add_shift(inserted, haplotype, number);
        self.add_shift(Shift { start: end, end, ref_start: last, ref_end }, haplotype, number);
    }

    fn add_shift(&mut self, mut shift: Shift, haplotype: usize, number: u32) {
        match self.progress[haplotype].last_shift {
            // Between regions only the sum of the shifts matters, so there they are joined.
            Some(last) if !self.is_wanted(last.ref_start, shift.ref_end) => {
                shift = Shift { start: last.start, ref_start: last.ref_start, ..shift };
            }
            last => {
                self.lists.extend(List::Shifts(haplotype).number(), last.as_slice());
                self.lists.extend(List::ShiftEdits(haplotype).number(), &[number]);
            }
        }
        self.progress[haplotype].last_shift = Some(shift);
    }
}
