//! `motiftok scan`

use clap::Args;

use super::console::Console;
use super::options::{RunOptions, TokenizerOptions};
use super::tables::{AlignmentOption, OutputOptions, formats};
use crate::error::Result;
use crate::genome::Source;
use crate::output::Format;
use crate::run::{Job, Task};
use crate::token::Mode;

/// List every motif hit, by start and then best first
#[derive(Args)]
#[command(after_help = "Example:
  motiftok scan peaks.fa --motifs ctcf.jaspar --alpha 1e-5 -o hits.bed")]
pub struct Scan {
    #[command(flatten)]
    input: Source,
    #[command(flatten)]
    output: OutputOptions,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(&[Format::Tsv, Format::Bed, Format::Fimo, Format::Parquet, Format::Counts]))]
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

impl Scan {
    pub fn run(&self) -> Result<()> {
        let inputs = [self.input.files(), self.tokenizer.files(), self.alignment.files()].concat();
        let format = self.output.format(self.format, Format::Tsv, &inputs)?;
        let runtime = self.running.runtime();
        let (mut source, meter) = self.input.open(runtime.thread_count())?;
        let pipeline = self.tokenizer.start(&runtime, &self.console)?;
        if self.tokenizer.recipe.mode == Some(Mode::NonOverlap) {
            self.console.warn(&["--mode changes nothing here: `scan` lists every hit, and `tokenize` chooses among them".into()]);
        }
        let conservation = self.alignment.conservation(format, &pipeline.model)?;
        let report = format.write(
            &self.output.path,
            self.output.force,
            &pipeline.model.vocabulary,
            conservation.clone(),
            |sink| {
                let job = Job::new(Task::Scan, &mut *source, sink);
                self.console.run(&pipeline, job, meter, !self.output.is_terminal())
            },
        )?;
        self.console.warn(conservation.and_then(|conservation| conservation.warning()).as_slice());
        self.console.summary(&pipeline, &report, "hits");
        Ok(())
    }
}
