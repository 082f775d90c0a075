//! The folder of a saved tokenizer.

use std::io;
use std::path::{Path, PathBuf};

use super::saved::MAGIC;
use super::{Model, TOKENIZER_FILES};
use crate::disk::{Folder, FolderEntry, FolderKind, first_bytes, protect_inputs, write_file};
use crate::error::Result;

pub const TOKENIZER_FOLDER: FolderKind =
    FolderKind { name: "a tokenizer", foreign, proofs: &[TOKENIZER_FILES[0]] };

impl Model {
    /// With `replace`, the folder may hold a tokenizer, but not the one that this was loaded from.
    pub fn save(&self, path: &Path, replace: bool) -> Result<()> {
        if replace {
            protect_inputs(path, &self.files)?;
        }
        self.write_folder(path, replace)
    }

    /// For a job that has looked after its inputs itself.
    pub fn write_folder(&self, path: &Path, replace: bool) -> Result<()> {
        let folder = Folder::claim(path, TOKENIZER_FOLDER, replace)?;
        let [model_file, vocabulary_file] = TOKENIZER_FILES.map(|name| path.join(name));
        // The model comes first, since it is what shows that the other file is ours.
        write_file(&model_file, &self.to_bytes(), false)?;
        write_file(&vocabulary_file, (self.vocabulary.tokens.join("\n") + "\n").as_bytes(), false)?;
        folder.finish()
    }
}

fn foreign(folder: &Path) -> io::Result<Option<PathBuf>> {
    const FIRST_TOKENS: &[u8] = b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nA\nC\nG\nT\n";
    let [model, vocabulary] = TOKENIZER_FILES;
    let begins = |name, start: &[u8]| first_bytes(&folder.join(name), start.len()) == start;
    FolderEntry::first_foreign(folder, |entry| {
        let is_vocabulary = entry.name == vocabulary && begins(vocabulary, FIRST_TOKENS);
        (entry.name == model || is_vocabulary) && begins(model, MAGIC)
    })
}
