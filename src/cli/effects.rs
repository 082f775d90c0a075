//! `motiftok effects`

use clap::{Arg, ArgAction, Args};

use super::console::Console;
use super::options::{RunOptions, TokenizerOptions, formats};
use crate::{Format, Output, Result, Source, Variants};

/// Say which motif sites each allele of a VCF breaks or creates
#[derive(Args)]
#[command(mut_arg("inputs", one_genome))]
#[command(mut_arg("vcf", |vcf| vcf.index(2)))]
#[command(mut_arg("regions", |regions| regions.help("Score only the alleles that touch these regions")))]
#[command(mut_arg("skip_missing", |flag| flag.help("Count the alleles and regions on records that the genome lacks, and go on")))]
#[command(mut_arg("window", |window| window.hide(true)))]
#[command(mut_arg("stranded", |stranded| stranded.hide(true)))]
#[command(after_help = "Examples:
  motiftok effects genome.fa calls.vcf.gz --changed-only --top 3 -o effects.tsv
  motiftok effects genome.fa calls.bcf --regions peaks.bed -o annotated.vcf.gz")]
pub struct EffectsCommand {
    #[command(flatten)]
    genome: Source,
    #[command(flatten)]
    variants: Variants,
    #[command(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(Format::OF_EFFECTS))]
    format: Option<Format>,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions,
    #[command(flatten)]
    running: RunOptions,
}

fn one_genome(inputs: Arg) -> Arg {
    let help = "The assembly that the variants were called against, as FASTA or 2bit";
    inputs.index(1).action(ArgAction::Set).num_args(1).value_name("GENOME").help(help)
}

impl EffectsCommand {
    pub fn run(self) -> Result<()> {
        let output = Output { format: self.format, ..self.output };
        self.variants.check(&self.genome, &output)?;
        let tokenizer =
            self.tokenizer.start(&self.running.runtime(self.console.beside(&output)))?;
        let outcome = tokenizer.effects(self.genome, self.variants).write(output)?;
        self.console.summary(tokenizer, &outcome, "rows");
        Ok(())
    }
}
