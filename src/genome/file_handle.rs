//! A file that is read at any offset. A run may have more such files than a process may keep open,
//! so some are opened again for each read.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone)]
pub enum FileHandle {
    Open(Arc<File>),
    /// Opened for each read.
    Closed(PathBuf),
}

impl FileHandle {
    pub fn new(file: File, path: &Path, keep_open: bool) -> Self {
        if keep_open { Self::Open(file.into()) } else { Self::Closed(path.into()) }
    }

    /// Up to `length` bytes from an `offset`, cut short where a file of `file_size` bytes ends.
    pub fn read_up_to(&self, file_size: u64, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(file_size.saturating_sub(offset) as usize)];
        self.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Open(file) => file.read_exact_at(buffer, offset),
            Self::Closed(path) => File::open(path)?.read_exact_at(buffer, offset),
        }
    }
}
