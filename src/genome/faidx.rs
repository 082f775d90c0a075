//! FASTA through the indexes that samtools makes: `.fai`, and for bgzip `.gzi` too.
//!
//! noodles reads the `.gzi` and inflates blocks, but noodles-fasta is not used. Its query searches the
//! names one by one, which takes 137 µs among 100,000 records. It returns wrong bases, and no error, if
//! the file was wrapped anew after it was indexed. And it refuses an index that gives an empty record
//! lines of no bases.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::bgzip::Bgzip;
use super::block_cache::CacheFile;
use super::descriptions::{described_chromosome, may_be_chromosome, may_be_scaffold};
use super::file_handle::FileHandle;
use super::letters::append_bases;
use super::names::Record;
use super::parse::{MAX_HEADER, describe_letter, record_name};
use crate::input::GZIP_MAGIC;
use crate::input::text::{self, unpadded};

/// Where a record's bases lie in the text of the file.
struct RecordLayout {
    /// The byte of the first base.
    offset: u64,
    line_bases: u64,
    /// With the line's ending.
    line_bytes: u64,
}

impl RecordLayout {
    fn byte_of(&self, base: u64) -> u64 {
        self.offset + base / self.line_bases * self.line_bytes + base % self.line_bases
    }

    /// Where the text of the first `bases` bases ends.
    fn end_of(&self, bases: u64) -> u64 {
        bases.checked_sub(1).map_or(self.offset, |last| self.byte_of(last) + 1)
    }
}

/// Where the text of the file comes from.
enum Text {
    Plain { file: FileHandle, size: u64 },
    Bgzip(Box<Bgzip>),
}

/// A FASTA file that is read at any place. An index may be stale, so every read is checked against it.
pub struct Faidx {
    text: Text,
    layouts: Vec<RecordLayout>,
    /// For each record, whether it was found to lie where the index says.
    checked: Vec<AtomicBool>,
    skip_masked: bool,
}

impl Faidx {
    /// There is none if an index is missing, or does not fit the file.
    pub fn open(
        path: &Path,
        skip_masked: bool,
        keep_open: bool,
        cache_file: &mut CacheFile,
    ) -> Option<(Vec<Record>, Self)> {
        const MAX_INDEX_MEBIBYTES: u64 = 1024;
        let fai = text::read_up_to(&path.with_added_extension("fai"), MAX_INDEX_MEBIBYTES).ok()?;
        let (mut records, layouts): (Vec<_>, Vec<_>) =
            text::lines(&fai).map(|(_, line)| parse_fai_line(line)).collect::<Option<_>>()?;
        let file = File::open(path).ok()?;
        let mut magic = [0; 2];
        file.read_exact_at(&mut magic, 0).ok()?;
        let size = file.metadata().ok()?.len();
        let file = FileHandle::new(file, path, keep_open);
        let text = if magic == GZIP_MAGIC {
            let gzi = path.with_added_extension("gzi");
            Text::Bgzip(Bgzip::new(file, size, &gzi, cache_file).ok()?.into())
        } else {
            Text::Plain { file, size }
        };
        let checked = records.iter().map(|_| AtomicBool::new(false)).collect();
        let faidx = Self { text, layouts, checked, skip_masked };
        if !faidx.fits(&records) {
            return None;
        }
        faidx.read_descriptions(&mut records);
        Some((records, faidx))
    }

    /// An index has no descriptions, so they are read from the headers.
    fn read_descriptions(&self, records: &mut [Record]) {
        /// An assembly lists its chromosomes first, and may go on with very many scaffolds.
        const MOST: usize = 4096;
        let first_that = |may_be: fn(&str) -> bool| {
            let indices = (0..records.len()).filter(|&index| may_be(&records[index].name));
            Vec::from_iter(indices.take(MOST))
        };
        for index in [may_be_chromosome, may_be_scaffold].map(first_that).concat() {
            let header = self.header(records, index).unwrap_or_default();
            let record = &mut records[index];
            record.chromosome = described_chromosome(&record.name, &header).map(String::from);
        }
    }

    pub fn is_bgzip(&self) -> bool {
        matches!(self.text, Text::Bgzip(_))
    }

    /// Whether the index fits a sample of the records. Each of the others is checked when it is read.
    fn fits(&self, records: &[Record]) -> bool {
        const SAMPLE: usize = 256;
        let Some(last) = records.len().checked_sub(1) else { return false };
        (0..last)
            .step_by(1 + last / SAMPLE)
            .chain([last])
            .all(|index| self.fits_record(records, index))
    }

    /// Whether a record's header, its first line and its end are where the index says.
    fn fits_record(&self, records: &[Record], index: usize) -> bool {
        if self.checked[index].load(Ordering::Relaxed) {
            return true;
        }
        let fits = self.header(records, index).is_some()
            && self.has_end(records, index) == Some(true)
            && self.has_first_line(&self.layouts[index], records[index].length);
        self.checked[index].store(fits, Ordering::Relaxed);
        fits
    }

