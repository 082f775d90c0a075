//! One person's haplotypes over a region of the reference, one above the other.

use super::View;
use super::canvas::Canvas;
use super::region::{MAX_BASES, OnReference, RegionView};
use crate::dna;
use crate::error::{Error, Result, refuse};
use crate::genome::Source;
use crate::haplotype::{Cohort, Haplotypes, Purpose};
use crate::message::{Named, message};
use crate::run::Messages;
use crate::tokenizer::Tokenizer;
use crate::vcf::Reference;

/// Insertions may make a haplotype's stretch longer than the region.
const MAX_HAPLOTYPE_BASES: u64 = 2 * MAX_BASES;

pub fn draw_haplotypes(
    tokenizer: &Tokenizer,
    view: &View,
    haplotypes: &Haplotypes,
    messages: &Messages,
) -> Result<Canvas> {
    let threads = tokenizer.pipeline.threads;
    let mut source = Source::from(&view.input);
    // Only one record is drawn, so the genome need not have the VCF's others.
    source.region_edits.skip_missing = true;
    Reference::check(&source, &haplotypes.vcf)?;
    let reference = Reference::open(&source, threads)?;
    let genome = &*reference.genome;
    let (record, span) = view.locate(genome)?;
    let record_name = &*genome.records[record].name;
    let (cohort, warnings) =
        Cohort::read(&reference, haplotypes, Purpose::BasesAndCoordinates, threads)?;
    let [sample] = cohort.samples() else {
        let count = cohort.samples().len();
        return refuse(message!(
            "a plot is of one sample, but {} names {}",
            Named("samples"),
            &count
        ));
    };
    messages.warn(warnings);
    if cohort.ploidy(0, record) == 0 {
        let fault = format!("{sample} has no call on {record_name}, and so no haplotype of it");
        return Err(Error::input(fault));
    }
    messages.warn(cohort.uncalled([(record, record_name)].into_iter()));
    let mut reference_codes = Vec::new();
    genome.read(record, span.clone(), false, &mut reference_codes)?;

    let mut canvas = Canvas::default();
    for side in 0..cohort.ploidy(0, record) {
        let name = format!("{sample}#{}#{record_name}", side + 1);
        let mut shifts = cohort.shifts(0, side, record);
        let bases = shifts.bases_before(span.start)..shifts.bases_before(span.end);
        if bases.end - bases.start > MAX_HAPLOTYPE_BASES {
            return Err(Error::input(format!(
                "{name} has over {MAX_HAPLOTYPE_BASES} bases in this region, which is a plot's limit"
            )));
        }
        let mut codes = Vec::new();
        cohort.haplotype(0, side, record).read(
            genome,
            false,
            span.clone(),
            u64::MAX,
            &mut codes,
        )?;
        let letters = dna::letters(&codes);
        let places = bases.map(|base| shifts.place(base)).collect();
        RegionView {
            model: tokenizer.model(),
            name: &name,
            start: span.start,
            codes: &codes,
            tokens: &tokenizer.encode(&letters)?,
            hits: &tokenizer.scan(&letters)?,
            aligned: None,
            on_reference: Some(OnReference { codes: &reference_codes, places }),
        }
        .draw(&mut canvas);
    }
    Ok(canvas)
}
