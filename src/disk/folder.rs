//! An output folder. A failed run leaves what was there.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::ownership::{
    FolderEntry, FolderKind, REPLACED, is_bookkeeping, is_partial, refuse, refuse_existing,
};
use crate::error::{InFile, Result};
use crate::interrupt;

/// A folder being written. Unless it is finished or kept, dropping it brings back what was there.
pub struct Folder {
    path: PathBuf,
    kind: FolderKind,
    /// Whether this run made the folder.
    created: bool,
    restore_on_drop: bool,
    /// Keeps other runs out of the folder.
    _lock: File,
}

impl Folder {
    /// Takes a folder that is new or empty, or with `replace`, one that holds output of this kind.
    pub fn claim(path: &Path, kind: FolderKind, replace: bool) -> Result<Self> {
        let mut folder = Self::reopen(path, kind)?;
        let entries = FolderEntry::all_in(path).in_file(path.display())?;
        if !replace && (!entries.is_empty() || path.join(REPLACED).exists()) {
            return refuse_existing(path);
        }
        folder.set_aside(&entries).in_file(path.display())?;
        folder.restore_on_drop = true;
        Ok(folder)
    }

    /// Refuses a path at which [`claim`](Self::claim) would fail. It changes nothing.
    pub fn check(path: &Path, kind: FolderKind, replace: bool) -> Result<()> {
        kind.check(path)?;
        if replace
            || !path.exists()
            || FolderEntry::all_in(path).in_file(path.display())?.is_empty()
        {
            return Ok(());
        }
        // If another run is writing there, that is the better reason to give.
        Self::reopen(path, kind)?;
        refuse_existing(path)
    }

    /// Takes a folder of this kind as it is, and leaves it so if the run fails.
    pub fn reopen(path: &Path, kind: FolderKind) -> Result<Self> {
        let created = !path.exists();
        if created {
            fs::create_dir_all(path).in_file(path.display())?;
        } else if !path.is_dir() {
            kind.check(path)?;
        }
        let lock = File::open(path).in_file(path.display())?;
        // Some cluster file systems have no locks; they go without this guard.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return refuse(path, "another run is writing here");
        }
        kind.check(path)?;
        Ok(Self { path: path.into(), kind, created, restore_on_drop: false, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the unfinished content for a later run, unless there is a whole output to bring back.
    pub fn keep(&mut self) {
        self.restore_on_drop &= self.path.join(REPLACED).exists();
    }

    /// Makes the new content final, and removes the output that it replaces.
    pub fn finish(mut self) -> Result<()> {
        self.restore_on_drop = false;
        self.remove_from(&self.path, is_bookkeeping).in_file(self.path.display())
    }

    /// Moves the old content into [`REPLACED`], where it stays until the new output is whole.
    fn set_aside(&self, entries: &[FolderEntry]) -> io::Result<()> {
        let replaced = self.path.join(REPLACED);
        // If an unfinished run has already set the last whole output aside, keep that one, and
        // remove what the unfinished run wrote.
        if replaced.exists() {
            return self.remove_from(&self.path, |name| !is_bookkeeping(name));
        }
        if !entries.is_empty() {
            fs::create_dir(&replaced)?;
        }
        entries.iter().try_for_each(|entry| fs::rename(&entry.path, replaced.join(&entry.name)))
    }

    /// Removes what this run wrote, and brings back what it set aside.
    fn restore(&self) -> io::Result<()> {
        // If somebody has put a file here meanwhile, change nothing, so as not to remove it.
        if (self.kind.foreign)(&self.path)?.is_some() {
            return Ok(());
        }
        self.remove_from(&self.path, |name| !is_bookkeeping(name) || is_partial(name))?;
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

    /// Removes the entries of `folder` whose names pass `is_doomed`, with this kind's proofs last.
    fn remove_from(&self, folder: &Path, is_doomed: fn(&str) -> bool) -> io::Result<()> {
        let mut doomed = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name();
            if is_doomed(&name.to_string_lossy()) {
                // A file that is no proof has `None` here, which sorts first.
                let proof_rank = self.kind.proofs.iter().position(|proof| name == *proof);
                doomed.push((proof_rank, entry.file_type()?.is_dir(), entry.path()));
            }
        }
        doomed.sort();
        for (_, is_folder, path) in doomed {
            if is_folder {
                self.remove_from(&path, |_| true)?;
                fs::remove_dir(path)?;
            } else {
                interrupt::ask_for_time();
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.restore_on_drop {
            // An error here is dropped, because the user needs to see the one that stopped the run.
            let _ = self.restore();
        }
    }
}
