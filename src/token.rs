//! From hits to tokens.
//!
//! A [`Model`] is everything that decides the tokens. In overlap mode an [`Emitter`] needs only the
//! best hit of each start; in non-overlap mode, [`resolve`] first picks hits that do not overlap.
//!
//! A *piece* is a token that spells its bases: a single base, a k-mer or a BPE piece. In
//! non-overlap mode, a *gap* is what lies between two motif tokens, and a *run* is a stretch of
//! known bases within a gap.

pub mod bpe;
mod description;
mod emit;
mod encoding;
mod engine_ids;
mod fallback;
mod folder;
mod hit_filter;
mod kmer;
mod mask;
mod model;
mod packed;
pub mod resolve;
mod saved;
mod settings;
mod tiler;
mod tokens;
mod variant;
pub mod vocabulary;

pub use description::{Description, MatrixDescription};
pub use emit::Emitter;
pub use encoding::Encoding;
pub use fallback::Pieces;
pub use folder::TOKENIZER_FOLDER;
pub use hit_filter::{HitFilter, HitSelector, HitStretch, SelectorScratch};
pub use mask::{Draws, IGNORED, Masked, Masking, Predict, Rule};
pub use model::{Choices, Model};
pub use saved::TOKENIZER_FILES;
pub use settings::{Fallback, Mode, MotifLayer, Preset, Settings};
pub use tokens::{Layout, Match, Strand, Token, Tokens, TokensOf};
#[cfg(feature = "cli")]
pub use variant::{FallbackKind, Variant};
pub use vocabulary::Vocabulary;
