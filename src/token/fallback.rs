//! The pieces that stand for the bases where there is no motif token.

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
        pieces.check().map_err(Error::setting)?;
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

    /// The number of bases in the longest piece.
    pub fn longest(&self) -> usize {
        match self {
            Self::Kmer(k) => *k,
            Self::Bpe(bpe) => bpe.longest_piece(),
        }
    }

    /// Sets each of `ids` to the longest piece that starts at the same index of `codes`.
    pub fn at_every_base(&self, codes: &[u8], ids: &mut [u32]) {
        match self {
            Self::Kmer(k) => vectorised!(|| kmer::at_every_base(*k, codes, ids)),
            Self::Bpe(bpe) => bpe.longest().at_every_base(codes, ids),
        }
    }

    /// An offset near the end of a gap's codes at which one piece ends and the next begins,
    /// whatever bases may follow. The codes are `front` and then `back`, which may be too long to
    /// copy.
    pub fn final_boundary(&self, front: &[u8], back: &[u8]) -> usize {
        if let Some(unknown) = memchr::memrchr(UNKNOWN, back) {
            return front.len() + unknown + 1 + self.final_boundary(&[], &back[unknown + 1..]);
        }
        let start = memchr::memrchr(UNKNOWN, front).map_or(0, |unknown| unknown + 1);
        let front = &front[start..];
        let known = front.len() + back.len();
        match self {
            Self::Kmer(k) => start + known - known % k,
            Self::Bpe(bpe) => start + bpe.merger().final_boundary(front, back),
        }
    }
}
