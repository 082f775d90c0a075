//! Writing one file of a column. Files are cut by rows, so their bytes do not depend on the batches.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crc32fast::Hasher;

use super::manifest::{ColumnFile, StoredColumn};
use super::npy::{self, Dtype, HEADER_BYTES};
use crate::disk::close;
use crate::error::{InFile, Result};

pub struct ColumnFileWriter {
    /// What the file holds so far.
    pub shard: ColumnFile,
    /// The time that writing it has taken.
    pub took: Duration,
    path: PathBuf,
    dtype: Dtype,
    width: usize,
    /// Opened at its first use. Until it is finished its header is zeros, which NumPy refuses.
    file: Option<File>,
}

impl ColumnFileWriter {
    /// Goes on from the end of `shard`, which may be empty. This does not touch the file.
    pub fn new(folder: &Path, column: &StoredColumn, shard: ColumnFile) -> Self {
        Self {
            path: folder.join(&shard.file),
            shard,
            took: Duration::ZERO,
            dtype: column.dtype,
            width: column.width,
            file: None,
        }
    }

    /// Makes the file, or drops what it holds past the shard's rows.
    pub fn open(&mut self) -> Result<&File> {
        let file = self.take_file().in_file(self.path.display())?;
        Ok(self.file.insert(file))
    }

    /// Appends whole rows.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let began = Instant::now();
        let end = self.size();
        self.open()?.write_all_at(bytes, end).in_file(self.path.display())?;
        let mut crc = Hasher::new_with_initial(self.shard.crc32);
        crc.update(bytes);
        self.shard.crc32 = crc.finalize();
        self.shard.rows += bytes.len() as u64 / self.row_bytes();
        self.took += began.elapsed();
        Ok(())
    }

    /// Writes the header, and closes the file.
    pub fn finish(&mut self) -> Result<()> {
        let header = npy::header(self.dtype, self.shard.rows, self.width);
        let finished = self.take_file().and_then(|file| {
            file.write_all_at(&header, 0)?;
            close(file)
        });
        finished.in_file(self.path.display())
    }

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
        HEADER_BYTES as u64 + self.shard.rows * self.row_bytes()
    }
}
