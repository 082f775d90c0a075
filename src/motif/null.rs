//! The exact null distribution of a matrix's score.
//!
//! Scores are written as deficits, their distance below the best score. Deficits only add up, so
//! the probabilities of the best scores can be convolved without those of the rest. The result is
//! exactly what the full convolution gives.

use crate::simd::vectorised;

/// Element `d` is the probability of a deficit of at most `d`, for `d` below `length`. The table is
/// shorter if it reaches the worst score.
pub fn survival(deficits: &[[u32; 4]], background: [f64; 4], length: usize) -> Vec<f64> {
    let mut table = masses(deficits, background, length);
    let mut total = 0.0;
    for mass in &mut table {
        total += *mass;
        *mass = total;
    }
    table
}

/// The part of the survival table that is at most `alpha`.
pub fn passing_tail(deficits: &[[u32; 4]], background: [f64; 4], alpha: f64) -> Vec<f64> {
    let mut length = length_past(deficits, background, alpha);
    loop {
        let table = survival(deficits, background, length);
        let passing = table.partition_point(|&p| p <= alpha);
        if passing < length {
            return table[..passing].to_vec();
        }
        length *= 2;
    }
}

/// A length at which the survival table has passed `alpha`, unless rounding errors decide that. It
/// comes from a much shorter table, of deficits that are rounded up to a coarse unit.
fn length_past(deficits: &[[u32; 4]], background: [f64; 4], alpha: f64) -> usize {
    const UNIT: u32 = 32;
    let round_up = |column: &[u32; 4]| column.map(|deficit| deficit.div_ceil(UNIT));
    let coarse = survival(&Vec::from_iter(deficits.iter().map(round_up)), background, usize::MAX);
    (coarse.partition_point(|&p| p <= alpha) + 1) * UNIT as usize
}

/// As [`survival`], but element `d` is the probability of a deficit of exactly `d`.
fn masses(deficits: &[[u32; 4]], background: [f64; 4], length: usize) -> Vec<f64> {
    let widest = |column: &[u32; 4]| column.iter().max().map_or(0, |&deficit| deficit as usize);
    let length = length.min(1 + deficits.iter().map(widest).sum::<usize>());
    // Both tables begin with this many zeros, which stand for deficits below zero.
    let margin = deficits.iter().map(widest).max().unwrap_or(0).min(length);
    let mut so_far = vec![0.0; margin + length];
    let mut next = vec![0.0; margin + length];
    so_far[margin] = 1.0;
    // The columns so far have no deficit of this much or more.
    let mut reach = 1;
    for column in deficits {
        reach = length.min(reach + widest(column));
        let [a, c, g, t] =
            column.map(|deficit| &so_far[margin.saturating_sub(deficit as usize)..][..reach]);
        let sums = &mut next[margin..][..reach];
        vectorised!(move || {
            let [of_a, of_c, of_g, of_t] = background;
            for ((((sum, a), c), g), t) in sums.iter_mut().zip(a).zip(c).zip(g).zip(t) {
                // The order of the additions decides the last bits, and so a tokenizer's hash.
                *sum = a * of_a + c * of_c + g * of_g + t * of_t;
            }
        });
        std::mem::swap(&mut so_far, &mut next);
    }
    so_far.drain(..margin);
    so_far
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    #[test]
    fn tables_have_the_bits_of_a_plain_convolution() {
        let mut random = SplitMix64::new(6);
        let background = [0.31, 0.19, 0.22, 0.28];
        for length in [1, 2, 5, 12, 30, 64].repeat(3) {
            let largest = [3, 40, 400][random.below(3)];
            let mut deficits = Vec::new();
            let mut expected = vec![1.0];
            for _ in 0..length {
                let mut column = [0; 4].map(|_| random.below(largest) as u32);
                column[random.below(4)] = 0;
                let mut wider = vec![0.0; expected.len() + *column.iter().max().unwrap() as usize];
                for (deficit, frequency) in column.into_iter().zip(background) {
                    for (sum, mass) in wider[deficit as usize..].iter_mut().zip(&expected) {
                        *sum += mass * frequency;
                    }
                }
                deficits.push(column);
                expected = wider;
            }
            for deficit in 1..expected.len() {
                expected[deficit] += expected[deficit - 1];
            }
            for alpha in [1e-9, 1e-4, 0.5, 1.0] {
                let passing = expected.partition_point(|&p| p <= alpha);
                assert_eq!(passing_tail(&deficits, background, alpha), expected[..passing]);
            }
            assert_eq!(survival(&deficits, background, 1), expected[..1]);
        }
    }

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
