//! Each haplotype as a genome of its own, and all of them as one stream of sequences.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Cohort, Haplotypes, Purpose};
use crate::error::{Error, Result, refuse};
use crate::genome::{
    Genome, ReadCodes, ReadMeter, Record, Region, RegionSet, Regions, Sequences, Shifts,
    ShiftsByName, Source,
};
use crate::vcf::Reference;

/// After a read of this many bases, the genotypes that it used are let go.
const LONG_READ: u64 = 1 << 16;

/// The regions of a source, or its whole records, on each haplotype of a cohort.
pub struct PersonalGenomes {
    cohort: Cohort,
    reference: Arc<Genome>,
    skips_masked: bool,
    /// The records that are read, each with its number in the reference. One that the regions spell in
    /// two ways is here twice.
    records: Vec<(String, usize)>,
    /// Their spans are on the reference, and their records are those above.
    regions: Vec<Region>,
    region_names: Vec<String>,
    record_by_name: HashMap<String, usize>,
    sample_by_name: HashMap<String, usize>,
}

impl PersonalGenomes {
    /// Reads the VCF, and also gives the warnings.
    pub fn open(
        source: &Source,
        haplotypes: &Haplotypes,
        threads: usize,
    ) -> Result<(Arc<Self>, Vec<String>)> {
        let mut reference = Reference::open(source, threads)?;
        let (cohort, skipped) = Cohort::read(&reference, haplotypes, Purpose::Regions, threads)?;
        let genome = reference.genome;
        let (mut regions, region_names) = match reference.bed {
            Some(bed) => (bed.regions, bed.names),
            None => {
                let lengths = genome.records.iter().map(|record| record.length).enumerate();
                (lengths.map(|(record, length)| Region::whole(record, length)).collect(), vec![])
            }
        };
        let mut records = Vec::new();
        let mut record_by_name = HashMap::new();
        for region in &mut regions {
            let name = region.name(&genome.records);
            let known = *record_by_name.entry(name.clone()).or_insert(records.len());
            if known == records.len() {
                records.push((name, region.record));
            } else if records[known].1 != region.record {
                return Err(Error::input(format!(
                    "{}: several records are named {name}",
                    genome.label
                )));
            }
            *region = Region { record: known, spelling: None, ..region.clone() };
        }
        reference.warnings.extend(skipped);
        reference.warnings.extend(cohort.uncalled(records.iter().map(|(name, at)| (*at, &**name))));
        let genomes = Self {
            sample_by_name: cohort.samples().iter().cloned().zip(0..).collect(),
            cohort,
            reference: genome,
            skips_masked: source.skip_masked,
            records,
            regions,
            region_names,
            record_by_name,
        };
        Ok((genomes.into(), reference.warnings))
    }

    pub fn samples(&self) -> &[String] {
        self.cohort.samples()
    }

    /// For each sample, each of its haplotypes, and on that each region.
    pub fn sequences(self: &Arc<Self>) -> (Box<dyn Sequences>, ReadMeter) {
        let mut bases_on_record = vec![0; self.records.len()];
        for region in &self.regions {
            bases_on_record[region.record] += region.len();
        }
        let mut bases = 0;
        let mut sides = Vec::new();
        for sample in 0..self.samples().len() {
            let ploidies =
                self.records.iter().map(|&(_, record)| self.cohort.ploidy(sample, record));
            let copies = ploidies.clone().zip(&bases_on_record);
            bases += copies.map(|(ploidy, bases)| ploidy as u64 * bases).sum::<u64>();
            sides.extend((0..ploidies.max().unwrap_or(0)).map(|side| (sample, side)));
        }
        // Regions count their progress as a 2bit file does.
        let (mut meter, taken) = ReadMeter::of_bytes(Some(bases / 4));
        meter.expected_bases = bases as usize;
        meter.has_no_regions = self.regions.is_empty() || sides.is_empty();
        let all = self.clone();
        let sets = sides.into_iter().map(move |(sample, side)| all.regions_of(sample, side));
        (Box::new(Regions::of_sets(sets, taken)), meter)
    }

    /// One haplotype as a genome, and the stretches of it that the regions map to.
    fn regions_of(self: &Arc<Self>, sample: usize, side: usize) -> RegionSet {
        let label = format!("{}#{}", self.samples()[sample], side + 1);
        let mut records = Vec::new();
        let mut shifts = Vec::new();
        for &(ref name, record) in &self.records {
            let of_record = self.cohort.shifts(sample, side, record);
            let length = of_record.bases_before(self.reference.records[record].length);
            records.push(Record::new(format!("{label}#{name}"), length));
            shifts.push((side < self.cohort.ploidy(sample, record)).then_some(of_record));
        }
        let mut regions = Vec::new();
        let mut names = Vec::new();
        for (index, region) in self.regions.iter().enumerate() {
            let Some(shifts) = &shifts[region.record] else { continue };
            let span = shifts.bases_before(region.span.start)..shifts.bases_before(region.span.end);
            regions.push(Region { span, ..region.clone() });
            names.extend(self.region_names.get(index).cloned());
        }
        self.cohort.lists.release();
        (Genome::derived(label, records, Side { all: self.clone(), sample, side }), regions, names)
    }
}

impl ShiftsByName for PersonalGenomes {
    fn shifts(&self, name: &str) -> Result<Shifts<'_>> {
        // The names of a sample and of a record may have a `#` of their own.
        let found = name.match_indices('#').find_map(|(at, _)| {
            let sample = *self.sample_by_name.get(&name[..at])?;
            let (number, record) = name[at + 1..].split_once('#')?;
            let side = number.parse::<usize>().ok()?.checked_sub(1)?;
            Some(self.cohort.shifts(
                sample,
                side,
                self.records[*self.record_by_name.get(record)?].1,
            ))
        });
        found.map_or_else(|| refuse(format!("no haplotype is named {name}")), Ok)
    }
}

/// One haplotype of one sample.
struct Side {
    all: Arc<PersonalGenomes>,
    sample: usize,
    side: usize,
}

impl ReadCodes for Side {
    fn read(&self, record: usize, span: Range<u64>, codes: &mut Vec<u8>) -> Result<()> {
        if span.is_empty() {
            return Ok(());
        }
        let PersonalGenomes { cohort, reference, skips_masked, records, .. } = &*self.all;
        let (_, record) = records[record];
        let mut shifts = cohort.shifts(self.sample, self.side, record);
        let places = shifts.reference_span(span.clone());
        // A span may begin among inserted bases, which all have one place.
        let first = shifts.bases_before(places.start);
        let before = codes.len();
        let haplotype = cohort.haplotype(self.sample, self.side, record);
        haplotype.read(reference, *skips_masked, places, span.end - first, codes)?;
        codes.drain(before..before + (span.start - first) as usize);
        if span.end - span.start >= LONG_READ {
            cohort.lists.release();
        }
        Ok(())
    }
}
