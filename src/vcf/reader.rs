//! A VCF or BCF file, or a list of variants, as a header and blocks of lines.

use std::ops::Range;
use std::path::Path;

use super::Origin;
use super::bcf::{self, Bcf};
use super::list::ListForm;
use crate::error::{Error, Result};
use crate::genome::{Lines, ReadMeter};
use crate::input::{self, text};
use crate::threads::Threads;

/// The columns that say what a variant is: CHROM, POS, ID, REF and ALT.
pub(super) const VARIANT_COLUMNS: usize = 5;
/// Every row also has QUAL, FILTER and INFO.
const REQUIRED_COLUMNS: usize = 8;
/// A block ends early once it has this much text.
const MAX_BLOCK: usize = 8 << 20;
const MAX_HEADER: usize = 1 << 28;

/// Rows of a file, as VCF spells them.
#[derive(Default)]
pub struct Block {
    text: Vec<u8>,
    /// Each line's number in its file, and its range of the text.
    lines: Vec<(u64, Range<usize>)>,
}

impl Block {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// A line, without its ending.
    pub fn line(&self, index: usize) -> &[u8] {
        &self.text[self.lines[index].1.clone()]
    }

    pub fn number(&self, index: usize) -> u64 {
        self.lines[index].0
    }

    pub fn push(&mut self, number: u64, line: &[u8]) {
        self.lines.push((number, self.text.len()..self.text.len() + line.len()));
        self.text.extend_from_slice(line);
    }
}

enum Rows {
    Vcf(Lines),
    /// With its first row, if that had to be read to tell the form.
    List(Lines, ListForm, Option<String>),
    Bcf(Box<Bcf>),
}

pub struct VcfReader {
    pub origin: Origin,
    /// The header's lines. The last one names the columns.
    pub header: Vec<Vec<u8>>,
    rows: Rows,
    whole_lines: bool,
}

impl VcfReader {
    /// `-` is standard input. Without `whole_lines`, a line ends after its ALT, and the samples are
    /// neither parsed nor copied.
    pub fn open(path: &Path, whole_lines: bool, threads: usize) -> Result<(Self, ReadMeter)> {
        let label = input::label(path);
        let (meter, taken) = ReadMeter::of_file(path)?;
        let bytes = input::open(path, taken, threads)?;
        let mut lines = Lines::new(label.clone(), bytes, Threads::new(threads)?.into());
        let reader = if lines.peek(bcf::MAGIC.len())? == bcf::MAGIC {
            let (bcf, header) = Bcf::open(lines)?;
            Self { origin: Origin::Bcf(label), header, rows: Rows::Bcf(bcf.into()), whole_lines }
        } else {
            let (header, rows) = read_header(lines)?;
            Self { origin: Origin::Vcf(label), header, rows, whole_lines }
        };
        Ok((reader, meter))
    }

    /// Replaces the block's lines by up to `most` more, and tells whether the file may go on. After an
    /// error, the block has the lines that came before it.
    pub fn read(&mut self, most: usize, block: &mut Block) -> Result<bool> {
        block.text.clear();
        block.lines.clear();
        while block.len() < most && block.text.len() < MAX_BLOCK {
            let start = block.text.len();
            let number = match &mut self.rows {
                Rows::Vcf(lines) => append_line(lines, self.whole_lines, &mut block.text)?,
                Rows::List(lines, form, first) => {
                    append_listed(lines, *form, first.take(), &mut block.text)?
                }
                Rows::Bcf(bcf) => bcf.append_line(self.whole_lines, &mut block.text)?,
            };
            let Some(number) = number else { return Ok(false) };
            block.lines.push((number, start..block.text.len()));
        }
        Ok(true)
    }
}

/// The header is kept as text and never parsed. No allele depends on it, and many files in use break
/// its rules.
fn read_header(mut lines: Lines) -> Result<(Vec<Vec<u8>>, Rows)> {
    let mut header: Vec<Vec<u8>> = Vec::new();
    let mut bytes = 0;
    while let Some(line) = lines.next()? {
        let decoded = String::from_utf8_lossy(line).into_owned();
        if text::is_empty_row(&decoded) {
            continue;
        }
        if line.starts_with(b">") {
            return Err(lines.fault("this is FASTA, not VCF; the genome comes first"));
        }
        bytes += line.len();
        if line.starts_with(b"#") && bytes <= MAX_HEADER {
            header.push(line.to_vec());
            if !line.starts_with(b"#CHROM") {
                continue;
            }
            if decoded.split_whitespace().count() >= REQUIRED_COLUMNS {
                return Ok((header, Rows::Vcf(lines)));
            }
        }
        let has_lost_a_line = header.last().is_some_and(|last| last.starts_with(b"##"));
        let Some((form, is_header)) = ListForm::of(&decoded).filter(|_| !has_lost_a_line) else {
            return Err(lines.fault(format!(
                "expected a VCF's header, which ends with a #CHROM line, or a list of variants such \
                 as 'chr20 1001 rs1 A G' or 20-1001-A-G, but found '{}'",
                text::excerpt(&decoded)
            )));
        };
        let rows = Rows::List(lines, form, (!is_header).then_some(decoded));
        return Ok((vec![ListForm::HEADER.into()], rows));
    }
    Err(Error::input(format!("{}: not a whole VCF, since it has no #CHROM line", lines.label)))
}

/// Appends the next row of a list, which may have been read as `first`, and returns its number.
fn append_listed(
    lines: &mut Lines,
    form: ListForm,
    first: Option<String>,
    text: &mut Vec<u8>,
) -> Result<Option<u64>> {
    let mut line = first.unwrap_or_default();
    while text::is_empty_row(&line) || line.starts_with('#') {
        let Some(next) = lines.next()? else { return Ok(None) };
        line = String::from_utf8_lossy(next).into_owned();
    }
    text.extend(form.variant_columns(&line).map_err(|cause| lines.fault(cause))?.bytes());
    text.extend(b"\t.\t.\t.");
    Ok(Some(lines.number))
}

/// Appends the next line that is not blank, and returns its number.
fn append_line(lines: &mut Lines, whole: bool, text: &mut Vec<u8>) -> Result<Option<u64>> {
    loop {
        let Some(line) = lines.next()? else { return Ok(None) };
        if line.is_empty() {
            continue;
        }
        if line.starts_with(b"#") {
            return Err(lines.fault("a header line among the rows; were two files joined?"));
        }
        let mut tabs = memchr::memchr_iter(b'\t', line);
        let variant_end = tabs.nth(VARIANT_COLUMNS - 1);
        let last_tab = tabs.nth(REQUIRED_COLUMNS - VARIANT_COLUMNS - 2);
        let (Some(variant_end), Some(_)) = (variant_end, last_tab) else {
            let columns = 1 + memchr::memchr_iter(b'\t', line).count();
            return Err(lines.fault(format!(
                "a row has at least {REQUIRED_COLUMNS} columns with tabs between, but this has {columns}"
            )));
        };
        text.extend_from_slice(if whole { line } else { &line[..variant_end] });
        return Ok(Some(lines.number));
    }
}
