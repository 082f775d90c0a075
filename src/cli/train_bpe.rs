//! `motiftok train-bpe`

use clap::Args;

use super::console::Console;
use super::options::ThreadsOption;
use crate::{BpeTraining, Output, Result, Source};

/// Learn a BPE vocabulary from a sample of the input, as a Hugging Face tokenizer.json
#[derive(Args)]
#[command(after_help = "Example:
  motiftok train-bpe genome.fa.gz --vocab-size 4096 -o tokenizer.json")]
pub struct TrainBpeCommand {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    threads: ThreadsOption,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    training: BpeTraining,
}

impl TrainBpeCommand {
    pub fn run(self) -> Result<()> {
        let runtime = self.threads.runtime(self.console.listener());
        self.training.write(self.source, self.output, &runtime).map(drop)
    }
}
