//! A model's vocabulary, for an engine that makes ids itself.

use super::vocabulary::spellings;
use super::{Mode, Model, Pieces};
use crate::motif::Pattern;
use crate::scan::{Hit, IdMaker, IdTables, OwnedIds, TrieNode};

impl Model {
    /// There is none where an engine should give hits: in non-overlap mode, and for ids of 32 bits,
    /// which would take three times the room of their hits.
    pub fn id_maker(&self) -> Option<&dyn IdMaker> {
        let fits = self.vocabulary.tokens.len() <= 1 << u16::BITS;
        (fits && self.choices.mode == Mode::Overlap).then_some(self)
    }
}

impl IdMaker for Model {
    fn tables(&self) -> IdTables {
        let lengths = self.library.motifs().iter().map(|motif| motif.len() as u32);
        let motifs = self.motif_ids.iter().zip(lengths).map(|(id, length)| id << 8 | length);
        let (k, trie) = match &self.pieces {
            Pieces::Kmer(k) => (*k as u32, Vec::new()),
            Pieces::Bpe(bpe) => {
                (0, TrieNode::trie(spellings(&bpe.pieces).map(|(piece, id)| (piece.bytes(), id))))
            }
        };
        IdTables { motifs: motifs.collect(), k, trie }
    }

    fn on_host(&self, codes: &[u8], starts: usize, best: &[Hit]) -> OwnedIds {
        let mut ids = vec![0; starts];
        self.pieces.at_every_base(codes, &mut ids);
        for hit in best {
            ids[hit.start()] = self.motif_ids[Pattern::motif_index(hit.pattern())];
        }
        OwnedIds {
            ids: ids.into_iter().map(|id| id as u16).collect(),
            lengths: best.iter().map(|hit| self.library.length(hit.pattern()) as u8).collect(),
        }
    }
}
