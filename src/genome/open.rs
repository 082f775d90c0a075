//! Opening a [`Genome`]: in place if it is 2bit or has an index, and otherwise as a temporary copy.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::block_cache::CacheFile;
use super::faidx::Faidx;
use super::file_handle::FileHandle;
use super::indexed::Access;
use super::packed::{PackedLayout, PackedRecords, add_stretch, is_two_bit, pack_four};
use super::{Files, Genome, Record, Region, Sequences};
use crate::dna::UNKNOWN;
use crate::error::{InFile, Result};
use crate::input::bgzf;
use crate::interrupt;

/// The genomes that are opened together share these, since a process may keep only so many files open.
#[derive(Default)]
struct TemporaryFiles {
    /// For those with no index.
    copies: Option<Arc<File>>,
    /// For those in bgzip with an index.
    cache_file: CacheFile,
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
            match packed_copy(&mut files, &mut copies) {
                Ok((records, packed)) if records == genome.records => {
                    genome.access = Access::Packed(packed);
                }
                _ => interrupt::check()?,
            }
        }
        Ok(())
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
            File::open(path).and_then(|file| file.read_at(&mut start, 0)).in_file(&label)?;
            if is_two_bit(&start) {
                return Self::of_two_bit(path, skip_masked, keep_open);
            }
            if let Some((records, faidx)) =
                Faidx::open(path, skip_masked, keep_open, &mut temporary.cache_file)
            {
                return Ok(Self { label, records, access: Access::Faidx(faidx) });
            }
        }
        let mut files = Files::open(&[path.into()], skip_masked, threads)?;
        let (records, packed) = packed_copy(&mut files, &mut temporary.copies)?;
        Ok(Self { label, records, access: Access::Packed(packed) })
    }
}

/// Packs all of `sequences` into a temporary file, which the system deletes when the process ends.
/// The first copy creates that file in `shared`, and later copies append to it.
fn packed_copy(
    sequences: &mut Files,
    shared: &mut Option<Arc<File>>,
) -> Result<(Vec<Record>, PackedRecords)> {
    const LABEL: &str = "a temporary copy of the genome";
    let file = match shared {
        Some(file) => file.clone(),
        None => shared.insert(tempfile::tempfile().in_file(LABEL)?.into()).clone(),
    };
    let mut records = Vec::new();
    let mut layouts = Vec::new();
    let mut codes = Vec::new();
    let mut offset = (&*file).stream_position().in_file(LABEL)?;
    let mut out = BufWriter::new(&*file);
    while sequences.advance()? {
        let mut length = 0;
        let mut unknown = Vec::new();
        while let count @ 1.. =
            sequences.read(1 << 16, &mut |bases| codes.extend_from_slice(bases))?
        {
            for at in memchr::memchr_iter(UNKNOWN, &codes).map(|at| length + at as u64) {
                add_stretch(&mut unknown, at..at + 1);
            }
            codes.resize(codes.len().next_multiple_of(4), UNKNOWN);

            out.write_all(&Vec::from_iter(codes.as_chunks().0.iter().map(pack_four)))
                .in_file(LABEL)?;
            codes.clear();
            length += count;
        }
        let chromosome = sequences.chromosome().map(String::from);
        records.push(Record { name: sequences.place().name.into(), length, chromosome });
        layouts.push(PackedLayout { offset, unknown });
        offset += length.div_ceil(4);
    }
    out.into_inner().map_err(io::Error::from).in_file(LABEL)?;
    Ok((records, PackedRecords { file: FileHandle::Open(file), layouts }))
}
