//! Matrices that a program reads, or makes.

use std::path::Path;

use super::format::{MAX_COUNT, MAX_NAME, as_counts, is_rna};
use super::{Calibration, Collection, MAX_COLUMNS, Matrix, MatrixRows};
use crate::dna;
use crate::error::{Error, Result, refuse};
use crate::input::text::excerpt;

impl Matrix {
    /// A matrix with a row of A, C, G and T for each position, and its name as its accession too. Rows
    /// of probabilities stand for 20 sites, as in a file.
    pub fn new(name: &str, rows: &[[f64; 4]]) -> Self {
        Self::of_counts(name.into(), name.into(), as_counts(rows.into()))
    }

    /// A motif whose hits are exactly the words that the IUPAC letters of `word` allow, such as `CANNTG`,
    /// whatever the threshold and the background. Its p-value is the total probability of those words.
    pub fn consensus(name: &str, word: &str) -> Result<Self> {
        let column = |letter| Some(dna::allowed_bases(letter)?.map(f64::from));
        let columns: Option<Vec<_>> = word.bytes().map(column).collect();
        let Some(columns) = columns.filter(|columns| (1..=MAX_COLUMNS).contains(&columns.len()))
        else {
            return refuse(format!(
                "the consensus '{}' is not 1 to {MAX_COLUMNS} IUPAC letters, such as CANNTG",
                excerpt(word)
            ));
        };
        let mut matrix = Self::of_counts(name.into(), name.into(), columns);
        matrix.hints.is_consensus = true;
        matrix.hints.one_strand = is_rna(word.as_bytes());
        Ok(matrix)
    }

    /// The matrices of a motif file in any format, or of a built-in collection such as `jaspar:plants`.
    /// `rows` is needed only where the file does not show it.
    pub fn read(path: impl AsRef<Path>, rows: Option<MatrixRows>) -> Result<Vec<Self>> {
        Collection::gather(&[path.as_ref().into()], rows, &[], Calibration::default())?
            .into_matrices()
    }

    /// The default library: JASPAR CORE 2026, vertebrates.
    pub fn built_in() -> Vec<Self> {
        Collection::built_in().into_matrices().expect("the built-in matrices are sound")
    }

    /// Refuses what no motif file could hold.
    pub(super) fn check(&self) -> Result<()> {
        let is_fit_name = |name: &String| {
            (1..=MAX_NAME).contains(&name.len()) && !name.contains(char::is_control)
        };
        let mut counts = self.columns.as_flattened().iter();
        let fault = if !is_fit_name(&self.name) || !is_fit_name(&self.accession) {
            format!("a name or an accession has 1 to {MAX_NAME} bytes, with no tab or line break")
        } else if let Some(count) = counts.find(|count| !(0.0..=MAX_COUNT).contains(*count)) {
            format!("{count} is not a count or a probability; log-odds scores cannot be used")
        } else if let Some(flaw) = self.scores_flaw() {
            format!("it {flaw}")
        } else {
            return Ok(());
        };
        Err(Error::input(format!("the matrix {:?}: {fault}", excerpt(&self.accession))))
    }
}
