//! Hugging Face's `tokenizer.json`. Only its pieces of A, C, G and T, and their merges, are taken.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;

use super::{Bpe, is_piece};
use crate::error::{Error, Result};
use crate::text;
use crate::token::vocabulary::FIRST_BASE;

#[derive(Deserialize)]
struct File {
    model: serde_json::Value,
}

#[derive(Deserialize)]
struct BpeModel {
    vocab: BTreeMap<String, u64>,
    merges: Vec<Merge>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Spaced(String),
    Pair(String, String),
}

impl Bpe {
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("tokenizer.json") } else { path.into() };
        Self::parse(&text::read(&path)?)
            .map_err(|cause| Error::Input(format!("{}: {cause}", path.display())))
    }

    pub fn parse(json: &str) -> Result<Self, String> {
        let not_bpe = |error| format!("not a Hugging Face BPE tokenizer.json ({error})");
        let File { model } =
            serde_json::from_str(json.trim_start_matches('\u{FEFF}')).map_err(not_bpe)?;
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
        let mut pieces: Vec<String> =
            model.vocab.keys().filter(|piece| is_piece(piece)).cloned().collect();
        pieces.sort_by_key(|piece| model.vocab[piece]);
        if pieces.is_empty() {
            return Err("the vocabulary has no piece of two or more of A, C, G and T".into());
        }
        let spellings = ["A", "C", "G", "T"].into_iter().chain(pieces.iter().map(String::as_str));
        let ids: HashMap<&str, u32> = spellings.zip(FIRST_BASE..).collect();
        let mut merges = Vec::new();
        for merge in &model.merges {
            let (left, right) = match merge {
                Merge::Spaced(pair) => pair.split_once(' ').unwrap_or_default(),
                Merge::Pair(left, right) => (&**left, &**right),
            };
            if let (Some(&first), Some(&second)) = (ids.get(left), ids.get(right)) {
                let whole = ids.get(&*[left, right].concat()).ok_or_else(|| {
                    format!("the merge of {left} and {right} makes a piece that is not in the vocabulary")
                })?;
                merges.push([first, second, *whole]);
            }
        }
        let bpe = Self::new(pieces, merges);
        bpe.check().map(|()| bpe)
    }
}
