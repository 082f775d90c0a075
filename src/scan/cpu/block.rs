//! A block of packed bases, with its positions sorted by the anchor word that starts there.

use std::hint::black_box;

use super::index::WORDS;
use crate::dna;
use crate::motif::MAX_COLUMNS;
use crate::simd::{opaque, prefetch, prefetch_whole};

/// So many unknown bases lie before the block's first, so that a pattern can be laid over any anchor
/// without reading before the array. The position of `codes[i]` is therefore `PADDING + i`.
pub const PADDING: usize = MAX_COLUMNS;
/// Every position is below this. Taking it modulo this changes nothing, but it lets the compiler
/// leave out the bounds checks.
const POSITIONS: usize = 1 << 18;
/// Starts in a block. More would fill the vectors better, but would not fit the second-level cache.
pub const BLOCK_STARTS: usize = POSITIONS - 8 * MAX_COLUMNS;
/// The positions in a page. A word takes pages as it needs them, so sorting needs no counting pass.
pub const PAGE: usize = 64;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Page([u32; PAGE]);

/// Each word's positions lie in a chain of pages.
pub struct SortedBlock {
    /// The number of different words of the anchor's length.
    words: usize,
    pages: Vec<Page>,
    /// For each page, the next of the same word. Word `w` begins with page `w`.
    next: Vec<u32>,
    /// For each word, the place in the pages for its next position.
    cursors: Box<[u32; WORDS]>,
}

impl SortedBlock {
    pub fn new() -> Self {
        Self { words: 0, pages: Vec::new(), next: Vec::new(), cursors: bytemuck::zeroed_box() }
    }

    /// Sorts the positions of a block of `length` bases by the word of `anchor` bases that starts at each.
    #[inline(always)]
    pub fn sort(&mut self, packed: &BlockBases, length: usize, anchor: usize) {
        self.words = 1 << (2 * anchor);
        let mut pages_used = self.words;
        self.next.resize(self.next.len().max(pages_used + length / PAGE + 1), 0);
        self.pages.resize(self.next.len(), Page([0; PAGE]));
        let places: &mut [u32] = bytemuck::must_cast_slice_mut(&mut self.pages);
        let next = &mut self.next[..];
        let cursors = &mut *self.cursors;
        cursors.iter_mut().zip((0..).step_by(PAGE)).for_each(|(cursor, place)| *cursor = place);
        // The remainder changes nothing, but shows the compiler that every word has a cursor.
        let word_mask = (pages_used - 1) % WORDS;
        // A position is left out only if its own base is unknown. Later bases of its word may be,
        // since a pattern can be shorter than the anchor.
        for first in (PADDING..PADDING + length).step_by(16) {
            let mut bases = packed.bases(first);
            let unknown = packed.unknown(first) as u16;
            // Adds a position to the pages of the word that is in the lowest bits of `bases`.
            macro_rules! add_to_word {
                ($position:expr) => {{
                    let cursor = &mut cursors[bases as usize & word_mask];
                    let place = *cursor as usize;
                    // Stores wait for their cache lines one by one, but prefetches overlap.
                    prefetch(places, place + 1);
                    places[place] = $position as u32;
                    *cursor = place as u32 + 1;
                    if (place + 1).is_multiple_of(PAGE) {
                        // The page is full, so the word takes the next free one.
                        next[place / PAGE] = pages_used as u32;
                        *cursor = (pages_used * PAGE) as u32;
                        pages_used += 1;
                        for line in (0..PAGE).step_by(16) {
                            prefetch(places, pages_used * PAGE + line);
                        }
                    }
                }};
            }
            if unknown == 0 {
                for position in first..first + 16 {
                    add_to_word!(position);
                    bases >>= 2;
                }
            } else if unknown != u16::MAX {
                for i in 0..16 {
                    if unknown >> i & 1 == 0 {
                        add_to_word!(first + i);
                    }
                    bases >>= 2;
                }
            }
        }
    }

    /// Asks for up to `most` pages of a word to be brought into cache. A word past the last is ignored.
    #[inline(always)]
    pub fn prefetch(&self, word: usize, most: usize) {
        if word < self.words {
            self.pages(word)
                .take(most)
                .for_each(|(page, _)| prefetch_whole(std::slice::from_ref(page), 0));
        }
    }

