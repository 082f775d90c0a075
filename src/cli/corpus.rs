//! `motiftok corpus`

use clap::Args;

use super::console::{Console, print};
use super::options::{RunOptions, TokenizerOptions};
use crate::corpus::REPORT;
use crate::error::InFile;
use crate::{BpeTraining, Corpus, Result, Tokenizer};

/// Make train, validation and test stores from genomes
///
/// With `--background train` the background is counted, and with a BPE fallback but no --bpe its
/// vocabulary is learnt, both from the training split alone.
#[derive(Args)]
#[command(after_help = "Example:
  motiftok corpus GRCh38.fa.gz GRCm39.fa.gz --train-bases 2e9 --variant motif-k6-ov -o corpus")]
pub struct CorpusCommand {
    #[command(flatten)]
    corpus: Corpus,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    training: BpeTraining,
    #[command(flatten)]
    running: RunOptions,
}

impl CorpusCommand {
    pub fn run(self) -> Result<()> {
        self.corpus.check()?;
        let runtime = self.running.runtime(self.console.listener());
        match &self.tokenizer.tokenizer {
            Some(saved) => self.corpus.make(&Tokenizer::load(saved, &runtime)?)?,
            None => {
                let recipe = &self.tokenizer.recipe;
                let (settings, fitting) =
                    recipe.for_corpus(&self.corpus, self.training, &runtime)?;
                self.corpus.fit_and_make(&settings, &fitting, &runtime)?
            }
        };
        let path = self.corpus.output.join(REPORT);
        let report = std::fs::read_to_string(&path).in_file(path.display())?;
        let is_used = |row: &&str| row.split('\t').nth(2) != Some("unused");
        let used = report.lines().filter(is_used);
        print(Vec::from_iter(used).join("\n"))
    }
}
