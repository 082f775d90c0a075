//! Where the files of an alignment store go: into a folder, or into one zip file.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use super::ownership::{STORE_FOLDER, refusal_for_zip};
use super::zip::ZipWriter;
use crate::align::manifest::{ARRAY, ATTRIBUTES, AlignmentManifest, FORMAT, GROUP, GROUP_CONTENT};
use crate::disk::{Folder, OutputFile, refuse, write_file};
use crate::error::{InFile, Result};
use crate::threads::Threads;

const BUFFER: usize = 1 << 18;

/// If it is dropped before it is finished, what was at its path before comes back.
pub enum Target {
    Folder(Folder),
    Zip { zip: Box<ZipWriter<BufWriter<OutputFile>>>, label: String },
}

impl Target {
    /// Also returns a scratch file on the same disk, since the system's temporary folder is often far
    /// too small for a genome.
    pub fn create(
        path: &Path,
        replace: bool,
        manifest: &AlignmentManifest,
    ) -> Result<(Self, File)> {
        let label = path.display().to_string();
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) {
            let folder = Folder::claim(path, STORE_FOLDER, replace)?;
            // The attributes come first, since they are what shows a killed run's files to be ours.
            write_file(&path.join(ATTRIBUTES), &manifest.to_bytes(), false)?;
            return Ok((Self::Folder(folder), tempfile::tempfile_in(path).in_file(&label)?));
        }
        if let Some(why) = refusal_for_zip(path).in_file(&label)? {
            return refuse(path, &why);
        }
        let file = BufWriter::with_capacity(BUFFER, OutputFile::create(path, replace)?);
        let beside = std::path::absolute(path).in_file(&label)?.with_file_name("");
        let scratch = || tempfile::tempfile_in(&beside).in_file(path.display());
        Ok((Self::Zip { zip: ZipWriter::new(file, scratch()?).into(), label }, scratch()?))
    }

    pub fn begin_array(&mut self, array: &str, metadata: Vec<u8>, threads: &Threads) -> Result<()> {
        if let Self::Folder(folder) = self {
            let folder = folder.path().join(array);
            fs::create_dir(&folder).in_file(folder.display())?;
        }
        self.write(vec![(format!("{array}/{ARRAY}"), metadata)], threads)
    }

    /// Writes files, each once, at their paths in the store.
    pub fn write(&mut self, files: Vec<(String, Vec<u8>)>, threads: &Threads) -> Result<()> {
        match self {
            Self::Folder(folder) => {
                let written = threads.map(files, |(path, content)| {
                    let path = folder.path().join(path);
                    fs::write(&path, content).in_file(path.display())
                });
                written.into_iter().collect()
            }
            Self::Zip { zip, label } => {
                files.iter().try_for_each(|(path, content)| zip.add(path, content)).in_file(label)
            }
        }
    }

    /// The group's own file comes last: without it, nothing opens the store.
    pub fn finish(self, manifest: &AlignmentManifest) -> Result<()> {
        match self {
            Self::Folder(folder) => {
                write_file(&folder.path().join(ATTRIBUTES), &manifest.to_bytes(), true)?;
                write_file(&folder.path().join(GROUP), GROUP_CONTENT, false)?;
                folder.finish()
            }
            Self::Zip { mut zip, label } => {
                zip.add(ATTRIBUTES, &manifest.to_bytes()).in_file(&label)?;
                zip.add(GROUP, GROUP_CONTENT).in_file(&label)?;
                let buffered = zip.finish(FORMAT).in_file(&label)?;
                buffered.into_inner().map_err(io::Error::from).in_file(&label)?.finish()
            }
        }
    }
}
