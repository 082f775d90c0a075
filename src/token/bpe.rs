//! Byte-pair encoding over A, C, G and T.

mod file;
mod longest;
mod merge;
mod preparation;
mod search;
#[cfg(feature = "train-bpe")]
mod train;

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use self::longest::LongestMatcher;
pub use self::merge::Merger;
pub use self::search::Search;
#[cfg(feature = "train-bpe")]
pub use self::train::train_bpe;
use super::vocabulary::{FIRST_BASE, FIRST_PIECE};

/// The most bases in a piece.
const MAX_LENGTH: usize = 1024;
/// The most bases in all the pieces together.
const MAX_BASES: usize = 1 << 24;
const MAX_MERGES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Bpe {
    /// The pieces of two or more bases, in the order of their ids.
    pub pieces: Vec<String>,
    /// By rank: the ids of the left part, the right part, and the piece that they make.
    merges: Vec<[u32; 3]>,
    /// Overlap mode needs `longest`, and non-overlap mode needs `merger`. Each is built on first
    /// use.
    #[serde(skip)]
    longest: OnceLock<LongestMatcher>,
    #[serde(skip)]
    merger: OnceLock<Merger>,
}

impl Bpe {
    fn new(pieces: Vec<String>, merges: Vec<[u32; 3]>) -> Self {
        Self { pieces, merges, longest: OnceLock::new(), merger: OnceLock::new() }
    }

    pub fn check(&self) -> Result<(), String> {
        let bases: usize = self.pieces.iter().map(String::len).sum();
        if self.longest_piece() > MAX_LENGTH || bases > MAX_BASES || self.merges.len() > MAX_MERGES
        {
            return Err(format!(
                "the BPE vocabulary is past the limits of {MAX_LENGTH} bases a piece, {MAX_BASES} \
                 bases in all, and {MAX_MERGES} merges"
            ));
        }
        let joins = |ids: &[u32; 3]| match ids.map(|id| self.spelling(id)) {
            [Some(left), Some(right), Some(whole)] => whole.strip_prefix(left) == Some(right),
            _ => false,
        };
        if self.pieces.iter().all(|piece| is_piece(piece)) && self.merges.iter().all(joins) {
            Ok(())
        } else {
            Err("the BPE pieces and merges do not fit together".into())
        }
    }

    fn spelling(&self, id: u32) -> Option<&str> {
        match id.checked_sub(FIRST_PIECE) {
            Some(piece) => self.pieces.get(piece as usize).map(String::as_str),
            None => id.checked_sub(FIRST_BASE).map(|base| ["A", "C", "G", "T"][base as usize]),
        }
    }

    pub fn longest_piece(&self) -> usize {
        self.pieces.iter().map(String::len).max().unwrap_or(1)
    }

    pub fn longest(&self) -> &LongestMatcher {
        self.longest.get_or_init(|| LongestMatcher::new(&self.pieces))
    }

    pub fn merger(&self) -> &Merger {
        self.merger.get_or_init(|| Merger::new(&self.merges, &self.pieces))
    }
}

