//! `motiftok plot`

use clap::Args;

use super::options::{Setup, without_seed};
use crate::error::refuse;
use crate::job::{Recipe, formats};
use crate::{Format, Output, Result, Store, View};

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
    pub fn run(mut self) -> Result<()> {
        let output = Output { format: self.format, ..self.output };
        self.view.check(&output)?;
        if !self.view.input.is_dir() {
            let runtime = self.setup.runtime();
            let tokenizer = self.setup.tokenizer.sharing_seed(self.view.samples.seed_in_use())?;
            return tokenizer.start(&runtime)?.plot(self.view, output);
        }
        let View { region, allele, vcf, .. } = &self.view;
        for (flag, is_given) in
            [("region", region.is_some()), ("allele", allele.is_some()), ("vcf", vcf.is_some())]
        {
            if is_given {
                return refuse(format!("--{flag} needs a file of sequences, not a store"));
            }
        }
        Store::open(&self.view.input)?.plot(self.top, output)
    }
}
