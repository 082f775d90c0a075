//! From lines of VCF to a batch of alleles, each with the bases around its change.

use std::ops::Range;

use super::change::Change;
use super::reference::Stretch;
use super::row::{Alternate, VcfRow};
use super::skipped::Cause;
use super::{Block, MAX_CHANGE, Origin, Reference, Skipped};
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::genome::{Genome, Names};
use crate::input::text::excerpt;
use crate::message::{Setting, Switch, message};

/// The bases around a change, on one allele. Both are ranges of a batch's codes.
#[derive(Clone)]
pub struct Context {
    pub codes: Range<usize>,
    pub changed: Range<usize>,
}

/// One ALT of one row.
pub struct Allele {
    /// The index of its line in the block.
    pub line: usize,
    /// The row's POS.
    pub position: u64,
    /// The row's CHROM, ID and REF, and this ALT, as ranges of the batch's text.
    columns: [Range<usize>; 4],
    /// The coordinate of the first base of both contexts.
    pub origin: u64,
    /// As the reference has them, and as this allele leaves them.
    pub contexts: [Context; 2],
}

/// Alleles in the order of their file.
#[derive(Default)]
pub struct Alleles {
    pub all: Vec<Allele>,
    /// The contexts, end to end, with an unknown base after each.
    pub codes: Vec<u8>,
    text: String,
}

impl Alleles {
    pub fn clear(&mut self) {
        self.all.clear();
        self.codes.clear();
        self.text.clear();
    }

    /// An allele's CHROM, ID, REF and ALT, as the file spells them.
    pub fn columns(&self, allele: &Allele) -> [&str; 4] {
        allele.columns.clone().map(|range| &self.text[range])
    }

    fn keep_text(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    /// Adds the two contexts of a change to `codes`, which reach over the range `around`.
    fn add_contexts(
        &mut self,
        codes: &[u8],
        change: &Change,
        around: Range<usize>,
    ) -> [Context; 2] {
        let before = change.span.start - around.start;
        let lengths = change.lengths();
        [0, 1].map(|side| {
            let first = self.codes.len();
            match side {
                0 => self.codes.extend_from_slice(&codes[around.clone()]),
                _ => change.append_edited(codes, around.clone(), &mut self.codes),
            }
            let codes = first..self.codes.len();
            self.codes.push(UNKNOWN);
            Context { codes, changed: first + before..first + before + lengths[side] }
        })
    }
}

/// What one thread reads alleles with.
pub struct AlleleReader<'a> {
    reference: &'a Reference,
    names: &'a Names<'a>,
    origin: &'a Origin,
    /// The bases that a context has on either side of its change, unless the record ends first.
    flank: usize,
    pub skip_mismatches: bool,
    pub skipped: Skipped,
    row: VcfRow,
    /// The last CHROM that was looked up, and its record if the genome has one.
    last_record: Option<(String, Option<usize>)>,
    alternate_codes: Vec<u8>,
    stretch: Stretch,
}

impl<'a> AlleleReader<'a> {
    /// `names` are those of the reference's genome.
    pub fn new(
        reference: &'a Reference,
        names: &'a Names<'a>,
        origin: &'a Origin,
        flank: usize,
    ) -> Self {
        Self {
            reference,
            names,
            origin,
            flank,
            skip_mismatches: false,
            skipped: Skipped::default(),
            row: VcfRow::default(),
            last_record: None,
            alternate_codes: Vec::new(),
            stretch: Stretch::default(),
        }
    }

