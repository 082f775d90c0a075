//! A sequence file that can be read at any coordinate.

use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

use super::faidx::Faidx;
use super::names::Record;
use super::packed::PackedRecords;
use crate::dna;
use crate::error::{InFile, Result, refuse};

pub(super) enum Access {
    Packed(PackedRecords),
    Faidx(Faidx),
    Derived(Box<dyn ReadCodes>),
}

/// Records that are in no file, but are worked out as they are read, as a haplotype's are.
pub trait ReadCodes: Send + Sync + RefUnwindSafe + UnwindSafe {
    /// Appends the codes of a span, which lies within its record.
    fn read(&self, record: usize, span: Range<u64>, codes: &mut Vec<u8>) -> Result<()>;
}

/// The records of one file, with a way to read any span of them. Reading keeps no file position, so
/// threads may share it, and so may a forked process.
pub struct Genome {
    pub label: String,
    pub records: Vec<Record>,
    pub(super) access: Access,
}

impl Genome {
    /// The path of a sequence file, and those of the indexes that may lie beside it.
    pub fn files_of(path: &Path) -> [PathBuf; 3] {
        [path.into(), path.with_added_extension("fai"), path.with_added_extension("gzi")]
    }

    /// A 2bit file, which stays open if `keep_open`, and is otherwise opened for each read.
    pub(super) fn of_two_bit(path: &Path, skip_masked: bool, keep_open: bool) -> Result<Self> {
        let label = path.display().to_string();
        let (records, packed) =
            PackedRecords::read_two_bit(path, skip_masked, keep_open).in_file(&label)?;
        Ok(Self { label, records, access: Access::Packed(packed) })
    }

    pub fn derived(label: String, records: Vec<Record>, codes: impl ReadCodes + 'static) -> Self {
        Self { label, records, access: Access::Derived(Box::new(codes)) }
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
            return refuse(format!("{}: record {record} has no bases {span:?}", self.label));
        };
        let before = codes.len();
        let outcome = match &self.access {
            Access::Packed(packed) => packed.read(record, span, codes),
            Access::Faidx(faidx) => faidx.read(&self.records, record, span, codes),
            Access::Derived(derived) => Ok(derived.read(record, span, codes)?),
        };
        outcome.in_file(format_args!("{}, record {name}", self.label))?;
        if reverse {
            dna::reverse_complement(&mut codes[before..]);
        }
        Ok(())
    }
}
