//! What a store holds, in figures.

use serde::Serialize;

use super::Store;
use crate::error::Result;
use crate::token::{IGNORED, Masking, Mode, Rule, Tokens, Vocabulary};

/// The masked share is measured on this many tokens, from the first.
const MASKED_TOKENS: u64 = 1 << 24;
const TOKENS_AT_A_TIME: usize = 1 << 16;

/// What a store holds, in figures.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The hash of the tokenizer that made the store.
    pub tokenizer_hash: String,
    /// How its tokens cover a sequence.
    pub mode: Mode,
    /// The number of records, windows or regions.
    pub sequences: u64,
    /// The number of bases, known or not.
    pub bases: u64,
    /// The number of tokens.
    pub tokens: u64,
    /// How many of those stand for motifs.
    pub motif_tokens: u64,
    /// The mean.
    pub bases_per_token: f64,
    /// The share of the bases that lie under a motif token.
    pub coverage: f64,
    /// The share of the tokens that the paper's masking hides.
    pub masked_share: f64,
    /// How many matrices occur, with each strand counted apart. It is known only with details.
    pub distinct_patterns: Option<usize>,
    /// The TFs that occur, commonest first.
    pub tfs: Vec<TfCount>,
}

/// How often a TF occurs in a store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TfCount {
    /// The TF's name.
    pub name: String,
    /// The number of its tokens.
    pub tokens: u64,
}

#[derive(Default)]
struct Tally {
    /// By id. Only motif tokens are counted.
    counts: Vec<u64>,
    pattern_occurs: Vec<bool>,
    sequences: u64,
    covered_bases: u64,
    /// The tokens that masking was tried on, and those that it hid.
    tried: u64,
    masked: u64,
    /// The bases of this sequence in earlier parts.
    bases_before: u64,
    /// Where this sequence's motif tokens so far end.
    covered_to: u64,
}

impl Tally {
    fn add(&mut self, tokens: &Tokens, vocabulary: &Vocabulary, masking: &Rule) {
        for &pattern in &tokens.patterns {
            self.pattern_occurs[usize::from(pattern)] = true;
        }
        for part in tokens.parts() {
            if part.opens {
                self.sequences += 1;
                self.bases_before = 0;
                self.covered_to = 0;
            }
            let mut draws = masking.draws(self.sequences - 1);
            for token in part.unplaced().rows(vocabulary) {
                let start = self.bases_before + token.start;
                let end = self.bases_before + token.end;
                if token.id >= vocabulary.first_motif {
                    self.counts[token.id as usize] += 1;
                    self.covered_bases += end.saturating_sub(start.max(self.covered_to));
                    self.covered_to = self.covered_to.max(end);
                }
                if self.tried < MASKED_TOKENS {
                    let (_, label) = draws.mask(token.id, start, end, 0);
                    self.masked += u64::from(label != IGNORED);
                    self.tried += 1;
                }
            }
            self.bases_before += part.bases;
        }
    }
}

impl Store {
    /// Reads the whole store, and gives the figures that `motiftok inspect` prints.
    pub fn summary(&self) -> Result<Summary> {
        let Self { manifest, vocabulary, .. } = self;
        let masking = Masking::of_tokens().rule(0, vocabulary.tokens.len())?;
        let mut tally = Tally {
            counts: vec![0; vocabulary.tokens.len()],
            pattern_occurs: vec![false; 2 * vocabulary.accessions.len()],
            ..Tally::default()
        };
        self.check_sums()?;
        self.visit(TOKENS_AT_A_TIME, |tokens| {
            tally.add(tokens, vocabulary, &masking);
            Ok(())
        })?;

        let occurring = vocabulary.tokens.iter().zip(tally.counts).filter(|&(_, count)| count > 0);
        let mut tfs: Vec<TfCount> = occurring
            .map(|(token, tokens)| TfCount { name: Vocabulary::name_in(token).into(), tokens })
            .collect();
        tfs.sort_by_key(|tf| std::cmp::Reverse(tf.tokens));
        let patterns = tally.pattern_occurs.iter().filter(|&&occurs| occurs).count();
        let ratio = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        Ok(Summary {
            tokenizer_hash: manifest.tokenizer_hash.clone(),
            mode: manifest.mode,
            sequences: tally.sequences,
            bases: manifest.bases,
            tokens: manifest.tokens,
            motif_tokens: manifest.motif_tokens,
            bases_per_token: ratio(manifest.bases, manifest.tokens),
            coverage: ratio(tally.covered_bases, manifest.bases),
            masked_share: ratio(tally.masked, tally.tried),
            distinct_patterns: manifest.has_details().then_some(patterns),
            tfs,
        })
    }
}
