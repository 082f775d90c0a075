//! From lines of VCF to a batch of alleles, each with the bases around its change.

use std::ops::Range;

use super::change::Change;
use super::row::{Alternate, VcfRow};
use super::skipped::Cause;
use super::{Block, Locator, Locus, MAX_CHANGE, Origin, Reference, Skipped};
use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::genome::Names;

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
    pub locator: Locator<'a>,
    /// The bases that a context has on either side of its change, unless the record ends first.
    flank: usize,
    pub skipped: Skipped,
    row: VcfRow,
    alternate_codes: Vec<u8>,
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
            locator: Locator::new(reference, names, origin),
            flank,
            skipped: Skipped::default(),
            row: VcfRow::default(),
            alternate_codes: Vec::new(),
        }
    }

    /// Adds the alleles of one of a block's lines, and counts those that are skipped.
    pub fn read(&mut self, block: &Block, line: usize, alleles: &mut Alleles) -> Result<()> {
        // The row is taken out, so that its texts can be borrowed while this reader changes.
        let mut row = std::mem::take(&mut self.row);
        let number = block.number(line);
        let origin = self.locator.origin;
        row.parse(block.line(line)).map_err(|cause| origin.fault(number, cause))?;
        let [id, alternates] = row.id_and_alternates();
        for alternate in alternates.split(',') {
            let kind = Alternate::parse(alternate, row.reference(), &mut self.alternate_codes);
            let placed = match kind.map_err(|cause| origin.fault(number, cause))? {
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
        let margin = |reach: usize| (reach + self.flank) as u64;
        let Locus { record, span: spelt } =
            match self.locator.locate(row, number, margin(USUAL_REACH))? {
                Ok(locus) => locus,
                Err(cause) => return Ok(Placed::Skipped(cause)),
            };
        if self.alternate_codes == row.reference_codes {
            return Ok(Placed::Skipped(Cause::Unchanged));
        }
        let reference = self.locator.reference;
        let length = reference.genome.records[record].length;
        for reach in [USUAL_REACH, MAX_CHANGE + 1] {
            let read =
                spelt.start.saturating_sub(margin(reach))..length.min(spelt.end + margin(reach));
            let codes = self.locator.read(record, read.clone())?;
            let start = (spelt.start - read.start) as usize;
            let change = Change::new(codes, start, &row.reference_codes, &self.alternate_codes);
            let Range { start: first, end: last } = change.span;
            if first + reach <= start || last >= start + row.reference_codes.len() + reach {
                continue;
            }
            if !reference.wants(record, read.start + first as u64..read.start + last as u64) {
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
