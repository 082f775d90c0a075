//! A block of packed bases, with its positions sorted by the anchor word that starts there.

use super::index::MAX_ANCHOR;
use crate::dna;
use crate::motif::MAX_COLUMNS;
use crate::simd::prefetch;

/// Unknown bases before position 0, so that any pattern can be laid over any anchor. Positions
/// count them.
pub const PADDING: usize = MAX_COLUMNS;
/// Positions are below this, and are read modulo this, which spares the checks of bounds.
const POSITIONS: usize = 2 * super::BLOCK_STARTS;
const WORDS: usize = 1 << (2 * MAX_ANCHOR);
/// The positions in a page. A word takes pages as it needs them, so sorting needs no counting pass.
pub const PAGE: usize = 64;

pub struct Block {
    pub packed: Packed,
    pub has_unknown: bool,
    pages: Vec<[u32; PAGE]>,
    /// For each page, the next of the same word. Word `w` begins with page `w`.
    next: Vec<u32>,
    /// For each word, the place in the pages for its next position.
    cursors: Box<[u32; WORDS]>,
}

impl Block {
    pub fn new() -> Self {
        let packed = Packed { bases: bytemuck::zeroed_box(), unknown: bytemuck::zeroed_box() };
        Self {
            packed,
            has_unknown: false,
            pages: Vec::new(),
            next: Vec::new(),
            cursors: bytemuck::zeroed_box(),
        }
    }

    #[inline(always)]
    pub fn load(&mut self, codes: &[u8], anchor: usize) {
        let groups = PADDING / 32..(PADDING + codes.len() + 2 * MAX_COLUMNS).div_ceil(32);
        dna::pack(
            codes,
            &mut self.packed.bases.0[groups.clone()],
            &mut self.packed.unknown.0[groups.clone()],
        );
        self.has_unknown = memchr::memchr(dna::UNKNOWN, codes).is_some();

        let mut used = 1 << (2 * anchor);
        self.next.resize(self.next.len().max(used + codes.len() / PAGE + 1), 0);
        self.pages.resize(self.next.len(), [0; PAGE]);
        let (places, next, cursors) =
            (self.pages.as_flattened_mut(), &mut self.next[..], &mut *self.cursors);
        cursors.iter_mut().zip((0..).step_by(PAGE)).for_each(|(cursor, place)| *cursor = place);
        let mask = (used - 1) % WORDS;
        // Later bases of a word may be unknown, since a pattern can be shorter than the anchor.
        for first in (32 * groups.start..32 * groups.end).step_by(16) {
            let (bases, unknown) = (self.packed.bases(first), self.packed.unknown(first) as u16);
            let mut file = |i: usize| {
                let cursor = &mut cursors[(bases >> (2 * i)) as usize & mask];
                let place = *cursor as usize;
                // Stores wait for their cache lines one by one, but prefetches overlap.
                prefetch(places, place + 1);
                places[place] = (first + i) as u32;
                *cursor += 1;
                if (place + 1).is_multiple_of(PAGE) {
                    (next[place / PAGE], *cursor) = (used as u32, (used * PAGE) as u32);
                    used += 1;
                    (0..PAGE).step_by(16).for_each(|line| prefetch(places, used * PAGE + line));
                }
            };
            match unknown {
                0 => (0..16).for_each(file),
                u16::MAX => {}
                _ => (0..16).filter(|i| unknown >> i & 1 == 0).for_each(&mut file),
            }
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
            .map(move |page| (&self.pages[page], PAGE.min(end - page * PAGE)))
            .filter(|&(_, count)| count > 0)
    }
}

/// The packed bases of a block, to be read from any position.
pub struct Packed {
    bases: Box<Words<u64>>,
    unknown: Box<Words<u32>>,
}

#[derive(bytemuck::Zeroable)]
struct Words<T>([T; POSITIONS / 32 + 4]);

const _: () = assert!(cfg!(target_endian = "little"), "packed words are read back as bytes");

impl Packed {
    /// At least 29 bases from `position` on, the first in the lowest bits.
    #[inline(always)]
    pub fn bases(&self, position: usize) -> u64 {
        u64::from_le_bytes(bytes_at(&self.bases.0, position % POSITIONS / 4)) >> (position % 4 * 2)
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
