//! The tokenizer's flags, which Python takes as keywords too. Some stand for others, or name a file to
//! read, so a [`Recipe`] is checked and worked out into [`Settings`].

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;

use crate::corpus::{BpeTraining, Corpus, Fitting};
use crate::error::{Error, Result};
use crate::motif::{Background, MatrixRows, Threshold};
use crate::run::Runtime;
use crate::token::{Fallback, FallbackKind, Mode, MotifLayer, Settings, Variant};

#[derive(Clone, Default, Args, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// One of the paper's twelve tokenizers: motif- or shuffled-, then k6- or bpe-, then ov or no;
    /// or nucleotide, k6-ov, k6-no or bpe-no, which have no motifs
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// A JASPAR, MEME, TRANSFAC, HOMER, HOCOMOCO or CIS-BP file; repeat for several
    /// [default: JASPAR CORE 2026, vertebrates]
    #[arg(long, value_name = "FILE")]
    motifs: Vec<PathBuf>,
    /// Use only the motifs with these names or accessions
    #[arg(long, value_name = "LIST")]
    select: Vec<String>,
    /// What the rows of a bare 4 by 4 matrix are, where its file does not show that
    #[arg(long, value_name = "ROWS", hide_short_help = true)]
    pub matrix_rows: Option<MatrixRows>,
    /// The largest p-value of a hit [default: 1e-4]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    alpha: Option<f64>,
    /// In place of --alpha: a hit scores at least this share of the way from worst to best
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    relative_score: Option<f64>,
    /// Four numbers for A,C,G,T; `uniform`; a MEME background file; or a genome to count
    /// [default: 0.295,0.205,0.205,0.295]
    #[arg(long, value_name = "B")]
    background: Option<String>,
    /// How tokens cover a sequence [default: overlap]
    #[arg(long)]
    pub mode: Option<Mode>,
    /// The tokens for bases that no motif takes [default: kmer, or bpe with --bpe]
    #[arg(long)]
    fallback: Option<FallbackKind>,
    /// The length of the k-mers, from 1 to 10 [default: 6]
    #[arg(long)]
    k: Option<usize>,
    /// A Hugging Face tokenizer.json with a BPE model
    #[arg(long, value_name = "FILE")]
    bpe: Option<PathBuf>,
    /// The motif tokens, or a control in their place [default: real]
    #[arg(long, value_name = "LAYER")]
    motif_layer: Option<MotifLayer>,
    /// Decides the shuffled layer [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Setting(why.into()))
}

impl Recipe {
    /// Fills in the flags that the variant stands for.
    fn expanded(&self) -> Result<Self> {
        let Some(name) = &self.variant else { return Ok(self.clone()) };
        let Variant { motif_layer, fallback, k, mode } = name.parse()?;
        fn agreed<T: PartialEq>(
            flag: &str,
            given: Option<T>,
            implied: Option<T>,
        ) -> Result<Option<T>> {
            if given.is_some() && given != implied {
                return refuse(format!("{flag} contradicts the variant"));
            }
            Ok(implied)
        }
        Ok(Self {
            motif_layer: agreed("--motif-layer", self.motif_layer, Some(motif_layer))?,
            fallback: agreed("--fallback", self.fallback, Some(fallback))?,
            k: agreed("--k", self.k, k)?,
            mode: agreed("--mode", self.mode, Some(mode))?,
            // So that one command line serves all twelve.
            bpe: self.bpe.clone().filter(|_| fallback == FallbackKind::Bpe),
            variant: None,
            ..self.clone()
        })
    }

    /// A genome that is given as the background is counted here.
    pub fn settings(&self, runtime: &Runtime) -> Result<Settings> {
        let recipe = self.expanded()?;
        let fallback = recipe.checked_fallback()?;
        let threshold = recipe.threshold()?;
        let (background, background_file) = recipe.read_background(runtime)?;
        Ok(Settings {
            motifs: recipe.motifs,
            matrices: Vec::new(),
            select: recipe.select,
            matrix_rows: recipe.matrix_rows,
            threshold,
            background,
            background_file,
            mode: recipe.mode.unwrap_or_default(),
            fallback,
            motif_layer: recipe.motif_layer.unwrap_or_default(),
            seed: recipe.seed.unwrap_or_default(),
        })
    }

    fn checked_fallback(&self) -> Result<Fallback> {
        match (self.fallback, self.k, &self.bpe) {
            (None | Some(FallbackKind::Kmer), k, None) => {
                Ok(Fallback::Kmer(k.unwrap_or(Settings::K)))
            }
            (Some(FallbackKind::Nucleotide), None, None) => Ok(Fallback::Nucleotide),
            (None | Some(FallbackKind::Bpe), None, Some(path)) => Ok(Fallback::Bpe(path.clone())),
            (Some(FallbackKind::Bpe), None, None) => refuse(
                "the BPE fallback needs --bpe tokenizer.json; `motiftok train-bpe` makes one",
            ),
            (_, Some(_), _) => refuse("--k goes only with --fallback kmer"),
            (_, None, Some(_)) => refuse("--bpe goes only with --fallback bpe"),
        }
    }

    fn threshold(&self) -> Result<Threshold> {
        let threshold = match (self.alpha, self.relative_score) {
            (alpha, None) => Threshold::Alpha(alpha.unwrap_or(Settings::ALPHA)),
            (None, Some(fraction)) => Threshold::RelativeScore(fraction),
            _ => return refuse("give --alpha or --relative-score, not both"),
        };
        threshold.check()?;
        Ok(threshold)
    }

    /// The background, and the file that it comes from, if it does.
    fn read_background(&self, runtime: &Runtime) -> Result<(Background, Option<PathBuf>)> {
        let Some(text) = &self.background else { return Ok((Background::default(), None)) };
        let path = Path::new(text);
        match text.parse() {
            Err(_) if path.exists() => Ok((Background::read(path, runtime)?, Some(path.into()))),
            parsed => Ok((parsed?, None)),
        }
    }

    /// In a corpus, the background `train` is counted on the training split, and a BPE fallback that
    /// has no file is learnt from it. Returns the settings apart from those.
    pub fn for_corpus(
        &self,
        corpus: &Corpus,
        training: BpeTraining,
        runtime: &Runtime,
    ) -> Result<(Settings, Fitting)> {
        training.check()?;
        let mut recipe = self.expanded()?;
        let mut fitting = Fitting::default();
        if let Some(text) = &recipe.background {
            // One of the corpus's own genomes must not be counted whole, with its held-out chromosomes.
            let file = Path::new(text).canonicalize().ok();
            let is_the_file =
                |genome: &PathBuf| file.is_some() && genome.canonicalize().ok() == file;
            fitting.counted_genome = corpus.genomes.iter().position(is_the_file);
            fitting.background = text == "train" || fitting.counted_genome.is_some();
        }
        if fitting.background {
            recipe.background = None;
        }
        if recipe.fallback == Some(FallbackKind::Bpe) && recipe.bpe.is_none() {
            fitting.bpe = Some(training);
            // The learnt vocabulary takes its place.
            recipe.fallback = Some(FallbackKind::Nucleotide);
        }
        Ok((recipe.settings(runtime)?, fitting))
    }
}
