//! From a tokenizer or a store to a picture's file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::canvas::Canvas;
use super::frequencies::frequencies;
use super::raster;
use super::region::{MAX_BASES, RegionView};
use crate::dna;
use crate::error::{Error, Result, refuse};
use crate::genome::{Genome, Names};
#[cfg(feature = "vcf")]
use crate::haplotype::{Haplotypes, Samples};
use crate::input::check_exist;
use crate::message::{Named, message};
use crate::output::{Format, Output};
use crate::run::Messages;
use crate::store::Store;
use crate::tokenizer::Tokenizer;

/// The bases drawn of a record that is too long to draw whole.
const FIRST_BASES: u64 = 120;
const MOST_TFS: usize = 1000;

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
    fn has_alignment(&self) -> bool {
        #[cfg(feature = "zarr")]
        return self.alignment.is_some();
        #[cfg(not(feature = "zarr"))]
        false
    }

    /// All the files that drawing may read, with any indexes beside them.
    fn files(&self) -> Vec<PathBuf> {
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

impl Tokenizer {
    /// Draws the tokens of a region, and the hits that lost, as SVG or PNG. Both may be paths.
    pub fn plot(&self, view: impl Into<View>, output: impl Into<Output>) -> Result<()> {
        self.plot_with_warnings(&view.into(), &output.into()).map(drop)
    }

    pub(crate) fn plot_with_warnings(&self, view: &View, output: &Output) -> Result<Vec<String>> {
        let mut inputs = view.files();
        inputs.extend_from_slice(&self.model().files);
        let messages = self.messages();
        write_picture(output, &inputs, || self.draw(view, &messages))?;
        Ok(messages.into_outcome(0, 0).warnings)
    }

    #[cfg_attr(not(feature = "vcf"), expect(unused_variables))]
    fn draw(&self, view: &View, messages: &Messages) -> Result<Canvas> {
        #[cfg(feature = "vcf")]
        if let Some(haplotypes) =
            Haplotypes::of(view.vcf.clone(), &view.samples, view.skip_mismatches)?
        {
            if view.allele.is_some() || view.has_alignment() {
                let others = message!("neither {} nor {}", Named("allele"), Named("alignment"));
                return refuse(message!("{} goes with {}", Named("vcf"), others));
            }
            return super::haplotypes::draw_haplotypes(self, view, &haplotypes, messages);
        }
        #[cfg(feature = "vcf")]
        if let Some(allele) = &view.allele {
            if view.region.is_some() || view.has_alignment() {
                let others = message!("neither {} nor {}", Named("region"), Named("alignment"));
                return refuse(message!("{} goes with {}", Named("allele"), others));
            }
            return super::allele::draw_allele(self, &(&view.input).into(), allele);
        }
        let genome = Genome::open(&view.input, false, self.pipeline.threads)?;
        let (record, span) = view.locate(&genome)?;
        let mut codes = Vec::new();
        genome.read(record, span.clone(), false, &mut codes)?;
        let letters = dna::letters(&codes);
        let name = &genome.records[record].name;
        #[cfg(feature = "zarr")]
        let aligned =
            match view.alignment.as_deref().map(crate::align::Alignment::open).transpose()? {
                Some(alignment) => {
                    Some((alignment.read(name, span.clone(), false)?, alignment.species))
                }
                None => None,
            };
        #[cfg(not(feature = "zarr"))]
        let aligned = None;
        let mut canvas = Canvas::default();
        RegionView {
            model: self.model(),
            name,
            start: span.start,
            codes: &codes,
            tokens: &self.encode(&letters)?,
            hits: &self.scan(&letters)?,
            aligned,
            on_reference: None,
        }
        .draw(&mut canvas);
        Ok(canvas)
    }
}

impl Store {
    /// Draws the counts of the `top` commonest TFs, as SVG or PNG. `output` may be a path.
    pub fn plot(&self, top: usize, output: impl Into<Output>) -> Result<()> {
        if !(1..=MOST_TFS).contains(&top) {
            return refuse(message!("{} must be from 1 to {}", Named("top"), &MOST_TFS));
        }
        let inputs = std::slice::from_ref(&self.absolute_path);
        write_picture(&output.into(), inputs, || Ok(frequencies(&self.summary()?, top)))
    }
}

/// The output is checked before the picture is drawn, which may take long.
pub fn write_picture(
    output: &Output,
    inputs: &[PathBuf],
    draw: impl FnOnce() -> Result<Canvas>,
) -> Result<()> {
    let format = output.choose(Format::OF_PICTURES, inputs)?;
    let canvas = draw()?;
    let bytes = if format == Format::Png { raster::png(&canvas) } else { canvas.svg().into() };
    output.write_whole(&bytes)
}
