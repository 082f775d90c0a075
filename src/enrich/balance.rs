//! Making sequences and controls alike in length and GC, since either alone decides how many hits they hold.
//!
//! Sets that differ no more than by chance stay as they are. Lengths are matched by cutting, and GC by
//! drawing. Controls are drawn, not weighted, so that Fisher's test stays exact.
//!
//! Long sequences hold more of the hits, and among peaks they are often the richer in GC. Where that
//! leaves the sets unlike, GC is matched within each *class* of lengths.

use std::collections::BTreeMap;

use super::sets::{Composition, Set};
use crate::dna::UNKNOWN;
use crate::random::SplitMix64;

/// Two sets differ if their shares below some value are this many standard errors apart. It is low,
/// because a difference that is missed costs more than needless matching does.
const TELLING_ERRORS: f64 = 2.5;
/// A draw for GC can leave the lengths unlike again, and a cut changes GC.
const ROUNDS: usize = 3;
/// No sequence is left out for want of so few controls, which cannot make a motif significant.
const HARMLESS_SHORTFALL: usize = 3;
/// A draw is worth its power times the share of the sequences that it tests, or times this if it tests all.
const WORTH_OF_ALL: f64 = 2.0;

/// Returns how many were cut, of the sequences and of the controls.
pub fn balance(sets: &mut [Set; 2], random: &mut SplitMix64) -> [usize; 2] {
    let mut cut = [0; 2];
    for _ in 0..ROUNDS {
        let mut compositions = sets.each_ref().map(each_of);
        let lengths = compositions.each_ref().map(|set| sorted(set, |one| one.known as f64));
        if differ(&lengths) {
            for set in [0, 1] {
                cut[set] = cut[set].max(cut_to(&mut sets[set], &lengths[1 - set]));
            }
            compositions = sets.each_ref().map(each_of);
        }
        let shares = compositions.each_ref().map(|set| sorted(set, Composition::gc_share));
        if !differ(&shares) && !totals_differ(&compositions) {
            break;
        }
        draw_by_gc(sets, random);
    }
    cut
}

fn each_of(set: &Set) -> Vec<Composition> {
    set.iter().map(|codes| Composition::of([codes])).collect()
}

/// Whether the sets differ in the GC of all their bases together, to which a long sequence adds more.
fn totals_differ(sets: &[Vec<Composition>; 2]) -> bool {
    let [gc, known] = [|one: &Composition| one.gc, |one: &Composition| one.known]
        .map(|count| sets.each_ref().map(|set| set.iter().map(count).sum::<u64>() as f64));
    let shared = (gc[0] + gc[1]) / (known[0] + known[1]);
    let mut variance = 0.0;
    for (set, known) in sets.iter().zip(known) {
        let excesses = set.iter().map(|one| (one.gc as f64 - shared * one.known as f64) / known);
        variance += excesses.map(|excess| excess * excess).sum::<f64>();
    }
    (gc[0] / known[0] - gc[1] / known[1]).abs() > TELLING_ERRORS * variance.sqrt()
}

fn sorted(set: &[Composition], measure: fn(Composition) -> f64) -> Vec<f64> {
    let mut values = Vec::from_iter(set.iter().copied().map(measure));
    values.sort_by(f64::total_cmp);
    values
}

/// Each value is tried as a divide, with its own error, so that a difference in a tail shows too.
fn differ(sorted: &[Vec<f64>; 2]) -> bool {
    let [n, m] = sorted.each_ref().map(|values| values.len() as f64);
    sorted.iter().flatten().any(|divide| {
        let [a, b] =
            sorted.each_ref().map(|all| all.partition_point(|value| value < divide) as f64);
        let share = (a + b) / (n + m);
        let error = (share * (1.0 - share) * (1.0 / n + 1.0 / m)).sqrt();
        (a / n - b / m).abs() > TELLING_ERRORS * error
    })
}

/// Cuts both ends of each sequence that has more known bases than the one of the same rank in the other
/// set. Returns how many it cut.
fn cut_to(set: &mut Set, other_lengths: &[f64]) -> usize {
    set.sort_by_cached_key(|codes| Composition::of([codes]).known);
    let count = set.len();
    let mut cut = 0;
    for (rank, codes) in set.iter_mut().enumerate() {
        let length = other_lengths[(2 * rank + 1) * other_lengths.len() / (2 * count)] as usize;
        let known = Vec::from_iter((0..codes.len()).filter(|&at| codes[at] != UNKNOWN));
        if known.len() > length {
            let kept = &known[(known.len() - length) / 2..][..length];
            *codes = codes[kept[0]..=kept[length - 1]].to_vec();
            cut += 1;
        }
    }
    cut
}

