//! From plain and compressed files to their bytes. Every input, compressed or not, is opened by
//! [`open`].

pub mod bgzf;
mod bytes;
pub mod gzip;
mod pipe;
pub mod text;

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use self::bytes::{Bytes, GZIP_MAGIC, PORTION, Portion};
use crate::error::{InFile, Result, refuse};

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Refuses inputs that name standard input twice.
pub fn check_one_stdin<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    if paths.into_iter().filter(|path| is_stdin(path)).count() > 1 {
        return refuse("standard input ('-') can be read only once");
    }
    Ok(())
}

/// Finds a missing file or folder among some inputs, without opening any.
pub fn check_exist(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<()> {
    for path in paths.into_iter().filter(|path| !is_stdin(path.as_ref())) {
        path.as_ref().metadata().in_file(path.as_ref().display())?;
    }
    Ok(())
}

/// What messages call an input.
pub fn label(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// Opens a plain, gzip, bgzip or zstd file, or `-` for standard input. The number of bytes read
/// from it is added to `taken`, to show progress. Ordinary gzip is inflated on up to this many
/// `threads`.
pub fn open(path: &Path, taken: Arc<AtomicU64>, threads: usize) -> Result<Bytes> {
    let open = || {
        if is_stdin(path) {
            let file = io::stdin().as_fd().try_clone_to_owned()?.into();
            return Bytes::new(file, None, taken, threads);
        }
        let file = pipe::open(path)?;
        let metadata = file.metadata()?;
        Bytes::new(file, metadata.is_file().then_some(metadata.len()), taken, threads)
    };
    open().in_file(label(path))
}
