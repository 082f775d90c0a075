//! The inputs of a run, and how they are cut into sequences.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use super::files::file_size;
use super::headers::Relocated;
use super::regions::Regions;
use super::{
    Bed, BedOptions, Files, Genome, HeaderCoordinates, Names, ReadMeter, RegionEdits, Sequences,
    Shard, ShardSequences, Windows,
};
use crate::error::{Result, refuse};
use crate::input::check_one_stdin;
use crate::message::{Named, Switch, message};

/// Files of sequences, and how to cut them. A path converts to one; change fields from there.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Source {
    /// FASTA or FASTQ files (plain, gzip, bgzip or zstd), or 2bit; - is standard input
    #[cfg_attr(feature = "cli", arg(required = true, value_name = "INPUT"))]
    pub inputs: Vec<PathBuf>,
    /// Make every N bases of a record a sequence of their own
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub window: Option<NonZeroU64>,
    /// Read only these regions, each as a sequence of its own; - is standard input
    #[cfg_attr(feature = "cli", arg(long, value_name = "BED"))]
    pub regions: Option<PathBuf>,
    /// Read a region on the strand that its file gives
    #[cfg_attr(feature = "cli", arg(long, requires = "regions"))]
    pub stranded: bool,
    /// Summits, and what becomes of regions that do not fit the genome.
    #[cfg_attr(feature = "cli", command(flatten), serde(flatten))]
    pub region_edits: RegionEdits,
    /// Add a last column `region`, with each region's name, or else its place as `record:start-end`.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub region_names: bool,
    /// Report a record that is named like `chr1:101-140` at that place.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub parse_genomic_coord: Option<HeaderCoordinates>,
    /// Treat soft-masked (lower-case) bases as unknown
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_masked: bool,
    /// Read only this part of the sequences, so that several machines can share a job.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub shard: Option<Shard>,
    #[cfg_attr(feature = "cli", arg(skip), serde(skip))]
    pub(crate) applied: Option<AppliedVariants>,
}

/// What else decides the sequences, when haplotypes are read in place of a source's own.
#[derive(Clone, Debug)]
pub struct AppliedVariants {
    pub vcf: PathBuf,
    pub list_of_samples: Option<PathBuf>,
    /// The samples and the settings, for the fingerprint. It is empty until the VCF has been read.
    pub choices: String,
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Self::of(&[path])
    }
}

impl Source {
    /// The whole records of some files.
    pub fn of(inputs: &[impl AsRef<Path>]) -> Self {
        Self { inputs: inputs.iter().map(|path| path.as_ref().into()).collect(), ..Self::default() }
    }

