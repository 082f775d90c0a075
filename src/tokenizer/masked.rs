//! One sequence as a masked language model's input and target.

use super::Tokenizer;
use crate::error::Result;
use crate::tensor::{Padding, TokenRows};
use crate::token::{Masked, Masking};

impl Tokenizer {
    /// Tokenizes and masks the sequence with this `index`, which may have up to 16 million bases.
    pub fn encode_masked(
        &self,
        sequence: impl AsRef<[u8]>,
        masking: &Masking,
        epoch: u64,
        index: u64,
    ) -> Result<Masked> {
        let rule = masking.rule(epoch, self.vocabulary().len())?;
        let padding = Padding { masking: Some((rule, vec![index])), ..Padding::default() };
        self.masked(sequence.as_ref(), &padding)
    }

    /// As [`encode_masked`](Self::encode_masked) with [`Predict::Bases`](crate::Predict::Bases), for
    /// bases that the caller picks. `hidden` has a value for each base.
    ///
    /// ```
    /// use motiftok::{Runtime, Settings, Tokenizer};
    ///
    /// let tokenizer = Tokenizer::new(&Settings::variant("k6-no", None)?, &Runtime::default())?;
    /// let masked = tokenizer.encode_hidden("ACG", &[false, true, false])?;
    /// assert_eq!(masked.input_ids, [5, 4, 7]); // A, [MASK], G
    /// assert_eq!(masked.labels, [-100, 6, -100]);
    /// # Ok::<(), motiftok::Error>(())
    /// ```
    pub fn encode_hidden(&self, sequence: impl AsRef<[u8]>, hidden: &[bool]) -> Result<Masked> {
        let padding = Padding { hidden: Some(vec![hidden.to_vec()]), ..Padding::default() };
        self.masked(sequence.as_ref(), &padding)
    }

    fn masked(&self, sequence: &[u8], padding: &Padding) -> Result<Masked> {
        let padded = TokenRows::tokenize(&self.pipeline, &[sequence], padding)?.pad(padding)?;
        let input_ids = padded.input_ids.iter().map(|&id| id as u32).collect();
        Ok(Masked { input_ids, labels: padded.labels })
    }
}
