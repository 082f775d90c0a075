//! Each job as one type of options and one call, which the command and Python share.
//!
//! A field is both a flag and a keyword, and its comment is the flag's help. So a new option is a field
//! of a job, or of a struct that jobs share, and a line among the types in `python/motiftok/_options.py`.

mod corpus;
mod effects;
mod enrich;
mod msa;
mod recipe;
mod scan;
mod tokenize;

use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

pub use self::corpus::MakeCorpus;
pub use self::effects::Effects;
pub use self::enrich::Enrich;
pub use self::msa::ConvertAlignment;
pub use self::recipe::{MotifRecipe, Recipe, ScanRecipe};
pub use self::scan::Scan;
pub use self::tokenize::Tokenize;
use crate::token::Model;
use crate::{
    Enrichment, FileJob, Format, Haplotypes, HitMatrix, Outcome, Output, Result, Samples, Source,
    Table, TablePieces, Tokenizer,
};

/// A job that is given a tokenizer, and makes rows.
pub trait RowJob {
    /// Whether a matrix that can have no hit would pass for one that is absent from the input. The
    /// command's closing line then counts those.
    const COUNTS_IDLE_MATRICES: bool = false;

    /// The model that the job scans with. A command starts its engine on this, so that it needs only one.
    fn model_to_run(given: Model) -> Result<Model> {
        Ok(given)
    }

    fn output(&self) -> Output;

    /// Finds a missing input, or an output that would be refused, without reading or writing either.
    /// The job checks again, so this serves only to fail before a tokenizer is made.
    fn check(&self) -> Result<()>;

    /// The seed of the job's own draws, if it makes any. The command has one flag for this and for a
    /// tokenizer's.
    fn seed(&mut self) -> Option<&mut u64> {
        None
    }

    fn run(self, tokenizer: &Tokenizer, delivery: Delivery) -> Result<Done>;
}

/// How the rows are wanted.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "python"), allow(dead_code))]
pub enum Delivery {
    /// In the job's output.
    Written,
    /// In memory, all at once.
    Whole,
    Pieces,
}

#[cfg_attr(not(feature = "python"), allow(dead_code))]
pub enum Done {
    Written(Outcome),
    Table(Table),
    Pieces(TablePieces),
    Matrix(HitMatrix),
    Enrichment(Enrichment),
}

fn deliver(job: FileJob, delivery: Delivery, output: Output) -> Result<Done> {
    match delivery {
        Delivery::Written => job.write(output).map(Done::Written),
        Delivery::Whole => job.table().map(Done::Table),
        Delivery::Pieces => job.pieces().map(Done::Pieces),
    }
}

/// The options that `tokenize` and `scan` share.
#[derive(Default, clap::Args, serde::Deserialize)]
#[serde(default)]
struct FileOptions {
    #[command(flatten)]
    #[serde(flatten)]
    source: Source,
    /// Add a last column with each region's name, or else its place as record:start-end
    #[arg(long)]
    region_names: bool,
    /// A store that `msa` made: say in which of its species each motif's site is conserved
    #[arg(long, value_name = "STORE")]
    alignment: Option<PathBuf>,
    /// Read the haplotypes of this sorted VCF or BCF file's samples, in place of the reference
    #[arg(long, value_name = "FILE")]
    vcf: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    samples: Samples,
    /// With --vcf: count the alleles whose REF the genome contradicts, and go on
    #[arg(long)]
    skip_mismatches: bool,
    #[command(flatten)]
    #[serde(flatten)]
    output: Output,
}

impl FileOptions {
    fn source(&self) -> Result<Source> {
        let source = Source { region_names: self.region_names, ..self.source.clone() };
        Ok(self.haplotypes()?.iter().fold(source, |source, vcf| vcf.applied_to(source)))
    }

    fn haplotypes(&self) -> Result<Option<Haplotypes>> {
        Haplotypes::of(self.vcf.clone(), &self.samples, self.skip_mismatches)
    }

    /// Gives a job the options that are not its source's.
    fn complete(&self, job: FileJob) -> Result<FileJob> {
        let job = self.alignment.iter().fold(job, FileJob::with_alignment);
        Ok(self.haplotypes()?.into_iter().fold(job, FileJob::with_haplotypes))
    }
}

/// A parser of the formats that one job writes.
pub fn formats(written: &[Format]) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(written.iter().filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, false))
}
