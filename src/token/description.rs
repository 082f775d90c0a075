//! What a tokenizer is, in figures.

use serde::Serialize;

use super::{Choices, Model, Pieces};

#[derive(Serialize)]
pub struct Description<'a> {
    pub hash: String,
    #[serde(flatten)]
    pub choices: Choices,
    pub fallback: String,
    pub vocabulary_size: usize,
    pub motif_tokens: usize,
    /// Motif tokens none of whose matrices can reach the threshold.
    pub never_occur: Vec<&'a str>,
    pub matrices: Vec<Matrix<'a>>,
}

#[derive(Serialize)]
pub struct Matrix<'a> {
    pub accession: &'a str,
    pub name: &'a str,
    /// After trimming.
    pub length: usize,
    /// The lowest score of a hit, if there can be one.
    pub threshold: Option<f64>,
    pub best_score: f64,
    pub best_p_value: f64,
}

impl Model {
    pub fn describe(&self) -> Description<'_> {
        let (motifs, tokens) = (self.library.motifs(), &self.vocabulary.tokens);
        let mut occurs = vec![false; tokens.len()];
        motifs
            .iter()
            .zip(&self.motif_ids)
            .for_each(|(motif, &id)| occurs[id as usize] |= !motif.tail.is_empty());
        let motif_ids = self.vocabulary.first_motif as usize..tokens.len();
        let bits = |hundredths: i32| f64::from(hundredths) / 100.0;
        Description {
            hash: self.hash(),
            choices: self.choices,
            fallback: match &self.pieces {
                Pieces::Kmer(1) => "nucleotides".into(),
                Pieces::Kmer(k) => format!("{k}-mers"),
                Pieces::Bpe(bpe) => format!("BPE of {} pieces", bpe.pieces.len()),
            },
            vocabulary_size: tokens.len(),
            motif_tokens: motif_ids.len(),
            never_occur: motif_ids.filter(|&id| !occurs[id]).map(|id| &*tokens[id]).collect(),
            matrices: Vec::from_iter(motifs.iter().map(|motif| {
                Matrix {
                    accession: &motif.accession,
                    name: &motif.name,
                    length: motif.len(),
                    threshold: (!motif.tail.is_empty())
                        .then(|| bits(motif.best_score() + 1 - motif.tail.len() as i32)),
                    best_score: bits(motif.best_score()),
                    best_p_value: motif.best_p_value(self.choices.background),
                }
            })),
        }
    }
}
