//! The tokens of one sequence, as callers get them.

use std::fmt;
use std::sync::Arc;

use super::{Token, Tokens, TokensOf, Vocabulary};

/// The tokens of one sequence, with no special tokens around them.
#[derive(Clone)]
pub struct Encoding {
    vocabulary: Arc<Vocabulary>,
    /// Holds exactly one part.
    tokens: Tokens,
}

impl Encoding {
    /// Copies the first part of a sequence. [`append`](Self::append) adds any later ones.
    pub(crate) fn new(vocabulary: Arc<Vocabulary>, first: &TokensOf) -> Self {
        let mut tokens = Tokens::default();
        tokens.reset(first.layout);
        tokens.append(first);
        Self { vocabulary, tokens }
    }

    /// Takes `tokens` that hold exactly one part.
    pub(crate) fn of(vocabulary: Arc<Vocabulary>, tokens: Tokens) -> Self {
        Self { vocabulary, tokens }
    }

    pub(crate) fn append(&mut self, part: &TokensOf) {
        self.tokens.append(part);
    }

    pub(crate) fn part(&self) -> TokensOf<'_> {
        self.tokens.parts().next().expect("an encoding holds one part")
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The id of each token.
    pub fn ids(&self) -> &[u32] {
        &self.tokens.ids
    }

    /// Each token, with its span and what it matched.
    pub fn tokens(&self) -> impl ExactSizeIterator<Item = Token<'_>> {
        self.part().rows(&self.vocabulary)
    }
}

impl PartialEq for Encoding {
    fn eq(&self, other: &Self) -> bool {
        self.tokens().eq(other.tokens())
    }
}

impl fmt::Debug for Encoding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.tokens()).finish()
    }
}
