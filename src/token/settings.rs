//! The choices that decide which tokens a sequence gets.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::motif::{Background, Matrix, MatrixRows, Threshold};
use crate::spelling::spelling;

/// How tokens cover a sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
        formatter.pad(&spelling(self))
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
    /// Motif files. With none, and no `matrices`, the library is JASPAR CORE 2026, vertebrates.
    pub motifs: Vec<PathBuf>,
    /// Motifs from memory, beside those of the files.
    pub matrices: Vec<Matrix>,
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
    /// Where the background was read, if it was.
    pub(crate) background_file: Option<PathBuf>,
}

impl Settings {
    pub(crate) const ALPHA: f64 = 1e-4;
    pub(crate) const K: usize = 6;

    pub(crate) fn uses_built_in_motifs(&self) -> bool {
        self.motifs.is_empty() && self.matrices.is_empty()
    }

    /// The files that the tokenizer is made from.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let mut files = self.motifs.clone();
        files.extend(self.background_file.clone());
        if let Fallback::Bpe(file) = &self.fallback {
            files.push(file.clone());
        }
        files
    }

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
            matrices: Vec::new(),
            select: Vec::new(),
            matrix_rows: None,
            threshold: Threshold::Alpha(Self::ALPHA),
            background: Background::default(),
            mode: Mode::default(),
            fallback: Fallback::Kmer(Self::K),
            motif_layer: MotifLayer::default(),
            seed: 0,
            background_file: None,
        }
    }
}
