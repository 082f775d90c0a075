//! The method for short patterns: the hits of every word of ten bases are worked out beforehand.
//!
//! Its cost does not depend on the number of patterns, and it scores nothing while it scans. The best hit
//! of a start is the first of its word's list.

use super::block::{BLOCK_STARTS, BlockBases, PADDING};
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
    rows: Box<[WordRow; WORDS / 32]>,
    /// First the best hit of each word that has one, in the order of the words, and then all others.
    links: Vec<Link>,
}

/// Thirty-two words in a row.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct WordRow {
    /// A bit for each that has a hit.
    has_hit: u32,
    /// The number of words before them that have one.
    count_before: u32,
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
        let mut rows: Box<[WordRow; WORDS / 32]> = bytemuck::zeroed_box();
        let mut neighbours: Box<[u8; CORES]> = bytemuck::zeroed_box();
        let by_word = || hits.chunk_by(|a, b| a.0 == b.0);
        let listed_words = by_word().count();
        let mut links = Vec::with_capacity(hits.len());
        let mut later_links = Vec::with_capacity(hits.len() - listed_words);
        for list in by_word() {
            let word = list[0].0 as usize;
            rows[word / 32].has_hit |= 1 << (word % 32);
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

        let mut total = 0;
        for row in rows.iter_mut() {
            row.count_before = total;
            total += row.has_hit.count_ones();
        }
        Self { neighbours, rows, links }
    }

    /// The place of the best hit of a word that has one.
    #[inline(always)]
    fn first_link(&self, word: usize) -> u32 {
        let row = self.rows[word / 32];
        let lower_words = (1 << (word % 32)) - 1;
        row.count_before + (row.has_hit & lower_words).count_ones()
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
    /// A bit for each start of the block whose word has a hit.
    marks: [u64; BLOCK_STARTS.div_ceil(LANES)],
    /// The starts of a stretch that may have another hit.
    cursors: [Cursor; STRETCH + 8],
    hits: [Hit; STRETCH],
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Cursor {
    start: u32,
    /// The place of its next link.
    place: u32,
}

// An index is taken modulo its array's length only to spare the bounds check.
impl WordScanner {
    /// Marks the starts of a whole block. Done a stretch at a time, the other methods would push the
    /// table out of the cache in between.
    #[inline(always)]
    pub fn mark(
        &mut self,
        look_ups: impl LookUps,
        table: &WordTable,
        bases: &BlockBases,
        pass: &Pass,
    ) {
        /// One read of the packed bases holds the cores of so many pairs of starts.
        const CORES_IN_A_READ: usize = 8;
        /// The table's bytes are fetched for so many starts before any is used.
        const STARTS_AT_ONCE: usize = 8 * LANES;
        let of_core = &*table.neighbours;
        let marks = self.marks[..pass.starts.div_ceil(LANES)].chunks_mut(STARTS_AT_ONCE / LANES);
        for (marks, first) in marks.zip((0..).step_by(STARTS_AT_ONCE)) {
            let mut neighbours = [0; STARTS_AT_ONCE / 2];
            let reads = neighbours[..marks.len() * LANES / 2].as_chunks_mut::<CORES_IN_A_READ>().0;
            for (neighbours, start) in reads.iter_mut().zip((first..).step_by(2 * CORES_IN_A_READ))
            {
                let bits = bases.bases(PADDING + start) >> 2;
                for (pair, byte) in neighbours.iter_mut().enumerate() {
                    *byte = opaque(of_core[(bits >> (4 * pair)) as usize % CORES].into()) as u8;
                }
            }
            let vectors = neighbours.as_chunks().0.iter().zip((first..).step_by(LANES));
            for (mark, (neighbours, start)) in marks.iter_mut().zip(vectors) {
                let codes = &pass.codes[start..];
                *mark = match codes.first_chunk() {
                    Some(codes) => listed_starts(look_ups, neighbours, codes),
                    None => {
                        let padded = std::array::from_fn(|at| codes.get(at).copied().unwrap_or(0));
                        listed_starts(look_ups, neighbours, &padded)
                    }
                };
            }
        }
    }

    /// Gives the hits of the pass's stretch, which has been marked. Returns whether the pass should go on.
    pub fn run(
        &mut self,
        look_ups: impl LookUps,
        table: &WordTable,
        bases: &BlockBases,
        pass: &mut Pass,
    ) -> bool {
        let mut cursors = step!(look_ups, self.find_words(table, bases, pass));
        while cursors > 0 {
            let hits;
            (hits, cursors) = if pass.is_clean {
                step!(look_ups, self.follow_links::<true>(table, bases, cursors, pass))
            } else {
                step!(look_ups, self.follow_links::<false>(table, bases, cursors, pass))
            };
            if !step!(look_ups, pass.collector.take(self.hits[..hits].iter().copied())) {
                return false;
            }
        }
        true
    }

    /// Sets a cursor on the best hit of each start whose word has one, in the pass's stretch.
    /// Returns their number.
    #[inline(always)]
    fn find_words(&mut self, table: &WordTable, bases: &BlockBases, pass: &Pass) -> usize {
        let mut count = 0;
        for first in pass.stretch.clone().step_by(LANES) {
            let mut listed = self.marks[first / LANES];
            if !pass.is_clean {
                let inside = u64::MAX >> (LANES - (pass.stretch.end - first).min(LANES));
                listed &= inside & !bases.unknown(PADDING + first);
            }
            // Eight cursors are set at a time, counted or not, which makes the loop's end predictable.
            while listed != 0 {
                let found = listed.count_ones().min(8) as usize;
                for cursor in &mut self.cursors[count % STRETCH..][..8] {
                    cursor.start = first as u32 + listed.trailing_zeros();
                    listed = without_lowest_bit(listed);
                }
                count += found;
            }
        }
        for cursor in &mut self.cursors[..count] {
            let word = bases.bases(PADDING + cursor.start as usize) as usize % WORDS;
            cursor.place = table.first_link(word);
            prefetch(&table.links, cursor.place as usize);
        }
        count
    }

    /// Takes one hit from each of the first `count` cursors, and keeps those that must go on. Returns the
    /// numbers of hits and of cursors.
    #[inline(always)]
    fn follow_links<const IS_CLEAN: bool>(
        &mut self,
        table: &WordTable,
        bases: &BlockBases,
        count: usize,
        pass: &Pass,
    ) -> (usize, usize) {
        if IS_CLEAN && !pass.collector.wants_all() {
            for (hit, cursor) in self.hits.iter_mut().zip(&self.cursors[..count]) {
                *hit = table.links[cursor.place as usize].hit_at(cursor.start as usize);
            }
            return (count, 0);
        }
        let mut hits = 0;
        let mut kept = 0;
        let wants_all = pass.collector.wants_all();
        for index in 0..count {
            let Cursor { start, place } = self.cursors[index % STRETCH];
            let link = table.links[place as usize];
            let hit = link.hit_at(start as usize);
            // The word was read with an A for each unknown base, so the pattern must end before any.
            let fits =
                IS_CLEAN || bases.known_from(start as usize) >= pass.library.length(hit.pattern());
            // Every item is written, and counted only if it is kept, since no branch could be predicted.
            self.hits[hits % STRETCH] = hit;
            hits += usize::from(fits);
            self.cursors[kept % STRETCH] = Cursor { start, place: link.next() as u32 };
            kept += usize::from((link.next() != Link::NO_NEXT) & (wants_all | !fits));
        }
        (hits, kept)
    }
}

/// A bit for each of 64 starts whose word has a hit, from the table's byte for each pair of them.
#[inline(always)]
fn listed_starts(
    look_ups: impl LookUps,
    of_pairs: &[u8; LANES / 2],
    codes: &[u8; LANES + WORD_LENGTH - 1],
) -> u64 {
    const IS_ODD: [u8; LANES] = bytemuck::must_cast([[0u8, u8::MAX]; LANES / 2]);
    let mut twice = [0u16; LANES / 2];
    for (both, &byte) in twice.iter_mut().zip(of_pairs) {
        *both = u16::from(byte) * u16::from_le_bytes([1, 1]);
    }
    let neighbours: [u8; LANES] = bytemuck::must_cast(twice);
    // An even start's word is a base and the core, and an odd one's is the core and a base.
    let mut listed = [0; LANES];
    for lane in 0..LANES {
        let before = codes[lane] % 4;
        let after = 4 + codes[lane + WORD_LENGTH - 1] % 4;
        let bit = (before & !IS_ODD[lane]) | (after & IS_ODD[lane]);
        listed[lane] = neighbours[lane] & (1 << (bit % 8));
    }
    look_ups.lanes_not_zero(look_ups.load(&listed))
}
