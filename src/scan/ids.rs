//! What an engine needs to make the ids of overlap mode itself, and what it then gives.

use bytemuck::{Pod, Zeroable};

use super::Hit;
use crate::dna;

/// A vocabulary of 16-bit ids, for an engine that makes them itself.
pub trait IdMaker: Sync {
    fn tables(&self) -> IdTables;

    /// What such an engine must give for `codes[..starts]`, whose best hits these are.
    fn on_host(&self, codes: &[u8], starts: usize, best: &[Hit]) -> OwnedIds;
}

/// A vocabulary as the kernels read it.
pub struct IdTables {
    /// For each matrix, the id of its token, with its length in the lowest byte.
    pub motifs: Vec<u32>,
    /// The length of a k-mer, or zero for BPE.
    pub k: u32,
    /// The BPE pieces. It is empty for k-mers.
    pub trie: Vec<TrieNode>,
}

/// The tokens of overlap mode, in the two columns that a store has.
#[derive(Clone, Copy, PartialEq)]
pub struct Ids<'a> {
    /// An id for each start.
    pub ids: &'a [u16],
    /// For each motif token, the number of its bases.
    pub lengths: &'a [u8],
}

pub struct OwnedIds {
    pub ids: Vec<u16>,
    pub lengths: Vec<u8>,
}

impl OwnedIds {
    pub fn view(&self) -> Ids<'_> {
        Ids { ids: &self.ids, lengths: &self.lengths }
    }
}

/// A node of the trie of BPE pieces. kernels/pieces.cuh has the same struct.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TrieNode {
    /// Zero where there is no child. Node 0 is the root, which is no node's child.
    pub children: [u32; 4],
    /// The piece that ends here, or zero if none does.
    pub id: u32,
}

impl TrieNode {
    /// The trie of pieces, each given as its letters and its id. A node comes after its parent.
    pub fn trie(pieces: impl Iterator<Item = (impl Iterator<Item = u8>, u32)>) -> Vec<Self> {
        let mut nodes = vec![Self::zeroed()];
        for (letters, id) in pieces {
            let mut node = 0;
            for code in letters.map(|letter| usize::from(dna::code(letter))) {
                if nodes[node].children[code] == 0 {
                    nodes[node].children[code] = nodes.len() as u32;
                    nodes.push(Self::zeroed());
                }
                node = nodes[node].children[code] as usize;
            }
            nodes[node].id = id;
        }
        nodes
    }
}