    /// The pages of a word, each with the number of its positions, which is never zero.
    #[inline(always)]
    pub fn pages(&self, word: usize) -> impl Iterator<Item = (&[u32; PAGE], usize)> {
        let end = self.cursors[word] as usize;
        let pages = std::iter::successors(Some(word), move |&page| {
            (page != end / PAGE).then(|| self.next[page] as usize)
        });
        pages
            .map(move |page| (&self.pages[page].0, PAGE.min(end - page * PAGE)))
            .filter(|&(_, count)| count > 0)
    }
}

/// The packed bases of a block, to be read from any position.
pub struct BlockBases {
    bases: Box<PackedArray<u64>>,
    unknown: Box<PackedArray<u32>>,
    pub has_unknown: bool,
}

/// An element for every 32 positions, and spare ones so that a wide read of the last stays in bounds.
#[derive(bytemuck::Zeroable)]
struct PackedArray<T>([T; POSITIONS / 32 + 4]);

const _: () = assert!(cfg!(target_endian = "little"), "packed words are read back as bytes");

impl BlockBases {
    pub fn new() -> Self {
        Self { bases: bytemuck::zeroed_box(), unknown: bytemuck::zeroed_box(), has_unknown: false }
    }

    /// The bases after the last of `codes` count as unknown.
    #[inline(always)]
    pub fn pack(&mut self, codes: &[u8]) {
        // One number holds a group of 32 bases.
        let groups = PADDING / 32..(PADDING + codes.len() + 2 * MAX_COLUMNS).div_ceil(32);
        dna::pack(codes, &mut self.bases.0[groups.clone()], &mut self.unknown.0[groups]);
        self.has_unknown = memchr::memchr(dna::UNKNOWN, codes).is_some();
    }

    /// How many known bases follow one another from a start of the block on, up to 64.
    #[inline(always)]
    pub fn known_from(&self, start: usize) -> usize {
        self.unknown(PADDING + start).trailing_zeros() as usize
    }

    /// At least 29 bases from `position` on, the first in the lowest bits.
    #[inline(always)]
    pub fn bases(&self, position: usize) -> u64 {
        u64::from_le_bytes(bytes_at(&self.bases.0, position % POSITIONS / 4)) >> (position % 4 * 2)
    }

    /// For each position, writes the [`bases`](Self::bases) that begin `before` bases earlier. `before`
    /// must be a multiple of four, which is a whole number of bytes.
    ///
    /// There are three loops: one finds the bytes, one loads them, and one shifts them. `black_box`
    /// keeps the compiler from merging the loops, so that the first and the last use vectors.
    #[inline(always)]
    pub fn gather(&self, positions: &[u32; PAGE], before: usize, bases: &mut [u64]) {
        let mut bytes = [0; PAGE];
        for (byte, position) in bytes.iter_mut().zip(positions) {
            *byte = ((position / 4) as u16).wrapping_sub(before as u16 / 4);
        }
        let load = |byte: u16| opaque(u64::from_le_bytes(bytes_at(&self.bases.0, byte.into())));
        for (row, bytes) in
            bases.as_chunks_mut::<8>().0.iter_mut().zip(black_box(&bytes).as_chunks::<8>().0)
        {
            let [a, b, c, d, e, f, g, h] = *bytes;
            *row = [load(a), load(b), load(c), load(d), load(e), load(f), load(g), load(h)];
        }
        black_box(&mut *bases);
        for (bases, position) in bases.iter_mut().zip(positions) {
            *bases >>= position % 4 * 2;
        }
    }

    /// A bit for each unknown base among the 64 from `position` on.
    #[inline(always)]
    pub fn unknown(&self, position: usize) -> u64 {
        (u128::from_le_bytes(bytes_at(&self.unknown.0, position % POSITIONS / 8)) >> (position % 8))
            as u64
    }
}

#[inline(always)]
fn bytes_at<const N: usize>(words: &[impl bytemuck::Pod], at: usize) -> [u8; N] {
    bytemuck::must_cast_slice::<_, u8>(words)[at..at + N].try_into().expect("the slice has N bytes")
}
