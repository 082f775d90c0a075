//! `motiftok tokenize`

use clap::Args;

use super::console::Console;
use super::options::{
    AlignmentOption, EodOption, RegionNamesOption, RunOptions, TokenizerOptions, formats,
};
use crate::{Format, Output, Result, Shard, Source};

/// Turn sequences into tokens, as a table or a store
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok tokenize genome.fa.gz -o genome.store
  motiftok tokenize peaks.fa --mode non-overlap | head")]
pub struct TokenizeCommand {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    names: RegionNamesOption,
    #[command(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else a store; tsv on standard output]
    #[arg(long, value_parser = formats(Format::OF_TOKENS))]
    format: Option<Format>,
    #[command(flatten)]
    eod: EodOption,
    /// Keep each motif token's strand, accession, score and p-value in the store
    #[arg(long)]
    details: bool,
    /// Finish a store that an earlier run of this command left unfinished
    #[arg(long)]
    resume: bool,
    /// Do part I of N, with I from 0 to N - 1; `merge` joins the parts' stores
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    alignment: AlignmentOption,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

impl TokenizeCommand {
    pub fn run(self) -> Result<()> {
        let Self { format, details, resume, shard, .. } = self;
        let append_eod = self.eod.append_eod;
        let source = Source { shard, region_names: self.names.region_names, ..self.source };
        let output = Output { format, append_eod, details, resume, ..self.output };
        source.check_tokenize(&output)?;
        self.alignment.check()?;
        let tokenizer =
            self.tokenizer.start(&self.running.runtime(self.console.beside(&output)))?;
        let outcome = self.alignment.apply(tokenizer.tokenize_file(source)).write(output)?;
        self.console.summary(tokenizer, &outcome, "tokens");
        Ok(())
    }
}
