//! A sequence file that can be read at any coordinate.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Files;
use super::faidx::Faidx;
use super::packed::{PackedRecords, is_two_bit};
use super::sequences::Record;
use crate::dna;
use crate::error::{Error, InFile, Result};

enum Access {
    Packed(PackedRecords),
    Faidx(Faidx),
}

/// The records of one file, with a way to read any span of them. Reading keeps no file position, so
/// threads may share it, and so may a forked process.
pub struct Genome {
    pub label: String,
    pub records: Vec<Record>,
    access: Access,
}

impl Genome {
    /// A file that is neither 2bit nor indexed is read whole, into a temporary file a quarter of its size.
    pub fn open(path: &Path, skip_masked: bool, threads: usize) -> Result<Self> {
        Self::open_among(path, skip_masked, threads, true, &mut None)
    }

    /// Opens any number of files, within the system's limit on those that are open at once.
    pub fn open_all(paths: &[PathBuf], skip_masked: bool, threads: usize) -> Result<Vec<Self>> {
        const KEPT_OPEN: usize = 64;
        let mut copies = None;
        let open = |(index, path): (usize, &PathBuf)| {
            Self::open_among(path, skip_masked, threads, index < KEPT_OPEN, &mut copies)
        };
        paths.iter().enumerate().map(open).collect()
    }

    /// The path of a sequence file, and those of the indexes that may lie beside it.
    pub fn files_of(path: &Path) -> [PathBuf; 3] {
        [path.into(), path.with_added_extension("fai"), path.with_added_extension("gzi")]
    }

    /// Opens one of several files. Those that must be copied share the temporary file in `copies`.
    fn open_among(
        path: &Path,
        skip_masked: bool,
        threads: usize,
        keep_open: bool,
        copies: &mut Option<Arc<File>>,
    ) -> Result<Self> {
        let label = path.display().to_string();
        let mut start = [0; 4];
        if path.is_file() {
            let file = File::open(path).in_file(&label)?;
            file.read_at(&mut start, 0).in_file(&label)?;
            if is_two_bit(&start) {
                let (records, packed) =
                    PackedRecords::read_two_bit(file, path, skip_masked, keep_open)
                        .in_file(&label)?;
                return Ok(Self { label, records, access: Access::Packed(packed) });
            }
            if let Some((records, faidx)) = Faidx::open(path, skip_masked, keep_open) {
                return Ok(Self { label, records, access: Access::Faidx(faidx) });
            }
        }
        let (records, packed) =
            PackedRecords::copy(&mut Files::open(&[path.into()], skip_masked, threads)?, copies)?;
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
            Access::Faidx(faidx) => faidx.read(&self.records, record, span, codes),
        };
        outcome.in_file(format_args!("{}, record {name}", self.label))?;
        if reverse {
            dna::reverse_complement(&mut codes[before..]);
        }
        Ok(())
    }
}
