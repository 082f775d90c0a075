//! Numbering the passing scores of all motifs in the order of their priority.
//!
//! There are millions, but those of each motif are in order already. So they are taken in *bands* of
//! priority, each of which holds the next few scores of every motif and is sorted within the cache.

use super::{Motif, Threshold};

/// One score in this many is sampled, to choose the bounds of the bands.
const SAMPLE_STEP: usize = 128;
const SAMPLES_PER_BAND: usize = 96;
const DIGIT_BITS: u32 = 11;

/// The *classes* of a [`Library`](super::Library).
pub struct Ranking {
    /// The class of each passing score, motif after motif.
    pub classes: Vec<u32>,
    /// The score of each class.
    pub class_scores: Vec<i32>,
}

/// A passing score's p-value, score and length as one integer. The smaller is the better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Priority(u64);

impl Priority {
    const AFTER_ALL: Self = Self(u64::MAX);
    /// No score is this far from zero.
    const SCORE_BOUND: i32 = 1 << 22;

    fn new(p_value: f32, score: i32, length: usize) -> Self {
        let below_bound = (Self::SCORE_BOUND - score) as u32;
        let tie_break = below_bound << 8 | u32::from(u8::MAX - length as u8);
        // The bits of floats that are not negative are in the same order as their values.
        Self(u64::from(p_value.to_bits()) << 32 | u64::from(tie_break))
    }

    fn score(self) -> i32 {
        Self::SCORE_BOUND - (self.0 as u32 >> 8) as i32
    }
}

/// A passing score, and its index in `classes`.
#[derive(Clone, Copy, Default)]
struct Member {
    priority: Priority,
    index: u32,
}

/// The passing scores of one motif that are in no band yet.
#[derive(Clone, Copy)]
struct Unranked<'a> {
    p_values: &'a [f64],
    /// The first one's score, and its index in `classes`.
    score: i32,
    index: u32,
    length: usize,
    /// With a relative threshold, p-values take no part in a hit's priority.
    by_p_value: bool,
}

impl Unranked<'_> {
    fn member(&self, offset: usize) -> Member {
        let p_value = if self.by_p_value { self.p_values[offset] as f32 } else { 0.0 };
        let priority = Priority::new(p_value, self.score - offset as i32, self.length);
        Member { priority, index: self.index + offset as u32 }
    }

    /// Moves the scores that are better than `bound` to `band`.
    fn take_before(&mut self, bound: Priority, band: &mut Vec<Member>) {
        let scores = *self;
        let members = (0..scores.p_values.len()).map(|offset| scores.member(offset));
        let count = members.take_while(|member| member.priority < bound).count();
        band.extend((0..count).map(|offset| scores.member(offset)));
        self.p_values = &self.p_values[count..];
        self.score -= count as i32;
        self.index += count as u32;
    }
}

impl Ranking {
    pub fn new(motifs: &[Motif], threshold: Threshold) -> Self {
        let mut unranked = Vec::with_capacity(motifs.len());
        let mut count = 0;
        for motif in motifs {
            unranked.push(Unranked {
                p_values: &motif.tail,
                score: motif.best_score(),
                index: count as u32,
                length: motif.len(),
                by_p_value: !matches!(threshold, Threshold::RelativeScore(_)),
            });
            count += motif.tail.len();
        }

        // A vector that is made as zeros would not get large pages.
        let classes = Vec::from_iter(std::iter::repeat_n(u32::MAX, count));
        let mut ranking = Self { classes, class_scores: Vec::with_capacity(count) };
        let mut band = Vec::new();
        let mut spare = Vec::new();
        for bound in band_bounds(&unranked) {
            band.clear();
            unranked.iter_mut().for_each(|scores| scores.take_before(bound, &mut band));
            sort(&mut band, &mut spare);
            ranking.add_classes(&band);
        }
        ranking
    }

    /// Gives the next classes to a sorted band.
    fn add_classes(&mut self, band: &[Member]) {
        let mut previous = Priority::AFTER_ALL;
        for member in band {
            if member.priority != previous {
                self.class_scores.push(member.priority.score());
                previous = member.priority;
            }
            self.classes[member.index as usize] = self.class_scores.len() as u32 - 1;
        }
    }
}

