//! Ids back to DNA.

use super::Tokenizer;
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result, refuse};
use crate::memory;
use crate::token::vocabulary::{FIRST_BASE, MASK, UNK};
use crate::token::{Mode, Model, MotifLayer, Strand};

/// In overlap mode, a base that no token has spelled so far.
const OPEN: u8 = 0;

impl Tokenizer {
    /// The DNA that the ids spell, in upper case. `[UNK]` and `[MASK]` give N, and the other special
    /// tokens give nothing.
    ///
    /// A motif token does not say which bases it matched, and is an error. But in overlap mode it
    /// stands for its first base alone, which an earlier piece often spells.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        decode(self.model(), ids, None)
    }

    /// As [`decode`](Self::decode), but guesses a motif token's bases: they are the best word of its
    /// TF's first matrix that can match. `strands` has a value for each id, or is empty for the
    /// forward strand throughout.
    pub fn decode_with_consensus(&self, ids: &[u32], strands: &[Strand]) -> Result<String> {
        decode(self.model(), ids, Some(strands))
    }
}

/// With `strands`, a motif token may be read as its consensus.
pub fn decode(model: &Model, ids: &[u32], strands: Option<&[Strand]>) -> Result<String> {
    let size = model.vocabulary.tokens.len();
    if let Some(id) = ids.iter().find(|&&id| id as usize >= size) {
        return Err(Error::input(format!("there is no id {id} among the {size} tokens")));
    }
    if strands.is_some_and(|strands| !strands.is_empty() && strands.len() != ids.len()) {
        return refuse("`strands` needs one value for each id");
    }
    let decoder = Decoder { model, ids, strands };
    let letters = match model.choices.mode {
        Mode::Overlap => decoder.overlapping()?,
        Mode::NonOverlap => decoder.tiled()?,
    };
    Ok(letters.into_iter().map(char::from).collect())
}

struct Decoder<'a> {
    model: &'a Model,
    ids: &'a [u32],
    strands: Option<&'a [Strand]>,
}

impl Decoder<'_> {
    /// The places of the ids that stand for bases.
    fn places(&self) -> impl Iterator<Item = usize> {
        let has_bases = |id| id == UNK || id == MASK || id >= FIRST_BASE;
        (0..self.ids.len()).filter(move |&place| has_bases(self.ids[place]))
    }

    /// There is none for a motif token.
    fn spelling(&self, place: usize) -> Option<&[u8]> {
        let vocabulary = &self.model.vocabulary;
        match self.ids[place] {
            id if id < FIRST_BASE => Some(b"N"),
            id if id < vocabulary.first_motif => Some(vocabulary.tokens[id as usize].as_bytes()),
            _ => None,
        }
    }

    fn tiled(&self) -> Result<Vec<u8>> {
        let mut letters = Vec::new();
        for place in self.places() {
            let before = letters.len();
            match self.spelling(place) {
                Some(spelling) => letters.extend(spelling),
                None => letters.extend(self.consensus(place)?),
            }
            memory::check_growth(before, letters.len() - before)?;
        }
        Ok(letters)
    }

    /// A token starts at each base. Pieces are certain, so they are all laid down before any guess.
    fn overlapping(&self) -> Result<Vec<u8>> {
        memory::check_room(2 * self.ids.len())?;
        let count = self.places().count();
        let mut letters = vec![OPEN; count];
        for (start, place) in self.places().enumerate() {
            if let Some(spelling) = self.spelling(place) {
                fill_open(&mut letters, start, spelling);
            }
        }
        for (start, place) in self.places().enumerate() {
            let is_guessed =
                self.spelling(place).is_none() && (letters[start] == OPEN || self.has_consensus());
            if is_guessed {
                let mut consensus = self.consensus(place)?;
                // The TF's other matrices may be shorter, so only the last token may add to the length.
                if start + 1 < count {
                    consensus.truncate(letters.len() - start);
                }
                fill_open(&mut letters, start, &consensus);
            }
        }
        Ok(letters)
    }

    fn has_consensus(&self) -> bool {
        self.strands.is_some() && self.model.choices.motif_layer != MotifLayer::Generic
    }

    fn consensus(&self, place: usize) -> Result<Vec<u8>> {
        let Model { vocabulary, library, motif_ids, .. } = self.model;
        let id = self.ids[place];
        let first = motif_ids.partition_point(|&other| other < id);
        let end = motif_ids.partition_point(|&other| other <= id);
        let motifs = &library.motifs()[first..end];
        let motif = motifs.iter().find(|motif| motif.can_match()).unwrap_or(&motifs[0]);
        if !self.has_consensus() || motif.weights.is_empty() {
            let token = &vocabulary.tokens[id as usize];
            let advice = match self.strands {
                None => "; ask for the consensus to get a guess",
                Some(_) => ", and has no consensus",
            };
            return Err(Error::input(format!(
                "token {place} is {token}, which does not say what bases it matched{advice}"
            )));
        }
        let best_base = |weights: &[i16; 4]| {
            (0..UNKNOWN).rev().max_by_key(|&code| weights[usize::from(code)]).unwrap_or(UNKNOWN)
        };
        let mut codes: Vec<u8> = motif.weights.iter().map(best_base).collect();
        if self.strands.and_then(|strands| strands.get(place)) == Some(&Strand::Reverse) {
            dna::reverse_complement(&mut codes);
        }
        Ok(dna::letters(&codes))
    }
}

/// Writes `word` from `start` on, but only where no earlier token has spelled a base.
fn fill_open(letters: &mut Vec<u8>, start: usize, word: &[u8]) {
    letters.resize(letters.len().max(start + word.len()), OPEN);
    for (letter, &spelled) in letters[start..].iter_mut().zip(word) {
        if *letter == OPEN {
            *letter = spelled;
        }
    }
}
