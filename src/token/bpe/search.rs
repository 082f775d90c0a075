//! Splitting a run without applying any merge, for a vocabulary of modest size whose merges are in the
//! order of training.
//!
//! Call two pieces *joinable* if merging their bases, side by side, gives anything but those two. The
//! merges split a run in the one way in which no neighbours are joinable. So this takes the longest
//! piece that fits after the last, and where none does, goes back and takes a shorter one.

use std::ops::Range;

use crate::dna;
use crate::token::packed::PackedCodes;
use crate::token::vocabulary::{FIRST_BASE, FIRST_PIECE};

/// The table has a bit for each pair of ids, which makes 8 MiB at this many ids.
const MAX_IDS: usize = FIRST_PIECE as usize + (1 << 13);
/// The number of bases that the first look-up takes at once, in place of as many steps down the
/// trie.
const LEAP: usize = 7;
/// Stands for no piece. It is joinable with nothing.
const NONE: u32 = 0;

/// A bit for each pair of ids.
struct Pairs {
    /// The right ids are taken in stripes of 64. Each stripe has a word of 64 bits for each left
    /// id.
    words: Vec<u64>,
    ids: usize,
}

impl Pairs {
    #[inline(always)]
    fn has(&self, left: u32, right: u32) -> bool {
        self.words[right as usize / 64 * self.ids + left as usize] >> (right % 64) & 1 == 1
    }

    fn add(&mut self, left: u32, right: u32) {
        self.words[right as usize / 64 * self.ids + left as usize] |= 1 << (right % 64);
    }

    /// Gives `new`, as a left id, the pairs of `old`.
    fn copy_left(&mut self, old: u32, new: u32) {
        for words in self.words.chunks_mut(self.ids) {
            words[new as usize] = words[old as usize];
        }
    }

