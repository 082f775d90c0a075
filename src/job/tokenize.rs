//! The tokens of files.

use super::{Delivery, Done, FileOptions, RowJob, deliver, formats};
use crate::input::check_exist;
use crate::{Format, Output, Result, Shard, Source, Tokenizer};

#[derive(Default, clap::Args, serde::Deserialize)]
#[serde(default)]
pub struct Tokenize {
    #[command(flatten)]
    #[serde(flatten)]
    files: FileOptions,
    /// [default: by the extension of -o, or else a store; tsv on standard output]
    #[arg(long, value_parser = formats(Format::OF_TOKENS))]
    format: Option<Format>,
    /// With --format megatron: end each document with [SEP], whose id is 3
    #[arg(long)]
    append_eod: bool,
    /// Keep each motif token's strand, accession, score and p-value in the store
    #[arg(long)]
    details: bool,
    /// Finish a store that an earlier run of this command left unfinished
    #[arg(long)]
    resume: bool,
    /// Do part I of N, with I from 0 to N - 1; `merge` joins the parts' stores
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

impl Tokenize {
    fn source(&self) -> Result<Source> {
        Ok(Source { shard: self.shard, ..self.files.source()? })
    }
}

impl RowJob for Tokenize {
    fn output(&self) -> Output {
        let Self { format, append_eod, details, resume, .. } = *self;
        Output { format, append_eod, details, resume, ..self.files.output.clone() }
    }

    fn check(&self) -> Result<()> {
        self.source()?.check_tokenize(&self.output())?;
        check_exist(&self.files.alignment)
    }

    fn seed(&mut self) -> Option<&mut u64> {
        self.files.samples.seed_in_use()
    }

    fn run(self, tokenizer: &Tokenizer, delivery: Delivery) -> Result<Done> {
        let job = tokenizer.tokenize_file(self.source()?);
        deliver(self.files.complete(job)?, delivery, self.output())
    }
}
