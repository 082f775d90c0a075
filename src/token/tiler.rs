//! Filling the gaps between motif tokens in non-overlap mode. Gaps are a few bases long and very
//! many, so as much of the work as possible is done once for the whole batch.

use std::ops::Range;

use memchr::memchr;

use super::bpe::{Merger, Search};
use super::packed::PackedCodes;
use super::vocabulary::UNK;
use super::{Pieces, kmer};
use crate::dna::UNKNOWN;

enum Method<'a> {
    Kmer(kmer::Splitter),
    Search(&'a Search),
    Merge(&'a Merger),
}

pub struct Tiler<'a> {
    method: Method<'a>,
    codes: &'a [u8],
    packed: PackedCodes,
    /// No base is unknown from the last gap's end up to here. That saves searching each gap for
    /// one.
    known_until: usize,
}

impl<'a> Tiler<'a> {
    pub fn new(pieces: &'a Pieces, codes: &'a [u8]) -> Self {
        let method = match pieces {
            Pieces::Kmer(k) => Method::Kmer(kmer::Splitter::new(*k)),
            Pieces::Bpe(bpe) => {
                let merger = bpe.merger();
                merger.search().map_or(Method::Merge(merger), Method::Search)
            }
        };
        let mut packed = PackedCodes::default();
        packed.set(codes);
        Self { method, codes, packed, known_until: 0 }
    }

    /// Appends the pieces that tile a gap. Gaps must come in order.
    #[inline(always)]
    pub fn tile(&mut self, mut gap: Range<usize>, ids: &mut Vec<u32>) {
        if gap.end > self.known_until {
            gap.start = self.tile_past_unknown(gap.clone(), ids);
        }
        self.split(gap, ids);
    }

    /// Tiles a gap up to the end of its last unknown base, and returns the offset after that base.
    #[inline(never)]
    fn tile_past_unknown(&mut self, gap: Range<usize>, ids: &mut Vec<u32>) -> usize {
        let mut at = gap.start;
        loop {
            let rest = &self.codes[at..];
            self.known_until = at + memchr(UNKNOWN, rest).unwrap_or(rest.len());
            if self.known_until >= gap.end {
                return at;
            }
            self.split(at..self.known_until, ids);
            let rest = &self.codes[self.known_until..gap.end];
            let unknown = rest.iter().take_while(|&&code| code == UNKNOWN).count();
            ids.resize(ids.len() + unknown, UNK);
            at = self.known_until + unknown;
        }
    }

    /// Appends the pieces of a run of known bases.
    #[inline(always)]
    fn split(&self, run: Range<usize>, ids: &mut Vec<u32>) {
        match &self.method {
            Method::Kmer(splitter) => splitter.split(&self.packed, self.codes, run, ids),
            Method::Search(search) => search.split(&self.packed, run, ids),
            Method::Merge(merger) => merger.split(&self.codes[run], ids),
        }
    }
}
