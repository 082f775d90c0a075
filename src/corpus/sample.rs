//! Training BPE on a bounded sample of any amount of sequence.

use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use crate::dna::{self, UNKNOWN};
use crate::error::{Result, refuse};
use crate::genome::{Sequences, Source};
use crate::interrupt;
use crate::message::{Named, message};
use crate::output::{Format, Output};
use crate::random::SplitMix64;
use crate::run::{Messages, Outcome, Runtime};
use crate::token::bpe::train_bpe;

/// The trainer's time grows with the length of its words, so sequences are cut this often.
const WORD: u64 = 512;
const VOCABULARY_SIZE: u32 = 4096;
const VOCABULARY_SIZES: RangeInclusive<u32> = 10..=1 << 18;
const SAMPLE_BASES: u64 = 10_000_000;

/// How to learn a BPE vocabulary. Start from [`BpeTraining::default`] and change fields.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Training BPE"))]
#[cfg_attr(feature = "cli", derive(serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct BpeTraining {
    /// The size of the vocabulary, with the special tokens and the bases
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = VOCABULARY_SIZE))]
    pub vocab_size: u32,
    /// Train on a sample of this many bases, drawn evenly from the input
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = SAMPLE_BASES))]
    pub sample_bases: u64,
}

impl Default for BpeTraining {
    fn default() -> Self {
        Self { vocab_size: VOCABULARY_SIZE, sample_bases: SAMPLE_BASES }
    }
}

impl BpeTraining {
    /// Learns the vocabulary, and writes it as a Hugging Face `tokenizer.json`. Both `source` and
    /// `output` may be paths. The outcome has the bases of the sample, and no rows.
    pub fn write(
        &self,
        source: impl Into<Source>,
        output: impl Into<Output>,
        runtime: &Runtime,
    ) -> Result<Outcome> {
        let source = source.into();
        let output = output.into();
        self.check()?;
        output.choose(&[Format::Json], &source.files())?;
        let (mut sequences, _) = source.open(runtime.thread_count())?;
        let mut file = output.create_file(1)?;
        let messages = runtime.messages();
        let (json, bases) = self.train(&mut *sequences, runtime, &messages)?;
        file.put(json.as_bytes())?;
        file.finish()?;
        Ok(messages.into_outcome(bases, 0))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if !VOCABULARY_SIZES.contains(&self.vocab_size) {
            let (least, most) = VOCABULARY_SIZES.into_inner();
            return refuse(message!(
                "{} must be from {} to {}",
                Named("vocab_size"),
                &least,
                &most
            ));
        }
        if self.sample_bases < WORD {
            return refuse(message!("{} must be at least {}", Named("sample_bases"), &WORD));
        }
        Ok(())
    }

    /// The text of a `tokenizer.json`, and the number of bases that it was trained on.
    pub(super) fn train(
        &self,
        sequences: &mut dyn Sequences,
        runtime: &Runtime,
        messages: &Messages,
    ) -> Result<(String, u64)> {
        self.check()?;
        let mut sample = Sample::new(self.sample_bases);
        let mut codes = Vec::<u8>::new();
        while sequences.advance()? {
            while sequences.read(WORD, &mut |bases| codes.extend(bases))? > 0 {
                for word in codes.split(|&code| code == UNKNOWN).filter(|word| !word.is_empty()) {
                    sample.offer(word);
                }
                codes.clear();
            }
        }
        let Sample { words, kept_bases, offered_bases, .. } = sample;
        let words: Vec<String> = words.into_iter().map(|(_, word)| word).collect();
        let json = runtime.install(|| train_bpe(&words, self.vocab_size as usize))?;
        // The trainer cannot be stopped, but what it learnt after an interrupt must replace nothing.
        interrupt::check_now()?;
        messages.note(&format!(
            "trained BPE on a sample of {kept_bases} of the {offered_bases} known bases"
        ));
        Ok((json, kept_bases))
    }
}

/// An even sample of words. Each word draws a number, and those with the smallest are kept.
struct Sample {
    most_bases: u64,
    words: BinaryHeap<(u64, String)>,
    kept_bases: u64,
    offered_bases: u64,
    /// The smallest draw that has been dropped. No larger one could be kept.
    cutoff: u64,
    random: SplitMix64,
}

impl Sample {
    fn new(most_bases: u64) -> Self {
        Self {
            most_bases,
            words: BinaryHeap::new(),
            kept_bases: 0,
            offered_bases: 0,
            cutoff: u64::MAX,
            random: SplitMix64::new(0),
        }
    }

    fn offer(&mut self, codes: &[u8]) {
        self.offered_bases += codes.len() as u64;
        let draw = self.random.next();
        if draw < self.cutoff {
            let word = codes.iter().map(|&code| char::from(dna::letter(code))).collect();
            self.words.push((draw, word));
            self.kept_bases += codes.len() as u64;
        }
        while self.kept_bases > self.most_bases
            && let Some((largest, word)) = self.words.pop()
        {
            self.cutoff = largest;
            self.kept_bases -= word.len() as u64;
        }
    }
}
