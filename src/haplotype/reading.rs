//! One pass through a VCF, which decides the edits of every haplotype.

use std::collections::HashMap;
use std::ops::Range;

use super::actions::{Action, Replacement, RowActions};
use super::cohort::{CalledRecord, CohortIndex, List, first_and_count};
use super::lists::ListWriter;
use super::{Cohort, Edit, Haplotypes, Samples, Unphased};
use crate::error::{Error, Result};
use crate::genome::{Names, Shift};
use crate::input::{self, text::excerpt};
use crate::interrupt;
use crate::message::Message;
use crate::vcf::{
    Block, Cause, Genotypes, Locator, Locus, Reference, Skipped, VcfReader, VcfRow, sample_names,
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

/// Where a haplotype stands on the current record.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The end of the REF that was applied last.
    applied_end: u64,
    last_was_longer: bool,
    last_was_unknown: bool,
    /// The last shift, which is not in its list yet.
    last_shift: Option<Shift>,
}

impl Progress {
    /// Whether an edit overlaps the one that was applied last.
    fn is_overlapped_by(&self, edit: &Edit) -> bool {
        // As in `bcftools consensus`, an indel may begin at the last base of the REF before it, since it
        // leaves that base alone. Two insertions at one place have no order, so it may not follow one.
        let is_anchored_indel = edit.lead > 0 && (edit.removed == 0 || edit.added == 0);
        let shared = u64::from(is_anchored_indel && !self.last_was_longer);
        edit.anchor() + shared < self.applied_end
    }
}

struct Reading<'a> {
    reference: &'a Reference,
    samples: &'a Samples,
    purpose: Purpose,
    index: CohortIndex,
    lists: ListWriter,
    skipped: Skipped,
    /// How many rows have no GT, and how many have one.
    rows_without_calls: u64,
    rows_with_calls: u64,
    edit_count: u32,
    code_count: u64,
    /// The current record, and the span of its last row's REF.
    record: usize,
    row_span: Range<u64>,
    /// Whether that row's bases may be read.
    row_is_wanted: bool,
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
            index: CohortIndex { samples, usual_ploidies, records: HashMap::new() },
            lists: ListWriter::new()?,
            skipped: Skipped::default(),
            rows_without_calls: 0,
            rows_with_calls: 0,
            edit_count: 0,
            code_count: 0,
            record: 0,
            row_span: 0..0,
            row_is_wanted: false,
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
        let mut warnings = reading.skipped.warnings(&origin);
        warnings.extend(reading.missing_calls(&label)?);
        let Reading { mut index, lists, .. } = reading;
        for ploidy in index.usual_ploidies.iter_mut().filter(|ploidy| **ploidy == 0) {
            *ploidy = 2;
        }
        Ok((Self { index, lists: lists.finish()? }, warnings))
    }
}

