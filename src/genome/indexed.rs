//! A sequence file that can be read at any place.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::Files;
use super::faidx::Faidx;
use super::packed::{Packed, is_two_bit};
use super::sequences::Record;
use crate::dna;
use crate::error::{Error, InFile, Result};

enum Access {
    Packed(Packed),
    Faidx(Faidx),
}

/// Threads may share it, and so may a forked process.
pub struct Genome {
    pub label: String,
    pub records: Vec<Record>,
    access: Access,
}

impl Genome {
    /// A file that is neither 2bit nor indexed is read whole, into a temporary file a quarter of its size.
    pub fn open(path: &Path, skip_masked: bool, threads: usize) -> Result<Self> {
        let label = path.display().to_string();
        let mut start = [0; 4];
        if path.is_file() {
            let file = File::open(path).in_file(&label)?;
            file.read_at(&mut start, 0).in_file(&label)?;
            if is_two_bit(&start) {
                let (records, packed) = Packed::read_two_bit(file, skip_masked).in_file(&label)?;
                return Ok(Self { label, records, access: Access::Packed(packed) });
            }
            if let Some((records, faidx)) = Faidx::open(path, skip_masked) {
                return Ok(Self { label, records, access: Access::Faidx(faidx) });
            }
        }
        let (records, packed) =
            Packed::copy(&mut Files::open(&[path.into()], skip_masked, threads)?)?;
        Ok(Self { label, records, access: Access::Packed(packed) })
    }

    /// Appends the codes of a span, or their reverse complement.
    pub fn read(
        &self,
        record: usize,
        span: Range<u64>,
        reverse: bool,
        codes: &mut Vec<u8>,
    ) -> Result<()> {
        let Some(Record { name, .. }) = self
            .records
            .get(record)
            .filter(|record| span.start <= span.end && span.end <= record.length)
        else {
            return Err(Error::Setting(format!(
                "{}: record {record} has no bases {span:?}",
                self.label
            )));
        };
        let before = codes.len();
        let outcome = match &self.access {
            Access::Packed(packed) => packed.read(record, span, codes),
            Access::Faidx(faidx) => faidx.read(record, span, codes),
        };
        outcome.in_file(format_args!("{}, record {name}", self.label))?;
        if reverse {
            dna::reverse_complement(&mut codes[before..]);
        }
        Ok(())
    }
}
