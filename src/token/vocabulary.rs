//! Token ids: the special tokens, the four bases, the fallback's pieces, and the motif tokens.

use serde::{Deserialize, Serialize};

use crate::dna::UNKNOWN;

pub const FIXED: [&str; 9] = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "A", "C", "G", "T"];
pub const UNK: u32 = 1;
pub const CLS: u32 = 2;
pub const SEP: u32 = 3;
pub const MASK: u32 = 4;
pub const FIRST_BASE: u32 = 5;
pub const FIRST_PIECE: u32 = FIXED.len() as u32;

/// The token for one base.
pub fn base_id(code: u8) -> u32 {
    if code == UNKNOWN { UNK } else { FIRST_BASE + u32::from(code) }
}

/// The four bases and then the longer `pieces`, each with its id.
pub fn spellings(pieces: &[String]) -> impl Iterator<Item = (&str, u32)> {
    let bases = FIXED[FIRST_BASE as usize..].iter().copied();
    bases.chain(pieces.iter().map(String::as_str)).zip(FIRST_BASE..)
}

/// The meaning of ids and pattern numbers. A store keeps it as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// The spelling of each token, by id.
    pub tokens: Vec<String>,
    /// Ids from here on are motif tokens.
    pub first_motif: u32,
    /// The accession of each motif, by its index in the library.
    pub accessions: Vec<String>,
}

impl Vocabulary {
    /// A vocabulary with no motifs yet.
    pub fn new(pieces: Vec<String>) -> Self {
        let tokens: Vec<String> = FIXED.into_iter().map(String::from).chain(pieces).collect();
        Self { first_motif: tokens.len() as u32, tokens, accessions: Vec::new() }
    }

    /// Adds the next motif, and returns its id. Motifs that share a token come one after another.
    pub fn add_motif(&mut self, token: String, accession: &str) -> u32 {
        if self.tokens.last() != Some(&token) {
            self.tokens.push(token);
        }
        self.accessions.push(accession.into());
        self.tokens.len() as u32 - 1
    }

    /// Whether a vocabulary from a file begins with the fixed tokens, and has `first_motif` in
    /// range.
    pub fn is_sound(&self) -> bool {
        (FIXED.len()..=self.tokens.len()).contains(&(self.first_motif as usize))
            && self.tokens[..FIXED.len()] == FIXED
    }

    /// The TF's name in a motif token.
    pub fn name_in(token: &str) -> &str {
        token.strip_prefix("<TF:").and_then(|rest| rest.strip_suffix('>')).unwrap_or(token)
    }

    /// The number of bases under a token that is not a motif's.
    #[inline]
    pub fn piece_length(&self, id: u32) -> usize {
        if id < FIRST_PIECE { 1 } else { self.tokens[id as usize].len() }
    }
}
