//! A corpus, with a tokenizer that is learnt in part from it.

use std::path::{Path, PathBuf};

use super::Recipe;
use crate::token::FallbackKind;
use crate::{BpeTraining, Corpus, Fitting, Outcome, Result, Runtime};

#[derive(clap::Args, serde::Deserialize)]
pub struct MakeCorpus {
    #[command(flatten)]
    #[serde(flatten)]
    pub corpus: Corpus,
    #[command(flatten)]
    #[serde(flatten)]
    training: BpeTraining,
}

impl MakeCorpus {
    /// The background `train` is counted on the training split, and a BPE fallback that has no file is
    /// learnt from it.
    pub fn run(&self, recipe: Recipe, runtime: &Runtime) -> Result<Outcome> {
        self.corpus.check()?;
        self.training.check()?;
        let mut recipe = recipe.expanded()?;
        let mut fitting = Fitting::default();
        if let Some(text) = &recipe.motifs.background {
            // One of the corpus's own genomes must not be counted whole, with its held-out chromosomes.
            let file = Path::new(text).canonicalize().ok();
            let is_the_file =
                |genome: &PathBuf| file.is_some() && genome.canonicalize().ok() == file;
            fitting.counted_genome = self.corpus.genomes.iter().position(is_the_file);
            fitting.background = text == "train" || fitting.counted_genome.is_some();
        }
        if fitting.background {
            recipe.motifs.background = None;
        }
        if recipe.pieces.fallback == Some(FallbackKind::Bpe) && recipe.pieces.bpe.is_none() {
            fitting.bpe = Some(self.training.clone());
            // The learnt vocabulary takes its place.
            recipe.pieces.fallback = Some(FallbackKind::Nucleotide);
        }
        self.corpus.fit_and_make(&recipe.settings(runtime)?, &fitting, runtime)
    }
}
