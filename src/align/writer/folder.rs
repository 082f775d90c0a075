//! An alignment store as a folder, with a file for each chunk.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::ownership::foreign_in_folder;
use super::target::{Receipt, WriteTarget};
use crate::align::manifest::{
    ARRAY, ATTRIBUTES, AlignmentManifest, GROUP, GROUP_CONTENT, chunk_name,
};
use crate::disk::{Folder, FolderKind, write_file};
use crate::error::{InFile, Result};

const KIND: FolderKind = FolderKind {
    name: "an alignment store",
    foreign: foreign_in_folder,
    proofs: &[ARRAY, GROUP, ATTRIBUTES],
};

pub struct FolderTarget(Folder);

impl FolderTarget {
    /// The attributes come first, since they are what shows a killed run's files to be ours.
    pub fn create(path: &Path, replace: bool, manifest: &AlignmentManifest) -> Result<Self> {
        let folder = Folder::claim(path, KIND, replace)?;
        write_file(&folder.path().join(ATTRIBUTES), &manifest.to_bytes(), false)?;
        Ok(Self(folder))
    }

    fn chunk_path(&self, array: &str, index: u32) -> PathBuf {
        self.0.path().join(array).join(chunk_name(index))
    }
}

impl WriteTarget for FolderTarget {
    fn begin_array(&mut self, array: &str, metadata: &[u8]) -> Result<()> {
        let folder = self.0.path().join(array);
        fs::create_dir(&folder).in_file(folder.display())?;
        self.write(&format!("{array}/{ARRAY}"), metadata)
    }

    fn write_chunk(
        &self,
        array: &str,
        index: u32,
        encoded: &[u8],
        _earlier: Option<Receipt>,
    ) -> Result<Receipt> {
        let path = self.chunk_path(array, index);
        fs::write(&path, encoded).in_file(path.display())?;
        Ok(Receipt::new(0, encoded))
    }

    fn read_chunk(&self, array: &str, index: u32, _receipt: Receipt) -> Result<Vec<u8>> {
        let path = self.chunk_path(array, index);
        fs::read(&path).in_file(path.display())
    }

    fn end_array(&mut self, _array: &str, _chunks: &BTreeMap<u32, Receipt>) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, path: &str, content: &[u8]) -> Result<()> {
        let path = self.0.path().join(path);
        fs::write(&path, content).in_file(path.display())
    }

    /// The group's own file comes last: without it, nothing opens the store.
    fn finish(self: Box<Self>, manifest: &AlignmentManifest) -> Result<()> {
        write_file(&self.0.path().join(ATTRIBUTES), &manifest.to_bytes(), true)?;
        write_file(&self.0.path().join(GROUP), GROUP_CONTENT, false)?;
        self.0.finish()
    }
}
