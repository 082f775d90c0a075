//! What an output may replace. This is the one rule, for every command and for Python:
//!
//! - An input is never replaced, nor a folder that holds one.
//! - A folder is replaced or resumed only if we can show that we wrote all that is in it. A file's
//!   name alone shows nothing: the proof is its content, or a file of ours that lists it.
//! - Any other file is replaced only if the user named that very file, and asked for it.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, InFile, Result};
use crate::message::{Message, Switch, message};

/// A file that is not whole yet has a name of six random letters between these.
pub(super) const PARTIAL_PREFIX: &str = ".motiftok-";
pub(super) const PARTIAL_SUFFIX: &str = ".partial";
/// Where the content of a folder that is being replaced waits until the new output is whole.
pub(super) const REPLACED: &str = ".replaced";

/// The error for an output that may not be written at `path`.
pub fn refuse<T>(path: &Path, why: impl Into<Message>) -> Result<T> {
    Err(io::Error::new(ErrorKind::AlreadyExists, why.into())).in_file(path.display())
}

pub(super) fn refuse_existing<T>(path: &Path) -> Result<T> {
    refuse(path, message!("the output already exists; {} replaces it", Switch("force")))
}

/// Whether a name is that of a temporary file, or of the folder of replaced content. These can be
/// in any kind of folder, so [`FolderKind::first_foreign`] checks them, and `foreign` need not.
pub fn is_bookkeeping(name: &str) -> bool {
    name == REPLACED || is_partial(name)
}

pub(super) fn is_partial(name: &str) -> bool {
    let random =
        name.strip_prefix(PARTIAL_PREFIX).and_then(|rest| rest.strip_suffix(PARTIAL_SUFFIX));
    random.is_some_and(|random| random.len() == 6)
}

/// A kind of output folder.
#[derive(Clone, Copy)]
pub struct FolderKind {
    pub name: &'static str,
    /// Finds the first path in such a folder, at any depth, that we cannot show that we wrote.
    pub foreign: fn(&Path) -> io::Result<Option<PathBuf>>,
    /// The names of the files, at any depth, whose content shows that we wrote the others. They are
    /// removed last, in this order, so that what a killed run leaves can still be shown to be ours.
    pub proofs: &'static [&'static str],
}

impl FolderKind {
    /// Refuses a path that holds anything but an output of this kind, finished or not.
    pub fn check(&self, path: &Path) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        if !path.is_dir() {
            let why = format!("a file already exists here, but {} is a folder", self.name);
            return refuse(path, &why);
        }
        let Some(foreign) = self.first_foreign(path).in_file(path.display())? else {
            return Ok(());
        };
        let why = format!(
            "the folder already exists and holds {}, which motiftok cannot show that it wrote as part \
             of {}; move that away, or choose another output",
            foreign.strip_prefix(path).unwrap_or(&foreign).display(),
            self.name
        );
        refuse(path, &why)
    }

    /// Like `foreign`, but it also checks temporary files, and what an unfinished run has set
    /// aside.
    pub fn first_foreign(&self, folder: &Path) -> io::Result<Option<PathBuf>> {
        if let Some(foreign) = (self.foreign)(folder)? {
            return Ok(Some(foreign));
        }
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name();
            let foreign = match entry.file_type()? {
                kind if name == REPLACED && kind.is_dir() => self.first_foreign(&entry.path())?,
                kind if name != REPLACED && kind.is_file() => None,
                _ => is_bookkeeping(&name.to_string_lossy()).then(|| entry.path()),
            };
            if foreign.is_some() {
                return Ok(foreign);
            }
        }
        Ok(None)
    }
}

/// An entry of an output folder. A symbolic link counts as neither a file nor a folder, because we
/// never write one.
pub struct FolderEntry {
    pub name: String,
    pub path: PathBuf,
    pub is_file: bool,
    pub is_folder: bool,
}

impl FolderEntry {
    /// The entries of a folder in the order of their names, except those that pass
    /// [`is_bookkeeping`].
    pub fn all_in(folder: &Path) -> io::Result<Vec<Self>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let kind = entry.file_type()?;
            entries.push(Self {
                name: entry.file_name().to_string_lossy().into_owned(),
                path: entry.path(),
                is_file: kind.is_file(),
                is_folder: kind.is_dir(),
            });
        }
        entries.retain(|entry| !is_bookkeeping(&entry.name));
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// The first entry of a folder that is no file, or that does not pass `is_ours`.
    pub fn first_foreign(
        folder: &Path,
        is_ours: impl Fn(&Self) -> bool,
    ) -> io::Result<Option<PathBuf>> {
        let mut entries = Self::all_in(folder)?.into_iter();
        Ok(entries.find(|entry| !entry.is_file || !is_ours(entry)).map(|entry| entry.path))
    }
}

/// Up to `count` bytes from the start of a file. There are none if it cannot be read.
pub fn first_bytes(path: &Path, count: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(count as u64).read_to_end(&mut bytes));
    }
    bytes
}

/// Refuses an output that would replace or change an input, under any of its names. In both, `-` is a
/// standard stream.
pub fn protect_inputs(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let resolve = |path: &Path, stream: &str| {
        let path = if path == Path::new("-") { Path::new(stream) } else { path };
        path.canonicalize().ok().filter(|path| path.is_file() || path.is_dir())
    };
    let identity =
        |path: &Path| path.metadata().ok().map(|found: Metadata| (found.dev(), found.ino()));
    let holds = |outer: &Path, inner: &Path| {
        let outer = identity(outer);
        outer.is_some() && inner.ancestors().any(|folder| identity(folder) == outer)
    };
    let Some(existing) = resolve(output, "/dev/stdout") else { return Ok(()) };
    // The shell may send standard output into an input folder, and that replaces nothing there.
    let named = output != Path::new("-");
    for input in inputs {
        let Some(found) = resolve(input, "/dev/stdin") else { continue };
        let relation =
            if identity(&found) == identity(&existing) || (named && holds(&found, &existing)) {
                "is the input, or part of it"
            } else if holds(&existing, &found) {
                "holds the input"
            } else {
                continue;
            };
        return Err(Error::input(format!(
            "{}: the output already exists, and {relation} ({})",
            output.display(),
            input.display()
        )));
    }
    Ok(())
}