/// Ascending priorities that part the scores into bands of similar size.
fn band_bounds(motifs: &[Unranked]) -> Vec<Priority> {
    let mut sample = Vec::new();
    for scores in motifs {
        // The sample begins at another offset in each motif, so that those with few scores count too.
        let first = scores.index as usize % SAMPLE_STEP;
        let offsets = (first..scores.p_values.len()).step_by(SAMPLE_STEP);
        sample.extend(offsets.map(|offset| scores.member(offset).priority));
    }
    sample.sort_unstable();
    let bounds = sample.into_iter().step_by(SAMPLES_PER_BAND).skip(1);
    bounds.chain([Priority::AFTER_ALL]).collect()
}

/// Sorts by priority. A radix sort on two leading digits leaves little for comparisons to do.
fn sort(band: &mut [Member], spare: &mut Vec<Member>) {
    let priorities = band.iter().map(|member| member.priority.0);
    let Some(least) = priorities.clone().min() else { return };
    let spread = priorities.max().unwrap_or(least) - least;
    let ignored_bits = (u64::BITS - spread.leading_zeros()).saturating_sub(2 * DIGIT_BITS);
    let leading = |member: &Member| ((member.priority.0 - least) >> ignored_bits) as usize;
    spare.resize(band.len(), Member::default());
    sort_by_digit(band, spare, leading);
    sort_by_digit(spare, band, |member| leading(member) >> DIGIT_BITS);

    let mut at = 1;
    while at < band.len() {
        if band[at].priority < band[at - 1].priority {
            let shared = leading(&band[at]);
            let is_alike = |member: &&Member| leading(member) == shared;
            let start = at - band[..at].iter().rev().take_while(is_alike).count();
            at += band[at..].iter().take_while(is_alike).count();
            // This sort merges runs that are in order, as those of each motif are.
            band[start..at].sort_by_key(|member| member.priority);
        }
        at += 1;
    }
}

/// A stable counting sort, by the lowest digit of `key`.
fn sort_by_digit(from: &[Member], to: &mut [Member], key: impl Fn(&Member) -> usize) {
    const DIGITS: usize = 1 << DIGIT_BITS;
    let mut places = [0u32; DIGITS];
    from.iter().for_each(|member| places[key(member) % DIGITS] += 1);
    let mut total = 0;
    for place in &mut places {
        let count = *place;
        *place = total;
        total += count;
    }
    for member in from {
        let place = &mut places[key(member) % DIGITS];
        to[*place as usize] = *member;
        *place += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::motif::{Background, Calibration};
    use crate::random::SplitMix64;
    use crate::testing::random_counts;

    #[test]
    fn classes_are_the_ranks_that_one_sort_of_all_scores_gives() {
        let mut random = SplitMix64::new(4);
        for (threshold, background) in [
            (Threshold::Alpha(0.01), Background::default()),
            (Threshold::Alpha(0.01), Background::uniform()),
            (Threshold::RelativeScore(0.7), Background::default()),
        ] {
            let mut motifs = Vec::new();
            let mut keys = Vec::new();
            while keys.len() < 5 * SAMPLE_STEP * SAMPLES_PER_BAND {
                let counts = random_counts(&mut random);
                // The first comes twice, so that some classes have several members.
                for counts in counts.iter().chain(counts.first()) {
                    let motif =
                        Motif::calibrate(counts, Calibration::new(background, threshold)).unwrap();
                    for (&p, deficit) in motif.tail.iter().zip(0..) {
                        let p = if let Threshold::Alpha(_) = threshold { p as f32 } else { 0.0 };
                        keys.push((p.to_bits(), deficit - motif.best_score(), !motif.len()));
                    }
                    motifs.push(motif);
                }
            }
            let mut distinct = keys.clone();
            distinct.sort_unstable();
            distinct.dedup();
            let ranking = Ranking::new(&motifs, threshold);
            assert!(ranking.classes.iter().map(|&class| distinct[class as usize]).eq(keys));
            assert!(distinct.iter().map(|key| -key.1).eq(ranking.class_scores));
        }
    }
}
