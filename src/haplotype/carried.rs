//! The alleles of a VCF, each on the haplotypes that carry it, among its neighbours there.

use super::{Cohort, Edit, Haplotype};
use crate::dna::UNKNOWN;
use crate::error::{Error, Result};
use crate::genome::{Names, Region, Shifts};
use crate::vcf::{AlleleName, Alleles, Block, Cause, Change, Reference, Skipped, VcfRow};

/// What one thread reads such alleles with. It takes the lines that the cohort was read from, so these
/// have been checked, and the alleles that no haplotype could take have been counted.
pub struct CarriedReader<'a> {
    pub cohort: &'a Cohort,
    pub reference: &'a Reference,
    /// Those of the reference's genome.
    pub names: &'a Names<'a>,
    pub skips_masked: bool,
    /// The bases that a context has on either side of its change, unless the record ends first.
    pub flank: usize,
}

/// One haplotype's copy of an allele.
struct Carried<'a> {
    haplotype: Haplotype<'a>,
    shifts: Shifts<'a>,
    /// The place of its edit among the haplotype's.
    index: usize,
}

/// A stretch of a haplotype, as it would be without one of its edits.
struct Unedited {
    codes: Vec<u8>,
    /// The coordinate of the first code, on the haplotype.
    start: u64,
    /// The number of codes before the edit.
    before: usize,
}

impl CarriedReader<'_> {
    /// Adds the alleles of one of a block's lines: by ALT, then by sample, then by haplotype.
    pub fn read(
        &self,
        block: &Block,
        line: usize,
        alleles: &mut Alleles,
        skipped: &mut Skipped,
    ) -> Result<()> {
        let number = block.number(line);
        let mut row = VcfRow::default();
        row.parse(block.line(line)).map_err(Error::input)?;
        let Ok(Region { record, .. }) = self.names.region(row.sequence(), None, false) else {
            return Ok(());
        };
        let [_, alternates] = row.id_and_alternates();
        for (alternate, alternate_number) in alternates.split(',').zip(1..) {
            for (sample, sample_name) in self.cohort.samples().iter().enumerate() {
                for side in 0..self.cohort.ploidy(sample, record) {
                    let haplotype = self.cohort.haplotype(sample, side, record);
                    let Some(index) = haplotype.find(number, alternate_number) else { continue };
                    let shifts = self.cohort.shifts(sample, side, record);
                    let carrier = Some((&**sample_name, side + 1));
                    let name = AlleleName { line, row: &row, alternate, carrier };
                    if let Some(cause) =
                        self.place(name, Carried { haplotype, shifts, index }, alleles)?
                    {
                        skipped.count(cause, number);
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds an allele, unless it touches none of the regions. If it is skipped, this gives the cause.
    fn place(
        &self,
        name: AlleleName,
        mut carried: Carried,
        alleles: &mut Alleles,
    ) -> Result<Option<Cause>> {
        let haplotype = carried.haplotype;
        let edit = &haplotype.edits[haplotype.carried[carried.index] as usize];
        let added = haplotype.added_codes(edit);
        if added.contains(&UNKNOWN) {
            return Ok(Some(Cause::Ambiguous));
        }
        for reach in Change::REACHES {
            let margin = (reach + self.flank) as u64;
            let Unedited { codes, start, before } = self.unedited(&mut carried, edit, margin)?;
            let removed = before..before + edit.removed as usize;
            let change = Change::new(&codes, before, &codes[removed.clone()], added);
            if !change.stays_within(reach, removed) {
                continue;
            }
            let [first, last] = [change.span.start, change.span.end]
                .map(|index| (edit.start + index as u64).saturating_sub(before as u64));
            if !self.reference.wants(haplotype.record, first..last) {
                return Ok(None);
            }
            if change.is_too_long() {
                break;
            }
            alleles.add(name, &codes, start, &change, self.flank);
            return Ok(None);
        }
        Ok(Some(Cause::TooLong))
    }

    /// The bases that an edit removes, with at least `margin` on either side unless the record ends first.
    fn unedited(&self, carried: &mut Carried, edit: &Edit, margin: u64) -> Result<Unedited> {
        let Carried { haplotype, ref mut shifts, index } = *carried;
        let genome = &*self.reference.genome;
        let length = genome.records[haplotype.record].length;
        let first_place =
            match shifts.bases_before(edit.start.saturating_sub(1)).saturating_sub(margin) {
                0 => 0,
                base => shifts.place(base),
            };
        let earlier = Haplotype { carried: &haplotype.carried[..index], ..haplotype };
        let later = Haplotype { carried: &haplotype.carried[index + 1..], ..haplotype };
        let mut codes = Vec::new();
        // Bases that are inserted just before the edit have the place of its start. So that place is read
        // too, and the reference's own base there is taken off again.
        let places = first_place..length.min(edit.start + 1);
        earlier.read(genome, self.skips_masked, places, u64::MAX, &mut codes)?;
        codes.pop_if(|_| edit.start < length);
        let before = codes.len();
        let rest = u64::from(edit.removed) + margin;
        later.read(genome, self.skips_masked, edit.start..length, rest, &mut codes)?;
        Ok(Unedited { codes, start: shifts.bases_before(first_place), before })
    }
}
