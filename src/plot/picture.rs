//! From a tokenizer or a store to a picture's file.

use std::path::PathBuf;

use super::canvas::Canvas;
use super::frequencies::frequencies;
use super::region::RegionView;
use super::{View, raster};
use crate::dna;
use crate::error::{Result, refuse};
use crate::genome::Genome;
#[cfg(feature = "vcf")]
use crate::haplotype::Haplotypes;
use crate::message::{Named, message};
use crate::output::{Format, Output};
use crate::run::Messages;
use crate::store::Store;
use crate::tokenizer::Tokenizer;

const MOST_TFS: usize = 1000;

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