fn draw_by_gc(sets: &mut [Set; 2], random: &mut SplitMix64) {
    sets.iter_mut().for_each(|set| random.shuffle(set));
    let all = sets.each_ref().map(each_of);
    // What is left unmatched within a bin falls with the square of its width, and must fall as fast as
    // the test's error does. Bins are 4 points of GC wide for 625 sequences, and 2 for 10,000. A class
    // then spans a factor of 2.2 in length, and of 1.5.
    let fineness = (sets[0].len() as f64).sqrt().sqrt();
    let bin_of = |one: Composition| one.gc * (5.0 * fineness) as u64 / one.known;
    let median_length = sorted(&all[0], |one| one.known as f64)[all[0].len() / 2];
    let class_of = |one: Composition| {
        (libm::log(one.known as f64 / median_length) * fineness / 4.0).round() as i64
    };

    // Classes discard more, so they come second.
    let mut drawn = draw(&all, bin_of);
    let drawn_of = |set: usize| Vec::from_iter(drawn[set].iter().map(|&place| all[set][place]));
    if totals_differ(&[0, 1].map(drawn_of)) {
        drawn = draw(&all, |one| (class_of(one), bin_of(one)));
    }
    for (set, places) in sets.iter_mut().zip(drawn) {
        *set = places.into_iter().map(|place| std::mem::take(&mut set[place])).collect();
    }
}

/// The places of those to keep, so that every bin has the same number of controls for each sequence.
fn draw<Bin: Ord>(
    sets: &[Vec<Composition>; 2],
    bin_of: impl Fn(Composition) -> Bin,
) -> [Vec<usize>; 2] {
    let mut by_bin: BTreeMap<Bin, [Vec<usize>; 2]> = BTreeMap::new();
    for (number, set) in sets.iter().enumerate() {
        for (place, &one) in set.iter().enumerate() {
            by_bin.entry(bin_of(one)).or_default()[number].push(place);
        }
    }
    let available = Vec::from_iter(by_bin.values().map(|bin| bin.each_ref().map(Vec::len)));
    let [sequences, controls] = totals(&available).map(|total| total as f64);
    let worth = |quotas: &Vec<[usize; 2]>| {
        let [n, m] = totals(quotas).map(|total| total as f64);
        let power = n * m / (n + m).max(1.0);
        power * if n == sequences { WORTH_OF_ALL } else { n / sequences }
    };
    let ratios = std::iter::successors(Some(controls / sequences), |ratio| Some(0.95 * ratio));
    let draws = ratios.take_while(|ratio| ratio * sequences >= 1.0);
    let best =
        draws.map(|ratio| quotas(&available, ratio)).max_by(|a, b| worth(a).total_cmp(&worth(b)));
    let quotas = best.unwrap_or_default();
    [0, 1].map(|set| {
        let drawn = by_bin.values().zip(&quotas).map(|(bin, quota)| &bin[set][..quota[set]]);
        drawn.flatten().copied().collect()
    })
}

/// How many sequences and controls to take from each bin, for `ratio` controls to a sequence.
fn quotas(available: &[[usize; 2]], ratio: f64) -> Vec<[usize; 2]> {
    let controls_for = |sequences: usize| (ratio * sequences as f64).round() as usize;
    let mut quotas = Vec::new();
    let mut earlier = 0;
    for &[sequences, controls] in available {
        // Running totals are rounded, so that the errors do not add up.
        let wanted = controls_for(earlier + sequences) - controls_for(earlier);
        quotas.push([sequences, controls.min(wanted)]);
        earlier += sequences;
    }
    let [sequences, controls] = totals(&quotas);
    if controls_for(sequences) - controls > HARMLESS_SHORTFALL.min(controls / 10) {
        for ([sequences, _], [_, controls]) in quotas.iter_mut().zip(available) {
            *sequences = (*sequences).min((*controls as f64 / ratio).round() as usize);
        }
    }
    quotas
}

fn totals(bins: &[[usize; 2]]) -> [usize; 2] {
    [0, 1].map(|set| bins.iter().map(|bin| bin[set]).sum())
}
