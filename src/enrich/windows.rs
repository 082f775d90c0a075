//! Controls from the genome: for each sequence, a window of its length and GC that overlaps no region
//! and no other control.
//!
//! Windows are drawn at random until one fits. For a sequence rich in GC that takes thousands of draws, so
//! they are made in a [`Survey`], not in the file. Reading all of a large genome would take far longer
//! than the scan, so a survey is a random sample of it. Many sequences are dealt among several surveys,
//! which share no base and are held one at a time.

use std::cmp::Reverse;
use std::sync::Arc;

use super::sets::{Composition, Set};
use super::survey::Survey;
use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::genome::{Genome, Region};
use crate::interrupt;
use crate::random::SplitMix64;

const SHORTEST_STRETCH: u64 = 1 << 16;
/// A survey has about as many bases as this many whole stretches: 67 million, for most sequences.
const STRETCHES_PER_SURVEY: u64 = 1 << 10;
/// If the genome is large enough, the surveys have at least this many bases for each base of the sequences.
const CHOICE: u64 = 32;
/// After this many draws, the window that was nearest in GC is taken.
const MOST_DRAWS: usize = 4096;
/// Windows are looked up in groups, with no branch between, so that their cache misses overlap.
const DRAWS_AT_ONCE: usize = 16;
/// Drawing ends at a window whose share of G and C is this near, or as near as a whole base allows.
const NEAR_IN_GC: f64 = 0.005;
/// So many windows are tried for a sequence, if they turn out to lie on the sequences themselves.
const MOST_WINDOWS: usize = 32;

/// The sequences for which there was room, and a control for each. No control lies in `regions`, and
/// `is_sequence` refuses others by their bases, with half as many again on either side.
pub fn draw_controls(
    genomes: &[Arc<Genome>],
    regions: &[Region],
    mut sequences: Set,
    is_sequence: &dyn Fn(&[u8]) -> bool,
    random: &mut SplitMix64,
) -> Result<[Set; 2]> {
    // Long windows go first, before short ones have cut up the room.
    sequences.sort_by_key(|codes| Reverse(codes.len()));
    let samples = sample(genomes, &sequences, random);
    let surveys = samples.len();
    let mut sets = [Set::new(), Set::new()];
    let mut around = Vec::new();
    for (number, stretches) in samples.into_iter().enumerate() {
        let mut survey = Survey::read(genomes, stretches)?;
        regions.iter().for_each(|region| survey.block(region));
        for sequence in sequences.iter_mut().skip(number).step_by(surveys) {
            interrupt::check()?;
            let wanted = Composition::of([&*sequence]);
            let windows = std::iter::from_fn(|| draw_window(&mut survey, wanted, random));
            for Region { input, record, span, .. } in windows.take(MOST_WINDOWS) {
                let genome = &genomes[input as usize];
                let before = span.start.min(wanted.bases / 2);
                let end = genome.records[record].length.min(span.end + wanted.bases / 2);
                around.clear();
                genome.read(record, span.start - before..end, false, &mut around)?;
                if !is_sequence(&around) {
                    // With the same unknown bases, the two have the same room for hits.
                    let masked = |(&own, &drawn)| if own == UNKNOWN { own } else { drawn };
                    sets[1].push(
                        sequence.iter().zip(&around[before as usize..]).map(masked).collect(),
                    );
                    sets[0].push(std::mem::take(sequence));
                    break;
                }
            }
        }
    }
    Ok(sets)
}

fn draw_window(
    survey: &mut Survey,
    wanted: Composition,
    random: &mut SplitMix64,
) -> Option<Region> {
    let length = wanted.bases;
    let starts = survey.end().checked_sub(length)? as usize + 1;
    let wanted_gc = (wanted.gc_share() * length as f64).round() as u64;
    let near_enough = (NEAR_IN_GC * length as f64) as u64;
    let mut nearest = None;
    let mut least_difference = u64::MAX;
    for _ in 0..MOST_DRAWS / DRAWS_AT_ONCE {
        let drawn: [_; DRAWS_AT_ONCE] = std::array::from_fn(|_| {
            let start = random.below(starts) as u64;
            let window = start..start + length;
            (survey.gc_in(&window).abs_diff(wanted_gc), window)
        });
        for (difference, window) in drawn {
            if difference < least_difference && survey.is_free(&window) {
                nearest = Some(window);
                least_difference = difference;
            }
        }
        if least_difference <= near_enough {
            break;
        }
    }
    Some(survey.take(&nearest?))
}

/// The stretches of each survey.
fn sample(genomes: &[Arc<Genome>], sequences: &Set, random: &mut SplitMix64) -> Vec<Vec<Region>> {
    let lengths = sequences.iter().map(|codes| codes.len() as u64);
    let Some(longest) = lengths.clone().max() else { return Vec::new() };
    let stretch_length = SHORTEST_STRETCH.max(2 * longest);
    let mut stretches = cut(genomes, stretch_length);
    random.shuffle(&mut stretches);
    deal(stretches, CHOICE * lengths.sum::<u64>(), STRETCHES_PER_SURVEY * stretch_length)
}

