//! Learning a vocabulary, with Hugging Face's trainer.

use tokenizers::models::bpe::{BPE, BpeTrainer};
use tokenizers::{AddedToken, Trainer};

use crate::error::{Error, Result};
use crate::token::vocabulary::{FIRST_BASE, FIXED, UNK};

/// The most bases in a piece. Repeats would otherwise spend the vocabulary on ever longer pieces.
const LONGEST: usize = 64;

/// The text of a `tokenizer.json` with up to `size` tokens, the nine fixed ones among them, whose ids
/// are motiftok's. No merge is learnt across two `words`. The trainer breaks ties by ids, so the
/// result does not depend on threads or on the order of the words.
pub fn train_bpe(words: &[String], size: usize) -> Result<String> {
    let json =
        run_trainer(words, size).map_err(|error| Error::input(format!("training BPE: {error}")))?;
    match super::Bpe::parse(&json) {
        Ok(_) => Ok(json),
        Err(_) => Err(Error::input("the input has too few known bases to train BPE on")),
    }
}

fn run_trainer(words: &[String], size: usize) -> tokenizers::Result<String> {
    let specials: Vec<_> =
        FIXED[..FIRST_BASE as usize].iter().map(|&token| AddedToken::from(token, true)).collect();
    let mut trainer = BpeTrainer::builder()
        .vocab_size(size)
        .min_frequency(2)
        // The trainer's limit is exclusive.
        .max_token_length(Some(LONGEST + 1))
        .special_tokens(specials.clone())
        .initial_alphabet("ACGT".chars().collect())
        .show_progress(false)
        .build();
    trainer.feed(words.iter(), |word| Ok(vec![word.into()]))?;
    let mut model = BPE::builder().unk_token(FIXED[UNK as usize].into()).build()?;
    trainer.train(&mut model)?;
    let mut tokenizer = tokenizers::Tokenizer::new(model);
    tokenizer.add_special_tokens(specials)?;
    let pretty = true;
    tokenizer.to_string(pretty)
}
