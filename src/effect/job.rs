//! The call that says what variants do.

#[cfg(feature = "zarr")]
use super::conservation::AlignedAlleles;
use super::table::{AddedColumns, EffectColumns, sort_by_change};
use super::text::{EffectText, key_of_change};
use super::workers::{Portion, Render, Take, Totals, Work};
use super::{Effect, EffectKind, Variants};
use crate::error::{Result, refuse};
use crate::genome::{ReadMeter, Source};
use crate::haplotype::{Cohort, Purpose};
use crate::message::{Switch, message};
use crate::output::sorted::Sorter;
use crate::output::{Format, Output, write_table};
use crate::run::Outcome;
use crate::table::{Table, TablePieces, TakePiece};
use crate::tokenizer::Tokenizer;
use crate::vcf::{Alleles, Reference, VcfReader};

/// A piece of a table is handed on once it has this many rows.
const PIECE_ROWS: usize = 1 << 18;

impl Variants {
    fn added_columns(&self) -> AddedColumns {
        match (self.alignment(), self.haplotypes()) {
            (Some(_), _) => AddedColumns::Conservation,
            (_, Some(_)) => AddedColumns::Carrier,
            _ => AddedColumns::None,
        }
    }
}

impl Tokenizer {
    /// The sites that each allele breaks or creates, as `motiftok effects` gives them. Both arguments
    /// may be paths. If `genome` has regions, only the alleles that touch one are scored. Its
    /// `skip_missing` applies to alleles as it does to regions.
    pub fn effects(&self, genome: impl Into<Source>, variants: impl Into<Variants>) -> EffectJob {
        EffectJob { tokenizer: self.clone(), genome: genome.into(), variants: variants.into() }
    }
}

/// Variants whose effects are to be found. Nothing is read until the result is given a place:
/// [`write`](Self::write), [`table`](Self::table) or [`pieces`](Self::pieces).
#[must_use]
pub struct EffectJob {
    tokenizer: Tokenizer,
    genome: Source,
    variants: Variants,
}

impl EffectJob {
    /// Writes the result, in bounded memory unless it is sorted Parquet. `output` may be a path.
    ///
    /// The extensions `.parquet` and `.vcf` choose their formats, and any other name a table.
    pub fn write(self, output: impl Into<Output>) -> Result<Outcome> {
        let output = &output.into();
        let mut inputs = self.variants.files(&self.genome);
        inputs.extend_from_slice(&self.tokenizer.model().files);
        let format = self.variants.choose_format(output, &inputs)?;
        let mut open = self.open(format == Format::Vcf)?;
        match format {
            Format::Tsv | Format::Vcf => open.write_text(output, format == Format::Vcf),
            _ => write_table(output, format, |take_piece| open.fill_columns(Some(take_piece))),
        }
    }

    /// The whole result, in memory.
    pub fn table(self) -> Result<Table> {
        self.open(false)?.tabulate(None)
    }

    /// The result in pieces of under a million rows, which takes bounded memory.
    pub fn pieces(self) -> Result<TablePieces> {
        if self.variants.largest_first {
            return refuse(message!(
                "{} needs the whole table, not pieces",
                Switch("largest_first")
            ));
        }
        let mut open = self.open(false)?;
        TablePieces::start(move |take_piece| open.tabulate(Some(take_piece)))
    }

    fn open(mut self, whole_lines: bool) -> Result<OpenJob> {
        self.variants.check_inputs(&self.genome)?;
        self.tokenizer = self.tokenizer.testing_every_matrix()?.clone();
        if self.tokenizer.model().library.patterns().is_empty() {
            return refuse("no matrix can match, so no variant has an effect");
        }
        let threads = self.tokenizer.pipeline.threads;
        // The variants come first, since a genome with no index takes long to open.
        let (reader, meter) = VcfReader::open(&self.variants.vcf, whole_lines, threads)?;
        #[cfg(feature = "zarr")]
        let aligned = self.variants.alignment().map(AlignedAlleles::open).transpose()?;
        let mut reference = Reference::open(&self.genome, threads)?;
        let read =
            |wanted| Cohort::read(&reference, &wanted, Purpose::BasesAndCoordinates, threads);
        let (cohort, warnings) = self.variants.haplotypes().map(read).transpose()?.unzip();
        reference.warnings.extend(warnings.unwrap_or_default());
        Ok(OpenJob {
            job: self,
            reference,
            cohort,
            reader,
            meter,
            #[cfg(feature = "zarr")]
            aligned,
        })
    }
}

