//! From hits to tokens.
//!
//! A [`Model`] is everything that decides the tokens. In overlap mode an [`Emitter`] needs only the
//! best hit of each start; in non-overlap mode, [`resolve`] first picks hits that do not overlap.

mod emit;
mod encoding;
mod fallback;
mod kmer;
mod model;
pub mod resolve;
mod saved;
mod settings;
mod tokens;
mod vocabulary;

pub use emit::Emitter;
pub use encoding::Encoding;
#[cfg(test)]
pub use fallback::Pieces;
pub use model::Model;
pub use saved::TOKENIZER_FILES;
pub use settings::{Fallback, Mode, Settings};
pub use tokens::{Layout, Match, Strand, Token, Tokens, TokensOf};
pub use vocabulary::Vocabulary;
