//! A sequence file that can be read at any coordinate.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::block_cache::CacheFile;
use super::faidx::Faidx;
use super::packed::{PackedRecords, is_two_bit};
use super::sequences::Record;
use super::{Files, Region};
use crate::dna;
use crate::error::{InFile, Result, refuse};
use crate::input::bgzf;
use crate::interrupt;

enum Access {
    Packed(PackedRecords),
    Faidx(Faidx),
}

/// The genomes that are opened together share these, since a process may keep only so many files open.
#[derive(Default)]
struct TemporaryFiles {
    /// For those with no index.
    copies: Option<Arc<File>>,
    /// For those in bgzip with an index.
    cache_file: CacheFile,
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
        Self::open_among(path, skip_masked, threads, true, &mut TemporaryFiles::default())
    }

    /// Opens any number of files, within the system's limit on those that are open at once.
    pub fn open_all(paths: &[PathBuf], skip_masked: bool, threads: usize) -> Result<Vec<Self>> {
        const KEPT_OPEN: usize = 64;
        let mut temporary = TemporaryFiles::default();
        let open = |(index, path): (usize, &PathBuf)| {
            Self::open_among(path, skip_masked, threads, index < KEPT_OPEN, &mut temporary)
        };
        paths.iter().enumerate().map(open).collect()
    }

    /// Prepares the `genomes` that were opened from `paths` for reading `regions` in their order.
    ///
    /// If the regions hop about a bgzip file so much that nearly all of it will be inflated, it is
    /// copied as if it had no index, since the copy is quicker to read.
    pub fn prepare_all(
        genomes: &mut [Self],
        paths: &[PathBuf],
        regions: &[Region],
        skip_masked: bool,
        threads: usize,
    ) -> Result<()> {
        const BLOCK: u64 = bgzf::MAX_TEXT as u64;
        /// So many hops at random reach all but a few hundredths of the blocks.
        const HOPS_PER_BLOCK: u64 = 4;
        let block_of = |region: &Region| (region.input, region.record, region.span.start / BLOCK);
        let mut hops = vec![0; genomes.len()];
        for in_one_block in regions.chunk_by(|a, b| block_of(a) == block_of(b)) {
            hops[in_one_block[0].input as usize] += 1;
        }
        let mut copies = None;
        for ((genome, path), hops) in genomes.iter_mut().zip(paths).zip(hops) {
            let is_bgzip = matches!(&genome.access, Access::Faidx(faidx) if faidx.is_bgzip());
            let blocks: u64 = genome.records.iter().map(|record| 1 + record.length / BLOCK).sum();
            if !is_bgzip || hops < HOPS_PER_BLOCK * blocks {
                continue;
            }
            let mut files = Files::open(std::slice::from_ref(path), skip_masked, threads)?;
            // The index stays in use if it disagrees with the copy, or if copying fails. So only a
            // fault that a region meets is an error, however many regions there are.
            match PackedRecords::copy(&mut files, &mut copies) {
                Ok((records, packed)) if records == genome.records => {
                    genome.access = Access::Packed(packed);
                }
                _ => interrupt::check()?,
            }
        }
        Ok(())
    }

    /// The path of a sequence file, and those of the indexes that may lie beside it.
    pub fn files_of(path: &Path) -> [PathBuf; 3] {
        [path.into(), path.with_added_extension("fai"), path.with_added_extension("gzi")]
    }

    /// Opens one of several files.
    fn open_among(
        path: &Path,
        skip_masked: bool,
        threads: usize,
        keep_open: bool,
        temporary: &mut TemporaryFiles,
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
            if let Some((records, faidx)) =
                Faidx::open(path, skip_masked, keep_open, &mut temporary.cache_file)
            {
                return Ok(Self { label, records, access: Access::Faidx(faidx) });
            }
        }
        let mut files = Files::open(&[path.into()], skip_masked, threads)?;
        let (records, packed) = PackedRecords::copy(&mut files, &mut temporary.copies)?;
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
            return refuse(format!("{}: record {record} has no bases {span:?}", self.label));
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
