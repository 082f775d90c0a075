//! Showing that we wrote the files of a store, before any is replaced. A store's checkpoint is
//! written first, and removed only once its manifest is there, so one of the two always lists its
//! files. Only a power cut can leave that list blank. The files' own content is then the proof.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::checkpoint::Checkpoint;
use super::manifest::{
    CHECKPOINT, ColumnName, FORMAT, MANIFEST, Manifest, StoredColumn, VOCABULARY,
};
use super::npy::{self, HEADER_BYTES};
use crate::disk::{FolderEntry, FolderKind, first_bytes};
use crate::token::Vocabulary;

pub const STORE_FOLDER: FolderKind =
    FolderKind { name: "a store", foreign, proofs: &[MANIFEST, CHECKPOINT] };

type Columns = BTreeMap<ColumnName, StoredColumn>;

fn foreign(folder: &Path) -> io::Result<Option<PathBuf>> {
    let is_ours = |manifest: &Manifest| manifest.format == FORMAT;
    let finished = read_json::<Manifest>(&folder.join(MANIFEST)).filter(is_ours);
    let checkpoint = read_json::<Checkpoint>(&folder.join(CHECKPOINT));
    let unfinished = checkpoint.map(|checkpoint| checkpoint.manifest).filter(is_ours);
    let lost_columns = columns_of_blank_list(folder);
    let mut begun =
        unfinished.as_ref().map(|manifest| manifest.columns.clone()).or(lost_columns.clone());
    if let Some(columns) = &mut begun {
        // No checkpoint lists these.
        columns.insert(ColumnName::Bases, ColumnName::Bases.empty(0));
    }
    let wrote = |entry: &FolderEntry| match &*entry.name {
        MANIFEST => finished.is_some() || (lost_columns.is_some() && is_blank(&entry.path)),
        CHECKPOINT => unfinished.is_some() || (lost_columns.is_some() && is_blank(&entry.path)),
        VOCABULARY => finished.is_some() || unfinished.is_some() || lost_columns.is_some(),
        _ => {
            finished.iter().chain(&unfinished).any(|manifest| lists(manifest, entry))
                || begun.as_ref().is_some_and(|columns| began_since(columns, entry))
        }
    };
    let mut foreign = FolderEntry::all_in(folder)?;
    foreign.retain(|entry| !entry.is_file || !wrote(entry));
    // If the manifest or the checkpoint is damaged, all the other files look foreign too. Then name
    // the damaged file, since that is the cause.
    let listing = foreign.iter().find(|entry| [MANIFEST, CHECKPOINT].contains(&&*entry.name));
    Ok(listing.or(foreign.first()).map(|entry| entry.path.clone()))
}

/// The columns that a store may have, if its checkpoint or its manifest is blank, and the vocabulary
/// beside that is ours.
fn columns_of_blank_list(folder: &Path) -> Option<Columns> {
    [CHECKPOINT, MANIFEST].iter().find(|name| is_blank(&folder.join(name)))?;
    let path = folder.join(VOCABULARY);
    let vocabulary = read_json::<Vocabulary>(&path).filter(Vocabulary::is_sound);
    let tokens =
        vocabulary.map(|vocabulary| vocabulary.tokens.len()).or(is_blank(&path).then_some(0))?;
    let names = ColumnName::REQUIRED
        .into_iter()
        .chain(ColumnName::DETAILS)
        .chain(ColumnName::OF_HAPLOTYPES);
    Some(names.map(|name| (name, name.empty(tokens))).collect())
}

/// Whether a file is empty or all zeros, as one is whose content never reached the disk.
fn is_blank(path: &Path) -> bool {
    let is_zero = |byte: io::Result<u8>| byte.is_ok_and(|byte| byte == 0);
    path.is_file()
        && fs::File::open(path).is_ok_and(|file| io::BufReader::new(file).bytes().all(is_zero))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = path.is_file().then(|| fs::File::open(path))?.ok()?;
    serde_json::from_reader(io::BufReader::new(file)).ok()
}

/// Whether the manifest lists this file in one of its columns.
fn lists(manifest: &Manifest, entry: &FolderEntry) -> bool {
    manifest.columns.iter().any(|(name, column)| {
        name.number_of(&entry.name).is_some_and(|number| number < column.files.len())
    })
}

/// Whether a file is one that a run began after its last checkpoint: its header is blank, or is ours.
fn began_since(columns: &Columns, entry: &FolderEntry) -> bool {
    let Some((_, column)) = columns.iter().find(|(name, _)| name.number_of(&entry.name).is_some())
    else {
        return false;
    };
    let header = first_bytes(&entry.path, HEADER_BYTES);
    let size = entry.path.metadata().map_or(0, |metadata| metadata.len());
    let rows = size.saturating_sub(HEADER_BYTES as u64) / column.row_bytes().max(1) as u64;
    header.iter().all(|&byte| byte == 0) || header == npy::header(column.dtype, rows, column.width)
}
