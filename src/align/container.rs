//! Where the files of a Zarr group lie: in a folder, or in a zip.
//!
//! zarrs' own stores are not used. zarrs_filesystem and zarrs_zip add 26 crates to the build. The
//! first keeps a lock for every file that it has read, and GPN's stores have millions of files. The
//! second does not check the CRC of an entry that is stored uncompressed, as chunks are.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::archive::{Archive, is_zip};
use crate::error::{Error, InFile, Result};

enum Location {
    /// The path is absolute, or every chunk would seem absent once the process changed its folder.
    Folder(PathBuf),
    Zip(Box<Archive>),
}

/// Files are named by their paths in the group, such as `chr1/.zarray`.
pub struct Container {
    /// The group's path, as messages give it.
    pub label: String,
    location: Location,
}

impl Container {
    pub fn open(path: &Path) -> Result<Self> {
        let label = path.display().to_string();
        let location = if path.metadata().in_file(&label)?.is_dir() {
            Location::Folder(std::path::absolute(path).in_file(&label)?)
        } else {
            let file = File::open(path).in_file(&label)?;
            if !is_zip(path) {
                return Err(Error::input(format!(
                    "{label}: not an alignment store, which is a folder or a zip file; `motiftok msa` makes one from MAF"
                )));
            }
            let archive = Archive::open(file).map_err(|error| {
                Error::damaged(format!("{label}: the zip file is damaged or cut short ({error})"))
            })?;
            Location::Zip(archive.into())
        };
        Ok(Self { label, location })
    }

    /// The folders that may hold arrays, in order.
    pub fn folders(&self) -> Result<Vec<String>> {
        let list = |root: &Path| -> io::Result<_> {
            let mut names = Vec::new();
            for entry in fs::read_dir(root)? {
                let entry = entry?;
                if entry.path().is_dir() {
                    names.push(entry.file_name().to_string_lossy().into_owned());
                }
            }
            names.sort();
            Ok(names)
        };
        match &self.location {
            Location::Folder(root) => list(root).in_file(&self.label),
            Location::Zip(archive) => Ok(archive.folders.clone()),
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.location, Location::Folder(_))
    }

    /// Visits the name of each entry of a folder, if that exists. It does nothing in a zip, whose
    /// names are not kept.
    pub fn list(&self, folder: &str, mut visit: impl FnMut(&str)) -> Result<()> {
        let Location::Folder(root) = &self.location else { return Ok(()) };
        let path = root.join(folder);
        if !path.is_dir() {
            return Ok(());
        }
        let label = format!("{}/{folder}", self.label);
        for entry in fs::read_dir(path).in_file(&label)? {
            visit(&entry.in_file(&label)?.file_name().to_string_lossy());
        }
        Ok(())
    }

    /// There is none if the file does not exist.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match &self.location {
            Location::Folder(root) => match fs::read(root.join(path)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                bytes => bytes.map(Some).in_file(format_args!("{}/{path}", self.label)),
            },
            Location::Zip(archive) => archive.read(path).map_err(|error| self.damaged(path, error)),
        }
    }

    /// Reads a file that should have this checksum, or that should not exist if there is none.
    pub fn read_checked(&self, path: &str, crc32: Option<u32>) -> Result<Option<Vec<u8>>> {
        match (self.read(path)?, crc32) {
            (None, Some(_)) => Err(self.damaged(path, "the file is missing")),
            (Some(_), None) => Err(self.damaged(path, "the store's checksums do not list it")),
            (Some(bytes), Some(crc32)) if crc32fast::hash(&bytes) != crc32 => {
                Err(self.damaged(path, "it does not match its checksum"))
            }
            (bytes, _) => Ok(bytes),
        }
    }

    /// Null if the file does not exist.
    pub fn read_json(&self, path: &str) -> Result<Value> {
        self.read(path)?.map_or(Ok(Value::Null), |text| {
            serde_json::from_slice(&text).map_err(|error| self.damaged(path, error))
        })
    }

    pub fn damaged(&self, path: &str, cause: impl Display) -> Error {
        Error::damaged(format!(
            "{}/{path}: damaged, or no part of an alignment store ({cause})",
            self.label
        ))
    }
}