/// A job whose inputs are open.
struct OpenJob {
    job: EffectJob,
    reference: Reference,
    cohort: Option<Cohort>,
    reader: VcfReader,
    meter: ReadMeter,
    #[cfg(feature = "zarr")]
    aligned: Option<AlignedAlleles>,
}

impl OpenJob {
    fn write_text(&mut self, output: &Output, is_vcf: bool) -> Result<Outcome> {
        let library = &self.job.tokenizer.model().library;
        let text = EffectText::new(library, is_vcf, self.job.variants.added_columns());
        let file = output.create_file(self.job.tokenizer.pipeline.threads)?;
        let mut file = file.with_header(text.header(&self.reader.header));
        let mut sorter = self.job.variants.largest_first.then(|| Sorter::new(key_of_change));
        let mut take = |_: &Portion, lines: &[u8]| match &mut sorter {
            Some(sorter) => sorter.add(lines),
            None => file.put(lines),
        };
        let outcome = self.run(&|portion, out| text.render(portion, out), &mut take)?;
        if let Some(sorter) = sorter {
            let label = file.label().to_string();
            sorter.finish(&mut file, &label)?;
        }
        file.finish()?;
        Ok(outcome)
    }

    fn tabulate(&mut self, take_piece: Option<&mut TakePiece>) -> Result<Table> {
        let (rest, outcome) = self.fill_columns(take_piece)?;
        Ok(Table { warnings: outcome.warnings, ..rest })
    }

    /// Returns the rows that were not given to `take_piece`.
    fn fill_columns(&mut self, mut take_piece: Option<&mut TakePiece>) -> Result<(Table, Outcome)> {
        let library = self.job.tokenizer.model().library.clone();
        let mut columns = EffectColumns::new(self.job.variants.added_columns());
        let largest_first = self.job.variants.largest_first;
        take_piece.take_if(|_| largest_first);
        let mut add = |portion: &Portion, _: &[u8]| {
            columns.add(&library, portion)?;
            match &mut take_piece {
                Some(take_piece) if columns.len() >= PIECE_ROWS => take_piece(columns.take_table()),
                _ => Ok(()),
            }
        };
        let outcome = self.run(&|_, _| (), &mut add)?;
        let mut rest = columns.take_table();
        if largest_first {
            sort_by_change(&mut rest);
        }
        Ok((rest, outcome))
    }

    fn run(&mut self, render: &Render, take: &mut Take) -> Result<Outcome> {
        let EffectJob { tokenizer, genome, variants } = &self.job;
        let messages = tokenizer.messages();
        #[cfg(feature = "zarr")]
        let annotate = |alleles: &Alleles, effects: &mut [Effect]| match &self.aligned {
            Some(aligned) => aligned.annotate(&tokenizer.model().library, alleles, effects),
            None => Ok(()),
        };
        #[cfg(not(feature = "zarr"))]
        let annotate = |_: &Alleles, _: &mut [Effect]| Ok(());
        let work = Work {
            pipeline: &tokenizer.pipeline,
            reference: &self.reference,
            skips_masked: genome.skip_masked,
            variants,
            cohort: self.cohort.as_ref(),
            annotate: &annotate,
            render,
            messages: &messages,
            meter: &self.meter,
        };
        let Totals { alleles, bases, effects, skipped } = work.run(&mut self.reader, take)?;
        messages.warn(self.reference.warnings.clone());
        messages.warn(skipped.warnings(&self.reader.origin));
        #[cfg(feature = "zarr")]
        if let Some(aligned) = &self.aligned {
            messages.warn(aligned.conclude()?);
        }
        let counts =
            EffectKind::ALL.map(|kind| format!("{} {}", effects[kind as usize], kind.word()));
        messages.note(&format!("{alleles} alleles: {}", counts.join(", ")));
        Ok(messages.into_outcome(bases, effects.iter().sum()))
    }
}