    /// All the files that reading may use, with any indexes beside them.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let with_indexes = self.inputs.iter().flat_map(|path| Genome::files_of(path));
        let others = self.named_files().skip(self.inputs.len()).cloned();
        let samples = self.applied.iter().flat_map(|applied| applied.list_of_samples.clone());
        with_indexes.chain(others).chain(samples).collect()
    }

    /// The files that the user named, the inputs first.
    pub(super) fn named_files(&self) -> impl Iterator<Item = &PathBuf> {
        let vcf = self.applied.iter().map(|applied| &applied.vcf);
        self.inputs.iter().chain(&self.regions).chain(vcf)
    }

    pub(crate) fn open(&self, threads: usize) -> Result<(Box<dyn Sequences>, ReadMeter)> {
        self.check()?;
        self.cut(|| self.open_files(threads))
    }

    /// Cuts the sequences that `open` gives into windows, and takes the shard's share. For a shard they
    /// are opened twice.
    pub(crate) fn cut(
        &self,
        open: impl Fn() -> Result<(Box<dyn Sequences>, ReadMeter)>,
    ) -> Result<(Box<dyn Sequences>, ReadMeter)> {
        let in_windows = |sequences| -> Box<dyn Sequences> {
            match self.window {
                Some(size) => Box::new(Windows::new(sequences, size)),
                None => sequences,
            }
        };
        let (sequences, mut meter) = open()?;
        let sequences = in_windows(sequences);
        let Some(shard) = self.shard.filter(|shard| shard.count > 1) else {
            return Ok((sequences, meter));
        };
        meter.expected_bases = 0;
        let mut rehearsal = in_windows(open()?.0);
        Ok((Box::new(ShardSequences::new(&mut *rehearsal, sequences, shard)?), meter))
    }

    /// Refuses options that contradict each other, and files that are missing. It reads none.
    pub(crate) fn check(&self) -> Result<()> {
        let regions = Named("regions");
        if self.inputs.is_empty() {
            return refuse("no file of sequences is given");
        }
        if self.stranded && self.regions.is_none() {
            return refuse(message!("{} needs {}", Switch("stranded"), regions));
        }
        if self.regions.is_none() {
            // A VCF can name records that the genome lacks, as regions can.
            let skip_missing = self.region_edits.skip_missing && self.applied.is_none();
            RegionEdits { skip_missing, ..self.region_edits }.check_unused()?;
        }
        if self.regions.is_some() && self.parse_genomic_coord.is_some() {
            return refuse(message!(
                "give {} or {}, not both",
                regions,
                Named("parse_genomic_coord")
            ));
        }
        if self.applied.is_some() && self.inputs.len() > 1 {
            return refuse("variants have one genome, which must be one file");
        }
        if self.applied.is_some() && self.parse_genomic_coord.is_some() {
            return refuse(message!(
                "give {} or {}, not both",
                Named("vcf"),
                Named("parse_genomic_coord")
            ));
        }
        if self.region_names && !self.has_regions() {
            return refuse(message!("{} needs {}", Switch("region_names"), regions));
        }
        if self.shard.is_some_and(|shard| shard.index >= shard.count) {
            return refuse("of N shards, the last is N - 1");
        }
        check_one_stdin(self.named_files())?;
        for path in self.named_files() {
            file_size(path)?;
        }
        if self.shard.is_some_and(|shard| shard.count > 1) {
            self.require_files(Named("shard"))?;
        }
        Ok(())
    }

    /// Whether the sequences are regions of a genome, which have names of their own.
    pub(crate) fn has_regions(&self) -> bool {
        self.regions.is_some() || self.parse_genomic_coord.is_some()
    }

    pub(crate) fn bed_options(&self) -> BedOptions {
        BedOptions {
            stranded: self.stranded,
            edits: self.region_edits,
            keeps_names: self.region_names,
        }
    }

    pub(crate) fn open_files(&self, threads: usize) -> Result<(Box<dyn Sequences>, ReadMeter)> {
        let files = Files::open(&self.inputs, self.skip_masked, threads)?;
        let mut meter = files.meter();
        let mut sequences: Box<dyn Sequences> = Box::new(files);
        if let Some(bed) = &self.regions {
            let mut genomes = Genome::open_all(&self.inputs, self.skip_masked, threads)?;
            let Bed { regions, names, warnings } =
                Names::new(genomes.iter().map(|genome| &*genome.records))
                    .read_bed(bed, self.bed_options())?;
            meter.warn(warnings);
            meter.has_no_regions = regions.is_empty();
            Genome::prepare_all(&mut genomes, &self.inputs, &regions, self.skip_masked, threads)?;
            meter.total = Some(regions.iter().map(|region| region.len() / 4).sum());
            sequences =
                Box::new(Regions::new(genomes, regions, meter.taken.clone()).with_names(names));
        } else {
            meter.expected_bases = meter.bases_left(0) as usize;
        }
        if let Some(counting) = self.parse_genomic_coord {
            sequences = Box::new(Relocated::new(sequences, counting, meter.clone()));
        }
        Ok((sequences, meter))
    }
}

/// The numbers of A, C, G and T in the sequences whose input passes `counted`.
pub fn count_bases(
    sequences: &mut dyn Sequences,
    counted: impl Fn(u32) -> bool,
) -> Result<[u64; 4]> {
    let mut counts = [0; 4];
    while sequences.advance()? {
        if counted(sequences.place().input) {
            sequences.read(u64::MAX, &mut |codes| {
                for (count, code) in counts.iter_mut().zip(0..) {
                    *count += memchr::memchr_iter(code, codes).count() as u64;
                }
            })?;
        }
    }
    Ok(counts)
}
