//! FASTA through the indexes that samtools makes: `.fai`, and for bgzip `.gzi` too.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::bgzf;
use super::parse::{append_bases, describe_letter, record_name, unpadded};
use super::sequences::Record;
use crate::text::{self, GZIP_MAGIC};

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
    file: File,
    layouts: Vec<Layout>,
    skip_masked: bool,
    /// For bgzip: where each block begins, in the file and in the text.
    blocks: Vec<[u64; 2]>,
    /// The block read last, and its text. It is never waited for, so a fork cannot leave it locked.
    recent: Mutex<Option<(usize, Arc<Vec<u8>>)>>,
}

impl Faidx {
    /// There is none if an index is missing, or does not fit the file.
    pub fn open(path: &Path, skip_masked: bool) -> Option<(Vec<Record>, Self)> {
        let beside = |extension: &str| {
            PathBuf::from_iter([[path.as_os_str(), extension.as_ref()].join("".as_ref())])
        };
        let (mut records, mut layouts) = (Vec::new(), Vec::new());
        for (_, line) in text::lines(&text::read_up_to(&beside(".fai"), 1024).ok()?) {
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
            let index = fs::read(beside(".gzi")).ok()?;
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
        let faidx = Self { file, layouts, skip_masked, blocks, recent: Mutex::default() };
        faidx.fits(&records).then_some((records, faidx))
    }

    /// Whether the records begin and end where the index says. Of very many, a sample is checked.
    fn fits(&self, records: &[Record]) -> bool {
        let text = |bytes: Range<u64>| {
            self.text(bytes.start..bytes.end.min(bytes.start + bgzf::MAX_TEXT as u64)).ok()
        };
        let end_of = |index: usize| self.layouts[index].end_of(records[index].length);
        let begins = |index: usize| {
            let header = text(index.checked_sub(1).map_or(0, end_of)..self.layouts[index].offset)?;
            let name = record_name(unpadded(&header).strip_prefix(b">")?).ok()?;
            Some(
                name == records[index].name
                    && header.ends_with(b"\n")
                    && !header.trim_ascii().contains(&b'\n'),
            )
        };
        let Some(last) = records.len().checked_sub(1) else { return false };
        let ending = text(end_of(last).saturating_sub(1)..u64::MAX);
        ending.is_some_and(|text| !text.is_empty() && text[1..].trim_ascii().is_empty())
            && (0..last)
                .step_by(1 + last / 256)
                .chain([last])
                .all(|index| begins(index) == Some(true))
    }

    /// Appends the codes of a span within a record.
    pub fn read(&self, record: usize, span: Range<u64>, codes: &mut Vec<u8>) -> io::Result<()> {
        let (layout, before) = (&self.layouts[record], codes.len());
        let text = self.text(layout.byte_of(span.start)..layout.end_of(span.end))?;
        append_bases(&text, self.skip_masked, codes)
            .map_err(|at| io::Error::other(describe_letter(text[at])))?;
        match (codes.len() - before) as u64 == span.end - span.start {
            true => Ok(()),
            false => Err(io::Error::other(
                "the index does not fit the file; make it again with samtools faidx",
            )),
        }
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
        let mut bytes = vec![0; length];
        match self.file.read_exact_at(&mut bytes, offset) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                bytes.truncate(self.file.metadata()?.len().saturating_sub(offset) as usize);
                self.file.read_exact_at(&mut bytes, offset)
            }
            outcome => outcome,
        }
        .map(|()| bytes)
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
