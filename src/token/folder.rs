//! The folder of a saved tokenizer.

use std::io;
use std::path::{Path, PathBuf};

use super::saved::MAGIC;
use super::{Model, TOKENIZER_FILES};
use crate::disk::{Folder, write_file};
use crate::disk::{FolderEntry, FolderKind, first_bytes};
use crate::error::Result;

pub const TOKENIZER_FOLDER: FolderKind =
    FolderKind { name: "a tokenizer", foreign, proofs: &[TOKENIZER_FILES[0]] };

/// Refuses a path at which [`save_tokenizer`] would fail. It changes nothing.
#[cfg(feature = "cli")]
pub fn check_tokenizer_folder(path: &Path, replace: bool) -> Result<()> {
    TOKENIZER_FOLDER.check(path)?;
    if replace { Ok(()) } else { Folder::check_empty(path, TOKENIZER_FOLDER) }
}

pub fn save_tokenizer(model: &Model, path: &Path, replace: bool) -> Result<()> {
    let folder = Folder::claim(path, TOKENIZER_FOLDER, replace)?;
    let [model_file, vocabulary_file] = TOKENIZER_FILES.map(|name| path.join(name));
    // The model comes first, since it is what shows that the other file is ours.
    write_file(&model_file, &model.to_bytes(), false)?;
    write_file(&vocabulary_file, (model.vocabulary.tokens.join("\n") + "\n").as_bytes(), false)?;
    folder.finish()
}

fn foreign(folder: &Path) -> io::Result<Option<PathBuf>> {
    const FIRST_TOKENS: &[u8] = b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nA\nC\nG\nT\n";
    let [model, vocabulary] = TOKENIZER_FILES;
    let begins = |name, start: &[u8]| first_bytes(&folder.join(name), start.len()) == start;
    let is_ours = |entry: &FolderEntry| {
        let fits =
            entry.name == model || (entry.name == vocabulary && begins(vocabulary, FIRST_TOKENS));
        entry.is_file && fits && begins(model, MAGIC)
    };
    Ok(FolderEntry::all_in(folder)?
        .into_iter()
        .find(|entry| !is_ours(entry))
        .map(|entry| entry.path))
}
