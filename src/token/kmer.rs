//! Words of a fixed length, numbered in alphabetical order.

use std::array::from_fn;
use std::ops::Range;

use super::packed::PackedCodes;
use super::vocabulary::{FIRST_BASE, FIRST_PIECE, base_id};
use crate::dna::{LETTERS, UNKNOWN};

/// A vocabulary of a million words.
pub const MAX_K: usize = 10;

pub fn pieces(k: usize) -> Vec<String> {
    let spell = |word: usize| (0..k).rev().map(|i| LETTERS[word >> (2 * i) & 3] as char).collect();
    if k == 1 { Vec::new() } else { (0..1 << (2 * k)).map(spell).collect() }
}

fn first_id(k: usize) -> u32 {
    if k == 1 { FIRST_BASE } else { FIRST_PIECE }
}

pub struct Splitter {
    k: usize,
    /// 2^40 / k, rounded up. A division for each run would cost more than its k-mers.
    reciprocal: u64,
}

impl Splitter {
    pub fn new(k: usize) -> Self {
        Self { k, reciprocal: (1u64 << 40).div_ceil(k as u64) }
    }

    /// Appends the k-mers of a run of known bases from the left, then the leftover as single bases.
    ///
    /// It writes ids in groups of a fixed size, and takes back those too many. A loop whose length
    /// follows the run's would end on a branch that cannot be predicted.
    #[inline(always)]
    pub fn split(&self, words: &PackedCodes, codes: &[u8], run: Range<usize>, ids: &mut Vec<u32>) {
        const GROUP: usize = 4;
        const MOST_LEFT: usize = MAX_K.next_multiple_of(4);
        let k = self.k;
        let count = ((run.len() as u128 * u128::from(self.reciprocal)) >> 40) as usize;
        let after_words = ids.len() + count;
        let mut at = run.start;
        loop {
            let group: [u32; GROUP] = from_fn(|i| first_id(k) + words.word(at + i * k, k));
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

/// Sets each of `ids` to the k-mer at its place in `codes`, or to the base where there is none.
#[inline(always)]
pub fn at_every_base(k: usize, codes: &[u8], ids: &mut [u32]) {
    const BLOCK: usize = 2048;
    // Three bytes of four bases each hold any k-mer, and byte arithmetic vectorises best.
    const AHEAD: usize = 11;
    let (first, shift) = (first_id(k), 24 - 2 * k as u32);
    let (mut block, mut fours) = ([UNKNOWN; BLOCK + AHEAD], [0u8; BLOCK + AHEAD - 3]);
    for (ids, at) in ids.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)) {
        let given = &codes[at..codes.len().min(at + ids.len() + AHEAD)];
        block[..given.len()].copy_from_slice(given);
        block[given.len()..ids.len() + AHEAD].fill(UNKNOWN);
        for (i, four) in fours[..ids.len() + AHEAD - 3].iter_mut().enumerate() {
            let code = |j: usize| block[i + j] & 3;
            *four = code(0) << 6 | code(1) << 4 | code(2) << 2 | code(3);
        }
        for (i, id) in (0..BLOCK).zip(&mut *ids) {
            let four = |j: usize| u32::from(fours[i + 4 * j]);
            *id = first + ((four(0) << 16 | four(1) << 8 | four(2)) >> shift);
        }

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
