//! Splitting a run without applying any merge, for a vocabulary of modest size whose merges are in the
//! order of training.
//!
//! Call two pieces *joinable* if merging their bases, side by side, gives anything but those two. The
//! merges split a run in the one way in which no neighbours are joinable. So this takes the longest
//! piece that fits after the last, and where none does, goes back and takes a shorter one.

use std::ops::Range;

use crate::scan::TrieNode;
use crate::token::packed::PackedCodes;
use crate::token::vocabulary::{FIRST_BASE, FIRST_PIECE, spellings};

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
    /// Here the id of a node is the longest piece that its bases begin with.
    trie: Vec<TrieNode>,
    leaps: Vec<Leap>,
}

impl Search {
    /// The `merges` are by rank, each after those that make its parts, with no pair twice. There is no
    /// search for a vocabulary that is too large.
    pub fn new(merges: impl Iterator<Item = [u32; 3]>, longer: &[String]) -> Option<Self> {
        let ids = FIRST_PIECE as usize + longer.len();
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

        let mut spelt = Vec::from_iter(spellings(longer).filter(|&(_, id)| occurs[id as usize]));
        spelt.sort_by_key(|(piece, _)| piece.len());
        let mut pieces = vec![PieceEntry::default(); ids];
        spelt.iter().for_each(|&(piece, id)| pieces[id as usize].length = piece.len() as u16);
        let mut trie = TrieNode::trie(spelt.iter().map(|&(piece, id)| (piece.bytes(), id)));
        for parent in 0..trie.len() {
            let TrieNode { children, id: shorter } = trie[parent];
            for child in children.into_iter().filter(|&child| child != 0) {
                match &mut trie[child as usize].id {
                    id @ &mut NONE => *id = shorter,
                    id => pieces[*id as usize].shorter = shorter as u16,
                }
            }
        }
        let mut search = Self { joinable, pieces, trie, leaps: Vec::new() };
        search.leaps = (0..1 << (2 * LEAP)).map(|word| search.leap(word)).collect();
        Some(search)
    }

    fn leap(&self, word: usize) -> Leap {
        let mut node = 0;
        for from_end in (0..LEAP).rev() {
            match self.trie[node].children[word >> (2 * from_end) & 3] {
                0 => return Leap { longest: self.trie[node].id as u16, node: 0 },
                child => node = child as usize,
            }
        }
        let TrieNode { children, id } = self.trie[node];
        Leap { longest: id as u16, node: if children == [0; 4] { 0 } else { node as u32 } }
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
        node.id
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
