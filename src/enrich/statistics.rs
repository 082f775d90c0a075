//! Fisher's exact test, and Benjamini and Hochberg's q-values. Both are worked out as logarithms, since
//! the p-value of a ChIP experiment's own motif is often too small for a float.
//!
//! libm gives the same bits on every platform, and the system's functions may not.

use std::f64::consts::LN_10;

/// How many of a set hold a hit, and how many do not.
#[derive(Clone, Copy)]
pub struct Share {
    pub with: u64,
    pub without: u64,
}

impl Share {
    pub fn total(self) -> u64 {
        self.with + self.without
    }

    pub fn fraction(self) -> f64 {
        self.with as f64 / self.total() as f64
    }
}

/// The chance that at least so many of those with a hit are among the `sequences`, if the two sets
/// were dealt at random. It is a logarithm to base 10.
pub fn fisher_log10_p(sequences: Share, controls: Share) -> f64 {
    if sequences.with == 0 || controls.without == 0 {
        return 0.0;
    }
    if sequences.fraction() > controls.fraction() {
        return ln_upper_tail(sequences, controls) / LN_10;
    }
    // Most of the chance lies in this tail, so the other one is summed, and taken from 1.
    let fewer = Share { with: sequences.with - 1, without: sequences.without + 1 };
    let more = Share { with: controls.with + 1, without: controls.without - 1 };
    let lower_tail = libm::exp(ln_upper_tail(more, fewer));
    libm::log1p(-lower_tail) / LN_10
}

/// The natural logarithm of the chance of these counts, or of any with more hits in `richer`. Each
/// term follows from the one before. They shrink, so the sum ends when they no longer change it.
fn ln_upper_tail(richer: Share, poorer: Share) -> f64 {
    let mut term = 1.0;
    let mut sum = 1.0;
    for moved in 0..richer.without.min(poorer.with) {
        term *= (richer.without - moved) as f64 / (richer.with + moved + 1) as f64;
        term *= (poorer.with - moved) as f64 / (poorer.without + moved + 1) as f64;
        if term < sum * f64::EPSILON {
            break;
        }
        sum += term;
    }
    let both = Share { with: richer.with + poorer.with, without: richer.without + poorer.without };
    ln_ways(richer) + ln_ways(poorer) - ln_ways(both) + libm::log(sum)
}

/// The natural logarithm of the number of ways to choose which of a set hold a hit.
fn ln_ways(share: Share) -> f64 {
    let ln_factorial = |number: u64| libm::lgamma(number as f64 + 1.0);
    ln_factorial(share.total()) - ln_factorial(share.with) - ln_factorial(share.without)
}

/// The q-values of p-values that are in ascending order. Both are logarithms to base 10.
pub fn log10_q_values(log10_p_values: &[f64]) -> Vec<f64> {
    let tests = log10_p_values.len() as f64;
    let mut q_values = log10_p_values.to_vec();
    let mut least: f64 = 0.0;
    for (index, value) in q_values.iter_mut().enumerate().rev() {
        least = least.min(*value + libm::log10(tests / (index + 1) as f64));
        *value = least;
    }
    q_values
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ways(total: u64, chosen: u64) -> u64 {
        (0..chosen).fold(1, |ways, taken| ways * total.saturating_sub(taken) / (taken + 1))
    }

    #[test]
    fn every_small_table_has_the_p_value_that_counting_gives() {
        let shares = (1..=12)
            .flat_map(|total| (0..=total).map(move |with| Share { with, without: total - with }));
        for sequences in shares.clone() {
            for controls in shares.clone() {
                let hits = sequences.with + controls.with;
                let deals =
                    |with| ways(sequences.total(), with) * ways(controls.total(), hits - with);
                let as_rich: u64 = (sequences.with..=hits).map(deals).sum();
                let all: u64 = (0..=hits).map(deals).sum();
                let expected = (as_rich as f64 / all as f64).log10();
                assert!((fisher_log10_p(sequences, controls) - expected).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn a_p_value_may_be_far_below_the_smallest_float() {
        let all = Share { with: 10_000, without: 0 };
        let none = Share { with: 0, without: 10_000 };
        // There are 2.2456e6018 ways to choose 10,000 of 20,000.
        assert!((fisher_log10_p(all, none) + 6018.35133).abs() < 1e-4);
    }
}
