//! `motiftok tokenize`

use std::sync::Arc;

use clap::Args;

use super::console::Console;
use super::options::{RunOptions, TokenizerOptions};
use super::tables::{AlignmentOption, EodOption, OutputOptions, formats};
use crate::error::{Error, Result};
use crate::genome::{Fingerprint, Shard, Share, Source};
use crate::output::Format::{self, Bed, Counts, Megatron, Parquet, ParquetIds, Store, Tsv};
use crate::run::{Job, Task};
use crate::store::{Existing, ShardOf, StoreJob, StoreOptions, holds_checkpoint};

/// Turn sequences into tokens, as a table or a store
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok tokenize genome.fa.gz -o genome.store
  motiftok tokenize peaks.fa --mode non-overlap | head")]
pub struct Tokenize {
    #[command(flatten)]
    input: Source,
    #[command(flatten)]
    output: OutputOptions,
    /// [default: by the extension of -o, or else a store; tsv on standard output]
    #[arg(long, value_parser = formats(&[Tsv, Bed, Store, Parquet, ParquetIds, Megatron, Counts]))]
    format: Option<Format>,
    #[command(flatten)]
    eod: EodOption,
    /// Keep each motif token's strand, accession, score and p-value in the store
    #[arg(long)]
    details: bool,
    /// Finish a store that an earlier run of this command left unfinished
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Do part I of N, with I from 0 to N - 1; `merge` joins the parts' stores
    #[arg(long, value_name = "I/N")]
    shard: Option<Share>,
    #[command(flatten)]
    alignment: AlignmentOption,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

impl Tokenize {
    pub fn run(&self) -> Result<()> {
        let inputs = [self.input.files(), self.tokenizer.files(), self.alignment.files()].concat();
        let OutputOptions { ref path, force } = self.output;
        let format = self.output.format(self.format, Store, &inputs)?;
        let format = self.eod.apply(format)?;
        let runtime = self.running.runtime();
        if self.resume && format != Store {
            return Err(Error::Setting("only a store can be resumed".into()));
        }
        let threads = runtime.thread_count();
        let (mut source, meter) = self.input.open(threads)?;
        let pipeline = self.tokenizer.start(&runtime, &self.console)?;
        let conservation = self.alignment.conservation(format, &pipeline.model)?;
        let input = self.fingerprint(format, threads)?;
        if let Some(share) = self.shard {
            source = Box::new(Shard::new(&mut *self.input.open(threads)?.0, source, share)?);
        }
        let run = |job: Job| self.console.run(&pipeline, job, meter, !self.output.is_terminal());
        let report = if format == Store {
            let shard_of = self.shard.zip(input.as_ref().and_then(Fingerprint::get));
            let options = StoreOptions {
                details: self.details,
                shard_of: shard_of.map(|(share, input)| ShardOf { share, input: input.into() }),
                input: input.map(Arc::new),
                ..StoreOptions::default()
            };
            let existing = Existing::new(force, self.resume);
            StoreJob { path, model: &pipeline.model, options, existing }.fill(&mut *source, run)?
        } else {
            format.write(path, force, &pipeline.model.vocabulary, conservation.clone(), |sink| {
                run(Job::new(Task::Tokenize, &mut *source, sink))
            })?
        };
        if self.shard.is_some() && !self.resume && report.bases == 0 {
            self.console.warn(&[
                "this shard is empty: shards hold whole sequences, and --window makes more of them"
                    .into(),
            ]);
        }
        self.console.warn(conservation.and_then(|conservation| conservation.warning()).as_slice());
        self.console.summary(&pipeline, &report, "tokens");
        Ok(())
    }

    /// Only a shard, and a store that is taken up again, need the fingerprint before they begin.
    fn fingerprint(&self, format: Format, threads: usize) -> Result<Option<Fingerprint>> {
        let at_once =
            |flag| Ok(Some(Fingerprint::known(self.input.fingerprint_for(flag, threads)?)));
        if self.shard.is_some() {
            return at_once("--shard");
        }
        if self.resume && holds_checkpoint(&self.output.path) {
            return at_once("--resume");
        }
        if self.resume {
            self.input.require_files("--resume")?;
        }
        if format == Store { self.input.begin_fingerprint() } else { Ok(None) }
    }
}
