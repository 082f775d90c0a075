//! What the folder of a corpus holds.

use std::io;
use std::path::{Path, PathBuf};

use super::Split;
use super::allotment::REPORT_HEADER;
use crate::disk::{FolderEntry, FolderKind, first_bytes};
use crate::store::{CHECKPOINT, MANIFEST, STORE_FOLDER, holds_store};
use crate::token::bpe::Bpe;
use crate::token::{Model, Pieces, TOKENIZER_FILES, TOKENIZER_FOLDER};

pub const TOKENIZER: &str = "tokenizer";
/// Written after the tokenizer, if its BPE was trained for this corpus.
pub const BPE: &str = "bpe.json";
/// Written last.
pub const REPORT: &str = "report.tsv";

pub const CORPUS_FOLDER: FolderKind =
    FolderKind { name: "a corpus", foreign, proofs: &[MANIFEST, CHECKPOINT, TOKENIZER_FILES[0]] };

fn foreign(folder: &Path) -> io::Result<Option<PathBuf>> {
    for entry in FolderEntry::all_in(folder)? {
        let is_split = Split::ALL.map(Split::name).contains(&&*entry.name);
        let foreign = match &*entry.name {
            _ if entry.is_folder && is_split => STORE_FOLDER.first_foreign(&entry.path)?,
            TOKENIZER if entry.is_folder => TOKENIZER_FOLDER.first_foreign(&entry.path)?,
            REPORT if entry.is_file && is_our_report(folder) => None,
            BPE if entry.is_file && is_the_tokenizers_bpe(folder) => None,
            _ => Some(entry.path),
        };
        if foreign.is_some() {
            return Ok(foreign);
        }
    }
    Ok(None)
}

fn is_our_report(folder: &Path) -> bool {
    let begins_as_ours =
        first_bytes(&folder.join(REPORT), REPORT_HEADER.len()) == REPORT_HEADER.as_bytes();
    begins_as_ours && Split::ALL.iter().any(|split| holds_store(&folder.join(split.name())))
}

fn is_the_tokenizers_bpe(folder: &Path) -> bool {
    match (Model::load(&folder.join(TOKENIZER)), Bpe::read(&folder.join(BPE))) {
        (Ok(Model { pieces: Pieces::Bpe(saved), .. }), Ok(listed)) => saved.pieces == listed.pieces,
        _ => false,
    }
}
