//! Sequences in memory, and finding those that repeat others.
//!
//! The test takes sequences to be independent, and copies of one place in a genome are not. A sequence
//! *overlaps* another if it holds that one's middle. A FASTA file has no coordinates, so there the bases
//! must show it: the two agree from that middle to where either ends.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::dna::{self, UNKNOWN};
use crate::error::Result;
use crate::genome::{Region, Sequences};
use crate::{interrupt, memory};

/// The middle of a sequence is `STRIDE` words in a row, so only one word in `STRIDE` of another has to be
/// looked up.
const WORD: usize = 24;
const STRIDE: usize = 8;
/// Shorter sequences have no such middle, so their bases are only tested for being equal.
const SHORTEST_TO_OVERLAP: usize = WORD + STRIDE;

/// The codes of each sequence, or of each control.
pub type Set = Vec<Vec<u8>>;

/// What one sequence, or a whole set, is made of.
#[derive(Clone, Copy, Default)]
pub struct Composition {
    pub sequences: u64,
    pub bases: u64,
    pub known: u64,
    /// The bases that are G or C.
    pub gc: u64,
}

impl Composition {
    pub fn of<'a>(sequences: impl IntoIterator<Item = &'a Vec<u8>>) -> Self {
        let mut sum = Self::default();
        for codes in sequences {
            let count = |code| memchr::memchr_iter(code, codes).count() as u64;
            sum.sequences += 1;
            sum.bases += codes.len() as u64;
            sum.known += codes.len() as u64 - count(UNKNOWN);
            sum.gc += count(1) + count(2);
        }
        sum
    }

    /// The share of the known bases that are G or C.
    pub fn gc_share(self) -> f64 {
        self.gc as f64 / self.known as f64
    }
}

pub fn read_all(sequences: &mut dyn Sequences) -> Result<Set> {
    let mut set = Set::new();
    while sequences.advance()? {
        let mut codes = Vec::new();
        while let count @ 1.. = sequences.read(1 << 20, &mut |bases| codes.extend(bases))? {
            interrupt::check()?;
            // Its control holds as many again.
            memory::check_growth(2 * codes.len(), 2 * count as usize)?;
        }
        set.push(codes);
    }
    Ok(set)
}

/// Sequences that can be searched for one that another repeats.
pub struct DistinctSequences {
    set: Set,
    /// By hash, the number of a sequence.
    wholes: HashMap<u64, usize>,
    /// By the hash of a word of a middle, the number of its sequence and its start there.
    middles: HashMap<u64, (usize, usize)>,
    /// Without this, a sequence's reverse complement is another sequence.
    both_strands: bool,
}

impl DistinctSequences {
    fn new(both_strands: bool) -> Self {
        Self { set: Set::new(), wholes: HashMap::new(), middles: HashMap::new(), both_strands }
    }

    /// Adds a sequence unless an equal one is there, and tells whether it did.
    fn insert(&mut self, codes: Vec<u8>) -> bool {
        if self.has_equal(&codes) {
            return false;
        }
        let number = self.set.len();
        self.wholes.insert(xxh3_64(&codes), number);
        if codes.len() >= SHORTEST_TO_OVERLAP {
            for start in ((codes.len() - WORD - STRIDE) / 2..).take(STRIDE) {
                let word = &codes[start..][..WORD];
                if !word.contains(&UNKNOWN) {
                    self.middles.entry(xxh3_64(word)).or_insert((number, start));
                }
            }
        }
        self.set.push(codes);
        true
    }

    pub fn has_equal(&self, codes: &[u8]) -> bool {
        let equal = |codes: &[u8]| {
            self.wholes.get(&xxh3_64(codes)).copied().filter(|&number| self.set[number] == codes)
        };
        self.on_either_strand(codes, equal).is_some()
    }

    pub fn is_overlapped_by(&self, codes: &[u8]) -> bool {
        self.overlapped_by(codes, |_| true).is_some()
    }

    /// The number of a sequence that `codes` overlaps, among those that count.
    fn overlapped_by(&self, codes: &[u8], counts: impl Fn(usize) -> bool) -> Option<usize> {
        self.on_either_strand(codes, |codes| {
            codes.windows(WORD).enumerate().step_by(STRIDE).find_map(|(at, word)| {
                let &(number, start) =
                    self.middles.get(&xxh3_64(word)).filter(|(number, _)| counts(*number))?;
                let before = at.min(start);
                let mut pairs =
                    codes[at - before..].iter().zip(&self.set[number][start - before..]);
                // One of the two may have been masked.
                pairs.all(|(&a, &b)| a == b || a == UNKNOWN || b == UNKNOWN).then_some(number)
            })
        })
    }

