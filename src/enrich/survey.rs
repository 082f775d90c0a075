//! Stretches of a genome as bits, so that the GC of any window of them takes two look-ups.

use std::ops::Range;
use std::sync::Arc;

use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::genome::{Genome, Region};
use crate::{interrupt, memory};

/// The bases in a word of bits.
const WORD: u64 = 64;
const BASES_PER_READ: u64 = 4096 * WORD;

/// The stretches lie end to end, with at least one blocked base after each. An *offset* counts from the
/// start of the first.
#[derive(Default)]
pub struct Survey {
    /// Each stretch, after the offset of its first base.
    stretches: Vec<(u64, Region)>,
    words: Vec<Word>,
}

/// A bit for each of 64 bases. The fields lie together, since drawing windows is bound by cache misses.
struct Word {
    /// The bases that are G or C, and how many of those there are in all earlier words.
    gc: u64,
    gc_before: u64,
    /// The bases that no control may hold: unknown ones, those of regions, and those of other controls.
    blocked: u64,
}

impl Survey {
    /// The `stretches` are in the order of the genomes, and do not overlap.
    pub fn read(genomes: &[Arc<Genome>], stretches: Vec<Region>) -> Result<Self> {
        let mut survey = Self::default();
        let words: u64 = stretches.iter().map(|stretch| stretch.len() / WORD + 2).sum();
        memory::check_room(size_of::<Word>() * words as usize)?;
        survey.words.reserve_exact(words as usize);
        let mut codes = Vec::new();
        for stretch in stretches {
            let genome = &genomes[stretch.input as usize];
            let offset = WORD * survey.words.len() as u64;
            for start in stretch.span.clone().step_by(BASES_PER_READ as usize) {
                interrupt::check()?;
                let end = stretch.span.end.min(start + BASES_PER_READ);
                codes.clear();
                genome.read(stretch.record, start..end, false, &mut codes)?;
                if end == stretch.span.end {
                    codes.resize((codes.len() + 1).next_multiple_of(WORD as usize), UNKNOWN);
                }
                codes.as_chunks().0.iter().for_each(|word| survey.push(word));
            }
            survey.stretches.push((offset, stretch));
        }
        Ok(survey)
    }

    fn push(&mut self, codes: &[u8; WORD as usize]) {
        let last = self.words.last();
        let gc_before = last.map_or(0, |last| last.gc_before + u64::from(last.gc.count_ones()));
        // Only in the codes of C and G do the two lowest bits differ. Only an unknown base has the third.
        let gc = lowest_bits(codes, |eight| eight ^ (eight >> 1));
        let blocked = lowest_bits(codes, |eight| eight >> 2);
        self.words.push(Word { gc, gc_before, blocked });
    }

    /// The offset after the last base of the last stretch.
    pub fn end(&self) -> u64 {
        self.stretches.last().map_or(0, |(offset, stretch)| offset + stretch.len())
    }

    /// How many bases of a window are G or C.
    pub fn gc_in(&self, window: &Range<u64>) -> u64 {
        let before = |offset: u64| {
            let word = &self.words[(offset / WORD) as usize];
            let earlier_bits = word.gc & ((1 << (offset % WORD)) - 1);
            word.gc_before + u64::from(earlier_bits.count_ones())
        };
        before(window.end) - before(window.start)
    }

    pub fn is_free(&self, window: &Range<u64>) -> bool {
        masks(window).all(|(word, mask)| self.words[word].blocked & mask == 0)
    }

    /// Blocks a free window, and returns its place in the genome.
    pub fn take(&mut self, window: &Range<u64>) -> Region {
        masks(window).for_each(|(word, mask)| self.words[word].blocked |= mask);
        let later = self.stretches.partition_point(|&(offset, _)| offset <= window.start);
        let (offset, stretch) = &self.stretches[later - 1];
        let (_, rest) = stretch.split_after(window.start - offset);
        rest.split_after(window.end - window.start).0
    }

    /// Blocks as much of a region as lies in the stretches.
    pub fn block(&mut self, region: &Region) {
        let start = (region.input, region.record, region.span.start);
        let end = (region.input, region.record, region.span.end);
        let first = self.stretches.partition_point(|(_, stretch)| {
            (stretch.input, stretch.record, stretch.span.end) <= start
        });
        let overlapping = self.stretches[first..]
            .iter()
            .take_while(|(_, stretch)| (stretch.input, stretch.record, stretch.span.start) < end);
        for (offset, Region { span, .. }) in overlapping {
            let offset_of = |at: u64| offset + at.clamp(span.start, span.end) - span.start;
            let window = offset_of(region.span.start)..offset_of(region.span.end);
            masks(&window).for_each(|(word, mask)| self.words[word].blocked |= mask);
        }
    }
}

/// Gives `change` eight codes at a time, as the bytes of one number, and gathers the lowest bit of each
/// byte of its results.
fn lowest_bits(codes: &[u8; WORD as usize], change: impl Fn(u64) -> u64) -> u64 {
    const LOWEST: u64 = 0x0101_0101_0101_0101;
    /// Multiplying by this moves the lowest bit of each byte into the top byte, in order.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let gather =
        |eight: &[u8; 8]| (change(u64::from_le_bytes(*eight)) & LOWEST).wrapping_mul(GATHER);
    codes.as_chunks().0.iter().rev().fold(0, |word, eight| word << 8 | gather(eight) >> 56)
}

/// The words that a window lies in, each with the window's bits set.
fn masks(window: &Range<u64>) -> impl Iterator<Item = (usize, u64)> {
    (window.start / WORD..window.end.div_ceil(WORD)).map(|word| {
        let before = window.start.saturating_sub(word * WORD);
        let after = ((word + 1) * WORD).saturating_sub(window.end);
        (word as usize, (u64::MAX << before) & (u64::MAX >> after))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dna;
    use crate::testing::human;

    #[test]
    fn a_window_is_free_only_within_one_stretch_and_outside_regions() {
        let bases = &human()[..1000];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), [b">a\n", &*dna::letters(bases)].concat()).unwrap();
        let genomes = [Arc::new(Genome::open(file.path(), false, 1).unwrap())];
        let region = |span| Region { span, ..Region::whole(0, 0) };
        let stretches = [100..228, 300..450, 700..900].map(region);
        let mut survey = Survey::read(&genomes, stretches.into()).unwrap();
        for span in [0..100, 210..310, 500..600, 790..800, 890..1000] {
            survey.block(&region(span));
        }
        let mut starts = Vec::new();
        for window in (0..survey.end() - 69).map(|offset| offset..offset + 70) {
            if survey.is_free(&window) {
                let span = survey.take(&window).span;
                let codes = &bases[span.start as usize..span.end as usize];
                let gc = codes.iter().filter(|code| matches!(code, 1 | 2)).count();
                assert_eq!(survey.gc_in(&window), gc as u64);
                starts.push(span.start);
            }
        }
        assert_eq!(starts, [100, 310, 380, 700, 800]);
    }
}
