//! The longest piece at every base, in one step a base whatever the pieces' lengths: an Aho-Corasick
//! automaton of the reversed pieces reads the sequence backwards.

use std::collections::VecDeque;

use crate::dna::UNKNOWN;
use crate::scan::TrieNode;
use crate::token::vocabulary::{UNK, spellings};

#[derive(Clone, Copy)]
struct AutomatonState {
    /// The next state for each code. An unknown base leads back to state 0, the root.
    next: [u32; 5],
    /// The longest piece that starts at the base just read. While the automaton is built, 0 is
    /// unset.
    id: u32,
}

pub struct LongestMatcher {
    states: Vec<AutomatonState>,
    /// The most bases that a state depends on.
    reach: usize,
}

impl LongestMatcher {
    pub fn new(pieces: &[String]) -> Self {
        let trie = TrieNode::trie(spellings(pieces).map(|(piece, id)| (piece.bytes().rev(), id)));
        let state =
            |TrieNode { children: [a, c, g, t], id }| AutomatonState { next: [a, c, g, t, 0], id };
        let mut states = Vec::from_iter(trie.into_iter().map(state));
        states[0].id = UNK;
        // Fill in the missing transitions, shallow states first. Each state is queued with its
        // failure link: the state of the longest proper prefix of its bases that has one.
        let mut queue: VecDeque<(u32, u32)> =
            states[0].next[..4].iter().map(|&state| (state, 0)).collect();
        while let Some((state, shorter)) = queue.pop_front() {
            let shorter = states[shorter as usize];
            let AutomatonState { next, id } = &mut states[state as usize];
            if *id == 0 {
                *id = shorter.id;
            }
            for (next, fallback) in next.iter_mut().zip(shorter.next).take(4) {
                match *next {
                    0 => *next = fallback,
                    deeper => queue.push_back((deeper, fallback)),
                }
            }
        }
        Self { states, reach: pieces.iter().map(String::len).max().unwrap_or(1) }
    }

    /// Sets each of `ids` to the longest piece that starts at the same index of `codes`.
    pub fn at_every_base(&self, codes: &[u8], ids: &mut [u32]) {
        // Each step waits for a load, so several stretches are read side by side.
        const STREAMS: usize = 4;
        let stretch_length = ids.len().div_ceil(STREAMS);
        let mut states = [0; STREAMS];
        // Each stream begins `reach - 1` bases past its own stretch, to arrive there in the right
        // state.
        for step in (0..stretch_length + self.reach - 1).rev() {
            for (stream, state) in states.iter_mut().enumerate() {
                let at = stream * stretch_length + step;
                let code = codes.get(at).copied().unwrap_or(UNKNOWN);
                *state = self.states[*state].next[usize::from(code)] as usize;
                if let Some(id) = ids.get_mut(at).filter(|_| step < stretch_length) {
                    *id = self.states[*state].id;
                }
            }
        }
    }
}
