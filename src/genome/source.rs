//! The inputs of a run, and how they are cut into sequences.

use std::fs::File;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use clap::Args;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::regions::Regions;
use super::{Files, Genome, Names, ReadMeter, Sequences, Windows};
use crate::error::{Error, InFile, Result};
use crate::threads::Threads;

#[derive(Clone, Default, Args)]
pub struct Source {
    /// FASTA or FASTQ files (plain, gzip, bgzip or zstd), or 2bit; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Make every N bases of a record a sequence of their own
    #[arg(long, value_name = "N")]
    pub window: Option<NonZeroU64>,
    /// Read only these regions, each as a sequence of its own
    #[arg(long, value_name = "BED")]
    pub regions: Option<PathBuf>,
    /// Read a region on the strand that its sixth column names
    #[arg(long, requires = "regions")]
    pub stranded: bool,
    /// Treat soft-masked (lower-case) bases as unknown
    #[arg(long)]
    pub skip_masked: bool,
}

impl Source {
    /// The whole records of some files.
    pub fn of(inputs: &[impl AsRef<Path>]) -> Self {
        Self { inputs: inputs.iter().map(|path| path.as_ref().into()).collect(), ..Self::default() }
    }

    pub fn open(&self, threads: usize) -> Result<(Box<dyn Sequences>, ReadMeter)> {
        let files = Files::open(&self.inputs, self.skip_masked, threads)?;
        let (mut meter, mut sequences) = (files.meter(), Box::new(files) as Box<dyn Sequences>);
        if let Some(bed) = &self.regions {
            bed.metadata().in_file(bed.display())?;
            let open = |path: &PathBuf| Genome::open(path, self.skip_masked, threads);
            let genomes: Vec<Genome> = self.inputs.iter().map(open).collect::<Result<_>>()?;
            let regions = Names::new(genomes.iter().map(|genome| &*genome.records))
                .read_bed(bed, self.stranded)?;
            meter.total =
                Some(regions.iter().map(|region| (region.span.end - region.span.start) / 4).sum());
            sequences = Box::new(Regions::new(genomes, regions, meter.taken.clone()));
        }
        if let Some(size) = self.window {
            sequences = Box::new(Windows::new(sequences, size));
        }
        Ok((sequences, meter))
    }

    /// Changes with the files' content and with how they are cut. A stream has none.
    pub fn fingerprint(&self, threads: usize) -> Result<Option<String>> {
        const BLOCK: u64 = 1 << 18;
        let (threads, mut hash) = (Threads::new(threads)?, Xxh3::new());
        hash.update(&self.window.map_or(0, NonZeroU64::get).to_le_bytes());
        hash.update(&[self.regions.is_some(), self.stranded, self.skip_masked].map(u8::from));
        for path in self.inputs.iter().chain(&self.regions) {
            let label = path.display();
            if path == Path::new("-") || !path.metadata().in_file(&label)?.is_file() {
                return Ok(None);
            }
            let file = File::open(path).in_file(&label)?;
            let size = file.metadata().in_file(&label)?.len();
            hash.update(&size.to_le_bytes());
            for block in threads.map((0..size).step_by(BLOCK as usize).collect(), |at| {
                let mut bytes = vec![0; BLOCK.min(size - at) as usize];
                file.read_exact_at(&mut bytes, at).map(|()| xxh3_128(&bytes))
            }) {
                hash.update(&block.in_file(&label)?.to_le_bytes());
            }
        }
        Ok(Some(format!("{:032x}", hash.digest128())))
    }

    /// The fingerprint, for a `purpose` that reads the input more than once.
    pub fn fingerprint_for(&self, purpose: &str, threads: usize) -> Result<String> {
        self.fingerprint(threads)?.ok_or_else(|| {
            Error::Setting(format!(
                "{purpose} reads its input again, so it needs files, not a pipe"
            ))
        })
    }
}

/// The numbers of A, C, G and T in the sequences whose input passes `counted`.
pub fn count_bases(source: &mut dyn Sequences, counted: impl Fn(u32) -> bool) -> Result<[u64; 4]> {
    let mut counts = [0; 4];
    while source.advance()? {
        if counted(source.place().input) {
            source.read(u64::MAX, &mut |codes| {
                for (count, code) in counts.iter_mut().zip(0..) {
                    *count += memchr::memchr_iter(code, codes).count() as u64;
                }
            })?;
        }
    }
    Ok(counts)
}
