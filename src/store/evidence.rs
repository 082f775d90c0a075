//! Showing that we wrote the files of a store, before any is replaced. A store's checkpoint is
//! written first, and removed only once its manifest is there, so one of the two always lists its
//! files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::checkpoint::Checkpoint;
use super::manifest::{CHECKPOINT, FORMAT, MANIFEST, Manifest, VOCABULARY};
use super::npy::{self, HEADER_BYTES};
use crate::disk::{FolderEntry, FolderKind, first_bytes};

pub const STORE_FOLDER: FolderKind =
    FolderKind { name: "a store", foreign, proofs: &[MANIFEST, CHECKPOINT] };

fn foreign(folder: &Path) -> io::Result<Option<PathBuf>> {
    let is_ours = |manifest: &Manifest| manifest.format == FORMAT;
    let finished = read_json::<Manifest>(&folder.join(MANIFEST)).filter(is_ours);
    let checkpoint = read_json::<Checkpoint>(&folder.join(CHECKPOINT));
    let unfinished = checkpoint.map(|checkpoint| checkpoint.manifest).filter(is_ours);
    let wrote = |entry: &FolderEntry| match &*entry.name {
        MANIFEST => finished.is_some(),
        CHECKPOINT => unfinished.is_some(),
        VOCABULARY => finished.is_some() || unfinished.is_some(),
        _ => {
            finished.iter().chain(&unfinished).any(|manifest| lists(manifest, entry))
                || unfinished.as_ref().is_some_and(|manifest| began_since(manifest, entry))
        }
    };
    let mut foreign = FolderEntry::all_in(folder)?;
    foreign.retain(|entry| !entry.is_file || !wrote(entry));
    // If the manifest or the checkpoint is damaged, all the other files look foreign too. Then name
    // the damaged file, since that is the cause.
    let listing = foreign.iter().find(|entry| [MANIFEST, CHECKPOINT].contains(&&*entry.name));
    Ok(listing.or(foreign.first()).map(|entry| entry.path.clone()))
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
fn began_since(manifest: &Manifest, entry: &FolderEntry) -> bool {
    let mut columns = manifest.columns.iter();
    let Some((_, column)) = columns.find(|(name, _)| name.number_of(&entry.name).is_some()) else {
        return false;
    };
    let header = first_bytes(&entry.path, HEADER_BYTES);
    let size = entry.path.metadata().map_or(0, |metadata| metadata.len());
    let rows = size.saturating_sub(HEADER_BYTES as u64) / column.row_bytes().max(1) as u64;
    header.iter().all(|&byte| byte == 0) || header == npy::header(column.dtype, rows, column.width)
}
