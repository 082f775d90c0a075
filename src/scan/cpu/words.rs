//! The method for short patterns: the hits of every word of ten bases are worked out beforehand.
//!
//! Its cost does not depend on the number of patterns, and it scores nothing while it scans. The best hit
//! of a start is the first of its word's list.

use super::block::{BlockBases, PADDING};
use super::bytes::{LANES, LookUps, step, without_lowest_bit};
use super::pass::{Pass, STRETCH};
use crate::motif::{Library, Pattern};
use crate::scan::Hit;
use crate::simd::{opaque, prefetch};

/// The bases in a word, and so the longest pattern that the table can hold. With one more, its bits
/// would no longer stay in the second-level cache.
pub const WORD_LENGTH: usize = 10;
const WORDS: usize = 1 << (2 * WORD_LENGTH);
const CORES: usize = WORDS / 4;
/// The most hits in a table, which bounds its memory and the time to build it.
const MOST_LINKS: usize = 1 << 21;
/// The most words of one pattern. A threshold that lets more pass is too loose for a table.
const MOST_PATTERN_WORDS: usize = WORDS / 256;

pub struct WordTable {
    /// The words of two neighbouring starts share all bases but one, so one look-up serves both. For each
    /// such *core*, the low four bits say which bases before it make a word that has a hit, and the high
    /// four which bases after it do.
    neighbours: Box<[u8; CORES]>,
    /// A bit for each word that has a hit.
    has_hit: Box<[u64; WORDS / 64]>,
    /// For each number of `has_hit`, the bits that are set in those before it.
    counts_before: Box<[u32; WORDS / 64]>,
    /// First the best hit of each word that has one, in the order of the words, and then all others.
    links: Vec<Link>,
}

/// One of a word's hits, and the place of its next best. That place is kept in the hit's field for the
/// start, so that a link takes eight bytes.
#[derive(Clone, Copy)]
struct Link(Hit);

impl Link {
    /// The first link is the best of a word, so it is never the next of any.
    const NO_NEXT: usize = 0;

    #[inline(always)]
    fn new(hit: Hit, next: usize) -> Self {
        Self(Hit::new(hit.class(), next, hit.pattern()))
    }

    #[inline(always)]
    fn next(self) -> usize {
        self.0.start()
    }

    #[inline(always)]
    fn hit_at(self, start: usize) -> Hit {
        Hit::new(self.0.class(), start, self.0.pattern())
    }
}

impl WordTable {
    /// Takes from `candidates`, which are places in the library's list, the patterns that fit.
    pub fn take_from(library: &Library, candidates: &mut Vec<u16>) -> Self {
        let mut hits: Vec<(u32, Hit)> = Vec::new();
        candidates.retain(|&index| {
            let pattern = &library.patterns()[usize::from(index)];
            let before = hits.len();
            let room = MOST_PATTERN_WORDS.min(MOST_LINKS - before);
            let mut add = |word, deficit: u32| {
                let class = library.classes()[(pattern.first_class + deficit) as usize];
                hits.push((word, Hit::new(class, 0, pattern.id)));
                hits.len() - before < room
            };
            let fits = pattern.deficits.len() <= WORD_LENGTH
                && room > 0
                && each_passing_word(pattern, 0, 0, 0, &mut add);
            if !fits {
                hits.truncate(before);
            }
            !fits
        });
        hits.sort_unstable();
        Self::from_sorted(&hits)
    }

