//! FASTA through the indexes that samtools makes: `.fai`, and for bgzip `.gzi` too.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::handle::Handle;
use super::parse::{MAX_HEADER, append_bases, describe_letter, record_name, unpadded};
use super::sequences::Record;
use crate::input::text;
use crate::input::{GZIP_MAGIC, bgzf};

struct Layout {
    offset: u64,
    line_bases: u64,
    line_bytes: u64,
}

impl Layout {
    fn byte_of(&self, base: u64) -> u64 {
        self.offset + base / self.line_bases * self.line_bytes + base % self.line_bases
    }

    /// One past the byte of the base before `base`.
    fn end_of(&self, base: u64) -> u64 {
        base.checked_sub(1).map_or(self.offset, |last| self.byte_of(last) + 1)
    }
}

pub struct Faidx {
    file: Handle,
    size: u64,
    layouts: Vec<Layout>,
    /// For each record, whether it was found to lie where the index says.
    checked: Vec<AtomicBool>,
    skip_masked: bool,
    /// For bgzip: where each block begins, in the file and in the text.
    blocks: Vec<[u64; 2]>,
    /// The block read last, and its text. It is never waited for, so a fork cannot leave it locked.
    recent: Mutex<Option<(usize, Arc<Vec<u8>>)>>,
}

impl Faidx {
    /// There is none if an index is missing, or does not fit the file.
    pub fn open(path: &Path, skip_masked: bool, keep_open: bool) -> Option<(Vec<Record>, Self)> {
        let (mut records, mut layouts) = (Vec::new(), Vec::new());
        for (_, line) in
            text::lines(&text::read_up_to(&path.with_added_extension("fai"), 1024).ok()?)
        {
            let (name, numbers) = line.split_once('\t')?;
            let numbers = numbers
                .split('\t')
                .map(|number| number.parse().ok().filter(|&number: &u64| number < 1 << 40));
            let [length, offset, line_bases, line_bytes] =
                numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            line_bytes.checked_sub(line_bases).filter(|&line_end| line_end < 1 << 8)?;
            records.push(Record { name: name.into(), length });
            layouts.push(Layout { offset, line_bases: line_bases.max(1), line_bytes });
        }
        let (file, mut magic, mut blocks) = (File::open(path).ok()?, [0; 2], Vec::new());
        file.read_exact_at(&mut magic, 0).ok()?;
        if magic == GZIP_MAGIC {
            let index = fs::read(path.with_added_extension("gzi")).ok()?;
            blocks.push([0, 0]);
            blocks.extend(
                index
                    .get(8..)?
                    .as_chunks::<16>()
                    .0
                    .iter()
                    .map(|&pair| bytemuck::cast::<_, [u64; 2]>(pair)),
            );
        }
        let size = file.metadata().ok()?.len();
        let file = Handle::new(file, path, keep_open);
        let checked = records.iter().map(|_| AtomicBool::new(false)).collect();
        let faidx =
            Self { file, size, layouts, checked, skip_masked, blocks, recent: Mutex::default() };
        faidx.fits(&records).then_some((records, faidx))
    }

    /// Whether the index fits a sample of the records. Each of the others is checked when it is read.
    fn fits(&self, records: &[Record]) -> bool {
        let Some(last) = records.len().checked_sub(1) else { return false };
        (0..last)
            .step_by(1 + last / 256)
            .chain([last])
            .all(|index| self.fits_record(records, index))
    }

