//! Which files of an existing output we can show that we wrote, and so may replace.
//!
//! A file is ours if the store's checksums list it, so a damaged store can be made anew. Version 1 and
//! a killed run have no such list; there a file must hold what we would have written.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::align::manifest::{
    ARRAY, ATTRIBUTES, AlignmentManifest, CHUNK_LIST, CHUNK_ROWS, ChunkList, FORMAT, GROUP,
    GROUP_CONTENT, VERSION, array_metadata, chunk_index,
};
use crate::align::{Archive, is_zip};
use crate::disk::{FolderEntry, FolderKind, first_bytes};

/// More than any file of a store holds, but for the chunks.
const MAX_SMALL_FILE: usize = 1 << 28;
/// Enough for a signature, or for the header of a zstd frame.
const START: usize = 32;

pub const STORE_FOLDER: FolderKind = FolderKind {
    name: "an alignment store",
    foreign: foreign_in_folder,
    proofs: &[ARRAY, GROUP, ATTRIBUTES],
};

/// The first path in a folder, at any depth, that is not part of an alignment store of ours.
fn foreign_in_folder(folder: &Path) -> io::Result<Option<PathBuf>> {
    let manifest = our_manifest(&first_bytes(&folder.join(ATTRIBUTES), MAX_SMALL_FILE));
    for entry in FolderEntry::all_in(folder)? {
        let foreign = match &*entry.name {
            _ if entry.is_folder => foreign_in_array(&entry, manifest.as_ref())?,
            _ if !entry.is_file || manifest.is_none() => Some(entry.path),
            ATTRIBUTES => None,
            GROUP if first_bytes(&entry.path, START) == GROUP_CONTENT => None,
            _ => Some(entry.path),
        };
        if foreign.is_some() {
            return Ok(foreign);
        }
    }
    Ok(None)
}

/// The first path in an array's folder that is not ours, or the folder itself if the array is not.
/// There is no manifest if a run of version 1 was killed, since that wrote its attributes last.
fn foreign_in_array(
    array: &FolderEntry,
    manifest: Option<&AlignmentManifest>,
) -> io::Result<Option<PathBuf>> {
    let columns = columns_of_our_array(&first_bytes(&array.path.join(ARRAY), MAX_SMALL_FILE));
    let list_file = first_bytes(&array.path.join(CHUNK_LIST), MAX_SMALL_FILE);
    let list = manifest.and_then(|manifest| sound_list(&list_file, &array.name, manifest));
    let is_listed = |file: &str| {
        let path = format!("{}/{file}", array.name);
        manifest.is_some_and(|manifest| listed_crc32(manifest, &path).is_some())
    };
    let is_unfinished = manifest.is_some_and(AlignmentManifest::is_unfinished);
    if columns.is_none() && !is_listed(ARRAY) && !is_unfinished {
        return Ok(Some(array.path.clone()));
    }
    let holds_our_content = |name: &str, path: &Path| match name {
        ARRAY => columns.is_some(),
        ATTRIBUTES => our_manifest(&first_bytes(path, MAX_SMALL_FILE)).is_some(),
        CHUNK_LIST => list_file.starts_with(ChunkList::SIGNATURE),
        _ => {
            columns.is_some_and(|count| is_our_frame(&first_bytes(path, START), count * CHUNK_ROWS))
        }
    };
    // `FolderEntry::all_in` would pass over our own bookkeeping files. An array's folder has none,
    // so here a file with such a name is foreign.
    for entry in fs::read_dir(&array.path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let index = chunk_index(&name);
        let has_our_name = index.is_some() || [ARRAY, ATTRIBUTES, CHUNK_LIST].contains(&&*name);
        let is_ours = match (&list, index) {
            _ if !has_our_name || !entry.file_type()?.is_file() => false,
            (Some(list), Some(index)) => list.crc32(index.into()).is_some(),
            _ if is_listed(&name) || holds_our_content(&name, &entry.path()) => true,
            // A run may be killed, or fill the disk, before a file is whole.
            _ => is_unfinished && is_cut_short(&entry.path(), manifest)?,
        };
        if !is_ours {
            return Ok(Some(entry.path()));
        }
    }
    Ok(None)
}

