//! Which bases are under a kept hit, and which are in doubt.

use crate::motif::{Library, MAX_COLUMNS};
use crate::scan::Hit;

const _: () = assert!(MAX_COLUMNS <= 64, "a hit's bases must fit one word");

#[derive(PartialEq)]
pub enum Verdict {
    Kept,
    Open,
    Dropped,
}

/// Two sets of bases, each with a bit for each base.
#[derive(Default)]
pub struct Claims {
    taken: Vec<u64>,
    doubt: Vec<u64>,
}

impl Claims {
    /// Clears the claims for `length` bases. The bases after those are in doubt.
    pub fn reset(&mut self, length: usize) {
        for bits in [&mut self.taken, &mut self.doubt] {
            bits.clear();
            bits.resize(length / 64 + 2, 0);
        }
        self.doubt_right_edge(length);
    }

    /// As [`reset`](Self::reset), but only for hits at these `starts`, which is quicker if they are few.
    pub fn reset_for(&mut self, length: usize, starts: impl Iterator<Item = usize> + Clone) {
        for bits in [&mut self.taken, &mut self.doubt] {
            bits.resize(bits.len().max(length / 64 + 2), 0);
            starts.clone().for_each(|start| bits[start / 64..start / 64 + 2].fill(0));
        }
        self.doubt_right_edge(length);
    }

    fn doubt_right_edge(&mut self, length: usize) {
        self.doubt[length / 64] = u64::MAX << (length % 64);
        self.doubt[length / 64 + 1] = u64::MAX;
    }

    /// Puts the first 64 bases in doubt, which is as far as a hit of the chunk before can reach.
    pub fn doubt_left_edge(&mut self) {
        self.doubt[0] = u64::MAX;
    }

    /// A quick test of whether a hit overlaps a kept one, with a single load. That load covers at
    /// least the hit's first 57 bases, so for a longer hit a false result is not final.
    #[inline(always)]
    fn is_surely_taken(&self, start: usize, length: usize) -> bool {
        let bytes: &[u8] = bytemuck::must_cast_slice(&self.taken);
        let word = bytes[start / 8..start / 8 + 8].try_into().expect("these are eight bytes");
        let from_start = u64::from_le_bytes(word) >> (start % 8);
        let under_hit = from_start << (64 - length);
        under_hit != 0
    }

    /// Moves the hits that are not [surely taken](Self::is_surely_taken) to the front of `band`, and
    /// returns them in priority order. Their starts count from the base at `origin`.
    #[inline(always)]
    pub fn survivors<'a>(
        &self,
        library: &Library,
        band: &'a mut [Hit],
        origin: usize,
    ) -> &'a [Hit] {
        // Every hit is copied, and only a survivor advances the count, because a branch on the
        // outcome could not be predicted.
        let mut count = 0;
        for at in 0..band.len() {
            let hit = band[at];
            band[count] = hit;
            let lost = self.is_surely_taken(origin + hit.start(), library.length(hit.pattern()));
            count += usize::from(!lost);
        }
        band[..count].sort_unstable();
        &band[..count]
    }

    /// Judges the next hit in priority order.
    #[inline(always)]
    pub fn judge(&mut self, start: usize, length: usize) -> Verdict {
        // The hit's bases as a mask over the two words that they can lie in.
        let span = u128::from(u64::MAX >> (64 - length)) << (start % 64);
        let span = [span as u64, (span >> 64) as u64];
        let words = start / 64..start / 64 + 2;
        let touches = |bits: &[u64]| bits[0] & span[0] | bits[1] & span[1] != 0;
        let claim = |bits: &mut [u64]| {
            bits[0] |= span[0];
            bits[1] |= span[1];
        };
        let taken = &mut self.taken[words.clone()];
        let doubt = &mut self.doubt[words];
        if touches(taken) {
            Verdict::Dropped
        } else if touches(doubt) {
            claim(doubt);
            Verdict::Open
        } else {
            claim(taken);
            Verdict::Kept
        }
    }
}
