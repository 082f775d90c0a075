//! The tokenizer's flags, which Python takes as keywords too.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::genome::{self, Source};
use crate::motif::{Background, MatrixRows, Threshold};
use crate::token::{Fallback, Mode, MotifLayer, Settings};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FallbackKind {
    Nucleotide,
    Kmer,
    Bpe,
}

#[derive(Clone, Default, Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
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
    matrix_rows: Option<MatrixRows>,
    /// The largest p-value of a hit [default: 1e-4]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    alpha: Option<f64>,
    /// In place of --alpha: a hit scores at least this share of the way from worst to best
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    relative_score: Option<f64>,
    /// Four numbers for A,C,G,T; `uniform`; a MEME background file; or a genome to count
    /// [default: 0.295,0.205,0.205,0.295]
    #[arg(long, value_name = "B")]
    pub background: Option<String>,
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
    pub bpe: Option<PathBuf>,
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
        let lower = name.to_ascii_lowercase();
        let (layer, rest) = match lower.split_once('-') {
            Some(("motif" | "real", rest)) => (MotifLayer::Real, rest),
            Some(("shuffled", rest)) => (MotifLayer::Shuffled, rest),
            Some(("generic", rest)) => (MotifLayer::Generic, rest),
            Some(("none", rest)) => (MotifLayer::None, rest),
            _ => (MotifLayer::None, &*lower),
        };
        let (fallback, k, mode) = match (rest, layer) {
            ("k6-ov", _) => (FallbackKind::Kmer, Some(6), Mode::Overlap),
            ("k6-no", _) => (FallbackKind::Kmer, Some(6), Mode::NonOverlap),
            ("bpe-ov", _) => (FallbackKind::Bpe, None, Mode::Overlap),
            ("bpe-no", _) | ("bpe", MotifLayer::None) => {
                (FallbackKind::Bpe, None, Mode::NonOverlap)
            }
            ("nucleotide", MotifLayer::None) => (FallbackKind::Nucleotide, None, Mode::Overlap),
            _ => {
                return refuse(format!(
                    "there is no variant '{name}'; the twelve are motif-k6-ov, motif-k6-no, \
                     motif-bpe-ov, motif-bpe-no, the same four with shuffled- for motif-, \
                     nucleotide, k6-ov, k6-no and bpe-no"
                ));
            }
        };
        fn agreed<T: PartialEq>(
            flag: &str,
            given: Option<T>,
            implied: Option<T>,
        ) -> Result<Option<T>> {
            match given.is_none() || given == implied {
                true => Ok(implied),
                false => refuse(format!("{flag} contradicts the variant")),
            }
        }
        Ok(Self {
            motif_layer: agreed("--motif-layer", self.motif_layer, Some(layer))?,
            fallback: agreed("--fallback", self.fallback, Some(fallback))?,
            k: agreed("--k", self.k, k)?,
            mode: agreed("--mode", self.mode, Some(mode))?,
            // So that one command line serves all twelve.
            bpe: self.bpe.clone().filter(|_| fallback == FallbackKind::Bpe),
            variant: None,
            ..self.clone()
        })
    }

    /// The files that it may read.
    pub fn files(&self) -> Vec<PathBuf> {
        let background = self.background.iter().map(PathBuf::from).filter(|path| path.is_file());
        self.motifs.iter().chain(&self.bpe).cloned().chain(background).collect()
    }

    /// Whether the fallback is BPE, and no file gives its vocabulary.
    pub fn lacks_bpe(&self) -> Result<bool> {
        Ok(self.bpe.is_none() && self.expanded()?.fallback == Some(FallbackKind::Bpe))
    }

    /// A genome that is given as the background is counted on `threads`.
    pub fn settings(&self, threads: usize) -> Result<Settings> {
        let Self {
            motifs,
            select,
            matrix_rows,
            alpha,
            relative_score,
            background,
            mode,
            fallback,
            k,
            bpe,
            motif_layer,
            seed,
            ..
        } = self.expanded()?;
        let fallback = match (fallback, k, bpe) {
            (None | Some(FallbackKind::Kmer), k, None) => Fallback::Kmer(k.unwrap_or(Settings::K)),
            (Some(FallbackKind::Nucleotide), None, None) => Fallback::Nucleotide,
            (None | Some(FallbackKind::Bpe), None, Some(path)) => Fallback::Bpe(path),
            (Some(FallbackKind::Bpe), None, None) => {
                return refuse(
                    "the BPE fallback needs --bpe tokenizer.json; `motiftok train-bpe` makes one",
                );
            }
            (_, Some(_), _) => return refuse("--k goes only with --fallback kmer"),
            (_, None, Some(_)) => return refuse("--bpe goes only with --fallback bpe"),
        };
        let threshold = match (alpha, relative_score) {
            (alpha, None) => Threshold::Alpha(alpha.unwrap_or(Settings::ALPHA)),
            (None, Some(fraction)) => Threshold::RelativeScore(fraction),
            _ => return refuse("give --alpha or --relative-score, not both"),
        };
        threshold.check()?;
        let background = background.map(|text| read_background(&text, threads)).transpose()?;
        Ok(Settings {
            motifs,
            select,
            matrix_rows,
            threshold,
            background: background.unwrap_or_default(),
            mode: mode.unwrap_or_default(),
            fallback,
            motif_layer: motif_layer.unwrap_or_default(),
            seed: seed.unwrap_or_default(),
        })
    }
}

fn read_background(text: &str, threads: usize) -> Result<Background> {
    let path = Path::new(text);
    match text.parse() {
        Err(_) if path.exists() && !genome::holds_sequences(path)? => Background::read_meme(path),
        Err(_) if path.exists() => Background::from_counts(
            genome::count_bases(&mut *Source::of(&[path]).open(threads)?.0, |_| true)?,
            text,
        ),
        parsed => parsed,
    }
}