    fn from_sorted(hits: &[(u32, Hit)]) -> Self {
        let mut has_hit: Box<[u64; WORDS / 64]> = bytemuck::zeroed_box();
        let mut neighbours: Box<[u8; CORES]> = bytemuck::zeroed_box();
        let by_word = || hits.chunk_by(|a, b| a.0 == b.0);
        let listed_words = by_word().count();
        let mut links = Vec::with_capacity(hits.len());
        let mut later_links = Vec::with_capacity(hits.len() - listed_words);
        for list in by_word() {
            let word = list[0].0 as usize;
            has_hit[word / 64] |= 1 << (word % 64);
            neighbours[word / 4] |= 1 << (word % 4);
            neighbours[word % CORES] |= 16 << (word / CORES);
            let second = listed_words + later_links.len();
            let link = |rank: usize| {
                let is_last = rank + 1 == list.len();
                Link::new(list[rank].1, if is_last { Link::NO_NEXT } else { second + rank })
            };
            links.push(link(0));
            later_links.extend((1..list.len()).map(link));
        }
        links.extend(later_links);

        let mut counts_before: Box<[u32; WORDS / 64]> = bytemuck::zeroed_box();
        let mut total = 0;
        for (before, bits) in counts_before.iter_mut().zip(&*has_hit) {
            *before = total;
            total += bits.count_ones();
        }
        Self { neighbours, has_hit, counts_before, links }
    }

    /// The place of the best hit of a word that has one.
    #[inline(always)]
    fn first_link(&self, word: usize) -> u32 {
        let lower_words = (1 << (word % 64)) - 1;
        self.counts_before[word / 64] + (self.has_hit[word / 64] & lower_words).count_ones()
    }
}

/// Gives `take` every word that begins with the first `length` bases of `word` and with a hit, and that
/// hit's deficit. A word's first base is in its lowest bits. Returns `false` as soon as `take` does.
fn each_passing_word(
    pattern: &Pattern,
    length: usize,
    word: u32,
    deficit: u32,
    take: &mut impl FnMut(u32, u32) -> bool,
) -> bool {
    if length == WORD_LENGTH {
        return take(word, deficit);
    }
    let column = pattern.deficits.get(length).copied().unwrap_or_default();
    (0..).zip(column).all(|(base, added)| {
        deficit + added > pattern.budget
            || each_passing_word(
                pattern,
                length + 1,
                word | base << (2 * length),
                deficit + added,
                take,
            )
    })
}

/// A thread's scratch space.
#[derive(bytemuck::Zeroable)]
pub struct WordScanner {
    /// The starts of a stretch that may have another hit.
    cursors: [Cursor; STRETCH],
    hits: [Hit; STRETCH],
    /// For every two starts of a stretch, the table's byte for their core, twice.
    neighbours: [[u8; 2]; STRETCH / 2],
    /// The codes of a stretch and of the bases after it.
    codes: [u8; STRETCH + WORD_LENGTH],
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Cursor {
    start: u32,
    /// The place of its next link.
    place: u32,
}

// An index is taken modulo its array's length only to spare the bounds check.
impl WordScanner {
    /// Returns whether the pass should go on.
    pub fn run(
        &mut self,
        look_ups: impl LookUps,
        table: &WordTable,
        bases: &BlockBases,
        pass: &mut Pass,
    ) -> bool {
        for first in (0..pass.starts).step_by(STRETCH) {
            let mut cursors = step!(look_ups, self.find_words(look_ups, table, bases, pass, first));
            while cursors > 0 {
                let hits;
                (hits, cursors) = step!(look_ups, self.follow_links(table, bases, cursors, pass));
                if !pass.collector.take_from_stretch(first / STRETCH, &self.hits[..hits]) {
                    return false;
                }
            }
        }
        true
    }

