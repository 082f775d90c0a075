//! Training BPE on a bounded sample of any amount of sequence.

use std::collections::BinaryHeap;

use clap::{Args, value_parser};

use crate::dna::{self, UNKNOWN};
use crate::error::Result;
use crate::genome::Sequences;
use crate::random::SplitMix64;
use crate::run::Runtime;
use crate::token::bpe::train_bpe;

/// The trainer's time grows with the length of its words, so sequences are cut this often.
const WORD: u64 = 512;

#[derive(Args)]
#[command(next_help_heading = "Training BPE")]
pub struct BpeTraining {
    /// The size of the vocabulary, with the special tokens and the bases
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = value_parser!(u32).range(10..=1 << 18))]
    vocab_size: u32,
    /// Train on a sample of this many bases, drawn evenly from the input
    #[arg(long, value_name = "N", default_value_t = 10_000_000, value_parser = value_parser!(u64).range(WORD..))]
    sample_bases: u64,
}

impl BpeTraining {
    /// The text of a `tokenizer.json`, and a line that says what it was trained on.
    pub fn train(&self, source: &mut dyn Sequences, runtime: &Runtime) -> Result<(String, String)> {
        // Each word draws a number, and those with the smallest are kept.
        let (mut kept, mut random) = (BinaryHeap::<(u64, String)>::new(), SplitMix64::new(0));
        let (mut sampled, mut known, mut bar, mut codes) = (0, 0, u64::MAX, Vec::<u8>::new());
        while source.advance()? {
            while source.read(WORD, &mut |bases| codes.extend(bases))? > 0 {
                for word in codes.split(|&code| code == UNKNOWN).filter(|word| !word.is_empty()) {
                    known += word.len() as u64;
                    let draw = random.next();
                    if draw < bar {
                        kept.push((
                            draw,
                            word.iter().map(|&code| char::from(dna::letter(code))).collect(),
                        ));
                        sampled += word.len() as u64;
                    }
                    while sampled > self.sample_bases
                        && let Some((largest, word)) = kept.pop()
                    {
                        (bar, sampled) = (largest, sampled - word.len() as u64);
                    }
                }
                codes.clear();
            }
        }
        let words: Vec<String> = kept.into_iter().map(|(_, word)| word).collect();
        let json = runtime.install(|| train_bpe(&words, self.vocab_size as usize))?;
        Ok((json, format!("trained BPE on a sample of {sampled} of the {known} known bases")))
    }
}
