//! `motiftok plot`

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::console::Console;
use super::options::{RunOptions, TokenizerOptions};
use super::tables::{AlignmentOption, OutputOptions};
use crate::disk::write_file;
use crate::dna;
use crate::error::{Error, Result};
use crate::genome::{Genome, Names, Region};
use crate::plot::{Canvas, MAX_BASES, RegionView, frequencies};
use crate::store::{Store, Summary};
use crate::tokenizer::Tokenizer;

/// The bases drawn of a record that is too long to draw whole.
const FIRST_BASES: u64 = 120;

#[derive(Clone, Copy, ValueEnum)]
enum Picture {
    Svg,
    Png,
}

/// Draw the tokens of a region, or the commonest TFs of a store
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok plot genome.fa --region chr16:48000-48120 --mode non-overlap -o region.png
  motiftok plot genome.store --top 20 -o tfs.svg")]
pub struct Plot {
    /// A file of sequences, or a store
    input: PathBuf,
    /// NAME or NAME:START-END, 0-based and half-open, of up to 2,000 bases [default: the start of
    /// the first record]
    #[arg(long)]
    region: Option<String>,
    /// How many of a store's TFs to draw
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=1000))]
    top: u16,
    #[command(flatten)]
    output: OutputOptions,
    /// [default: by the extension of -o, or else svg]
    #[arg(long)]
    format: Option<Picture>,
    #[command(flatten)]
    alignment: AlignmentOption,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

impl Plot {
    pub fn run(&self) -> Result<()> {
        let sequences = Genome::files_of(&self.input).into();
        self.output.check(&[sequences, self.tokenizer.files(), self.alignment.files()].concat())?;

        let format = match (self.format, self.output.path.extension()) {
            (Some(format), _) => format,
            (None, None) => Picture::Svg,
            (None, Some(extension)) => Picture::from_str(&extension.to_string_lossy(), true)
                .map_err(|_| Error::Setting("a plot is written as .svg or .png".into()))?,
        };
        let canvas = match (self.input.is_dir(), &self.region) {
            (true, None) => frequencies(&Summary::of(&Store::open(&self.input)?)?, self.top.into()),
            (true, Some(_)) => {
                return Err(Error::Setting(
                    "--region needs a file of sequences, not a store".into(),
                ));
            }
            (false, _) => self.draw_region()?,
        };
        let bytes = match format {
            Picture::Svg => canvas.svg().into(),
            Picture::Png => canvas.png(),
        };
        write_file(&self.output.path, &bytes, self.output.force)
    }

    fn draw_region(&self) -> Result<Canvas> {
        let runtime = self.running.runtime();
        let model = Arc::new(self.tokenizer.model(&runtime)?);
        let genome = Genome::open(&self.input, false, runtime.thread_count())?;
        let (record, span) = match (&self.region, genome.records.first()) {
            (Some(text), _) => Names::new([&*genome.records])
                .typed(text)
                .map(|Region { record, span, .. }| (record, span))?,
            (None, Some(first)) if first.length <= MAX_BASES => (0, 0..first.length),
            (None, _) => (0, 0..FIRST_BASES),
        };
        if span.end - span.start > MAX_BASES {
            return Err(Error::Input(format!(
                "the region has {} bases; a plot's limit is {MAX_BASES}",
                span.end - span.start
            )));
        }
        let mut codes = Vec::new();
        genome.read(record, span.clone(), false, &mut codes)?;
        let (tokenizer, letters) =
            (Tokenizer::start(model.clone(), &runtime)?, dna::letters(&codes));
        self.console.warn(tokenizer.warnings());
        let (tokens, hits) = (&tokenizer.encode(&letters)?, &tokenizer.scan(&letters)?);
        let name = &genome.records[record].name;
        let aligned = match self.alignment.open()? {
            Some(alignment) => {
                Some((alignment.read(name, span.clone(), false)?, alignment.species))
            }
            None => None,
        };
        Ok(RegionView {
            model: &model,
            name,
            start: span.start,
            codes: &codes,
            tokens,
            hits,
            aligned,
        }
        .draw())
    }
}
