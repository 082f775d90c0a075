//! From counts to integer weights and the p-values of their passing scores.

use serde::{Deserialize, Serialize};

use super::{Background, Calibration, MAX_COLUMNS, Matrix, ShortMotifs, Threshold, null};
use crate::error::{Error, Result};
use crate::input::text::excerpt;
use crate::message::{Named, message};

/// Weights are in hundredths of a bit.
const UNITS_PER_BIT: f64 = 100.0;
/// The weight of a base that a consensus does not allow. It only ranks the words that are no hits.
const FORBIDDEN: f64 = -1000.0;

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
    /// Whether its reverse complement is left out. A saved tokenizer keeps this apart.
    #[serde(skip)]
    pub one_strand: bool,
}

impl Motif {
    /// If any matrix is for one strand, the calibration's background must be that
    /// [on one strand](Background::on_one_strand).
    pub fn calibrate(counts: &Matrix, calibration: Calibration) -> Result<Self> {
        let background = calibration.frequencies_for(counts);
        let weigh = |column: &[f64; 4]| {
            if counts.hints.is_consensus {
                return consensus_weights(column, background);
            }
            let probabilities = calibration.probabilities(column, background);
            std::array::from_fn(|base| weight(probabilities[base] / background[base]))
        };
        let unrounded = Vec::from_iter(calibration.trimmed(counts).iter().map(weigh));
        let round = |column: &[f64; 4]| column.map(|weight| weight.round_ties_even() as i16);
        let mut motif = Self {
            accession: counts.accession.clone(),
            name: counts.name.clone(),
            weights: unrounded.iter().map(round).collect(),
            tail: Vec::new(),
            one_strand: calibration.is_one_strand(counts),
        };
        if motif.len() > MAX_COLUMNS {
            return Err(Error::input(format!(
                "motif {} has {} columns after trimming; the limit is {MAX_COLUMNS}",
                motif.accession,
                motif.len()
            )));
        }
        if motif.len() > 0 {
            motif.tail = motif.passing_tail(counts, &unrounded, calibration)?;
        }
        Ok(motif)
    }

    fn passing_tail(
        &self,
        counts: &Matrix,
        unrounded: &[[f64; 4]],
        calibration: Calibration,
    ) -> Result<Vec<f64>> {
        let background = calibration.frequencies_for(counts);
        let deficits = self.deficits();
        let best_scores = |count: usize| null::survival(&deficits, background, count);
        let tail = match calibration.threshold {
            _ if counts.hints.is_consensus => best_scores(1),
            Threshold::Alpha(alpha) => null::passing_tail(&deficits, background, alpha),
            Threshold::RelativeScore(fraction) => {
                let range: u32 = deficits.iter().filter_map(|column| column.iter().max()).sum();
                let budget = range - (fraction * f64::from(range)).ceil() as u32;
                best_scores(budget as usize + 1)
            }
            Threshold::Own => match self.budget_to_reach(own_threshold(counts)?, unrounded) {
                Some(budget) => best_scores(budget + 1),
                None => Vec::new(),
            },
        };
        let keeps_best = tail.is_empty() && calibration.short_motifs == ShortMotifs::Best;
        Ok(if keeps_best { best_scores(1) } else { tail })
    }

    /// The largest deficit of a word whose `unrounded` weights sum to at least `threshold`, if one does.
    fn budget_to_reach(&self, threshold: f64, unrounded: &[[f64; 4]]) -> Option<usize> {
        // Rounding takes less than one unit from each column.
        let most = f64::from(self.best_score()) - threshold + self.len() as f64;
        // For each deficit, the highest sum of the columns so far.
        let mut highest = vec![0.0];
        for (deficits, weights) in self.deficits().iter().zip(unrounded) {
            let widest = deficits.iter().max().map_or(0, |&deficit| deficit as usize);
            let mut next =
                vec![f64::NEG_INFINITY; 1 + (highest.len() - 1 + widest).min(most as usize)];
            for (&deficit, weight) in deficits.iter().zip(weights) {
                for (next, sum) in next.iter_mut().skip(deficit as usize).zip(&highest) {
                    *next = next.max(sum + weight);
                }
            }
            highest = next;
        }
        highest.iter().rposition(|&sum| sum >= threshold)
    }

    /// The frequencies that it is judged against, given its tokenizer's background.
    pub fn frequencies(&self, background: Background) -> [f64; 4] {
        background.for_strands(self.one_strand)
    }

    /// Each column's probabilities, as far as the rounded weights keep them.
    pub fn probabilities(&self, background: Background) -> impl Iterator<Item = [f64; 4]> {
        let frequencies = self.frequencies(background);
        self.weights.iter().map(move |weights| {
            let odds = weights.map(|weight| libm::exp2(f64::from(weight) / UNITS_PER_BIT));
            let shares: [f64; 4] = std::array::from_fn(|base| frequencies[base] * odds[base]);
            shares.map(|share| share / shares.iter().sum::<f64>())
        })
    }

    /// Whether it was made from IUPAC letters. A saved tokenizer shows that only in the weights.
    pub fn is_consensus(&self) -> bool {
        let is_plain = |column: &[i16; 4]| {
            column.iter().all(|&w| i32::from(w) == best_weight(column) || f64::from(w) == FORBIDDEN)
        };
        self.tail.len() == 1 && self.weights.iter().all(is_plain)
    }

    /// Whether any score passes.
    pub fn can_match(&self) -> bool {
        !self.tail.is_empty()
    }

    /// Whether it has columns, but even its best words fail.
    pub fn is_too_short(&self) -> bool {
        self.len() > 0 && !self.can_match()
    }

    /// The number of strands that it is scanned on.
    pub fn strand_count(&self) -> usize {
        if self.one_strand { 1 } else { 2 }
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
        null::survival(&self.deficits(), self.frequencies(background), 1)[0]
    }

    /// The p-values of the `count` highest scores, or of all if there are fewer, as in `tail`.
    pub fn p_values(&self, background: Background, count: usize) -> Vec<f64> {
        null::survival(&self.deficits(), self.frequencies(background), count)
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

/// Before rounding.
fn weight(odds: f64) -> f64 {
    // libm's logarithm gives the same bits on every platform, and the system's may not.
    UNITS_PER_BIT * libm::log2(odds)
}

/// The allowed bases all get one weight, so that the allowed words all have the best score.
fn consensus_weights(column: &[f64; 4], background: [f64; 4]) -> [f64; 4] {
    let allowed = (0..4).filter(|&base| column[base] > 0.0);
    let chance: f64 = allowed.map(|base| background[base]).sum();
    column.map(|count| if count > 0.0 { weight(1.0 / chance) } else { FORBIDDEN })
}

/// The threshold in a matrix's header, in the unit of weights.
fn own_threshold(counts: &Matrix) -> Result<f64> {
    /// A threshold may be a word's own score, written with six decimals.
    const LAST_DECIMAL: f64 = 1e-6;
    let Some(nats) = counts.hints.threshold.filter(|nats| nats.is_finite()) else {
        return Err(Error::Input(message!(
            "motif {} has no threshold of its own, as those read from a HOMER file have; give {}",
            excerpt(&counts.accession),
            Named("alpha")
        )));
    };
    Ok(UNITS_PER_BIT * (nats - LAST_DECIMAL) / std::f64::consts::LN_2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calibrate(columns: &[[f64; 4]]) -> Result<Motif> {
        let counts = Matrix::of_counts("M".into(), "M".into(), columns.into());
        Motif::calibrate(&counts, Calibration::new(Background::uniform(), Threshold::Alpha(0.1)))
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
