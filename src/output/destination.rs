//! Output files and folders. They replace nothing unasked, and a failed run leaves what was there.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{InFile, Result};
use crate::token::{Model, TOKENIZER_FILES};

fn refuse<T>(path: &Path, why: &str) -> Result<T> {
    Err(io::Error::new(ErrorKind::AlreadyExists, why)).in_file(path.display())
}

/// Begins the name of a file that is not whole yet.
const TEMPORARY: &str = ".motiftok-";
const EXISTS: &str = "the output already exists; --force replaces it";

/// Whether `path` is `-`, a pipe or a device: something to write through, not to replace.
pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-") || path.metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir())
}

/// Closes a file. Network file systems report a full disk only here, and dropping would hide that.
pub fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A stream, or a file that gets its name only when it is whole.
pub struct OutputFile {
    file: File,
    label: String,
    /// The temporary file, its final name, and whether that may be replaced.
    staged: Option<(TempPath, PathBuf, bool)>,
}

impl OutputFile {
    /// `-` is standard output.
    pub fn create(path: &Path, replace: bool) -> Result<Self> {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            let label = "standard output".to_string();
            let file =
                std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().in_file(&label)?;
            return Ok(Self { file: file.into(), label, staged: None });
        }
        let label = path.display().to_string();
        if is_stream(path) {
            return Ok(Self { file: File::create(path).in_file(&label)?, label, staged: None });
        }
        if path.is_dir() {
            return refuse(path, "the output is a folder, but this format needs a file");
        }
        if !replace && path.symlink_metadata().is_ok() {
            return refuse(path, EXISTS);
        }
        // Replacing goes through a link, as writing would.
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        fs::create_dir_all(parent(&path)).in_file(&label)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY).suffix(".partial").permissions(Permissions::from_mode(0o666));
        let (file, temporary) = builder.tempfile_in(parent(&path)).in_file(&label)?.into_parts();
        Ok(Self { file, label, staged: Some((temporary, path, replace)) })
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn finish(self) -> Result<()> {
        close(self.file).in_file(&self.label)?;
        let persisted = match self.staged {
            Some((temporary, path, true)) => temporary.persist(path),
            Some((temporary, path, false)) => temporary.persist_noclobber(path),
            None => Ok(()),
        };
        persisted.map_err(io::Error::from).in_file(&self.label)
    }
}

/// Writes a small file in one step.
pub fn write_file(path: &Path, bytes: &[u8], replace: bool) -> Result<()> {
    let mut file = OutputFile::create(path, replace)?;
    file.write_all(bytes).in_file(file.label())?;
    file.finish()
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// What a kind of output folder holds.
#[derive(Clone, Copy)]
pub struct FolderKind {
    pub name: &'static str,
    /// Whether such a folder can hold the entry of this name and path. No other is ever removed.
    pub owns: fn(&str, &Path) -> bool,
}

/// A folder being written. Unless it is finished or kept, dropping it brings back what was there.
pub struct Folder {
    path: PathBuf,
    kind: FolderKind,
    created: bool,
    undo: bool,
    _lock: File,
}

/// Where the output being replaced waits until the new one is whole.
const REPLACED: &str = ".replaced";

impl Folder {
    /// Takes a folder that is new or empty, or with `replace`, one that holds output of this kind.
    pub fn claim(path: &Path, kind: FolderKind, replace: bool) -> Result<Self> {
        let mut folder = Self::reopen(path, kind)?;
        let entries = folder.entries().in_file(path.display())?;
        if let Some(other) = entries.iter().find(|name| !(kind.owns)(name, &path.join(name))) {
            let why = format!(
                "the folder already exists and holds {other}, which is no part of {}",
                kind.name
            );
            return refuse(path, &why);
        }
        if !replace && !entries.is_empty() {
            return refuse(path, EXISTS);
        }
        folder.set_aside(&entries).in_file(path.display())?;
        folder.undo = true;
        Ok(folder)
    }

    /// Takes a folder as it is, and leaves it so if the run fails.
    pub fn reopen(path: &Path, kind: FolderKind) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            return refuse(
                path,
                &format!("a file already exists here, but {} is a folder", kind.name),
            );
        }
        let created = !path.exists();
        let lock =
            fs::create_dir_all(path).and_then(|()| File::open(path)).in_file(path.display())?;
        // Some cluster file systems have no locks; they go without this guard.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return refuse(path, "another run is writing here");
        }
        Ok(Self { path: path.into(), kind, created, undo: false, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the unfinished content for a later run, unless there is a whole output to bring back.
    pub fn keep(&mut self) {
        self.undo &= self.path.join(REPLACED).exists();
    }

    pub fn finish(mut self) -> Result<()> {
        self.undo = false;
        let litter = |name: &&String| *name == REPLACED || name.starts_with(TEMPORARY);
        let names = self.names().in_file(self.path.display())?;
        names
            .iter()
            .filter(litter)
            .try_for_each(|name| self.remove(name))
            .in_file(self.path.display())
    }

    fn names(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn entries(&self) -> io::Result<Vec<String>> {
        let mut names = self.names()?;
        names.retain(|name| name != REPLACED && !name.starts_with(TEMPORARY));
        Ok(names)
    }

    fn set_aside(&self, entries: &[String]) -> io::Result<()> {
        let replaced = self.path.join(REPLACED);
        // An unfinished run has already set the last whole output aside.
        if replaced.exists() {
            return entries.iter().try_for_each(|name| self.remove(name));
        }
        if !entries.is_empty() {
            fs::create_dir(&replaced)?;
        }
        entries.iter().try_for_each(|name| fs::rename(self.path.join(name), replaced.join(name)))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    }

    fn restore(&self) -> io::Result<()> {
        for name in
            self.entries()?.iter().filter(|name| (self.kind.owns)(name, &self.path.join(name)))
        {
            self.remove(name)?;
        }
        let replaced = self.path.join(REPLACED);
        if replaced.exists() {
            for entry in fs::read_dir(&replaced)? {
                let name = entry?.file_name();
                fs::rename(replaced.join(&name), self.path.join(name))?;
            }
            fs::remove_dir(replaced)?;
        }
        if self.created { fs::remove_dir(&self.path) } else { Ok(()) }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.undo {
            // The failure that led here is the one to report.
            let _ = self.restore();
        }
    }
}

pub fn save_tokenizer(model: &Model, path: &Path, replace: bool) -> Result<()> {
    let kind = FolderKind { name: "a tokenizer", owns: |name, _| TOKENIZER_FILES.contains(&name) };
    let folder = Folder::claim(path, kind, replace)?;
    model.write(folder.path())?;
    folder.finish()
}
