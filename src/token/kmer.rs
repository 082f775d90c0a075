//! Words of a fixed length, numbered in alphabetical order.

use std::array::from_fn;
use std::ops::Range;

use super::packed::PackedCodes;
use super::vocabulary::{FIRST_BASE, FIRST_PIECE, base_id};
use crate::dna::{LETTERS, UNKNOWN};

/// The largest k, which makes a vocabulary of a million words.
pub const MAX_K: usize = 10;

/// The k-mers in the order of their ids. Single bases are in every vocabulary, so k = 1 adds none.
pub fn pieces(k: usize) -> Vec<String> {
    let spell = |word: usize| (0..k).rev().map(|i| LETTERS[word >> (2 * i) & 3] as char).collect();
    if k == 1 { Vec::new() } else { (0..1 << (2 * k)).map(spell).collect() }
}

fn first_id(k: usize) -> u32 {
    if k == 1 { FIRST_BASE } else { FIRST_PIECE }
}

/// Cuts runs into k-mers, in non-overlap mode.
pub struct Splitter {
    k: usize,
    /// 2^40 / k, rounded up, for [`whole_kmers`](Self::whole_kmers).
    reciprocal: u64,
}

impl Splitter {
    pub fn new(k: usize) -> Self {
        Self { k, reciprocal: (1u64 << 40).div_ceil(k as u64) }
    }

    /// `length / k`, by a multiplication. A division for each run would cost more than its k-mers
    /// do.
    #[inline(always)]
    fn whole_kmers(&self, length: usize) -> usize {
        ((length as u128 * u128::from(self.reciprocal)) >> 40) as usize
    }

    /// Appends the k-mers of a run of known bases from the left, then the leftover as single bases.
    ///
    /// It writes ids in groups of a fixed size, and then removes the surplus. A loop over exactly
    /// the run's k-mers would end on a branch that cannot be predicted.
    #[inline(always)]
    pub fn split(&self, packed: &PackedCodes, codes: &[u8], run: Range<usize>, ids: &mut Vec<u32>) {
        const GROUP: usize = 4;
        const MOST_LEFT: usize = MAX_K.next_multiple_of(4);
        let k = self.k;
        let count = self.whole_kmers(run.len());
        let after_words = ids.len() + count;
        let mut at = run.start;
        loop {
            let group: [u32; GROUP] = from_fn(|i| first_id(k) + packed.word(at + i * k, k));
            ids.extend_from_slice(&group);
            if ids.len() >= after_words {
                break;
            }
            at += GROUP * k;
        }
        ids.truncate(after_words);

        let leftover = run.start + count * k..run.end;
        match codes[leftover.start..].first_chunk::<MOST_LEFT>() {
            Some(bases) => ids.extend_from_slice(&bases.map(|code| FIRST_BASE + u32::from(code))),
            None => ids.extend(codes[leftover.clone()].iter().copied().map(base_id)),
        }
        ids.truncate(after_words + leftover.len());
    }
}

/// Sets each of `ids` to the k-mer that starts at the same index of `codes`. Where an unknown base
/// or the end comes too soon for a k-mer, it is the id of the single base.
#[inline(always)]
pub fn at_every_base(k: usize, codes: &[u8], ids: &mut [u32]) {
    const BLOCK: usize = 2048;
    // Byte arithmetic vectorises best. So the four bases at each offset are first packed into a
    // byte. Three such bytes make 12 bases, which are the offset's own and 11 more, and begin with
    // its k-mer.
    const AHEAD: usize = 11;
    // Up to this length two bytes are enough, and a vector holds twice as many words.
    const SHORT_K: usize = 8;
    let first = first_id(k);
    let surplus_bits = 2 * (12 - k as u32);
    let mut block = [UNKNOWN; BLOCK + AHEAD];
    let mut fours = [0u8; BLOCK + AHEAD - 3];
    for (ids, at) in ids.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
        let given = &codes[at..codes.len().min(at + ids.len() + AHEAD)];
        block[..given.len()].copy_from_slice(given);
        block[given.len()..ids.len() + AHEAD].fill(UNKNOWN);
        for (i, four) in fours[..ids.len() + AHEAD - 3].iter_mut().enumerate() {
            let code = |j: usize| block[i + j] & 3;
            *four = code(0) << 6 | code(1) << 4 | code(2) << 2 | code(3);
        }
        if k <= SHORT_K {
            let surplus_bits = 2 * (SHORT_K - k);
            for ((id, &high), &low) in ids.iter_mut().zip(&fours).zip(&fours[4..]) {
                let eight = u16::from(high) << 8 | u16::from(low);
                *id = first + u32::from(eight >> surplus_bits);
            }
        } else {
            for (i, id) in (0..BLOCK).zip(&mut *ids) {
                let four = |j: usize| u32::from(fours[i + 4 * j]);
                *id = first + ((four(0) << 16 | four(1) << 8 | four(2)) >> surplus_bits);
            }
        }

        // Unknown bases were read as A above, so replace the k-mers that hold one.
        let block = &block[..ids.len() + k - 1];
        let mut from = 0;
        while let Some(unknown) = memchr::memchr(UNKNOWN, &block[from..]).map(|found| from + found)
        {
            from = unknown + block[unknown..].iter().take_while(|&&code| code == UNKNOWN).count();
            let broken = unknown.saturating_sub(k - 1)..from.min(ids.len());
            for (id, &code) in ids[broken.clone()].iter_mut().zip(&block[broken]) {
                *id = base_id(code);
            }
        }
    }
}
