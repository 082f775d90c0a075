//! `motiftok plot`

use clap::Args;

use super::options::{Setup, without_seed};
use crate::error::refuse;
use crate::job::{Recipe, formats};
use crate::{Format, Output, Result, Store, View};

const FLAGS_OF_A_STORE: [&str; 6] = ["top", "output", "force", "format", "quiet", "threads"];

/// Draw the tokens of a region, a genetic variant, or the commonest TFs of a store
#[derive(Args)]
#[command(mut_arg("input", |input| input.help("A file of sequences, or a store")))]
#[command(mut_group("MotifRecipe", without_seed))]
#[command(after_help = "Examples:
  motiftok plot genome.fa --region chr16:48000-48120 --mode non-overlap -o region.png
  motiftok plot genome.fa --allele chr20:61098:C:T -o variant.svg
  motiftok plot genome.fa --region chr20:61050-61150 --vcf phased.bcf --samples NA12878 -o both.svg
  motiftok plot genome.store --top 20 -o tfs.svg")]
pub struct PlotCommand {
    #[command(flatten)]
    view: View,
    /// How many of a store's TFs to draw
    #[arg(long, value_name = "N", default_value_t = 30)]
    top: usize,
    #[command(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else svg]
    #[arg(long, value_parser = formats(Format::OF_PICTURES))]
    format: Option<Format>,
    #[command(flatten)]
    setup: Setup<Recipe>,
}

impl PlotCommand {
    /// `given` has the long names of the flags that were typed.
    pub fn run(mut self, given: &[String]) -> Result<()> {
        let output = Output { format: self.format, ..self.output };
        self.view.check(&output)?;
        if !self.view.input.is_dir() {
            if given.iter().any(|flag| flag == "top") {
                return refuse("--top needs a store, not a file of sequences");
            }
            let runtime = self.setup.runtime();
            let tokenizer = self.setup.tokenizer.sharing_seed(self.view.samples.seed_in_use())?;
            return tokenizer.start(&runtime)?.plot(self.view, output);
        }
        if let Some(flag) = given.iter().find(|flag| !FLAGS_OF_A_STORE.contains(&flag.as_str())) {
            return refuse(format!("--{flag} needs a file of sequences, not a store"));
        }
        Store::open(&self.view.input)?.plot(self.top, output)
    }
}
