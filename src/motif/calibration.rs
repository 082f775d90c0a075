//! The choices that turn counts into a [`Motif`](super::Motif).

use serde::{Deserialize, Serialize};

use super::format::{ASSUMED_SITES, is_distribution};
use super::{Background, Matrix};
use crate::error::{Result, refuse};
use crate::message::{Named, message};

/// What makes a window a hit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Threshold {
    /// A p-value of at most this.
    Alpha(f64),
    /// A score at least this fraction of the way from the worst to the best. P-values then take no
    /// part in a hit's priority.
    RelativeScore(f64),
    /// The score that each matrix's header gives, as in HOMER's files.
    Own,
}

impl Default for Threshold {
    fn default() -> Self {
        Self::Alpha(1e-4)
    }
}

impl Threshold {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Alpha(alpha) if !(alpha > 0.0 && alpha <= 1.0) => {
                refuse(format!("alpha is {alpha}, but must be above 0 and at most 1"))
            }
            Self::RelativeScore(fraction) if !(0.0..=1.0).contains(&fraction) => {
                refuse(format!("the relative score is {fraction}, but must be from 0 to 1"))
            }
            _ => Ok(()),
        }
    }
}

/// What is added to a matrix's counts, so that no base is impossible.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pseudocount {
    /// This much for each cell.
    EachCell(f64),
    /// This much for each column, shared out by the background, as FIMO does.
    ByBackground(f64),
    /// Nothing is added, but a probability below 0.001 counts as 0.001, as in HOMER.
    Floor,
}

/// The strands that matrices are scanned on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Strands {
    /// Each matrix, and its reverse complement
    #[serde(rename = "both")]
    Both,
    /// Each matrix only as it is given
    #[cfg_attr(feature = "cli", value(name = "+"))]
    #[serde(rename = "+")]
    Forward,
    /// One strand for a matrix of RNA, or from a MEME file that says `strands: +`, and else both.
    #[default]
    #[cfg_attr(feature = "cli", value(skip))]
    #[serde(skip)]
    AsInFile,
}

/// What becomes of a matrix whose best score does not reach the threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ShortMotifs {
    /// It never matches
    Never,
    /// Its best-scoring words are hits
    Best,
    /// As `Never`, but enrichment and the effects of variants test every matrix at the default alpha.
    #[default]
    #[cfg_attr(feature = "cli", value(skip))]
    #[serde(skip)]
    ByJob,
}

#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    pub background: Background,
    pub threshold: Threshold,
    /// A column at either end is trimmed if no base reaches this probability.
    pub trim: f64,
    pub pseudocount: Pseudocount,
    pub strands: Strands,
    pub short_motifs: ShortMotifs,
}

impl Default for Calibration {
    fn default() -> Self {
        Self::new(Background::default(), Threshold::default())
    }
}

impl Calibration {
    /// The other choices have their defaults.
    pub fn new(background: Background, threshold: Threshold) -> Self {
        Self {
            background,
            threshold,
            trim: 0.4,
            pseudocount: Pseudocount::EachCell(0.01),
            strands: Strands::default(),
            short_motifs: ShortMotifs::default(),
        }
    }

    pub fn check(self) -> Result<()> {
        self.threshold.check()?;
        if !(0.0..=1.0).contains(&self.trim) {
            return refuse(message!(
                "{} is {}, but must be from 0 to 1",
                Named("trim"),
                &self.trim
            ));
        }
        // Within these bounds, every weight is one that a saved tokenizer may hold.
        let (count, least) = match self.pseudocount {
            Pseudocount::EachCell(count) => (count, 1e-6),
            Pseudocount::ByBackground(count) => (count, 1e-3),
            Pseudocount::Floor => return Ok(()),
        };
        if !(least..=1e6).contains(&count) {
            return refuse(message!(
                "{} is {}, but must be from {} to 1e6; with none, a base that was never counted \
                 would have no score",
                Named("pseudocount"),
                &count,
                format!("{least:e}")
            ));
        }
        Ok(())
    }

    pub fn is_one_strand(self, counts: &Matrix) -> bool {
        match self.strands {
            Strands::Both => false,
            Strands::Forward => true,
            Strands::AsInFile => counts.hints.one_strand,
        }
    }

    /// The frequencies that a matrix is judged against.
    pub fn frequencies_for(self, counts: &Matrix) -> [f64; 4] {
        self.background.for_strands(self.is_one_strand(counts))
    }

    /// The columns without the uninformative ones at either end.
    pub fn trimmed(self, counts: &Matrix) -> &[[f64; 4]] {
        let columns = &counts.columns;
        if counts.hints.is_consensus {
            return columns;
        }
        let background = self.frequencies_for(counts);
        let is_informative = |column: &[f64; 4]| {
            self.probabilities(column, background).iter().any(|&p| p >= self.trim)
        };
        let end = columns.iter().rposition(is_informative).map_or(0, |last| last + 1);
        &columns[columns.iter().position(is_informative).unwrap_or(0)..end]
    }

    pub fn probabilities(self, column: &[f64; 4], background: [f64; 4]) -> [f64; 4] {
        let added = match self.pseudocount {
            Pseudocount::EachCell(count) => [count; 4],
            Pseudocount::ByBackground(count) => background.map(|share| count * share),
            Pseudocount::Floor => return floored(column),
        };
        let counts: [f64; 4] = std::array::from_fn(|base| column[base] + added[base]);
        counts.map(|count| count / counts.iter().sum::<f64>())
    }
}

/// A file's probabilities are rounded, so they may not sum to one. HOMER takes them as they stand, and its
/// thresholds depend on that.
fn floored(column: &[f64; 4]) -> [f64; 4] {
    const FLOOR: f64 = 0.001;
    let sum: f64 = column.iter().sum();
    if sum == 0.0 {
        return [0.25; 4];
    }
    let as_in_file = column.map(|count| count / ASSUMED_SITES);
    let probabilities =
        if is_distribution(&as_in_file) { as_in_file } else { column.map(|count| count / sum) };
    probabilities.map(|probability| probability.max(FLOOR))
}
