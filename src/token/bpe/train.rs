//! Learning a vocabulary, with Hugging Face's trainer.

use tokenizers::models::bpe::{BPE, BpeTrainer};
use tokenizers::{AddedToken, Tokenizer, Trainer};

use crate::error::{Error, Result};
use crate::token::vocabulary::{FIRST_BASE, FIXED, UNK};

/// Repeats would otherwise spend the vocabulary on ever longer pieces.
const LONGEST: usize = 64;

/// The text of a `tokenizer.json` with up to `size` tokens, the nine fixed ones among them, whose ids
/// are motiftok's. No merge is learnt across two `words`. The trainer breaks ties by ids, so the
/// result does not depend on threads or on the order of the words.
pub fn train_bpe(words: &[String], size: usize) -> Result<String> {
    let specials: Vec<_> =
        FIXED[..FIRST_BASE as usize].iter().map(|&token| AddedToken::from(token, true)).collect();
    let train = || {
        let mut trainer = BpeTrainer::builder()
            .vocab_size(size)
            .min_frequency(2)
            .max_token_length(Some(LONGEST + 1))
            .special_tokens(specials.clone())
            .initial_alphabet("ACGT".chars().collect())
            .show_progress(false)
            .build();
        trainer.feed(words.iter(), |word| Ok(vec![word.into()]))?;
        let mut model = BPE::builder().unk_token(FIXED[UNK as usize].into()).build()?;
        trainer.train(&mut model)?;
        let mut tokenizer = Tokenizer::new(model);
        tokenizer.add_special_tokens(specials)?;
        tokenizer.to_string(true)
    };
    let json = train().map_err(|error| Error::Input(format!("training BPE: {error}")))?;
    match super::Bpe::parse(&json) {
        Ok(_) => Ok(json),
        Err(_) => Err(Error::Input("the input has too few known bases to train BPE on".into())),
    }
}
