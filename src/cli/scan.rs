//! `motiftok scan`

use clap::Args;

use super::console::Console;
use super::options::{InputOptions, RunOptions, TokenizerOptions};
use super::tables::{Format, OutputOptions, formats_except};
use crate::error::Result;
use crate::run::{Job, Task};

/// List every motif hit, by start and then best first
#[derive(Args)]
#[command(after_help = "Example:
  motiftok scan peaks.fa --motifs ctcf.jaspar --alpha 1e-5 -o hits.bed")]
pub struct Scan {
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats_except(&[Format::Store]))]
    format: Option<Format>,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

impl Scan {
    pub fn run(&self) -> Result<()> {
        let format = self.output.format(self.format, Format::Tsv)?;
        let runtime = self.running.runtime();
        let (mut source, meter) = self.input.open(&runtime)?;
        let pipeline = self.tokenizer.start(&runtime, &self.console)?;
        let report = self.output.write_table(format, &pipeline.model.vocabulary, |sink| {
            let job = Job::new(Task::Scan, &mut *source, sink);
            self.console.run(&pipeline, job, meter, !self.output.is_terminal())
        })?;
        self.console.summary(&pipeline, &report, "hits");
        Ok(())
    }
}
