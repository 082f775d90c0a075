//! The options of the call that says what variants do.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use crate::error::{Result, refuse};
use crate::genome::{ReadMeter, Source};
use crate::haplotype::{Haplotypes, Samples};
use crate::input::check_exist;
use crate::message::{Named, Switch, message};
use crate::output::{Format, Output};
use crate::vcf::Reference;

/// A file of genetic variants, and which of their effects to give. A path converts to one; change fields
/// from there.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Variants {
    /// A VCF file (plain, gzip, bgzip or zstd) or a BCF file, in any order; - is standard input
    pub vcf: PathBuf,
    /// If any are named, each allele is scored on their haplotypes that carry it, among its neighbours.
    #[cfg_attr(feature = "cli", command(flatten), serde(flatten))]
    pub samples: Samples,
    /// Leave out the rows whose effect is `kept`
    #[cfg_attr(feature = "cli", arg(long))]
    pub changed_only: bool,
    /// Keep only the N rows of each allele whose two p-values differ by the largest factor
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub top: Option<NonZeroUsize>,
    /// Sort all rows by the size of their delta, whichever its sign
    #[cfg_attr(feature = "cli", arg(long))]
    pub largest_first: bool,
    /// Count the alleles whose REF the genome contradicts, and go on
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_mismatches: bool,
    /// A store that `msa` made: say which of its species have a hit at the reference's site
    #[cfg(feature = "zarr")]
    #[cfg_attr(feature = "cli", arg(long, value_name = "STORE"))]
    pub alignment: Option<PathBuf>,
}

impl<P: AsRef<Path>> From<P> for Variants {
    fn from(path: P) -> Self {
        Self { vcf: path.as_ref().into(), ..Self::default() }
    }
}

impl Variants {
    /// Finds a missing input, or an output that [`Tokenizer::effects`](crate::Tokenizer::effects) would
    /// refuse, without reading or writing either. The job checks again, so this serves only to fail before a
    /// tokenizer is made.
    pub fn check(&self, genome: &Source, output: &Output) -> Result<()> {
        self.choose_format(output, &self.files(genome))?;
        self.check_inputs(genome)
    }

    pub(super) fn choose_format(&self, output: &Output, inputs: &[PathBuf]) -> Result<Format> {
        let format = output.choose(Format::OF_EFFECTS, inputs)?;
        if self.largest_first && format == Format::Vcf {
            return refuse(message!("{} sorts a table, and not a VCF", Switch("largest_first")));
        }
        Ok(format)
    }

    pub(super) fn check_inputs(&self, genome: &Source) -> Result<()> {
        Reference::check(genome, &self.vcf)?;
        ReadMeter::of_file(&self.vcf)?;
        let samples = Named("samples");
        if self.haplotypes().is_some() {
            Source::from(&self.vcf).require_files(samples)?;
            if self.alignment().is_some() {
                let why = "an alignment holds the reference's sites, and not a haplotype's";
                return refuse(message!(
                    "{} does not go with {}: {}",
                    Named("alignment"),
                    samples,
                    why
                ));
            }
        } else if self.samples.unphased.is_some() {
            return refuse(message!("{} needs {}", Named("unphased"), samples));
        }
        check_exist(self.alignment())
    }

    pub(super) fn haplotypes(&self) -> Option<Haplotypes> {
        let Self { vcf, samples, skip_mismatches, .. } = self.clone();
        (!samples.names.is_empty()).then_some(Haplotypes { vcf, samples, skip_mismatches })
    }

    pub(super) fn alignment(&self) -> Option<&Path> {
        #[cfg(feature = "zarr")]
        return self.alignment.as_deref();
        #[cfg(not(feature = "zarr"))]
        None
    }

    /// All the files that a job reads, but for its tokenizer's.
    pub(super) fn files(&self, genome: &Source) -> Vec<PathBuf> {
        let mut files = genome.files();
        files.push(self.vcf.clone());
        files.extend(self.samples.file().map(PathBuf::from));
        files.extend(self.alignment().map(PathBuf::from));
        files
    }
}
