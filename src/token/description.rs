//! What a tokenizer is, in figures.

use serde::Serialize;

use super::{Choices, Mode, Model, MotifLayer, Pieces};
use crate::motif::{Background, Motif, Threshold};

/// A tokenizer's settings, and what became of its matrices.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// Equal for tokenizers that are the same, however they were made.
    pub hash: String,
    /// How tokens cover a sequence.
    pub mode: Mode,
    /// What makes a window a hit.
    pub threshold: Threshold,
    /// The null model of the weights and p-values.
    pub background: Background,
    /// The motif tokens, or a control in their place.
    pub motif_layer: MotifLayer,
    /// Zero unless the layer is shuffled.
    pub seed: u64,
    /// The fallback, in words.
    pub fallback: String,
    /// The number of tokens.
    pub vocabulary_size: usize,
    /// How many of those stand for motifs.
    pub motif_tokens: usize,
    /// Motif tokens none of whose matrices can reach the threshold.
    pub never_occur: Vec<String>,
    /// In the order of their names and accessions.
    pub matrices: Vec<MatrixDescription>,
}

/// A matrix as a tokenizer uses it. Scores are in bits.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MatrixDescription {
    /// The matrix's identifier.
    pub accession: String,
    /// The TF's name.
    pub name: String,
    /// The number of columns after trimming.
    pub length: usize,
    /// The number of strands that it is scanned on.
    pub strands: usize,
    /// The lowest score of a hit, if there can be one.
    pub threshold: Option<f64>,
    /// The score of the best word.
    pub best_score: f64,
    /// The p-value of that score.
    pub best_p_value: f64,
}

impl Model {
    pub fn describe(&self) -> Description {
        let Choices { mode, threshold, background, motif_layer, seed } = self.choices;
        let motifs = self.library.motifs();
        let tokens = &self.vocabulary.tokens;
        let mut occurs = vec![false; tokens.len()];
        for (motif, &id) in motifs.iter().zip(&self.motif_ids) {
            occurs[id as usize] |= motif.can_match();
        }
        let motif_ids = self.vocabulary.first_motif as usize..tokens.len();
        Description {
            hash: self.hash(),
            mode,
            threshold,
            background,
            motif_layer,
            seed,
            fallback: match &self.pieces {
                Pieces::Kmer(1) => "nucleotides".into(),
                Pieces::Kmer(k) => format!("{k}-mers"),
                Pieces::Bpe(bpe) => format!("BPE of {} pieces", bpe.pieces.len()),
            },
            vocabulary_size: tokens.len(),
            motif_tokens: motif_ids.len(),
            never_occur: motif_ids.filter(|&id| !occurs[id]).map(|id| tokens[id].clone()).collect(),
            matrices: motifs.iter().map(|motif| describe_matrix(motif, background)).collect(),
        }
    }
}

fn describe_matrix(motif: &Motif, background: Background) -> MatrixDescription {
    let bits = |hundredths: i32| f64::from(hundredths) / 100.0;
    let largest_deficit = motif.tail.len().checked_sub(1);
    MatrixDescription {
        accession: motif.accession.clone(),
        name: motif.name.clone(),
        length: motif.len(),
        strands: motif.strand_count(),
        threshold: largest_deficit.map(|deficit| bits(motif.best_score() - deficit as i32)),
        best_score: bits(motif.best_score()),
        best_p_value: motif.best_p_value(background),
    }
}
