//! A block of packed bases, with its positions sorted by the anchor word that starts there.

use super::index::MAX_ANCHOR;
use crate::dna;
use crate::motif::MAX_COLUMNS;

/// Unknown bases before position 0, so that any pattern can be laid over any anchor. Positions
/// count them.
pub const PADDING: usize = MAX_COLUMNS;
const WORDS: usize = 1 << (2 * MAX_ANCHOR);

#[derive(Default)]
pub struct Block {
    bases: Vec<u64>,
    unknown: Vec<u32>,
    positions: Vec<u32>,
    /// For each word, where its positions end.
    ends: Vec<u32>,
}

impl Block {
    pub fn load(&mut self, codes: &[u8], anchor: usize) {
        let words = (PADDING + codes.len() + 2 * MAX_COLUMNS).div_ceil(32);
        self.bases.resize(words, 0);
        self.unknown.resize(words, u32::MAX);
        dna::pack(codes, &mut self.bases[PADDING / 32..], &mut self.unknown[PADDING / 32..]);

        let mut cursors = [0u32; WORDS];
        self.view().for_each_word(anchor, |word, _| cursors[word] += 1);
        let mut total = 0;
        for cursor in &mut cursors {
            total += std::mem::replace(cursor, total);
        }
        let mut positions = std::mem::take(&mut self.positions);
        positions.resize(positions.len().max(total as usize), 0);
        let sorted = &mut positions[..];
        self.view().for_each_word(anchor, |word, position| {
            sorted[cursors[word] as usize] = position;
            cursors[word] += 1;
        });
        self.positions = positions;
        self.ends.clear();
        self.ends.extend(&cursors[..1 << (2 * anchor)]);
    }

    /// The positions of each word in turn.
    pub fn buckets(&self) -> impl Iterator<Item = &[u32]> {
        let begins = std::iter::once(&0).chain(&self.ends);
        begins.zip(&self.ends).map(|(&begin, &end)| &self.positions[begin as usize..end as usize])
    }

    pub fn view(&self) -> Packed<'_> {
        Packed {
            bases: bytemuck::cast_slice(&self.bases),
            unknown: bytemuck::cast_slice(&self.unknown),
        }
    }
}

/// The packed bases of a block, to be read from any position.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    bases: &'a [u8],
    unknown: &'a [u8],
}

const _: () = assert!(cfg!(target_endian = "little"), "packed words are read back as bytes");

impl Packed<'_> {
    /// At least 29 bases from `position` on, the first in the lowest bits.
    #[inline(always)]
    pub fn bases(self, position: usize) -> u64 {
        u64::from_le_bytes(bytes_at(self.bases, position / 4)) >> (position % 4 * 2)
    }

    /// A bit for each unknown base among the 64 from `position` on.
    #[inline(always)]
    pub fn unknown(self, position: usize) -> u64 {
        (u128::from_le_bytes(bytes_at(self.unknown, position / 8)) >> (position % 8)) as u64
    }

    /// Visits each known base with the word that starts there. Later bases of the word may be
    /// unknown, since a pattern can be shorter than the anchor.
    #[inline(always)]
    fn for_each_word(self, anchor: usize, mut visit: impl FnMut(usize, u32)) {
        let mask = ((1 << (2 * anchor)) - 1) % WORDS;
        for (group, unknown) in self.unknown.as_chunks().0.iter().enumerate() {
            let (unknown, first) = (u16::from_le_bytes(*unknown), 16 * group);
            if unknown == u16::MAX {
                continue;
            }
            let bases = self.bases(first);
            let mut visit =
                |i: usize| visit((bases >> (2 * i)) as usize & mask, (first + i) as u32);
            match unknown {
                0 => (0..16).for_each(visit),
                _ => (0..16).filter(|i| unknown >> i & 1 == 0).for_each(&mut visit),
            }
        }
    }
}

#[inline(always)]
fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("the slice has N bytes")
}
