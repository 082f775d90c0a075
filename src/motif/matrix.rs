//! Count matrices, as motif files hold them.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::random::SplitMix64;

/// A motif, as counts of bases.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Matrix {
    /// The matrix's identifier.
    pub accession: String,
    /// The TF's name, which becomes the token.
    pub name: String,
    /// The counts of A, C, G and T at each position.
    pub columns: Vec<[f64; 4]>,
    pub(crate) hints: ScanHints,
}

/// How a matrix's author meant it to be scanned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ScanHints {
    /// Its file says `strands: +`, or is of RNA.
    pub one_strand: bool,
    /// HOMER's lowest score of a site, as a natural logarithm.
    pub threshold: Option<f64>,
    /// It is an IUPAC word, and a count above zero stands for a base that is allowed.
    pub is_consensus: bool,
}

impl Matrix {
    /// Takes the counts as they are.
    pub(crate) fn of_counts(accession: String, name: String, columns: Vec<[f64; 4]>) -> Self {
        Self { accession, name, columns, hints: ScanHints::default() }
    }

    /// Permutes the columns, and then the four counts of each. A seed must always give the same
    /// tokenizer, so the order of the random draws must never change.
    pub(crate) fn shuffle(&mut self, seed: u64) {
        let mut random = SplitMix64::new(xxh3_64_with_seed(self.accession.as_bytes(), seed));
        random.shuffle(&mut self.columns);
        self.columns.iter_mut().for_each(|column| random.shuffle(column));
    }

    /// If the values are scores and no counts, says so in words that follow the accession.
    pub(super) fn scores_flaw(&self) -> Option<&'static str> {
        if has_negative(self.columns.as_flattened()) {
            Some(
                "has a negative value, but counts or probabilities are needed, not log-odds scores",
            )
        } else if !self.hints.is_consensus && (self.resembles_energies() || self.is_minus_log_p()) {
            Some(
                "looks like binding energies, but counts or probabilities are needed: an energy E in \
                 kT gives the probability exp(-E) / sum",
            )
        } else {
            None
        }
    }

    /// Energies may also be -ln(p), which has no zeros. Small whole counts can fit that by chance.
    fn is_minus_log_p(&self) -> bool {
        let total = |column: &[f64; 4]| column.iter().map(|&value| libm::exp(-value)).sum::<f64>();
        self.columns.iter().all(|column| (total(column) - 1.0).abs() < 0.01)
            && self.columns.as_flattened().iter().any(|value| value.fract() != 0.0)
    }

    /// Energies are small, and the best base of each column has a zero. Counts and probabilities can
    /// look like that too, but their columns have similar sums, and some have a favourite base.
    fn resembles_energies(&self) -> bool {
        /// A mismatch costs a few kT, or a few kJ/mol.
        const LARGEST_ENERGY: f64 = 30.0;
        const WIDE_RATIO: f64 = 1.5;
        /// Fewer columns of counts may have one zero each by chance.
        const TELLING_COLUMNS: usize = 5;
        let values = self.columns.as_flattened();
        if !self.columns.iter().all(|column| column.contains(&0.0))
            || values.iter().any(|&value| value > LARGEST_ENERGY)
        {
            return false;
        }
        let sums = self.columns.iter().map(|column| column.iter().sum::<f64>());
        let sums_differ = spread(sums) > WIDE_RATIO;
        let has_fractions = values.iter().any(|value| value.fract() != 0.0);
        let zeros = values.iter().filter(|&&value| value == 0.0).count();
        let has_lone_zeros = zeros == self.columns.len() && zeros >= TELLING_COLUMNS;
        let has_favourite = self.columns.iter().any(|column| spread(column.iter().copied()) >= 2.0);
        (sums_differ && has_fractions) || (has_lone_zeros && (sums_differ || !has_favourite))
    }
}

pub(super) fn has_negative(values: &[f64]) -> bool {
    values.iter().any(|&value| value < 0.0)
}

/// The ratio of the greatest value to the least that is above zero.
fn spread(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let least = values.clone().filter(|&value| value > 0.0).fold(f64::INFINITY, f64::min);
    values.fold(0.0, f64::max) / least
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shuffling_gives_its_pinned_result() {
        let columns = (0..4).map(|column| [0, 1, 2, 3].map(|base| f64::from(10 * column + base)));
        let mut counts = Matrix::of_counts("MA0139.2".into(), "CTCF".into(), columns.collect());
        counts.shuffle(7);
        let shuffled: Vec<u8> =
            counts.columns.as_flattened().iter().map(|&count| count as u8).collect();
        assert_eq!(shuffled, [22, 21, 23, 20, 32, 33, 31, 30, 0, 1, 2, 3, 10, 13, 12, 11]);
    }
}
