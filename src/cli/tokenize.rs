//! `motiftok tokenize`

use clap::Args;

use super::console::Console;
use super::options::{InputOptions, RunOptions, TokenizerOptions};
use super::tables::{Format, OutputOptions};
use crate::error::Result;
use crate::output::store::{StoreOptions, StoreWriter};
use crate::run::{Job, Sink, Task};

/// Turn sequences into tokens, as a table or a store
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok tokenize genome.fa.gz -o genome.store
  motiftok tokenize peaks.fa --mode non-overlap | head")]
pub struct Tokenize {
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
    /// [default: by the extension of -o, or else a store; tsv on standard output]
    #[arg(long)]
    format: Option<Format>,
    /// Keep each motif token's strand, accession, score and p-value in the store
    #[arg(long)]
    details: bool,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

impl Tokenize {
    pub fn run(&self) -> Result<()> {
        let format = self.output.format(self.format, Format::Store)?;
        let runtime = self.running.runtime();
        let (mut source, meter) = self.input.open(&runtime)?;
        let pipeline = self.tokenizer.start(&runtime, &self.console)?;
        let fill = |sink: &mut dyn Sink| {
            let job = Job::new(Task::Tokenize, &mut *source, sink);
            self.console.run(&pipeline, job, meter, !self.output.is_terminal())
        };
        let report = if format == Format::Store {
            let options = StoreOptions { details: self.details, ..Default::default() };
            let mut store = StoreWriter::create(
                &self.output.output,
                &pipeline.model,
                options,
                self.output.force,
            )?;
            let report = { fill }(&mut store)?;
            store.finish()?;
            report
        } else {
            self.output.write_table(format, &pipeline.model.vocabulary, fill)?
        };
        self.console.summary(&pipeline, &report, "tokens");
        Ok(())
    }
}
