//! `motiftok enrich`

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::console::Console;
use super::options::{RunOptions, TokenizerOptions, formats};
use crate::enrich::Destinations;
use crate::{Controls, Format, Output, Result, Source};

/// Find the motifs that more sequences hold than their controls do
#[derive(Args)]
#[command(mut_arg("seed", |seed| seed.help("Decides the controls [default: 0]").help_heading(None)))]
#[command(mut_group("Recipe", without_seed))]
#[command(after_help = "Examples:
  motiftok enrich hg38.fa --regions peaks.narrowPeak -o enriched.tsv --plot enriched.png
  motiftok enrich bound.fa --control unbound.fa | head")]
pub struct EnrichCommand {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    controls: Controls,
    #[command(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(Format::OF_ENRICHMENT))]
    format: Option<Format>,
    /// Also draw the most enriched matrices, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// How many matrices to draw
    #[arg(long, value_name = "N", default_value_t = Destinations::TOP, requires = "plot")]
    top: usize,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

/// A saved tokenizer excludes the flags that would make one, but here the seed has another use.
fn without_seed(recipe: ArgGroup) -> ArgGroup {
    let others = recipe.get_args().filter(|&flag| flag != "seed").cloned();
    ArgGroup::new(recipe.get_id()).multiple(true).args(others)
}

impl EnrichCommand {
    pub fn run(self) -> Result<()> {
        let seed = self.tokenizer.recipe.seed.unwrap_or_default();
        let controls = Controls { seed, ..self.controls };
        let plot = self.plot.map(|path| Output { path, ..self.output.clone() });
        let table = Some(Output { format: self.format, ..self.output });
        let destinations = Destinations { table, plot, top: self.top };
        destinations.check(&self.source, &controls)?;
        let tokenizer = self.tokenizer.start(&self.running.runtime(self.console.listener()))?;
        let enrichment = destinations.fill(&tokenizer, self.source, &controls)?;
        self.console.summary(tokenizer, &enrichment.outcome, "hits");
        Ok(())
    }
}