/// Fills as many surveys of up to about `survey_bases` as it takes to hold `wanted_bases`. If the
/// stretches are too few for that, the surveys share them evenly.
fn deal(stretches: Vec<Region>, wanted_bases: u64, survey_bases: u64) -> Vec<Vec<Region>> {
    let genome_bases: u64 = stretches.iter().map(Region::len).sum();
    if genome_bases == 0 {
        return Vec::new();
    }
    let surveys = wanted_bases.min(genome_bases).div_ceil(survey_bases);
    let share = survey_bases.min(genome_bases.div_ceil(surveys));
    let mut samples = vec![Vec::new(); surveys as usize];
    let mut dealt = 0;
    for stretch in stretches {
        let Some(sample) = samples.get_mut((dealt / share) as usize) else { break };
        dealt += stretch.len();
        sample.push(stretch);
    }
    samples.into_iter().map(joined).collect()
}

/// All the records, in stretches of up to `length` bases.
fn cut(genomes: &[Arc<Genome>], length: u64) -> Vec<Region> {
    let mut stretches = Vec::new();
    for (genome, input) in genomes.iter().zip(0..) {
        for (index, record) in genome.records.iter().enumerate() {
            let mut rest = Region { input, ..Region::whole(index, record.length) };
            while rest.len() > 0 {
                let (stretch, later) = rest.split_after(length);
                stretches.push(stretch);
                rest = later;
            }
        }
    }
    stretches
}

/// Puts stretches in the genome's order, and makes one of those that touch, so that a window can span them.
fn joined(mut stretches: Vec<Region>) -> Vec<Region> {
    stretches.sort_by_key(|stretch| (stretch.input, stretch.record, stretch.span.start));
    let join = |touching: &[Region]| {
        let span = touching[0].span.start..touching[touching.len() - 1].span.end;
        Region { span, ..touching[0].clone() }
    };
    stretches.chunk_by(|earlier, later| later.follows(earlier)).map(join).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dna;
    use crate::testing::human;

    #[test]
    fn surveys_share_no_base_and_hold_what_is_wanted_or_else_all() {
        let spans = |wanted_bases| {
            let stretch = |start| Region { span: start..start + 10, ..Region::whole(0, 0) };
            let stretches = [50, 0, 10, 80, 20, 70, 30, 60, 40].map(stretch);
            let ends = |stretch: Region| (stretch.span.start, stretch.span.end);
            let of_survey = |survey: Vec<Region>| Vec::from_iter(survey.into_iter().map(ends));
            Vec::from_iter(deal(stretches.into(), wanted_bases, 40).into_iter().map(of_survey))
        };
        assert_eq!(spans(1), [[(0, 20), (50, 60), (80, 90)]]);
        assert_eq!(spans(41), [&[(0, 20), (50, 60), (80, 90)][..], &[(20, 40), (60, 80)]]);
        assert_eq!(
            spans(999),
            [&[(0, 20), (50, 60)][..], &[(20, 30), (70, 90)], &[(30, 50), (60, 70)]]
        );
    }

    #[test]
    fn controls_are_like_their_sequences_and_overlap_nothing() {
        let mut bases = human();
        bases[100_000..120_000].fill(UNKNOWN);
        // The first record ends with a word of bits.
        let (first, second) = bases.split_at(64 * 1100);
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = [b">a\n", &*dna::letters(first), b"\n>b\n", &*dna::letters(second)].concat();
        std::fs::write(file.path(), text).unwrap();
        let genomes = [Arc::new(Genome::open(file.path(), false, 1).unwrap())];
        let region = |number: u64| {
            let start = 350 * number;
            Region { span: start..start + 20 + number, ..Region::whole(number as usize % 2, 0) }
        };
        let regions = Vec::from_iter((0..200).map(region));
        let in_bases = |region: &Region| {
            let start = region.record * first.len() + region.span.start as usize;
            start..start + region.len() as usize
        };
        let mut sequences =
            Set::from_iter(regions.iter().map(|region| bases[in_bases(region)].to_vec()));
        sequences.retain(|codes| codes.iter().any(|&code| code != UNKNOWN));
        let count = sequences.len();
        let random = &mut SplitMix64::new(5);
        let [sequences, controls] =
            draw_controls(&genomes, &regions, sequences, &|_| false, random).unwrap();
        assert_eq!(controls.len(), count);

        let mut is_used = Vec::from_iter(bases.iter().map(|&code| code == UNKNOWN));
        regions.iter().for_each(|region| is_used[in_bases(region)].fill(true));
        for (sequence, control) in sequences.iter().zip(&controls) {
            let is_unknown =
                |codes: &[u8]| Vec::from_iter(codes.iter().map(|&code| code == UNKNOWN));
            assert_eq!(is_unknown(sequence), is_unknown(control));
            if sequence.contains(&UNKNOWN) {
                continue;
            }
            assert!(Composition::of([sequence]).gc.abs_diff(Composition::of([control]).gc) <= 2);
            let mut places =
                memchr::memmem::find_iter(&bases, control).map(|at| at..at + control.len());
            let free = places.find(|place| !is_used[place.clone()].contains(&true));
            is_used[free.unwrap()].fill(true);
        }
    }
}
