//! From lines of VCF to a batch of alleles, each with the bases around its change.

use std::ops::Range;

use super::change::Change;
use super::row::{Alternate, VcfRow};
use super::skipped::Cause;
use super::{Block, Locator, Locus, Origin, Reference, Skipped};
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
    /// If it is put on a haplotype: the sample's name, as such a range, and the haplotype's number.
    carrier: Option<(Range<usize>, usize)>,
    /// The coordinate of the first base of both contexts.
    pub origin: u64,
    /// As the reference or the haplotype has them without this allele, and as this allele leaves them.
    pub contexts: [Context; 2],
}

/// Which allele is meant.
#[derive(Clone, Copy)]
pub struct AlleleName<'a> {
    /// The index of its line in the block.
    pub line: usize,
    pub row: &'a VcfRow,
    pub alternate: &'a str,
    /// A sample, and the number of one of its haplotypes, from 1.
    pub carrier: Option<(&'a str, usize)>,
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

    /// The sample and the number of the haplotype that an allele is put on, if it is.
    pub fn carrier(&self, allele: &Allele) -> Option<(&str, usize)> {
        allele.carrier.clone().map(|(sample, haplotype)| (&self.text[sample], haplotype))
    }

    /// Adds an allele that makes a change to `codes`, which begin at the coordinate `start`. Its contexts
    /// have `flank` bases on either side of the change, unless the codes end first.
    pub fn add(
        &mut self,
        name: AlleleName,
        codes: &[u8],
        start: u64,
        change: &Change,
        flank: usize,
    ) {
        let AlleleName { line, row, alternate, carrier } = name;
        let around =
            change.span.start.saturating_sub(flank)..codes.len().min(change.span.end + flank);
        let [id, _] = row.id_and_alternates();
        let allele = Allele {
            line,
            position: row.position,
            columns: [row.sequence(), id, row.reference(), alternate]
                .map(|text| self.keep_text(text)),
            carrier: carrier.map(|(sample, haplotype)| (self.keep_text(sample), haplotype)),
            origin: start + around.start as u64,
            contexts: self.add_contexts(codes, change, around),
        };
        self.all.push(allele);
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
        let [_, alternates] = row.id_and_alternates();
        for alternate in alternates.split(',') {
            let kind = Alternate::parse(alternate, row.reference(), &mut self.alternate_codes);
            let name = AlleleName { line, row: &row, alternate, carrier: None };
            let skipped = match kind.map_err(|cause| origin.fault(number, cause))? {
                Alternate::Absent => None,
                Alternate::Symbolic => Some(Cause::Symbolic),
                Alternate::Ambiguous => Some(Cause::Ambiguous),
                Alternate::ArrayIndel => Some(Cause::ArrayIndel),
                Alternate::Bases => self.place(name, number, alleles)?,
            };
            if let Some(cause) = skipped {
                self.skipped.count(cause, number);
            }
        }
        self.row = row;
        Ok(())
    }

    /// Adds the current ALT, unless it touches none of the regions. If it is skipped, this gives the cause.
    fn place(
        &mut self,
        name: AlleleName,
        number: u64,
        alleles: &mut Alleles,
    ) -> Result<Option<Cause>> {
        let row = name.row;
        let margin = |reach: usize| (reach + self.flank) as u64;
        let Locus { record, span: spelt } =
            match self.locator.locate(row, number, margin(Change::REACHES[0]))? {
                Ok(locus) => locus,
                Err(cause) => return Ok(Some(cause)),
            };
        if self.alternate_codes == row.reference_codes {
            return Ok(Some(Cause::Unchanged));
        }
        let reference = self.locator.reference;
        let length = reference.genome.records[record].length;
        for reach in Change::REACHES {
            let read =
                spelt.start.saturating_sub(margin(reach))..length.min(spelt.end + margin(reach));
            let codes = self.locator.read(record, read.clone())?;
            let start = (spelt.start - read.start) as usize;
            let change = Change::new(codes, start, &row.reference_codes, &self.alternate_codes);
            if !change.stays_within(reach, start..start + row.reference_codes.len()) {
                continue;
            }
            let Range { start: first, end: last } = change.span;
            if !reference.wants(record, read.start + first as u64..read.start + last as u64) {
                return Ok(None);
            }
            if change.is_too_long() {
                break;
            }
            alleles.add(name, codes, read.start, &change, self.flank);
            return Ok(None);
        }
        Ok(Some(Cause::TooLong))
    }
}
