//! The options of a picture of tokens.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::region::MAX_BASES;
use crate::error::{Error, Result};
use crate::genome::{Genome, Names};
#[cfg(feature = "vcf")]
use crate::haplotype::Samples;
use crate::input::check_exist;
use crate::output::{Format, Output};

/// The bases drawn of a record that is too long to draw whole.
const FIRST_BASES: u64 = 120;

/// Which tokens to draw. A path converts to one; change fields from there.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct View {
    /// A file of sequences
    pub input: PathBuf,
    /// NAME or NAME:START-END, 0-based and half-open, of up to 2,000 bases. By default, the start of
    /// the first record
    #[cfg_attr(feature = "cli", arg(long))]
    pub region: Option<String>,
    /// A store that `msa` made: draw its species under the tokens
    #[cfg(feature = "zarr")]
    #[cfg_attr(feature = "cli", arg(long, value_name = "STORE"))]
    pub alignment: Option<PathBuf>,
    /// In place of a region: draw the sites that this genetic variant changes. POS counts from 1, as in
    /// a VCF
    #[cfg(feature = "vcf")]
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHROM:POS:REF:ALT"))]
    pub allele: Option<String>,
    /// Draw the region on each haplotype of one sample of this sorted VCF or BCF file
    #[cfg(feature = "vcf")]
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub vcf: Option<PathBuf>,
    /// That sample, unless the file has only one.
    #[cfg(feature = "vcf")]
    #[cfg_attr(feature = "cli", command(flatten), serde(flatten))]
    pub samples: Samples,
    /// With --vcf: count the alleles whose REF the genome contradicts, and go on
    #[cfg(feature = "vcf")]
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_mismatches: bool,
}

impl<P: AsRef<Path>> From<P> for View {
    fn from(path: P) -> Self {
        Self { input: path.as_ref().into(), ..Self::default() }
    }
}

impl View {
    /// Finds a missing input, or an output that would be refused, without reading or writing either.
    /// Plotting checks again, so this serves only to fail before a tokenizer is made.
    pub fn check(&self, output: &Output) -> Result<()> {
        output.choose(Format::OF_PICTURES, &self.files())?;
        check_exist(self.named_files())
    }

    fn named_files(&self) -> impl Iterator<Item = &Path> {
        let files = std::iter::once(&*self.input);
        #[cfg(feature = "zarr")]
        let files = files.chain(self.alignment.as_deref());
        #[cfg(feature = "vcf")]
        let files = files.chain(self.vcf.as_deref()).chain(self.samples.file());
        files
    }

    #[cfg(feature = "vcf")]
    pub(super) fn has_alignment(&self) -> bool {
        #[cfg(feature = "zarr")]
        return self.alignment.is_some();
        #[cfg(not(feature = "zarr"))]
        false
    }

    /// All the files that drawing may read, with any indexes beside them.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.named_files().flat_map(Genome::files_of).collect()
    }

    /// The record's number, and the bases of it to draw.
    pub(super) fn locate(&self, genome: &Genome) -> Result<(usize, Range<u64>)> {
        let (record, span) = match (&self.region, genome.records.first()) {
            (Some(text), _) => {
                let region = Names::new([&*genome.records]).typed(text)?;
                (region.record, region.span)
            }
            (None, Some(first)) if first.length <= MAX_BASES => (0, 0..first.length),
            (None, _) => (0, 0..FIRST_BASES),
        };
        let bases = span.end - span.start;
        if bases > MAX_BASES {
            let fault = format!("the region has {bases} bases; a plot's limit is {MAX_BASES}");
            return Err(Error::input(fault));
        }
        Ok((record, span))
    }
}
