//! The genome that variants are called against, and the parts of it whose variants are wanted.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Result, refuse};
use crate::genome::{Bed, Genome, Names, Region, RegionEdits, Source};
use crate::input::check_one_stdin;
use crate::message::{Named, Switch, message};

pub struct Reference {
    pub genome: Arc<Genome>,
    /// The regions, as their file lists them.
    pub bed: Option<Bed>,
    /// What a user should be told about the regions.
    pub warnings: Vec<String>,
    /// Whether alleles on records that the genome lacks are counted, and not refused.
    pub(super) skip_missing: bool,
    /// For each record that has any, the spans of its regions. They are in order, and do not overlap.
    regions: Option<HashMap<usize, Vec<Range<u64>>>>,
}

impl Reference {
    /// Refuses options that mean nothing for variants, and files that are missing. It reads none.
    pub fn check(source: &Source, vcf: &Path) -> Result<()> {
        // Here `skip_missing` has a use without regions.
        let region_edits = RegionEdits { skip_missing: false, ..source.region_edits };
        Source { region_edits, ..source.clone() }.check()?;
        if source.inputs.len() > 1 {
            return refuse("variants have one genome, which must be one file");
        }
        if source.window.is_some() || source.stranded || source.shard.is_some() {
            return refuse(message!(
                "{}, {} and {} do not go with variants",
                Named("window"),
                Switch("stranded"),
                Named("shard")
            ));
        }
        check_one_stdin(source.inputs.iter().chain(&source.regions).chain([&vcf.into()]))
    }

    /// `source` must have passed the [`check`](Self::check).
    pub fn open(source: &Source, threads: usize) -> Result<Self> {
        let genome = Genome::open(&source.inputs[0], source.skip_masked, threads)?;
        let read = |bed| Names::new([&*genome.records]).read_bed(bed, source.bed_options());
        let bed = source.regions.as_deref().map(read).transpose()?;
        let regions = bed.as_ref().map(|bed| merged(bed.regions.clone()));
        let warnings = bed.iter().flat_map(|bed| bed.warnings.clone()).collect();
        let skip_missing = source.region_edits.skip_missing;
        Ok(Self { genome: genome.into(), bed, regions, skip_missing, warnings })
    }

    /// All of a genome that is already open.
    #[cfg(feature = "python")]
    pub fn whole(genome: Arc<Genome>, skip_missing: bool) -> Self {
        Self { genome, bed: None, regions: None, skip_missing, warnings: Vec::new() }
    }

    /// Whether a change of this span is wanted: it touches a region, or none were given.
    pub fn wants(&self, record: usize, span: Range<u64>) -> bool {
        let Some(regions) = &self.regions else { return true };
        let Some(spans) = regions.get(&record) else { return false };
        let next = spans.get(spans.partition_point(|region| region.end <= span.start));
        next.is_some_and(|region| region.start < span.end)
    }
}

fn merged(mut regions: Vec<Region>) -> HashMap<usize, Vec<Range<u64>>> {
    regions.sort_by_key(|region| region.span.start);
    let mut by_record = HashMap::<usize, Vec<Range<u64>>>::new();
    for Region { record, span, .. } in regions {
        let spans = by_record.entry(record).or_default();
        match spans.last_mut() {
            Some(last) if span.start < last.end => last.end = last.end.max(span.end),
            _ => spans.push(span),
        }
    }
    by_record
}

/// The stretch of the genome that was read last.
#[derive(Default)]
pub(super) struct Stretch {
    record: usize,
    span: Range<u64>,
    codes: Vec<u8>,
}

impl Stretch {
    /// A read that begins within this distance after the last stretch takes this many more bases. So
    /// sorted variants share their reads, and the others read only what they need.
    const AHEAD: u64 = 1 << 12;

    pub fn read(&mut self, genome: &Genome, record: usize, span: Range<u64>) -> Result<&[u8]> {
        let is_later = record == self.record && span.start >= self.span.start;
        if !is_later || span.end > self.span.end {
            let follows = is_later && span.start < self.span.end + Self::AHEAD;
            let ahead = if follows { Self::AHEAD } else { 0 };
            let wanted = span.start..genome.records[record].length.min(span.end + ahead);
            self.span = 0..0;
            self.codes.clear();
            genome.read(record, wanted.clone(), false, &mut self.codes)?;
            self.record = record;
            self.span = wanted;
        }
        let first = (span.start - self.span.start) as usize;
        Ok(&self.codes[first..][..(span.end - span.start) as usize])
    }
}
