//! From counts to integer weights and the p-values of their passing scores.

use serde::{Deserialize, Serialize};

use super::{Background, MAX_COLUMNS, Matrix, null};
use crate::error::{Error, Result};

const PSEUDOCOUNT: f64 = 0.01;
/// A column at either end is trimmed if no base reaches this probability.
pub const INFORMATIVE: f64 = 0.4;
/// Weights are in hundredths of a bit.
const UNITS_PER_BIT: f64 = 100.0;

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
}

impl Threshold {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Alpha(alpha) if !(alpha > 0.0 && alpha <= 1.0) => {
                Err(Error::Setting(format!("alpha is {alpha}, but must be above 0 and at most 1")))
            }
            Self::RelativeScore(fraction) if !(0.0..=1.0).contains(&fraction) => {
                Err(Error::Setting(format!(
                    "the relative score is {fraction}, but must be from 0 to 1"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// A calibrated matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Motif {
    pub accession: String,
    pub name: String,
    /// The trimmed weights of A, C, G and T. There are none if every column was trimmed.
    pub weights: Vec<[i16; 4]>,
    /// Element `d` is the p-value of a score `d` below the best. Only passing scores are here, so a
    /// motif with an empty tail never matches.
    pub tail: Vec<f64>,
}

impl Motif {
    pub fn calibrate(
        counts: &Matrix,
        background: Background,
        threshold: Threshold,
    ) -> Result<Self> {
        let background = background.frequencies();
        let weigh = |column: [f64; 4]| {
            // libm's logarithm gives the same bits on every platform, and the system's may not.
            let bits = |base: usize| libm::log2(column[base] / background[base]);
            std::array::from_fn(|base| (UNITS_PER_BIT * bits(base)).round_ties_even() as i16)
        };
        let mut motif = Self {
            accession: counts.accession.clone(),
            name: counts.name.clone(),
            weights: trimmed(&counts.columns).iter().map(probabilities).map(weigh).collect(),
            tail: Vec::new(),
        };
        if motif.len() > MAX_COLUMNS {
            return Err(Error::Input(format!(
                "motif {} has {} columns after trimming; the limit is {MAX_COLUMNS}",
                motif.accession,
                motif.len()
            )));
        }
        let deficits = motif.deficits();
        motif.tail = match threshold {
            _ if deficits.is_empty() => Vec::new(),
            Threshold::Alpha(alpha) => null::passing_tail(&deficits, background, alpha),
            Threshold::RelativeScore(fraction) => {
                let range: u32 = deficits.iter().filter_map(|column| column.iter().max()).sum();
                let budget = range - (fraction * f64::from(range)).ceil() as u32;
                null::survival(&deficits, background, budget as usize + 1)
            }
        };
        Ok(motif)
    }

    /// The number of columns.
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn best_score(&self) -> i32 {
        self.weights.iter().map(best_weight).sum()
    }

    /// The p-value of the best score, whether or not that passes.
    pub fn best_p_value(&self, background: Background) -> f64 {
        null::survival(&self.deficits(), background.frequencies(), 1)[0]
    }

    /// The p-values of the `count` highest scores, or of all if there are fewer, as in `tail`.
    pub fn p_values(&self, background: Background, count: usize) -> Vec<f64> {
        null::survival(&self.deficits(), background.frequencies(), count)
    }

    /// Each weight's distance below the best of its column.
    pub fn deficits(&self) -> Vec<[u32; 4]> {
        let below_best = |column: &[i16; 4]| column.map(|w| best_weight(column).abs_diff(w.into()));
        self.weights.iter().map(below_best).collect()
    }
}

/// Whether a number from a file can be a p-value. Rounding can take a sum of probabilities slightly
/// past one, so the upper bound is generous.
pub fn is_plausible_p_value(p: f64) -> bool {
    p > 0.0 && p < 2.0
}

fn best_weight(&[a, c, g, t]: &[i16; 4]) -> i32 {
    a.max(c).max(g).max(t).into()
}

/// The number of columns that trimming leaves.
pub fn trimmed_length(counts: &Matrix) -> usize {
    trimmed(&counts.columns).len()
}

/// The columns without the uninformative ones at either end.
fn trimmed(columns: &[[f64; 4]]) -> &[[f64; 4]] {
    let informative = |column: &[f64; 4]| probabilities(column).iter().any(|&p| p >= INFORMATIVE);
    let end = columns.iter().rposition(informative).map_or(0, |last| last + 1);
    &columns[columns.iter().position(informative).unwrap_or(0)..end]
}

fn probabilities(counts: &[f64; 4]) -> [f64; 4] {
    let counts = counts.map(|count| count + PSEUDOCOUNT);
    counts.map(|count| count / counts.iter().sum::<f64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calibrate(columns: &[[f64; 4]]) -> Result<Motif> {
        let counts = Matrix { accession: "M".into(), name: "M".into(), columns: columns.into() };
        Motif::calibrate(&counts, Background::uniform(), Threshold::Alpha(0.1))
    }

    const A: [f64; 4] = [100.0, 0.0, 0.0, 0.0];

    #[test]
    fn a_column_of_zeros_is_trimmed_at_a_flank_and_uniform_inside() {
        let motif = calibrate(&[[0.0; 4], A, [0.0; 4], A, [0.0; 4], [1.0; 4]]).unwrap();
        assert_eq!(motif.weights, [[200, -1129, -1129, -1129], [0; 4], [200, -1129, -1129, -1129]]);
        assert_eq!(motif.tail, vec![0.0625; 1329]);
    }

    #[test]
    fn a_matrix_that_trims_to_nothing_never_matches() {
        let motif = calibrate(&[[1.0; 4]; 9]).unwrap();
        assert!(motif.weights.is_empty() && motif.tail.is_empty());
    }

    #[test]
    fn too_many_columns_are_refused() {
        assert!(calibrate(&[A; 65]).unwrap_err().to_string().contains("the limit is 64"));
    }
}
