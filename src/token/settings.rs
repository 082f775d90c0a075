//! The choices that decide which tokens a sequence gets.

use std::fmt;
use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::motif::{Background, MatrixRows, Threshold};

/// How tokens cover a sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// One token for each base: the best that starts there
    #[default]
    Overlap,
    /// Tokens that tile the sequence
    NonOverlap,
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no variant is skipped").get_name())
    }
}

/// The tokens for bases that no motif takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// Single bases.
    Nucleotide,
    /// Words of this length, from 1 to 10.
    Kmer(usize),
    /// The pieces and merges of a Hugging Face `tokenizer.json`.
    Bpe(PathBuf),
}

/// The motif tokens, or a control in their place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MotifLayer {
    /// A token for each TF
    #[default]
    Real,
    /// The fallback alone
    None,
    /// The real hits, all as one `<MOTIF>` token
    Generic,
    /// Matrices with their columns and counts permuted
    Shuffled,
}

/// What defines a tokenizer. Start from [`Settings::default`] and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Motif files. With none, the library is JASPAR CORE 2026, vertebrates.
    pub motifs: Vec<PathBuf>,
    /// The names or accessions of the motifs to use. With none, all are. An item may be a list with
    /// commas, and one that names nothing is an error.
    pub select: Vec<String>,
    /// Needed only where a file does not show it.
    pub matrix_rows: Option<MatrixRows>,
    /// By default, a p-value of at most 1e-4.
    pub threshold: Threshold,
    /// The null model of the weights and p-values.
    pub background: Background,
    /// By default, overlap.
    pub mode: Mode,
    /// By default, 6-mers.
    pub fallback: Fallback,
    /// By default, the real motifs.
    pub motif_layer: MotifLayer,
    /// Decides the shuffled layer.
    pub seed: u64,
}

impl Settings {
    pub(crate) const ALPHA: f64 = 1e-4;
    pub(crate) const K: usize = 6;

    /// An empty item, such as an unset shell variable gives, must not stand for the default.
    pub(crate) fn check_lists(&self) -> Result<()> {
        let names_nothing = |item: &String| item.split(',').all(|name| name.trim().is_empty());
        if self.select.iter().any(names_nothing) {
            let cause =
                "the selection of motifs is empty; name a motif, or leave the selection out";
            return Err(Error::Setting(cause.into()));
        }
        if self.motifs.iter().any(|path| path.as_os_str().is_empty()) {
            return Err(Error::Setting("the path of a motif file is empty".into()));
        }
        Ok(())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            motifs: Vec::new(),
            select: Vec::new(),
            matrix_rows: None,
            threshold: Threshold::Alpha(Self::ALPHA),
            background: Background::default(),
            mode: Mode::default(),
            fallback: Fallback::Kmer(Self::K),
            motif_layer: MotifLayer::default(),
            seed: 0,
        }
    }
}