    /// Gives `new`, as a right id, the pairs of `old`.
    fn copy_right(&mut self, old: u32, new: u32) {
        let stripe = |id: u32| id as usize / 64 * self.ids..(id as usize / 64 + 1) * self.ids;
        let source = self.words[stripe(old)].to_vec();
        let target = stripe(new);
        for (word, source) in self.words[target].iter_mut().zip(source) {
            *word |= (source >> (old % 64) & 1) << (new % 64);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct TrieNode {
    /// Zero where there is no child.
    children: [u32; 4],
    /// The longest piece that this node's bases begin with.
    longest: u32,
}

#[derive(Clone, Copy, Default)]
struct PieceEntry {
    length: u16,
    /// The longest other piece that this one begins with.
    shorter: u16,
}

/// Where the trie leads with the next [`LEAP`] bases.
#[derive(Clone, Copy)]
struct Leap {
    longest: u16,
    /// Zero unless longer pieces begin with these bases.
    node: u32,
}

pub struct Search {
    joinable: Pairs,
    /// The length of each piece, and its next shorter alternative, by id.
    pieces: Vec<PieceEntry>,
    trie: Vec<TrieNode>,
    leaps: Vec<Leap>,
}

impl Search {
    /// The `merges` are by rank, each after those that make its parts, with no pair twice. There is no
    /// search for a vocabulary that is too large.
    pub fn new(merges: impl Iterator<Item = [u32; 3]>, spellings: &[String]) -> Option<Self> {
        let ids = FIRST_PIECE as usize + spellings.len();
        if ids > MAX_IDS {
            return None;
        }
        let mut joinable = Pairs { words: vec![0; ids.div_ceil(64) * ids], ids };
        // A piece can occur only if merging its own bases gives that very piece.
        let mut occurs = vec![false; ids];
        occurs[FIRST_BASE as usize..FIRST_PIECE as usize].fill(true);
        for [left, right, whole] in merges {
            if occurs[left as usize] && occurs[right as usize] && !joinable.has(left, right) {
                occurs[whole as usize] = true;
                // A neighbour that an earlier merge joins to `left` or to `right` takes that part
                // away before `whole` can form, so it is joinable with `whole` too. The order of
                // these steps matters if `left` and `right` are the same piece: of three in a row,
                // the first two merge.
                joinable.copy_left(right, whole);
                joinable.add(left, right);
                joinable.copy_right(left, whole);
            }
        }

        let all = ["A", "C", "G", "T"].into_iter().chain(spellings.iter().map(String::as_str));
        let mut spelt: Vec<(&str, u32)> = all.zip(FIRST_BASE..).collect();
        spelt.retain(|&(_, id)| occurs[id as usize]);
        spelt.sort_by_key(|(spelling, _)| spelling.len());
        let mut search = Self {
            joinable,
            pieces: vec![PieceEntry::default(); ids],
            trie: vec![TrieNode::default()],
            leaps: Vec::new(),
        };
        spelt.into_iter().for_each(|(spelling, id)| search.add_to_trie(spelling, id));
        search.leaps = (0..1 << (2 * LEAP)).map(|word| search.leap(word)).collect();
        Some(search)
    }

    /// Shorter pieces must be added first.
    fn add_to_trie(&mut self, spelling: &str, id: u32) {
        let mut node = 0;
        for code in spelling.bytes().map(|letter| usize::from(dna::code(letter))) {
            if self.trie[node].children[code] == 0 {
                self.trie[node].children[code] = self.trie.len() as u32;
                self.trie.push(TrieNode { children: [0; 4], longest: self.trie[node].longest });
            }
            node = self.trie[node].children[code] as usize;
        }
        let shorter = self.trie[node].longest as u16;
        self.pieces[id as usize] = PieceEntry { length: spelling.len() as u16, shorter };
        self.trie[node].longest = id;
    }

    fn leap(&self, word: usize) -> Leap {
        let mut node = 0;
        for from_end in (0..LEAP).rev() {
            match self.trie[node].children[word >> (2 * from_end) & 3] {
                0 => return Leap { longest: self.trie[node].longest as u16, node: 0 },
                child => node = child as usize,
            }
        }
        let TrieNode { children, longest } = self.trie[node];
        Leap { longest: longest as u16, node: if children == [0; 4] { 0 } else { node as u32 } }
    }

    /// The longest piece at `start`. It may reach a little past `end`.
    #[inline(always)]
    fn longest(&self, packed: &PackedCodes, start: usize, end: usize) -> u32 {
        let leap = self.leaps[packed.word(start, LEAP) as usize];
        if leap.node == 0 {
            return leap.longest.into();
        }
        let mut node = &self.trie[leap.node as usize];
        for at in start + LEAP..end {
            match node.children[packed.word(at, 1) as usize] {
                0 => break,
                child => node = &self.trie[child as usize],
            }
        }
        node.longest
    }

    /// Appends the pieces of a run of known bases.
    ///
    /// For each offset, only one sequence of pieces with no joinable neighbours ends there. So the
    /// search reaches no offset twice, and takes linear time.
    #[inline]
    pub fn split(&self, packed: &PackedCodes, run: Range<usize>, ids: &mut Vec<u32>) {
        let first = ids.len();
        let mut at = run.start;
        let mut last = NONE;
        while at < run.end {
            let mut id = self.longest(packed, at, run.end);
            loop {
                let PieceEntry { length, shorter } = self.pieces[id as usize];
                if id == NONE {
                    // No piece fits here, so take back the last one, and try the next shorter in
                    // its place.
                    ids.pop();
                    let dead_end = self.pieces[last as usize];
                    at -= usize::from(dead_end.length);
                    id = dead_end.shorter.into();
                    last = ids[first..].last().copied().unwrap_or(NONE);
                } else if (at + usize::from(length) > run.end) | self.joinable.has(last, id) {
                    id = shorter.into();
                } else {
                    at += usize::from(length);
                    break;
                }
            }
            ids.push(id);
            last = id;
        }
    }
}