impl Reading<'_> {
    /// Warnings of rows and samples with no calls. A VCF with no GT at all is refused, since it would
    /// give the reference under each sample's name.
    fn missing_calls(&self, label: &str) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        match (self.rows_without_calls, self.rows_with_calls) {
            (0, _) => {}
            (_, 0) => {
                let fault =
                    format!("{label} has no GT in the FORMAT of any row, and so no haplotypes");
                return Err(Error::input(fault));
            }
            (rows, _) => {
                warnings.push(format!("skipped the rows with no GT, of which there are {rows}"))
            }
        }
        let CohortIndex { samples, usual_ploidies, records } = &self.index;
        let uncalled = samples.iter().zip(usual_ploidies).filter(|(_, ploidy)| **ploidy == 0);
        let uncalled = first_and_count(uncalled.map(|(name, _)| &**name), "or for");
        warnings.extend(uncalled.filter(|_| !records.is_empty()).map(|samples| {
            format!("the VCF has no call at all for {samples}, so no allele is applied")
        }));
        Ok(warnings)
    }

    /// `locus` is the row's place in the genome, or the cause for which it is left out.
    fn add_row(
        &mut self,
        row: &VcfRow,
        line: &[u8],
        number: u64,
        locus: Result<Locus, Cause>,
        sample_of_column: &[Option<usize>],
    ) -> Result<(), Message> {
        let genotypes = Genotypes::of(line)?;
        if genotypes.has_calls() {
            self.rows_with_calls += 1;
        } else {
            self.rows_without_calls += 1;
        }
        if let Ok(locus) = &locus {
            self.move_to(locus, row)?;
        }
        let located = locus.as_ref().map_err(|cause| *cause);
        let usable = if genotypes.passes { located } else { Err(Cause::Filtered) };
        let mut actions = RowActions::new(row, number, usable, self.samples)?;
        let mut dealt = Vec::new();
        genotypes.each(sample_of_column, |sample, call| {
            if let (Some(called), Ok(_)) = (&mut self.called, located) {
                called.ploidies[sample] = called.ploidies[sample].max(call.alleles.len() as u8);
            }
            if call.alleles.iter().all(|&allele| allele == 0) {
                return Ok(());
            }
            actions.deal(&self.index.samples[sample], &call, &mut dealt)?;
            if !call.is_phased && self.samples.unphased == Some(Unphased::Random) {
                self.avoid_overlaps(sample, &actions.actions, &mut dealt);
            }
            for (side, &action) in dealt.iter().enumerate() {
                match &mut actions.actions[action as usize] {
                    Action::Keep => {}
                    Action::Skip(cause) => self.skipped.count(*cause, number),
                    Action::Apply(replacement) => {
                        self.apply(self.index.number(sample, side), replacement)?
                    }
                }
            }
            Ok(())
        })
    }

    /// Turns the alleles that chance has dealt to a sample's haplotypes, until the fewest overlap an earlier
    /// one. Two that overlap cannot lie on one haplotype, so their phase is no matter of chance.
    fn avoid_overlaps(&self, sample: usize, actions: &[Action], dealt: &mut [u32]) {
        let overlaps = |side: usize, turn: usize| {
            let action = &actions[dealt[(side + turn) % dealt.len()] as usize];
            match (action, self.progress.get(self.index.number(sample, side))) {
                (Action::Apply(new), Some(progress)) => progress.is_overlapped_by(&new.edit),
                _ => false,
            }
        };
        let count = |&turn: &usize| (0..dealt.len()).filter(|&side| overlaps(side, turn)).count();
        let best_turn = (0..dealt.len()).min_by_key(count).unwrap_or(0);
        dealt.rotate_left(best_turn);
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
            let is_y = ["Y", "chrY"].contains(&row.sequence());
            let edits = self.edit_count..self.edit_count;
            self.called = Some(CalledRecord { edits, ploidies, is_y });
        } else if locus.span.start < self.row_span.start {
            return Err(unsorted(format!(
                "POS {} follows {}",
                row.position,
                self.row_span.start + 1
            )));
        }
        self.row_span = locus.span.clone();
        self.row_is_wanted = self.is_wanted(locus.span.start, locus.span.end);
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

    /// Whether any base may be read that lies in a span of the current record, or next to it.
    fn is_wanted(&self, start: u64, end: u64) -> bool {
        self.purpose != Purpose::Regions
            || self.reference.wants(self.record, start.saturating_sub(1)..end + 1)
    }

    /// Gives a haplotype an allele of the current row, unless it overlaps the one before.
    fn apply(&mut self, haplotype: usize, replacement: &mut Replacement) -> Result<(), String> {
        if haplotype >= self.progress.len() {
            self.progress.resize(haplotype + 1, Progress::default());
        }
        let progress = &mut self.progress[haplotype];
        let edit = replacement.edit;
        if progress.is_overlapped_by(&edit) {
            if let Some(mut rest) = replacement.unknown_from(progress.applied_end) {
                return self.apply(haplotype, &mut rest);
            }
            // Bases that are to be unknown, and are so already, lose nothing.
            if !(edit.makes_unknown() && progress.last_was_unknown) {
                self.skipped.count(Cause::Overlapping, edit.line);
            }
            return Ok(());
        }
        progress.applied_end = self.row_span.end;
        progress.last_was_unknown = edit.makes_unknown();
        progress.last_was_longer = edit.added > edit.removed;
        if self.row_is_wanted {
            let number = self.number_of(replacement)?;
            self.lists.extend(List::Carried(haplotype).number(), &[number]);
        }
        if edit.added != edit.removed && self.purpose != Purpose::Bases {
            let number = self.number_of(replacement)?;
            self.add_shifts_of(&edit, haplotype, number);
        }
        Ok(())
    }

    /// Its number among the cohort's edits, to which it is added at the first call.
    fn number_of(&mut self, replacement: &mut Replacement) -> Result<u32, String> {
        if let Some(number) = replacement.number {
            return Ok(number);
        }
        let edit = Edit { first_code: self.code_count, ..replacement.edit };
        self.lists.extend(List::Edits.number(), &[edit]);
        self.lists.extend(List::Codes.number(), &replacement.codes);
        self.code_count += replacement.codes.len() as u64;
        let number = *replacement.number.insert(self.edit_count);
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