fn is_piece(text: &str) -> bool {
    text.len() > 1 && text.bytes().all(|letter| b"ACGT".contains(&letter))
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::random::SplitMix64;
    use crate::testing::{letters, library, random_codes};
    use crate::token::packed::PackedCodes;

    /// Some vocabularies are such as training makes; the others have their merges out of order.
    pub fn random_bpe(random: &mut SplitMix64) -> Bpe {
        let mut bpe = Bpe::new(Vec::new(), Vec::new());
        for _ in 0..random.below(120) {
            let mut part = || {
                let among = [4, 4 + bpe.pieces.len()][random.below(2)];
                FIRST_BASE + random.below(among) as u32
            };
            let left = part();
            let right = if part() % 3 == 0 { left } else { part() };
            let whole = [left, right].map(|id| bpe.spelling(id).unwrap()).concat();
            if whole.len() < 90 && !bpe.pieces.contains(&whole) {
                bpe.merges.push([left, right, FIRST_PIECE + bpe.pieces.len() as u32]);
                bpe.pieces.push(whole);
            }
        }
        if random.below(3) == 0 {
            random.shuffle(&mut bpe.merges);
        }
        bpe.check().unwrap();
        bpe
    }

    /// Applies the best merge, leftmost first, until none is left.
    pub fn split_by_the_book(bpe: &Bpe, run: &[u8]) -> Vec<u32> {
        let mut ids: Vec<u32> = run.iter().map(|&code| FIRST_BASE + u32::from(code)).collect();
        let first = |ids: &[u32]| {
            let at = |merge: &[u32; 3]| ids.windows(2).position(|pair| pair == &merge[..2]);
            bpe.merges.iter().find_map(|merge| Some((at(merge)?, merge[2])))
        };
        while let Some((at, whole)) = first(&ids) {
            ids.splice(at..at + 2, [whole]);
        }
        ids
    }

    #[test]
    fn windows_and_final_boundaries_change_no_piece() {
        for seed in 0..60 {
            let random = &mut SplitMix64::new(seed);
            let bpe = random_bpe(random);
            let mut run = random_codes(random, &library(&[], 1.0), 1500);
            run.iter_mut().for_each(|code| *code &= 3);
            let expected = split_by_the_book(&bpe, &run);
            let mut ids = Vec::new();
            bpe.merger().split_in_windows(&run, 1 + random.below(40), &mut ids);
            assert_eq!(ids, expected, "seed {seed}");

            let mut ends = Vec::new();
            for &id in &expected {
                ends.push(ends.last().unwrap_or(&0) + bpe.spelling(id).unwrap().len());
            }
            for end in (0..run.len()).step_by(13) {
                let (front, back) = run[..end].split_at(end.saturating_sub(random.below(60)));
                let boundary =
                    bpe.merger().final_boundary_within(front, back, 1 + random.below(40));
                assert!(
                    boundary <= end && (boundary == 0 || ends.contains(&boundary)),
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn searching_gives_the_pieces_that_merging_does() {
        let mut searched = 0;
        for seed in 0..600 {
            let random = &mut SplitMix64::new(seed);
            let mut bpe = random_bpe(random);
            if seed % 2 == 0 {
                add_other_ways_to_make_pieces(&mut bpe);
            }
            let Some(search) = bpe.merger().search() else { continue };
            searched += 1;
            // Few letters make long pieces and repeats common.
            let alphabet = 1 + random.below(4);
            let codes: Vec<u8> = (0..400).map(|_| random.below(alphabet) as u8).collect();
            let mut packed = PackedCodes::default();
            packed.set(&codes);
            for length in (0..20).chain([90, 380]) {
                let start = random.below(20);
                let run = start..start + length;
                let mut found = vec![7];
                let mut merged = vec![7];
                search.split(&packed, run.clone(), &mut found);
                bpe.merger().split(&codes[run], &mut merged);
                assert_eq!(found, merged, "seed {seed}");
            }
        }
        assert!(searched > 300);
    }

    /// Before each merge, puts those that make its piece from other parts that exist by then.
    fn add_other_ways_to_make_pieces(bpe: &mut Bpe) {
        let mut merges = Vec::new();
        for &merge in &bpe.merges {
            let whole = merge[2];
            let spelling = bpe.spelling(whole).unwrap();
            let id_of = |part| (FIRST_BASE..whole).find(|&id| bpe.spelling(id) == Some(part));
            for (left, right) in (1..spelling.len()).map(|at| spelling.split_at(at)) {
                merges.extend(
                    id_of(left).zip(id_of(right)).map(|(left, right)| [left, right, whole]),
                );
            }
            merges.push(merge);
        }
        bpe.merges = merges;
    }

    #[test]
    fn each_base_gets_the_longest_piece_that_starts_there() {
        for seed in 0..40 {
            let random = &mut SplitMix64::new(seed);
            let bpe = random_bpe(random);
            let codes = random_codes(random, &library(&[], 1.0), 900);
            let text = letters(&codes);
            let mut ids = vec![0; random.below(901)];
            bpe.longest().at_every_base(&codes, &mut ids);
            for (start, id) in ids.into_iter().enumerate() {
                let all = (FIRST_BASE..).map_while(|id| Some((bpe.spelling(id)?, id)));
                let fitting = all.filter(|(piece, _)| text[start..].starts_with(piece.as_bytes()));
                assert_eq!(id, fitting.max().map_or(1, |(_, id)| id), "seed {seed}");
            }
        }
    }
}
