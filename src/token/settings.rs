//! The choices that decide which tokens a sequence gets.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Result, refuse};
use crate::motif::{
    Background, Calibration, Matrix, MatrixRows, Pseudocount, ShortMotifs, Strands, Threshold,
    built_in,
};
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

/// Another scanner's way of reading matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Preset {
    /// No trimming, and FIMO's background and pseudocount
    Fimo,
    /// No trimming, a uniform background, no pseudocount, and each matrix's own threshold
    Homer,
}

/// What defines a tokenizer. Start from [`Settings::default`] or [`Settings::preset`], and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Motif files, or JASPAR's built-in collections, as `jaspar:plants`. With none, and no `matrices`, the
    /// library is JASPAR CORE 2026, vertebrates.
    pub motifs: Vec<PathBuf>,
    /// Motifs from memory, beside those of the files.
    pub matrices: Vec<Matrix>,
    /// The motifs to use, by name, accession (with or without its version), group or glob. With none,
    /// all are used. An item may be a list with commas, and one that names nothing is an error.
    pub select: Vec<String>,
    /// A file of two columns: an accession or a name, and a group that stands in for the TF's name.
    /// The word `similar` makes a group of each cluster of motifs that match much the same words.
    pub groups: Option<PathBuf>,
    /// Needed only where a file does not show it.
    pub matrix_rows: Option<MatrixRows>,
    /// By default, a p-value of at most 1e-4.
    pub threshold: Threshold,
    /// The null model of the weights and p-values.
    pub background: Background,
    /// A column at either end of a matrix is trimmed if no base reaches this probability. By default,
    /// 0.4.
    pub trim: f64,
    /// By default, 0.01 for each cell.
    pub pseudocount: Pseudocount,
    /// By default both, unless a matrix is of RNA or its file says `strands: +`.
    pub strands: Strands,
    /// By default, a matrix that cannot reach the threshold matches only in `Tokenizer::effects` and `enrich`.
    pub short_motifs: ShortMotifs,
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
    pub(crate) const K: usize = 6;

    /// The settings that find another scanner's sites.
    pub fn preset(preset: Preset) -> Self {
        /// The shares of A, C, G and T that FIMO takes from NCBI's non-redundant database.
        const FIMO_BACKGROUND: [f64; 4] = [0.281774, 0.222020, 0.228876, 0.267330];
        let untrimmed = Self { trim: 0.0, ..Self::default() };
        match preset {
            Preset::Fimo => Self {
                background: Background::new(FIMO_BACKGROUND).expect("these shares are valid"),
                pseudocount: Pseudocount::ByBackground(0.1),
                ..untrimmed
            },
            Preset::Homer => Self {
                background: Background::uniform(),
                pseudocount: Pseudocount::Floor,
                threshold: Threshold::Own,
                ..untrimmed
            },
        }
    }

    pub(crate) fn calibration(&self) -> Calibration {
        let Self { background, threshold, trim, pseudocount, strands, short_motifs, .. } = *self;
        Calibration { background, threshold, trim, pseudocount, strands, short_motifs }
    }

    pub(crate) fn uses_built_in_motifs(&self) -> bool {
        self.matrices.is_empty() && self.motifs.iter().all(|path| built_in::is_named(path))
    }

    pub(crate) fn file_of_groups(&self) -> Option<&PathBuf> {
        self.groups.as_ref().filter(|groups| *groups != "similar")
    }

    /// The files that the tokenizer is made from.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let mut files = self.motifs.clone();
        files.retain(|path| !built_in::is_named(path));
        files.extend(self.background_file.clone());
        files.extend(self.file_of_groups().cloned());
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
            return refuse(cause);
        }
        if self.motifs.iter().any(|path| path.as_os_str().is_empty()) {
            return refuse("the path of a motif file is empty");
        }
        Ok(())
    }
}

impl Default for Settings {
    fn default() -> Self {
        let Calibration { background, threshold, trim, pseudocount, strands, short_motifs } =
            Calibration::default();
        Self {
            motifs: Vec::new(),
            matrices: Vec::new(),
            select: Vec::new(),
            matrix_rows: None,
            groups: None,
            threshold,
            background,
            trim,
            pseudocount,
            strands,
            short_motifs,
            mode: Mode::default(),
            fallback: Fallback::Kmer(Self::K),
            motif_layer: MotifLayer::default(),
            seed: 0,
            background_file: None,
        }
    }
}
