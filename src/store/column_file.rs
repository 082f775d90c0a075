//! Writing one file of a column. Each holds a fixed number of rows, so the bytes of a store do not
//! depend on the size of the batches.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crc32fast::Hasher;

use super::manifest::{ColumnFile, StoredColumn};
use super::npy::{self, Dtype, HEADER_BYTES};
use crate::disk::{close, start_write_back};
use crate::error::{InFile, Result};

pub struct ColumnFileWriter {
    /// What the file holds so far.
    pub written: ColumnFile,
    /// The time that writing it has taken.
    pub took: Duration,
    path: PathBuf,
    dtype: Dtype,
    width: usize,
    /// Opened at its first use. Until it is finished its header is zeros, which NumPy refuses.
    file: Option<File>,
}

impl ColumnFileWriter {
    /// Goes on from the end of `written`, which may be empty. This does not touch the file.
    pub fn new(folder: &Path, column: &StoredColumn, written: ColumnFile) -> Self {
        Self {
            path: folder.join(&written.name),
            written,
            took: Duration::ZERO,
            dtype: column.dtype,
            width: column.width,
            file: None,
        }
    }

    /// Creates the file, or cuts off what it holds past the rows in `written`.
    pub fn open(&mut self) -> Result<&File> {
        let file = self.take_file().in_file(self.path.display())?;
        Ok(self.file.insert(file))
    }

    /// Appends whole rows.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let began = Instant::now();
        let end = self.size();
        self.open()?.write_all_at(bytes, end).in_file(self.path.display())?;
        let mut crc = Hasher::new_with_initial(self.written.crc32);
        crc.update(bytes);
        self.written.crc32 = crc.finalize();
        self.written.rows += bytes.len() as u64 / self.row_bytes();
        self.took += began.elapsed();
        Ok(())
    }

    /// Writes the header, and closes the file.
    pub fn finish(&mut self) -> Result<()> {
        let header = npy::header(self.dtype, self.written.rows, self.width);
        let finished = self.take_file().and_then(|file| {
            file.write_all_at(&header, 0)?;
            start_write_back(&file);
            close(file)
        });
        finished.in_file(self.path.display())
    }

    /// Takes the open file out of `self`, or else opens it at the size that `written` implies.
    fn take_file(&mut self) -> io::Result<File> {
        if let Some(file) = self.file.take() {
            return Ok(file);
        }
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        file.set_len(self.size())?;
        Ok(file)
    }

    fn row_bytes(&self) -> u64 {
        (self.dtype.bytes() * self.width) as u64
    }

    fn size(&self) -> u64 {
        HEADER_BYTES as u64 + self.written.rows * self.row_bytes()
    }
}