    fn on_either_strand(
        &self,
        codes: &[u8],
        find: impl Fn(&[u8]) -> Option<usize>,
    ) -> Option<usize> {
        find(codes).or_else(|| {
            let mut reverse = self.both_strands.then(|| codes.to_vec())?;
            dna::reverse_complement(&mut reverse);
            find(&reverse)
        })
    }
}

pub struct Deduplicated {
    /// Every sequence once, also those that are left out for overlapping another.
    pub distinct: DistinctSequences,
    pub kept: Set,
    /// How many were left out for each reason.
    pub left_out: [(usize, &'static str); 3],
}

/// Leaves out the sequences that have no known base, or that repeat an earlier one. If their `regions` are
/// known, those tell which overlap.
pub fn deduplicate(set: Set, regions: Option<&[Region]>, both_strands: bool) -> Deduplicated {
    let mut index = DistinctSequences::new(both_strands);
    let (mut blank, mut equal) = (0, 0);
    // For each distinct sequence, an earlier one that it overlaps. That one overlaps none itself, or else
    // one window would be left of a whole run of sliding ones.
    let mut overlapped: Vec<Option<usize>> = Vec::new();
    // By the place of its region's middle, the number of such an earlier one.
    let mut middles = BTreeMap::new();
    let place = |region: &Region, coordinate: u64| {
        (region.input, region.record, region.reverse && !both_strands, coordinate)
    };
    for (number, codes) in set.into_iter().enumerate() {
        let region = regions.map(|regions| &regions[number]);
        let earlier = match region {
            Some(region) => {
                // A region that begins at another's middle shares only half of its bases.
                let Range { start, end } = region.span;
                let span = place(region, end.min(start + 1))..place(region, end);
                middles.range(span).next().map(|(_, &earlier)| earlier)
            }
            None => index.overlapped_by(&codes, |earlier| overlapped[earlier].is_none()),
        };
        if codes.iter().all(|&code| code == UNKNOWN) {
            blank += 1;
        } else if index.insert(codes) {
            if let (Some(region), None) = (region, earlier) {
                let middle = region.span.start.midpoint(region.span.end);
                middles.entry(place(region, middle)).or_insert(overlapped.len());
            }
            overlapped.push(earlier);
        } else {
            equal += 1;
        }
    }
    let harmless = are_few_pairs(&overlapped);
    let stays =
        index.set.iter().zip(overlapped).filter(|(_, earlier)| harmless || earlier.is_none());
    let kept = Set::from_iter(stays.map(|(codes, _)| codes.clone()));
    let left_out = [
        (blank, "have no known base"),
        (equal, "repeat an earlier one"),
        (index.set.len() - kept.len(), "share most of their bases with an earlier one"),
    ];
    Deduplicated { distinct: index, kept, left_out }
}

fn start(region: &Region) -> (u32, usize, u64) {
    (region.input, region.record, region.span.start)
}

fn end(region: &Region) -> (u32, usize, u64) {
    (region.input, region.record, region.span.end)
}

/// A test of whether a region shares a base with any of these.
pub fn overlap_test(mut regions: Vec<Region>) -> impl Fn(&Region) -> bool {
    regions.sort_by_key(start);
    // The furthest end of each region and all before it.
    let mut reach = Vec::from_iter(regions.iter().map(end));
    (1..reach.len()).for_each(|index| reach[index] = reach[index].max(reach[index - 1]));
    move |other| {
        let begun = regions.partition_point(|region| start(region) < end(other));
        reach[..begun].last().is_some_and(|&reach| reach > start(other))
    }
}

/// Any set of peaks has a few neighbours, which change no result. Pooled replicates, or a pile of
/// sequences on one place, would make whatever they hold seem enriched.
fn are_few_pairs(overlapped: &[Option<usize>]) -> bool {
    let mut earlier = Vec::from_iter(overlapped.iter().flatten());
    earlier.sort();
    let has_pile = earlier.windows(2).any(|pair| pair[0] == pair[1]);
    !has_pile && 10 * earlier.len() <= overlapped.len()
}
