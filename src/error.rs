//! The one error type. Every message names its cause, and its place where there is one.

use std::fmt::Display;
use std::io;

use crate::message::{Message, message};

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
    Input(Message),
    /// A setting is out of range, or contradicts another.
    #[error("{0}")]
    Setting(Message),
    /// A saved tokenizer or a store is damaged, unfinished or from a later release.
    #[error("{0}")]
    Damaged(Message),
    /// The chosen engine cannot run here, or failed while running.
    #[error("{0}")]
    Device(String),
    /// A GPU ran out of memory.
    #[error("{0}")]
    DeviceFull(String),
    /// The user stopped the work.
    #[error("interrupted")]
    Interrupted,
}

/// A result with motiftok's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn input(why: impl Into<Message>) -> Self {
        Self::Input(why.into())
    }

    pub(crate) fn setting(why: impl Into<Message>) -> Self {
        Self::Setting(why.into())
    }

    pub(crate) fn damaged(why: impl Into<Message>) -> Self {
        Self::Damaged(why.into())
    }

    pub(crate) fn at_line(file: impl Display, line: u64, cause: impl Into<Message>) -> Self {
        Self::Input(message!("{}, line {}: {}", &file, &line, cause))
    }

    /// Its text, for an edge to spell.
    pub(crate) fn message(&self) -> Message {
        match self {
            Self::Input(why) | Self::Setting(why) | Self::Damaged(why) => why.clone(),
            Self::Io { path, source } => {
                let why = source.get_ref().and_then(|why| why.downcast_ref::<Message>());
                message!("{}: {}", path, why.cloned().unwrap_or_else(|| source.into()))
            }
            other => other.into(),
        }
    }
}

/// Fails because of a setting.
pub(crate) fn refuse<T>(why: impl Into<Message>) -> Result<T> {
    Err(Error::setting(why))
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
