//! `motiftok train-bpe`

use std::io::Write;
use std::num::NonZeroUsize;

use clap::Args;

use super::console::Console;
use super::tables::OutputOptions;
use crate::corpus::BpeTraining;
use crate::disk::OutputFile;
use crate::error::{InFile, Result};
use crate::genome::Source;
use crate::run::Runtime;

/// Learn a BPE vocabulary from a sample of the input, as a Hugging Face tokenizer.json
#[derive(Args)]
#[command(after_help = "Example:
  motiftok train-bpe genome.fa.gz --vocab-size 4096 -o tokenizer.json")]
pub struct TrainBpe {
    #[command(flatten)]
    input: Source,
    #[command(flatten)]
    output: OutputOptions,
    /// The number of threads, which changes no piece [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    training: BpeTraining,
}

impl TrainBpe {
    pub fn run(&self) -> Result<()> {
        self.output.check(&self.input.files())?;
        let runtime = Runtime { threads: self.threads, ..Runtime::default() };
        let (mut source, _) = self.input.open(runtime.thread_count())?;
        let mut file = OutputFile::create(&self.output.path, self.output.force)?;
        let (json, summary) = self.training.train(&mut *source, &runtime)?;
        file.write_all(json.as_bytes()).in_file(file.label())?;
        file.finish().map(|()| self.console.note(summary))
    }
}
