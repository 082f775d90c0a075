//! Finding a row in the genome, and holding its REF against the bases there.

use std::ops::Range;

use super::reference::Stretch;
use super::row::VcfRow;
use super::skipped::Cause;
use super::{Origin, Reference};
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::genome::Names;
use crate::input::text::excerpt;
use crate::message::{Setting, Switch, message};

/// Where a row's REF lies.
pub struct Locus {
    pub record: usize,
    pub span: Range<u64>,
}

pub struct Locator<'a> {
    pub reference: &'a Reference,
    names: &'a Names<'a>,
    pub origin: &'a Origin,
    pub skip_mismatches: bool,
    /// The last CHROM that was looked up, and its record if the genome has one.
    last_record: Option<(String, Option<usize>)>,
    stretch: Stretch,
}

impl<'a> Locator<'a> {
    /// `names` are those of the reference's genome.
    pub fn new(reference: &'a Reference, names: &'a Names<'a>, origin: &'a Origin) -> Self {
        let stretch = Stretch::default();
        Self { reference, names, origin, skip_mismatches: false, last_record: None, stretch }
    }

    /// A row that does not fit the genome is an error, unless a setting leaves it out. Then this gives
    /// the cause. The `margin` of bases on either side is read too, for a later [`read`](Self::read).
    pub fn locate(
        &mut self,
        row: &VcfRow,
        number: u64,
        margin: u64,
    ) -> Result<Result<Locus, Cause>> {
        let Some(record) = self.find_record(row.sequence(), number)? else {
            return Ok(Err(Cause::MissingRecord));
        };
        let length = self.reference.genome.records[record].length;
        let Some(span) = span_of(row).filter(|span| span.end <= length) else {
            let found = format!("it lies outside {}, which has {length} bases", row.sequence());
            return self.mismatch(row, number, &found).map(Err);
        };
        let first = span.start.saturating_sub(margin);
        let codes = self.read(record, first..length.min(span.end + margin))?;
        let found = &codes[(span.start - first) as usize..][..row.reference_codes.len()];
        if contradicts(found, &row.reference_codes) {
            let letters = excerpt(&String::from_utf8_lossy(&dna::letters(found)));
            return self.mismatch(row, number, &format!("the genome has {letters}")).map(Err);
        }
        Ok(Ok(Locus { record, span }))
    }

    pub fn read(&mut self, record: usize, span: Range<u64>) -> Result<&[u8]> {
        self.stretch.read(&self.reference.genome, record, span)
    }

    /// There is none if the genome lacks it, and that is allowed.
    fn find_record(&mut self, name: &str, number: u64) -> Result<Option<usize>> {
        if let Some((last, record)) = &self.last_record
            && last == name
        {
            return Ok(*record);
        }
        let record = match self.names.region(name, None, false) {
            Ok(region) => Some(region.record),
            Err(cause) if self.names.has(name) => return Err(self.origin.fault(number, cause)),
            Err(_) if self.reference.skip_missing => None,
            Err(cause) => return Err(self.skippable(number, cause, Switch("skip_missing"))),
        };
        self.last_record = Some((name.into(), record));
        Ok(record)
    }

    fn mismatch(&self, row: &VcfRow, number: u64, found: &str) -> Result<Cause> {
        if self.skip_mismatches {
            return Ok(Cause::Mismatch);
        }
        let cause = format!(
            "REF is {} at {}:{}, but {found}; is {} the wrong assembly?",
            excerpt(row.reference()),
            row.sequence(),
            row.position,
            self.reference.genome.label,
        );
        Err(self.skippable(number, cause, Switch("skip_mismatches")))
    }

    /// The error for a row that the setting `skip` would leave out.
    fn skippable(&self, number: u64, cause: String, skip: Setting) -> Error {
        match self.origin {
            Origin::Typed(_) => self.origin.fault(number, cause),
            _ => self.origin.fault(number, message!("{} ({} leaves such rows out)", cause, skip)),
        }
    }
}

/// The span of a row's REF. There is none at a telomere.
fn span_of(row: &VcfRow) -> Option<Range<u64>> {
    let start = row.position.checked_sub(1)?;
    Some(start..start.checked_add(row.reference_codes.len() as u64)?)
}

/// An unknown base may be any, so it contradicts none.
fn contradicts(genome: &[u8], reference: &[u8]) -> bool {
    genome.iter().zip(reference).any(|(&a, &b)| a != b && a != UNKNOWN && b != UNKNOWN)
}
