//! `motiftok scan`

use clap::Args;

use super::console::Console;
use super::options::{AlignmentOption, RunOptions, TokenizerOptions, formats};
use crate::{Format, Mode, Output, Result, Source};

/// List every motif hit, by start and then best first
#[derive(Args)]
#[command(after_help = "Example:
  motiftok scan peaks.fa --motifs ctcf.jaspar --alpha 1e-5 -o hits.bed")]
pub struct ScanCommand {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(Format::OF_HITS))]
    format: Option<Format>,
    #[command(flatten)]
    alignment: AlignmentOption,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

impl ScanCommand {
    pub fn run(self) -> Result<()> {
        let output = Output { format: self.format, ..self.output };
        self.source.check_scan(&output)?;
        self.alignment.check()?;
        let tokenizer =
            self.tokenizer.start(&self.running.runtime(self.console.beside(&output)))?;
        if self.tokenizer.recipe.mode == Some(Mode::NonOverlap) {
            self.console.warn(
                "--mode changes nothing here: `scan` lists every hit, and `tokenize` chooses among them",
            );
        }
        let outcome = self.alignment.apply(tokenizer.scan_file(self.source)).write(output)?;
        self.console.summary(&tokenizer, &outcome, "hits");
        Ok(())
    }
}