    /// Whether a record's header, its first line and its end are where the index says.
    fn fits_record(&self, records: &[Record], index: usize) -> bool {
        if self.checked[index].load(Ordering::Relaxed) {
            return true;
        }
        let Record { name, length } = &records[index];
        let layout = &self.layouts[index];
        let text = |bytes: Range<u64>| {
            self.text(bytes.start..bytes.end.min(bytes.start + MAX_HEADER as u64)).ok()
        };
        let end_of = |index: usize| self.layouts[index].end_of(records[index].length);
        let has_header = || {
            // Before it may lie a record that samtools left out, for having an earlier one's name.
            let earliest = layout.offset.saturating_sub(MAX_HEADER as u64);
            let before = text(index.checked_sub(1).map_or(0, end_of).max(earliest)..layout.offset)?;
            let mut lines =
                before.strip_suffix(b"\n")?.trim_ascii_end().rsplit(|&byte| byte == b'\n');
            Some(record_name(unpadded(lines.next()?).strip_prefix(b">")?).ok()? == *name)
        };
        let has_end = || {
            let next = self.layouts.get(index + 1).map(|next| next.offset);
            let ending = text(end_of(index).saturating_sub(1)..next.unwrap_or(u64::MAX))?;
            let (last, after) = ending.split_first()?;
            let is_followed = next.is_some() && unpadded(after).starts_with(b">");
            Some(
                (*length == 0 || last.is_ascii_graphic())
                    && (is_followed || unpadded(after).is_empty()),
            )
        };
        let has_lines = || {
            let near_first_end = layout.line_bases - 1..(layout.line_bases + 1).min(*length);
            near_first_end.is_empty() || matches!(self.bases(layout, near_first_end), Ok(Some(_)))
        };
        let fits = has_header() == Some(true) && has_end() == Some(true) && has_lines();
        self.checked[index].store(fits, Ordering::Relaxed);
        fits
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
    fn bases(&self, layout: &Layout, span: Range<u64>) -> io::Result<Option<Vec<u8>>> {
        // A line that is longer is not worth reading from its start.
        const LONGEST_LEAD: u64 = 1 << 10;
        let column = span.start % layout.line_bases;
        let lead = if column <= LONGEST_LEAD { column + 1 } else { 0 };
        let Some(start) = layout.byte_of(span.start).checked_sub(lead) else { return Ok(None) };
        let mut text = self.text(start..layout.end_of(span.end))?;
        let first_line_end = if lead > 0 { 0 } else { layout.line_bytes - column - 1 };
        let expected =
            (first_line_end as usize..text.len()).step_by(layout.line_bytes.max(1) as usize);
        let fits = text.len() as u64 > lead && memchr::memchr_iter(b'\n', &text).eq(expected);
        Ok(fits.then(|| text.split_off(lead as usize)))
    }

    /// As much of a range of the text as there is.
    fn text(&self, bytes: Range<u64>) -> io::Result<Vec<u8>> {
        let length = bytes.end.saturating_sub(bytes.start) as usize;
        if self.blocks.is_empty() {
            return self.raw(bytes.start, length);
        }
        let mut text = Vec::with_capacity(length);
        for block in
            self.blocks.partition_point(|&[_, start]| start <= bytes.start).saturating_sub(1)
                ..self.blocks.len()
        {
            if text.len() == length {
                break;
            }
            let (skipped, whole) = (
                (bytes.start + text.len() as u64).checked_sub(self.blocks[block][1]),
                self.block(block)?,
            );
            let rest = skipped
                .and_then(|skipped| whole.get(skipped as usize..))
                .ok_or(ErrorKind::InvalidData)?;
            text.extend(&rest[..rest.len().min(length - text.len())]);
        }
        Ok(text)
    }

    fn raw(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(self.size.saturating_sub(offset) as usize)];
        self.file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }

    fn block(&self, block: usize) -> io::Result<Arc<Vec<u8>>> {
        let recent = self.recent.try_lock().ok().and_then(|recent| recent.clone());
        if let Some((_, text)) = recent.filter(|&(recent, _)| recent == block) {
            return Ok(text);
        }
        let mut text = Vec::new();
        let bytes = self.raw(self.blocks[block][0], bgzf::MAX_TEXT)?;
        bgzf::inflate(bgzf::first_block(&bytes)?, &mut text)?;
        let text = Arc::new(text);
        if let Ok(mut recent) = self.recent.try_lock() {
            *recent = Some((block, text.clone()));
        }
        Ok(text)
    }
}