    /// The line before a record's bases, if that is a header with its name.
    fn header(&self, records: &[Record], index: usize) -> Option<Vec<u8>> {
        let first_base = self.layouts[index].offset;
        let previous_end = index.checked_sub(1).map_or(0, |previous| self.end(records, previous));
        // samtools leaves out a record whose name is taken, so the previous end may be far away.
        let start = previous_end.max(first_base.saturating_sub(MAX_HEADER as u64));
        let before = self.short_text(start..first_base)?;
        let lines = before.strip_suffix(b"\n")?.trim_ascii_end();
        let header = lines.rsplit(|&byte| byte == b'\n').next()?;
        let name = record_name(unpadded(header).strip_prefix(b">")?).ok()?;
        (name == records[index].name).then(|| header.into())
    }

    /// Whether a record ends with a letter, and only blanks or a header follow. None means no, too.
    fn has_end(&self, records: &[Record], index: usize) -> Option<bool> {
        let last_base = self.end(records, index).saturating_sub(1);
        let next_record = self.layouts.get(index + 1).map(|next| next.offset);
        let ending = self.short_text(last_base..next_record.unwrap_or(u64::MAX))?;
        let (last, after) = ending.split_first()?;
        let ends_with_letter = records[index].length == 0 || last.is_ascii_graphic();
        let header_follows = next_record.is_some() && unpadded(after).starts_with(b">");
        Some(ends_with_letter && (header_follows || unpadded(after).is_empty()))
    }

    /// Whether the first line of a record of `length` bases ends where the layout says.
    fn has_first_line(&self, layout: &RecordLayout, length: u64) -> bool {
        let around_line_end = layout.line_bases - 1..(layout.line_bases + 1).min(length);
        around_line_end.is_empty() || matches!(self.bases(layout, around_line_end), Ok(Some(_)))
    }

    /// The byte after a record's last base.
    fn end(&self, records: &[Record], index: usize) -> u64 {
        self.layouts[index].end_of(records[index].length)
    }

    /// Appends the codes of a span within a record.
    pub fn read(
        &self,
        records: &[Record],
        record: usize,
        span: Range<u64>,
        codes: &mut Vec<u8>,
    ) -> io::Result<()> {
        let stale = || {
            io::Error::other("the index does not fit the file; make it again with samtools faidx")
        };
        if !self.fits_record(records, record) {
            return Err(stale());
        }
        if span.is_empty() {
            return Ok(());
        }
        let text = self.bases(&self.layouts[record], span.clone())?.ok_or_else(stale)?;
        let before = codes.len();
        append_bases(&text, self.skip_masked, codes)
            .map_err(|at| io::Error::other(describe_letter(text[at])))?;
        if (codes.len() - before) as u64 == span.end - span.start { Ok(()) } else { Err(stale()) }
    }

    /// The text of a span that is not empty, if the lines that it lies on begin where the index says.
    fn bases(&self, layout: &RecordLayout, span: Range<u64>) -> io::Result<Option<Vec<u8>>> {
        // The read begins at the newline before the span's first line, unless that is further away.
        const LONGEST_LEAD: u64 = 1 << 10;
        let column = span.start % layout.line_bases;
        let lead = if column <= LONGEST_LEAD { column + 1 } else { 0 };
        let Some(start) = layout.byte_of(span.start).checked_sub(lead) else { return Ok(None) };
        let mut text = self.text(start..layout.end_of(span.end))?;
        let first_newline = if lead > 0 { 0 } else { layout.line_bytes - column - 1 };
        let newlines =
            (first_newline as usize..text.len()).step_by(layout.line_bytes.max(1) as usize);
        let fits = text.len() as u64 > lead && memchr::memchr_iter(b'\n', &text).eq(newlines);
        if !fits {
            return Ok(None);
        }
        text.drain(..lead as usize);
        Ok(Some(text))
    }

    /// The start of a range of the text: at most as much as a header may take.
    fn short_text(&self, bytes: Range<u64>) -> Option<Vec<u8>> {
        self.text(bytes.start..bytes.end.min(bytes.start + MAX_HEADER as u64)).ok()
    }

    /// A range of the text, cut short where the file ends.
    fn text(&self, bytes: Range<u64>) -> io::Result<Vec<u8>> {
        match &self.text {
            Text::Plain { file, size } => {
                file.read_up_to(*size, bytes.start, bytes.end.saturating_sub(bytes.start) as usize)
            }
            Text::Bgzip(bgzip) => bgzip.text(bytes),
        }
    }
}

/// There is none unless the line has a name and four plausible numbers.
fn parse_fai_line(line: &str) -> Option<(Record, RecordLayout)> {
    // Within these limits, the arithmetic of a layout cannot overflow.
    const NUMBER_LIMIT: u64 = 1 << 40;
    const LINE_ENDING_LIMIT: u64 = 1 << 8;
    let (name, fields) = line.split_once('\t')?;
    text::check_name(name).ok()?;
    let number = |field: &str| field.parse().ok().filter(|&number| number < NUMBER_LIMIT);
    let numbers: Vec<u64> = fields.split('\t').map(number).collect::<Option<_>>()?;
    let [length, offset, line_bases, line_bytes] = numbers.try_into().ok()?;
    if line_bytes.checked_sub(line_bases)? >= LINE_ENDING_LIMIT {
        return None;
    }
    // An empty record may have lines of no bases, and a layout divides by their number.
    let layout = RecordLayout { offset, line_bases: line_bases.max(1), line_bytes };
    Some((Record::new(name.into(), length), layout))
}
