//! A shuffle that keeps the count of every pair of adjacent bases (Altschul and Erickson 1985).
//!
//! A run of known bases is a walk between the four bases, and each pair is one step of it. A shuffle
//! takes the very same steps in another order, so it has the same pairs, first base and last base.
//!
//! Such a walk could stop early, at the run's last base, with steps from other bases left over. It does
//! not, exactly if the *last* steps out of the other bases form a tree that leads there. So that tree is
//! drawn first, and the other steps are put in any order. Every tree allows the same number of orders,
//! so with the tree drawn uniformly, every possible shuffle is equally likely.

use crate::dna::UNKNOWN;
use crate::random::SplitMix64;

pub struct Shuffler {
    random: SplitMix64,
    /// For each base, the bases that follow it. They are taken from the back.
    steps: [Vec<u8>; 4],
}

impl Shuffler {
    pub fn new(seed: u64) -> Self {
        Self { random: SplitMix64::new(seed), steps: Default::default() }
    }

    /// Unknown bases stay in their places, so a shuffle has as many windows to match as its sequence.
    pub fn shuffle(&mut self, codes: &mut [u8]) {
        for run in codes.split_mut(|&code| code == UNKNOWN) {
            self.shuffle_run(run);
        }
    }

    fn shuffle_run(&mut self, run: &mut [u8]) {
        let Some(&last_base) = run.last() else { return };
        for pair in run.windows(2) {
            self.steps[usize::from(pair[0])].push(pair[1]);
        }
        self.draw_last_steps(last_base.into());
        for (base, steps) in self.steps.iter_mut().enumerate() {
            let fixed = usize::from(base != usize::from(last_base));
            self.random.shuffle(steps.get_mut(fixed..).unwrap_or_default());
        }
        for at in 1..run.len() {
            let steps = &mut self.steps[usize::from(run[at - 1])];
            run[at] = steps.pop().expect("the last steps form a tree");
        }
    }

    /// Moves the last step out of each other base to the front of its list. The tree is drawn by
    /// Wilson's method: wander until the tree is met, and add the path without its loops.
    fn draw_last_steps(&mut self, last_base: usize) {
        let mut in_tree = [false; 4];
        in_tree[last_base] = true;
        for first in 0..4 {
            if self.steps[first].is_empty() {
                continue;
            }
            // Coming back to a base replaces its step, which erases the loop.
            let mut base = first;
            while !in_tree[base] {
                let steps = &mut self.steps[base];
                let chosen = self.random.below(steps.len());
                steps.swap(0, chosen);
                base = steps[0].into();
            }
            base = first;
            while !in_tree[base] {
                in_tree[base] = true;
                base = self.steps[base][0].into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::testing::{codes, human};

    fn pair_counts(codes: &[u8]) -> [[u32; 5]; 5] {
        let mut counts = [[0; 5]; 5];
        for pair in codes.windows(2) {
            counts[usize::from(pair[0])][usize::from(pair[1])] += 1;
        }
        counts
    }

    fn all_sequences(length: u32, letters: u32) -> impl Iterator<Item = Vec<u8>> {
        let digit = move |number: u32, place: u32| (number / letters.pow(place) % letters) as u8;
        let digits = move |number| (0..length).map(|place| digit(number, place)).collect();
        (0..letters.pow(length)).map(digits)
    }

    #[test]
    fn every_short_sequence_keeps_its_pairs_its_ends_and_its_unknown_bases() {
        let mut shuffler = Shuffler::new(1);
        let short = (0..=7).flat_map(|length| all_sequences(length, 5));
        for sequence in short.chain([human()]) {
            let mut shuffled = sequence.clone();
            shuffler.shuffle(&mut shuffled);
            assert_eq!(pair_counts(&shuffled), pair_counts(&sequence));
            assert_eq!(shuffled.first(), sequence.first());
            assert_eq!(shuffled.last(), sequence.last());
            assert!(
                sequence.iter().zip(&shuffled).all(|(&a, &b)| (a == UNKNOWN) == (b == UNKNOWN))
            );
        }
    }

    #[test]
    fn all_sequences_with_the_same_pairs_are_equally_likely() {
        const DRAWS_OF_EACH: usize = 1000;
        let sequence = codes("ACAGCGACT");
        let is_possible = |other: &Vec<u8>| pair_counts(other) == pair_counts(&sequence);
        let possible = Vec::from_iter(all_sequences(9, 4).filter(is_possible));
        assert!(possible.len() >= 10);
        let mut shuffler = Shuffler::new(2);
        let mut drawn: HashMap<Vec<u8>, usize> = HashMap::new();
        for _ in 0..DRAWS_OF_EACH * possible.len() {
            let mut shuffled = sequence.clone();
            shuffler.shuffle(&mut shuffled);
            *drawn.entry(shuffled).or_default() += 1;
        }
        // This is about four standard deviations.
        assert!(possible.iter().all(|other| drawn[other].abs_diff(DRAWS_OF_EACH) < 125));
    }
}