    /// Adds the alleles of one of a block's lines, and counts those that are skipped.
    pub fn read(&mut self, block: &Block, line: usize, alleles: &mut Alleles) -> Result<()> {
        // The row is taken out, so that its texts can be borrowed while this reader changes.
        let mut row = std::mem::take(&mut self.row);
        let number = block.number(line);
        row.parse(block.line(line)).map_err(|cause| self.origin.fault(number, cause))?;
        let [id, alternates] = row.id_and_alternates();
        for alternate in alternates.split(',') {
            let kind = Alternate::parse(alternate, row.reference(), &mut self.alternate_codes);
            let placed = match kind.map_err(|cause| self.origin.fault(number, cause))? {
                Alternate::Absent => continue,
                Alternate::Symbolic => Placed::Skipped(Cause::Symbolic),
                Alternate::Ambiguous => Placed::Skipped(Cause::Ambiguous),
                Alternate::ArrayIndel => Placed::Skipped(Cause::ArrayIndel),
                Alternate::Bases => self.place(&row, number, alleles)?,
            };
            match placed {
                Placed::Skipped(cause) => self.skipped.count(cause, number),
                Placed::Unwanted => {}
                Placed::At { origin, contexts } => {
                    let texts = [row.sequence(), id, row.reference(), alternate];
                    let columns = texts.map(|text| alleles.keep_text(text));
                    let position = row.position;
                    alleles.all.push(Allele { line, position, columns, origin, contexts });
                }
            }
        }
        self.row = row;
        Ok(())
    }

    /// Finds the change that the current ALT makes, and adds its contexts.
    fn place(&mut self, row: &VcfRow, number: u64, alleles: &mut Alleles) -> Result<Placed> {
        /// Few insertions and deletions can move further than this.
        const USUAL_REACH: usize = 64;
        let genome = &self.reference.genome;
        let Some(record) = self.find_record(row.sequence(), number)? else {
            return Ok(Placed::Skipped(Cause::MissingRecord));
        };
        let length = genome.records[record].length;
        let Some(spelt) = span_of(row).filter(|span| span.end <= length) else {
            let found = format!("it lies outside {}, which has {length} bases", row.sequence());
            return self.mismatch(row, number, &found);
        };
        for reach in [USUAL_REACH, MAX_CHANGE + 1] {
            let margin = (reach + self.flank) as u64;
            let read = spelt.start.saturating_sub(margin)..length.min(spelt.end + margin);
            let codes = self.stretch.read(genome, record, read.clone())?;
            let start = (spelt.start - read.start) as usize;
            let found = &codes[start..][..row.reference_codes.len()];
            if contradicts(found, &row.reference_codes) {
                let letters = excerpt(&String::from_utf8_lossy(&dna::letters(found)));
                return self.mismatch(row, number, &format!("the genome has {letters}"));
            }
            if self.alternate_codes == row.reference_codes {
                return Ok(Placed::Skipped(Cause::Unchanged));
            }
            let change = Change::new(codes, start, &row.reference_codes, &self.alternate_codes);
            let Range { start: first, end: last } = change.span;
            if first + reach <= start || last >= start + found.len() + reach {
                continue;
            }
            if !self.reference.wants(record, read.start + first as u64..read.start + last as u64) {
                return Ok(Placed::Unwanted);
            }
            if change.lengths().iter().any(|&length| length > MAX_CHANGE) {
                break;
            }
            let around = first.saturating_sub(self.flank)..codes.len().min(last + self.flank);
            let origin = read.start + around.start as u64;
            let contexts = alleles.add_contexts(codes, &change, around);
            return Ok(Placed::At { origin, contexts });
        }
        Ok(Placed::Skipped(Cause::TooLong))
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

    fn mismatch(&self, row: &VcfRow, number: u64, found: &str) -> Result<Placed> {
        if self.skip_mismatches {
            return Ok(Placed::Skipped(Cause::Mismatch));
        }
        let Genome { label, .. } = &self.reference.genome;
        let cause = format!(
            "REF is {} at {}:{}, but {found}; is {label} the wrong assembly?",
            excerpt(row.reference()),
            row.sequence(),
            row.position,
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

/// What became of an ALT.
enum Placed {
    At {
        origin: u64,
        contexts: [Context; 2],
    },
    Skipped(Cause),
    /// It touches none of the regions.
    Unwanted,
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
