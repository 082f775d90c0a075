//! The exact null distribution of a matrix's score.
//!
//! Scores are written as deficits, their distance below the best score. Deficits only add up, so
//! the probabilities of the best scores can be convolved without those of the rest. The result is
//! exactly what the full convolution gives.

use crate::simd::vectorised;

/// Element `d` is the probability of a deficit of at most `d`, for `d` below `length`. The table is
/// shorter if it reaches the worst score.
pub fn survival(deficits: &[[u32; 4]], background: [f64; 4], length: usize) -> Vec<f64> {
    // Element `d` is the probability that the columns so far have a total deficit of exactly `d`.
    let mut mass = vec![1.0];
    let mut wider = Vec::new();
    for column in deficits {
        let widest = column.iter().max().map_or(0, |&deficit| deficit as usize);
        wider.clear();
        wider.resize((mass.len() + widest).min(length), 0.0);
        for (&deficit, frequency) in column.iter().zip(background) {
            let sums = wider.get_mut(deficit as usize..).unwrap_or_default();
            vectorised(
                #[inline(always)]
                || sums.iter_mut().zip(&mass).for_each(|(sum, mass)| *sum += mass * frequency),
            );
        }
        std::mem::swap(&mut mass, &mut wider);
    }
    let mut total = 0.0;
    for mass in &mut mass {
        total += *mass;
        *mass = total;
    }
    mass
}

/// The part of the survival table that is at most `alpha`.
pub fn passing_tail(deficits: &[[u32; 4]], background: [f64; 4], alpha: f64) -> Vec<f64> {
    let mut length = 512;
    loop {
        let mut table = survival(deficits, background, length);
        let passing = table.partition_point(|&p| p <= alpha);
        if passing < length {
            table.truncate(passing);
            table.shrink_to_fit();
            return table;
        }
        length *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    #[test]
    fn tables_equal_the_enumeration_of_all_words() {
        let mut random = SplitMix64::new(2);
        let background = [0.295, 0.205, 0.205, 0.295];
        for length in (1..=7).cycle().take(35) {
            let deficits: Vec<[u32; 4]> = (0..length)
                .map(|_| {
                    let mut column = [0; 4].map(|_| random.below(900) as u32);
                    column[random.below(4)] = 0;
                    column
                })
                .collect();
            let table = survival(&deficits, background, usize::MAX);
            let mut mass = vec![0.0; table.len()];
            for word in 0..1usize << (2 * length) {
                let bases = (0..length).map(|i| word >> (2 * i) & 3);
                let deficit: u32 = bases.clone().zip(&deficits).map(|(b, column)| column[b]).sum();
                mass[deficit as usize] += bases.map(|b| background[b]).product::<f64>();
            }
            let mut total = 0.0;
            for (p, mass) in table.iter().zip(mass) {
                total += mass;
                assert!((p - total).abs() <= 1e-12 * total, "{p} against {total}");
            }
            let passing = table.partition_point(|&p| p <= 0.3);
            assert_eq!(passing_tail(&deficits, background, 0.3), table[..passing]);
        }
    }
}
