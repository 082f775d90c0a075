//! `motiftok build`

use std::path::PathBuf;

use clap::Args;

use super::console::{Console, flag};
use super::options::{ThreadsOption, TokenizerOptions};
use crate::disk::Folder;
use crate::error::Result;
use crate::job::Recipe;
use crate::token::TOKENIZER_FOLDER;

/// Save a tokenizer, to use elsewhere with --tokenizer
#[derive(Args)]
#[command(after_help = "Example:
  motiftok build --motifs my.jaspar --mode non-overlap -o my-tokenizer")]
pub struct BuildCommand {
    /// The folder to save it in
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace an existing tokenizer
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    threads: ThreadsOption,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions<Recipe>,
}

impl BuildCommand {
    pub fn run(self) -> Result<()> {
        Folder::check(&self.output, TOKENIZER_FOLDER, self.force)?;
        let model = self.tokenizer.model(&self.threads.runtime(self.console.listener()))?;
        model.warnings(flag).iter().for_each(|warning| self.console.warn(warning));
        model.save(&self.output, self.force)?;
        self.console.note(&format!(
            "saved {} matrices and {} tokens in {}, with the hash {}",
            model.library.motifs().len(),
            model.vocabulary.tokens.len(),
            self.output.display(),
            model.hash()
        ));
        Ok(())
    }
}
