//! Hugging Face's `tokenizer.json`. Only its pieces of A, C, G and T, and their merges, are taken.
//! A file for which Hugging Face would cut a run of bases into other pieces is refused.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::preparation::{self, BASES};
use super::{Bpe, is_piece};
use crate::dna;
use crate::error::{Error, Result};
use crate::input::text;
use crate::token::vocabulary::spellings;

#[derive(Deserialize)]
struct TokenizerJson {
    model: Value,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    added_tokens: Option<Vec<AddedToken>>,
}

/// Hugging Face takes these out of a text before it merges the rest.
#[derive(Deserialize)]
struct AddedToken {
    content: String,
}

#[derive(Deserialize)]
struct BpeModel {
    vocab: BTreeMap<String, u64>,
    merges: Vec<ListedMerge>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    dropout: Option<f64>,
    /// Whether a text that is itself a piece stays whole, whatever the merges make of it.
    ignore_merges: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ListedMerge {
    Spaced(String),
    Pair(String, String),
}

impl Bpe {
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("tokenizer.json") } else { path.into() };
        Self::parse(&text::read(&path)?)
            .map_err(|cause| Error::input(format!("{}: {cause}", path.display())))
    }

    pub fn parse(json: &str) -> Result<Self, String> {
        let not_bpe = |error| format!("not a Hugging Face BPE tokenizer.json ({error})");
        let TokenizerJson { model, normalizer, pre_tokenizer, added_tokens } =
            serde_json::from_str(json).map_err(not_bpe)?;
        if let Some(kind) = model["type"].as_str().filter(|&kind| kind != "BPE") {
            return Err(format!("the model is {}, but BPE is needed", text::excerpt(kind)));
        }
        let model = BpeModel::deserialize(model).map_err(not_bpe)?;
        if [model.continuing_subword_prefix, model.end_of_word_suffix]
            .iter()
            .flatten()
            .any(|affix| !affix.is_empty())
        {
            return Err(
                "its pieces carry a subword prefix or suffix, which DNA has no use for".into()
            );
        }
        preparation::check("normalizer", &normalizer).map_err(differs)?;
        preparation::check("pre-tokenizer", &pre_tokenizer).map_err(differs)?;
        let mut added = added_tokens.iter().flatten().map(|token| &token.content);
        if let Some(token) = added.find(|token| !token.is_empty() && preparation::is_bases(token)) {
            return Err(differs(format!(
                "its added token {} cuts a run of bases",
                text::excerpt(token)
            )));
        }
        if model.dropout.is_some_and(|share| share > 0.0) {
            return Err(differs("its dropout skips merges at random".into()));
        }
        let mut pieces: Vec<String> =
            model.vocab.keys().filter(|piece| is_piece(piece)).cloned().collect();
        pieces.sort_by_key(|piece| model.vocab[piece]);
        if pieces.is_empty() {
            return Err("the vocabulary has no piece of two or more of A, C, G and T".into());
        }
        let ids: HashMap<&str, u32> = spellings(&pieces).collect();
        let mut merges = Vec::new();
        for merge in &model.merges {
            let (left, right) = match merge {
                ListedMerge::Spaced(pair) => pair.split_once(' ').unwrap_or_default(),
                ListedMerge::Pair(left, right) => (&**left, &**right),
            };
            if let (Some(&first), Some(&second)) = (ids.get(left), ids.get(right)) {
                let whole = ids.get(&*[left, right].concat()).ok_or_else(|| {
                    format!("the merge of {left} and {right} makes a piece that is not in the vocabulary")
                })?;
                merges.push([first, second, *whole]);
            }
        }
        if let Some(base) = BASES.into_iter().find(|&base| !model.vocab.contains_key(base)) {
            return Err(differs(format!("its vocabulary lacks the base {base}")));
        }
        let bpe = Self::new(pieces, merges);
        bpe.check()?;
        if model.ignore_merges == Some(true)
            && let Some(piece) = bpe.pieces.iter().find(|piece| !bpe.merges_into_one(piece))
        {
            let piece = text::excerpt(piece);
            return Err(differs(format!(
                "its ignore_merges keeps {piece} whole, and its merges do not"
            )));
        }
        Ok(bpe)
    }

    fn merges_into_one(&self, piece: &str) -> bool {
        let codes: Vec<u8> = piece.bytes().map(dna::code).collect();
        let mut ids = Vec::new();
        self.merger().split(&codes, &mut ids);
        ids.len() == 1
    }
}

fn differs(cause: String) -> String {
    format!("{cause}, so Hugging Face's pieces would differ from those that motiftok gives")
}
