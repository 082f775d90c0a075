//! What a store holds, in figures.

use serde::Serialize;

use super::Store;
use crate::error::Result;
use crate::token::{IGNORED, Masking, Mode, Vocabulary};

/// The masked share is measured on this many tokens, from the first.
const MASKED_TOKENS: u64 = 1 << 24;

#[derive(Serialize)]
pub struct Summary {
    pub tokenizer_hash: String,
    pub mode: Mode,
    pub sequences: u64,
    pub bases: u64,
    pub tokens: u64,
    pub motif_tokens: u64,
    pub bases_per_token: f64,
    /// The share of the bases that lie under a motif token.
    pub coverage: f64,
    /// The share of the tokens that the default masking hides.
    pub masked_share: f64,
    /// Known only with details.
    pub distinct_patterns: Option<usize>,
    /// Those that occur, commonest first.
    pub tfs: Vec<TfCount>,
}

#[derive(Serialize)]
pub struct TfCount {
    pub name: String,
    pub tokens: u64,
}

impl Summary {
    pub fn of(store: &Store) -> Result<Self> {
        let (manifest, vocabulary) = (&store.manifest, &*store.vocabulary);
        let rule = Masking::default().rule(0, vocabulary.tokens.len())?;
        let (mut counts, mut patterns) =
            (vec![0; vocabulary.tokens.len()], vec![false; 2 * vocabulary.accessions.len()]);
        let (mut sequences, mut seen, mut masked, mut covered) = (0, 0, 0, 0);
        // Within a sequence: the bases before this part, and where the motif tokens so far end.
        let (mut origin, mut reach) = (0, 0);
        store.check_sums()?;
        store.visit(1 << 16, |tokens| {
            tokens.patterns.iter().for_each(|&pattern| patterns[usize::from(pattern)] = true);
            for part in tokens.parts() {
                if part.opens {
                    (sequences, origin, reach) = (sequences + 1, 0, 0);
                }
                let draws = rule.draws(sequences - 1);
                for token in part.unplaced().rows(vocabulary) {
                    let (start, end) = (origin + token.start, origin + token.end);
                    if token.id >= vocabulary.first_motif {
                        counts[token.id as usize] += 1;
                        covered += end.saturating_sub(start.max(reach));
                        reach = reach.max(end);
                    }
                    if seen < MASKED_TOKENS {
                        masked += u64::from(draws.mask(token.id, start, end, 0).1 != IGNORED);
                        seen += 1;
                    }
                }
                origin += part.bases;
            }
            Ok(())
        })?;
        let occurring = vocabulary.tokens.iter().zip(counts).filter(|&(_, tokens)| tokens > 0);
        let mut tfs: Vec<_> = occurring
            .map(|(token, tokens)| TfCount { name: Vocabulary::name_in(token).into(), tokens })
            .collect();
        tfs.sort_by_key(|tf| std::cmp::Reverse(tf.tokens));
        let ratio = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        Ok(Self {
            tokenizer_hash: manifest.tokenizer_hash.clone(),
            mode: manifest.mode,
            sequences,
            bases: manifest.bases,
            tokens: manifest.tokens,
            motif_tokens: manifest.motif_tokens,
            bases_per_token: ratio(manifest.bases, manifest.tokens),
            coverage: ratio(covered, manifest.bases),
            masked_share: ratio(masked, seen),
            distinct_patterns: manifest
                .has_details()
                .then(|| patterns.iter().filter(|&&seen| seen).count()),
            tfs,
        })
    }
}
