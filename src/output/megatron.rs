//! Megatron's indexed dataset: the ids in `.bin`, and each sequence's length and offset in `.idx`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytemuck::cast_slice;

use crate::disk::{OutputFile, first_bytes, refuse};
use crate::error::{Error, InFile, Result};
use crate::message::{Named, message};
use crate::run::{FileSink, IdWidth, Rendered, Renderer, Sink};
use crate::token::Tokens;
use crate::token::vocabulary::SEP;

const MAGIC: &[u8] = b"MMIDIDX\0\0";

pub struct Megatron {
    bin: OutputFile,
    idx: OutputFile,
    /// Megatron's types are uint16 and int32.
    id_width: IdWidth,
    /// Whether `[SEP]` ends each document.
    append_eod: bool,
    /// Of the documents, with any `[SEP]` that the last is still to get.
    lengths: Vec<i32>,
}

impl Megatron {
    pub fn create(
        prefix: &Path,
        replace: bool,
        vocabulary: usize,
        append_eod: bool,
    ) -> Result<Self> {
        let [bin, idx] = Self::files(prefix);
        if let Some(foreign) = Self::first_foreign(&bin, &idx) {
            let why = "the output already exists, and is not one of a pair of Megatron's files; move it \
                       away, or choose another output";
            return refuse(foreign, why);
        }
        Ok(Self {
            bin: OutputFile::create(&bin, replace)?,
            idx: OutputFile::create(&idx, replace)?,
            id_width: if vocabulary <= 1 << 16 { IdWidth::U16 } else { IdWidth::U32 },
            append_eod,
            lengths: Vec::new(),
        })
    }

    /// The `.bin` and the `.idx`. The prefix may be either of them.
    pub fn files(prefix: &Path) -> [PathBuf; 2] {
        let whole_name =
            prefix.extension().is_some_and(|extension| extension == "bin" || extension == "idx");
        let prefix = if whole_name { prefix.with_extension("") } else { prefix.into() };
        ["bin", "idx"].map(|extension| prefix.with_added_extension(extension))
    }

    /// The user named neither file, so each must show what it is. The index does that for both.
    fn first_foreign<'a>(bin: &'a Path, idx: &'a Path) -> Option<&'a Path> {
        let listed = Self::listed_bytes(idx);
        let fits = bin.metadata().map_or(true, |bin| Some(bin.len()) == listed);
        let foreign_index = (idx.exists() && listed.is_none()).then_some(idx);
        (!fits).then_some(bin).or(foreign_index)
    }

    /// The size of the `.bin` that an index describes.
    fn listed_bytes(idx: &Path) -> Option<u64> {
        // After the magic come a version of eight bytes, the ids' type, and two counts.
        const HEADER: usize = MAGIC.len() + 25;
        let header = first_bytes(idx, HEADER);
        let (&code, counts) = header.strip_prefix(MAGIC)?.get(8..)?.split_first()?;
        let documents = u64::from_le_bytes(*counts.first_chunk()?) as usize;
        let index = first_bytes(idx, documents.checked_mul(4)?.checked_add(HEADER)?);
        let lengths = index.get(HEADER..)?.as_chunks().0.iter();
        let ids: u64 = lengths.map(|&length| u64::from(u32::from_le_bytes(length))).sum();
        Some(ids * if code == 8 { 2 } else { 4 })
    }

    /// The bytes that follow each document.
    fn end_of_document(&self) -> &'static [u8] {
        const ID: &[u8; 4] = &SEP.to_le_bytes();
        match (self.append_eod, self.id_width == IdWidth::U16) {
            (false, _) => &[],
            (true, true) => &ID[..2],
            (true, false) => ID,
        }
    }

    fn write_index(&mut self) -> io::Result<()> {
        let (code, bytes) = if self.id_width == IdWidth::U16 { (8, 2) } else { (4, 4) };
        let (mut out, count) = (BufWriter::new(&mut self.idx), self.lengths.len() as u64);
        out.write_all(
            &[MAGIC, &1u64.to_le_bytes(), &[code], cast_slice(&[count, count + 1])].concat(),
        )?;
        out.write_all(cast_slice(&self.lengths))?;
        let offsets = self
            .lengths
            .iter()
            .scan(0, |at, &length| Some(std::mem::replace(at, *at + bytes * length as u64)));
        offsets.chain(0..=count).try_for_each(|value| out.write_all(&value.to_le_bytes()))?;
        out.flush()
    }
}

impl Sink for Megatron {
    fn renderer(&self) -> Renderer {
        Renderer { id_bytes: Some(self.id_width), ..Renderer::none(false) }
    }

    fn write(&mut self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()> {
        let end_of_document = self.end_of_document();
        let mut out = BufWriter::with_capacity(1 << 16, &mut self.bin);
        let mut bytes = &rendered.bytes[..];
        let mut written = Ok(());
        for part in tokens.parts() {
            // A document is known to have ended only when the next begins.
            if part.opens && !self.lengths.is_empty() {
                written = written.and_then(|()| out.write_all(end_of_document));
            }
            let (ids, later) = bytes.split_at(part.count * self.id_width.bytes());
            written = written.and_then(|()| out.write_all(ids));
            bytes = later;

            let before = self.lengths.pop_if(|_| !part.opens).unwrap_or(self.append_eod.into());
            self.lengths.push(before.checked_add(part.count as i32).ok_or_else(|| {
                Error::Input(message!(
                    "{}: Megatron's limit is 2^31 - 1 tokens a sequence; use {}",
                    part.place.name,
                    Named("window")
                ))
            })?);
        }
        written = written.and_then(|()| out.flush());
        drop(out);
        written.in_file(self.bin.label())
    }
}

impl FileSink for Megatron {
    fn finish(mut self: Box<Self>) -> Result<()> {
        if !self.lengths.is_empty() {
            self.bin.put(self.end_of_document())?;
        }
        self.write_index().in_file(self.idx.label())?;
        self.bin.finish()?;
        self.idx.finish()
    }
}