/// The number of columns, if we wrote this metadata. Zarr's own writers lay the same fields out in
/// other ways, so comparing the bytes is enough to tell.
fn columns_of_our_array(metadata: &[u8]) -> Option<usize> {
    let mut fields: Value = serde_json::from_slice(metadata).ok()?;
    let shape = fields.get_mut("shape")?.take();
    let (rows, columns): (u64, u16) = serde_json::from_value(shape).ok()?;
    let columns = usize::from(columns);
    let is_ours = (1..=VERSION).any(|version| metadata == array_metadata(version, rows, columns));
    is_ours.then_some(columns)
}

/// Whether a file is empty, or only the start of an array's attributes, which can be long.
fn is_cut_short(path: &Path, manifest: Option<&AlignmentManifest>) -> io::Result<bool> {
    let attributes = manifest.map(AlignmentManifest::to_bytes).unwrap_or_default();
    Ok(path.metadata()?.len() < attributes.len() as u64 && attributes.starts_with(&fs::read(path)?))
}

/// The chunks of our folders are zstd frames that state their size and have a checksum, which zarr's own do not.
fn is_our_frame(start: &[u8], cells: usize) -> bool {
    const HAS_CHECKSUM: u8 = 1 << 2;
    let size = zstd::zstd_safe::get_frame_content_size(start).ok().flatten();
    size == Some(cells as u64) && start.get(4).is_some_and(|flags| flags & HAS_CHECKSUM != 0)
}

/// Why the file at `path` may not be replaced, if it is anything but a zipped store as we left it.
pub fn refusal_for_zip(path: &Path) -> io::Result<Option<String>> {
    if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Ok(None);
    }
    let file = File::open(path)?;
    let archive = is_zip(path).then(|| Archive::open(file).ok()).flatten();
    let ours = archive.and_then(|archive| {
        // The comment tells our zip from one that the user made of our folder.
        archive.comment().ok().filter(|comment| comment == FORMAT.as_bytes())?;
        let manifest = our_manifest(&archive.read(ATTRIBUTES).ok()??)?;
        Some((archive, manifest))
    });
    let Some((archive, manifest)) = ours else {
        return Ok(Some(
            "the file already exists, and is not an alignment store that motiftok wrote".into(),
        ));
    };
    let lists = archive.folders.iter().filter_map(|array| {
        let bytes = archive.read(&format!("{array}/{CHUNK_LIST}")).ok()??;
        Some((array.as_str(), sound_list(&bytes, array, &manifest)?))
    });
    let lists: HashMap<_, _> = lists.collect();
    let listed_chunk = |path: &str| {
        let (array, name) = path.split_once('/')?;
        lists.get(array)?.crc32(chunk_index(name)?.into())
    };
    let foreign = archive.find_name(|path| {
        ![GROUP, ATTRIBUTES].contains(&path)
            && listed_chunk(path).or_else(|| listed_crc32(&manifest, path)).is_none()
    })?;
    Ok(foreign.map(|path| {
        format!("the zip already exists and holds {path}, which is no part of an alignment store")
    }))
}

/// The manifest, if these are exactly the bytes that we write for it. Attributes that the user has
/// added to are no longer ours to replace.
fn our_manifest(bytes: &[u8]) -> Option<AlignmentManifest> {
    let manifest = AlignmentManifest::parse(&serde_json::from_slice(bytes).ok()?).ok()??;
    (manifest.to_bytes() == bytes).then_some(manifest)
}

fn listed_crc32(manifest: &AlignmentManifest, path: &str) -> Option<u32> {
    manifest.checksums.as_ref()?.get(path).copied()
}

/// An array's list of chunks, if it matches its checksum.
fn sound_list(bytes: &[u8], array: &str, manifest: &AlignmentManifest) -> Option<ChunkList> {
    let crc32 = listed_crc32(manifest, &format!("{array}/{CHUNK_LIST}"))?;
    ChunkList::parse(bytes).filter(|_| crc32fast::hash(bytes) == crc32)
}