    /// Sets a cursor on the best hit of each start whose word has one, in the stretch that begins at `first`.
    /// Returns their number.
    #[inline(always)]
    fn find_words(
        &mut self,
        look_ups: impl LookUps,
        table: &WordTable,
        bases: &BlockBases,
        pass: &Pass,
        first: usize,
    ) -> usize {
        /// One read of the packed bases holds the cores of so many pairs of starts.
        const CORES_IN_A_READ: usize = 8;
        let starts = STRETCH.min(pass.starts - first);
        let reads = self.neighbours.as_chunks_mut::<CORES_IN_A_READ>().0;
        for (neighbours, start) in
            reads.iter_mut().zip((first..first + starts).step_by(2 * CORES_IN_A_READ))
        {
            let mut bits = bases.bases(PADDING + start) >> 2;
            for both in neighbours {
                let byte = opaque(table.neighbours[bits as usize % CORES].into()) as u16;
                *both = (byte * u16::from_le_bytes([1, 1])).to_le_bytes();
                bits >>= 4;
            }
        }
        let codes = &pass.codes[first..pass.codes.len().min(first + self.codes.len())];
        let (copied, past_the_end) = self.codes.split_at_mut(codes.len());
        copied.copy_from_slice(codes);
        past_the_end.fill(0);

        let mut count = 0;
        for offset in (0..starts).step_by(LANES) {
            let inside = u64::MAX >> (LANES - (starts - offset).min(LANES));
            let known = !bases.unknown(PADDING + first + offset);
            let mut listed = self.listed_starts(look_ups, offset) & inside & known;
            while listed != 0 {
                self.cursors[count % STRETCH].start =
                    (first + offset) as u32 + listed.trailing_zeros();
                count += 1;
                listed = without_lowest_bit(listed);
            }
        }
        for cursor in &mut self.cursors[..count] {
            let word = bases.bases(PADDING + cursor.start as usize) as usize % WORDS;
            cursor.place = table.first_link(word);
            prefetch(&table.links, cursor.place as usize);
        }
        count
    }

    /// A bit for each of 64 starts from `offset` in the stretch whose word has a hit.
    #[inline(always)]
    fn listed_starts<L: LookUps>(&self, look_ups: L, offset: usize) -> u64 {
        const IS_ODD: [u8; LANES] = bytemuck::must_cast([[0u8, u8::MAX]; LANES / 2]);
        let lanes_of =
            |bytes: &[u8]| *bytes.first_chunk::<LANES>().expect("a stretch is whole vectors");
        let first_bases = lanes_of(&self.codes[offset..]);
        let last_bases = lanes_of(&self.codes[offset + WORD_LENGTH - 1..]);
        let neighbours = lanes_of(&self.neighbours.as_flattened()[offset..]);
        // An even start's word is a base and the core, and an odd one's is the core and a base.
        let mut bit_numbers = [0; LANES];
        for lane in 0..LANES {
            let before = first_bases[lane] % 4;
            let after = 4 + last_bases[lane] % 4;
            bit_numbers[lane] = (before & !IS_ODD[lane]) | (after & IS_ODD[lane]);
        }
        let mut missing = [0; LANES];
        for lane in 0..LANES {
            missing[lane] = !neighbours[lane] & (1 << (bit_numbers[lane] % 8));
        }
        look_ups.at_most(look_ups.load(&missing), 0)
    }

    /// Takes one hit from each of the first `count` cursors, and keeps those that must go on. Returns the
    /// numbers of hits and of cursors.
    #[inline(always)]
    fn follow_links(
        &mut self,
        table: &WordTable,
        bases: &BlockBases,
        count: usize,
        pass: &Pass,
    ) -> (usize, usize) {
        let mut hits = 0;
        let mut kept = 0;
        for index in 0..count {
            let Cursor { start, place } = self.cursors[index % STRETCH];
            let link = table.links[place as usize];
            let hit = link.hit_at(start as usize);
            // The word was read with an A for each unknown base, so the pattern must end before any.
            let fits = bases.known_from(start as usize) >= pass.library.length(hit.pattern());
            // Every item is written, and counted only if it is kept, since no branch could be predicted.
            self.hits[hits % STRETCH] = hit;
            hits += usize::from(fits);
            self.cursors[kept % STRETCH] = Cursor { start, place: link.next() as u32 };
            kept += usize::from((link.next() != Link::NO_NEXT) & (pass.wants_all | !fits));
        }
        (hits, kept)
    }
}
