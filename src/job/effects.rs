//! What genetic variants do to sites.

use super::{Delivery, Done, RowJob, formats};
use crate::token::Model;
use crate::{Format, Output, Result, Source, Tokenizer, Variants};

#[derive(clap::Args, serde::Deserialize)]
pub struct Effects {
    #[command(flatten)]
    #[serde(flatten)]
    genome: Source,
    #[command(flatten)]
    #[serde(flatten)]
    variants: Variants,
    #[command(flatten)]
    #[serde(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(Format::OF_EFFECTS))]
    format: Option<Format>,
}

impl RowJob for Effects {
    fn model_to_run(given: Model) -> Result<Model> {
        Ok(given.with_best_words().unwrap_or(given))
    }

    fn output(&self) -> Output {
        Output { format: self.format, ..self.output.clone() }
    }

    fn check(&self) -> Result<()> {
        self.variants.check(&self.genome, &self.output())
    }

    fn seed(&mut self) -> Option<&mut u64> {
        self.variants.samples.seed_in_use()
    }

    fn run(self, tokenizer: &Tokenizer, delivery: Delivery) -> Result<Done> {
        let output = self.output();
        let job = tokenizer.effects(self.genome, self.variants);
        match delivery {
            Delivery::Written => job.write(output).map(Done::Written),
            Delivery::Whole => job.table().map(Done::Table),
            Delivery::Pieces => job.pieces().map(Done::Pieces),
        }
    }
}
