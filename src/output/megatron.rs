//! Megatron's indexed dataset: the ids in `.bin`, and each sequence's length and offset in `.idx`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytemuck::cast_slice;

use super::{Output, OutputFile};
use crate::error::{Error, InFile, Result};
use crate::run::{Encoded, Encoder, Sink};
use crate::token::Tokens;

pub struct Megatron {
    bin: OutputFile,
    idx: OutputFile,
    /// uint16, or else int32.
    narrow: bool,
    lengths: Vec<i32>,
}

impl Megatron {
    pub fn create(prefix: &Path, replace: bool, vocabulary: usize) -> Result<Self> {
        let whole_name =
            prefix.extension().is_some_and(|extension| extension == "bin" || extension == "idx");
        let prefix = if whole_name { prefix.with_extension("") } else { prefix.into() };
        let create = |extension| {
            let mut path = prefix.clone().into_os_string();
            path.push(extension);
            OutputFile::create(&PathBuf::from(path), replace)
        };
        Ok(Self {
            bin: create(".bin")?,
            idx: create(".idx")?,
            narrow: vocabulary <= 1 << 16,
            lengths: Vec::new(),
        })
    }

    fn write_index(&mut self) -> io::Result<()> {
        let (code, bytes) = if self.narrow { (8, 2) } else { (4, 4) };
        let (mut out, count) = (BufWriter::new(&mut self.idx), self.lengths.len() as u64);
        out.write_all(
            &[&b"MMIDIDX\0\0"[..], &1u64.to_le_bytes(), &[code], cast_slice(&[count, count + 1])]
                .concat(),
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
    fn encoder(&self) -> Encoder {
        let narrow = self.narrow;
        let encode = move |tokens: &Tokens, encoded: &mut Encoded| {
            encoded.set_ids(&tokens.ids, narrow);
            Ok(())
        };
        Encoder { encode: Box::new(encode), ..Encoder::none(false) }
    }

    fn write(&mut self, tokens: &Tokens, encoded: &mut Encoded) -> Result<()> {
        for part in tokens.parts() {
            let before = self.lengths.pop_if(|_| !part.opens).unwrap_or(0);
            self.lengths.push(before.checked_add(part.ids.len() as i32).ok_or_else(|| {
                Error::Input(format!(
                    "{}: Megatron's limit is 2^31 - 1 tokens a sequence; use --window",
                    part.place.name
                ))
            })?);
        }
        self.bin.write_all(&encoded.bytes).in_file(self.bin.label())
    }
}

impl Output for Megatron {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.write_index().in_file(self.idx.label())?;
        self.bin.finish()?;
        self.idx.finish()
    }
}
