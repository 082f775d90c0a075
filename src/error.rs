//! The one error type. Every message names its cause, and its place where there is one.

use std::fmt::Display;
use std::io;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{path}: {source}")]
    #[non_exhaustive]
    Io {
        /// The file, or the standard stream.
        path: String,
        /// What the system reported.
        source: io::Error,
    },
    /// Sequences or motifs are malformed, or past a limit.
    #[error("{0}")]
    Input(String),
    /// A setting is out of range, or contradicts another.
    #[error("{0}")]
    Setting(String),
    /// A saved tokenizer or a store is damaged, unfinished or from a later release.
    #[error("{0}")]
    Damaged(String),
    /// The chosen engine cannot run here, or failed while running.
    #[error("{0}")]
    Device(String),
    /// The user stopped the work.
    #[error("interrupted")]
    Interrupted,
}

/// A result with motiftok's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn at_line(file: impl Display, line: u64, cause: impl Display) -> Self {
        Self::Input(format!("{file}, line {line}: {cause}"))
    }
}

/// Names the file that an I/O result is about.
pub(crate) trait InFile<T> {
    fn in_file(self, path: impl Display) -> Result<T>;
}

impl<T> InFile<T> for io::Result<T> {
    fn in_file(self, path: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_string(), source })
    }
}
