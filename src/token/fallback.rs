//! The pieces that fill what motifs leave.

use serde::{Deserialize, Serialize};

use super::bpe::Bpe;
use super::{Fallback, kmer};
use crate::dna::UNKNOWN;
use crate::error::{Error, Result};
use crate::simd::vectorised;

/// A [`Fallback`] that is ready for use. Single bases are 1-mers.
#[derive(Serialize, Deserialize)]
pub enum Pieces {
    Kmer(usize),
    Bpe(Bpe),
}

impl Pieces {
    pub fn new(fallback: &Fallback) -> Result<Self> {
        let pieces = match *fallback {
            Fallback::Nucleotide => Self::Kmer(1),
            Fallback::Kmer(k) => Self::Kmer(k),
            Fallback::Bpe(ref path) => Self::Bpe(Bpe::read(path)?),
        };
        pieces.check().map_err(Error::Setting)?;
        Ok(pieces)
    }

    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Kmer(1..=kmer::MAX_K) => Ok(()),
            Self::Kmer(k) => Err(format!("k is {k}, but must be from 1 to {}", kmer::MAX_K)),
            Self::Bpe(bpe) => bpe.check(),
        }
    }

    /// The pieces of two or more bases, in the order of their ids.
    pub fn spellings(&self) -> Vec<String> {
        match self {
            Self::Kmer(k) => kmer::pieces(*k),
            Self::Bpe(bpe) => bpe.pieces.clone(),
        }
    }

    pub fn longest(&self) -> usize {
        match self {
            Self::Kmer(k) => *k,
            Self::Bpe(bpe) => bpe.longest_piece(),
        }
    }

    /// Sets each of `ids` to the longest piece that starts at its place in `codes`.
    pub fn at_every_base(&self, codes: &[u8], ids: &mut [u32]) {
        match self {
            Self::Kmer(k) => vectorised(
                #[inline(always)]
                || kmer::at_every_base(*k, codes, ids),
            ),
            Self::Bpe(bpe) => bpe.longest().at_every_base(codes, ids),
        }
    }

    /// A place near the end of some codes where two pieces meet, whatever follows them. They are given
    /// in two parts, since the second may be too long to copy.
    pub fn settled(&self, front: &[u8], back: &[u8]) -> usize {
        if let Some(unknown) = memchr::memrchr(UNKNOWN, back) {
            return front.len() + unknown + 1 + self.settled(&[], &back[unknown + 1..]);
        }
        let start = memchr::memrchr(UNKNOWN, front).map_or(0, |unknown| unknown + 1);
        let front = &front[start..];
        let known = front.len() + back.len();
        match self {
            Self::Kmer(k) => start + known - known % k,
            Self::Bpe(bpe) => start + bpe.merger().settled(front, back),
        }
    }
}
