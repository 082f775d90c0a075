//! The names of the paper's tokenizers.

use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;

use super::{Fallback, Mode, MotifLayer, Settings};
use crate::error::{Error, Result, refuse};

/// A [`Fallback`] without its length or its file.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum FallbackKind {
    Nucleotide,
    Kmer,
    Bpe,
}

/// The choices that a name such as `motif-k6-no` stands for.
pub struct Variant {
    pub motif_layer: MotifLayer,
    pub fallback: FallbackKind,
    pub k: Option<usize>,
    pub mode: Mode,
}

impl FromStr for Variant {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let (motif_layer, rest) = match lower.split_once('-') {
            Some(("motif" | "real", rest)) => (MotifLayer::Real, rest),
            Some(("shuffled", rest)) => (MotifLayer::Shuffled, rest),
            Some(("generic", rest)) => (MotifLayer::Generic, rest),
            Some(("none", rest)) => (MotifLayer::None, rest),
            _ => (MotifLayer::None, &*lower),
        };
        let (fallback, k, mode) = match (rest, motif_layer) {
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
        Ok(Self { motif_layer, fallback, k, mode })
    }
}

impl Settings {
    /// One of the paper's twelve tokenizers, by the name that `--variant` takes, such as `motif-k6-no`.
    ///
    /// Those with a BPE fallback need `bpe`, a Hugging Face `tokenizer.json`. The others ignore it.
    pub fn variant(name: &str, bpe: Option<&Path>) -> Result<Self> {
        let Variant { motif_layer, fallback, k, mode } = name.parse()?;
        let fallback = match (fallback, bpe) {
            (FallbackKind::Nucleotide, _) => Fallback::Nucleotide,
            (FallbackKind::Kmer, _) => Fallback::Kmer(k.unwrap_or(Self::K)),
            (FallbackKind::Bpe, Some(file)) => Fallback::Bpe(file.into()),
            (FallbackKind::Bpe, None) => {
                return refuse(format!("the variant '{name}' needs a tokenizer.json"));
            }
        };
        Ok(Self { motif_layer, fallback, mode, ..Self::default() })
    }
}
