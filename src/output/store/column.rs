//! Writing one column. Shards are cut by rows, so their bytes do not depend on the batches.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crc32fast::Hasher;

use super::manifest::{Column, ColumnName, Shard};
use super::npy::{self, HEADER_BYTES};
use crate::error::{InFile, Result};
use crate::output::destination::close;

pub struct ColumnWriter {
    name: ColumnName,
    pub column: Column,
    shard_rows: u64,
    /// The last shard. Until it is closed its header is zeros, which NumPy refuses.
    path: PathBuf,
    file: File,
}

impl ColumnWriter {
    /// Goes on from the end of `column`, which may be empty, and drops what a shard holds past that.
    pub fn open(
        folder: &Path,
        name: ColumnName,
        mut column: Column,
        shard_rows: u64,
    ) -> Result<Self> {
        if column.shards.is_empty() {
            column.shards.push(Shard { file: name.file(0), rows: 0, crc32: 0 });
        }
        let last = column.shards.len() - 1;
        let path = folder.join(name.file(last));
        let file = open_shard(&path, column.shards[last].rows * column.row_bytes() as u64)?;
        Ok(Self { name, column, shard_rows, path, file })
    }

    /// Appends whole rows. A caller that has their `crc` saves computing it here.
    pub fn append(&mut self, mut bytes: &[u8], crc: Option<&Hasher>) -> Result<()> {
        let (row_bytes, given) = (self.column.row_bytes() as u64, bytes.len());
        while !bytes.is_empty() {
            if self.last_shard().rows == self.shard_rows {
                self.next_shard()?;
            }
            let rows = self.last_shard().rows;
            let room = (self.shard_rows - rows).saturating_mul(row_bytes);
            let (now, later) = bytes.split_at(room.min(bytes.len() as u64) as usize);
            let at = HEADER_BYTES as u64 + rows * row_bytes;
            self.file.write_all_at(now, at).in_file(self.path.display())?;

            let shard = self.last_shard();
            let mut total = Hasher::new_with_initial(shard.crc32);
            match crc {
                Some(crc) if now.len() == given => total.combine(crc),
                _ => total.update(now),
            }
            (shard.rows, shard.crc32) = (rows + now.len() as u64 / row_bytes, total.finalize());
            bytes = later;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(ColumnName, Column)> {
        self.write_header()?;
        close(self.file).in_file(self.path.display())?;
        Ok((self.name, self.column))
    }

    fn last_shard(&mut self) -> &mut Shard {
        self.column.shards.last_mut().expect("a column has a shard")
    }

    fn write_header(&mut self) -> Result<()> {
        let rows = self.last_shard().rows;
        let header = npy::header(self.column.dtype, rows, self.column.width);
        self.file.write_all_at(&header, 0).in_file(self.path.display())
    }

    fn next_shard(&mut self) -> Result<()> {
        self.write_header()?;
        let name = self.name.file(self.column.shards.len());
        let path = self.path.with_file_name(&name);
        let full = std::mem::replace(&mut self.file, open_shard(&path, 0)?);
        close(full).in_file(self.path.display())?;
        self.path = path;
        self.column.shards.push(Shard { file: name, rows: 0, crc32: 0 });
        Ok(())
    }
}

fn open_shard(path: &Path, kept_bytes: u64) -> Result<File> {
    let file = File::options().write(true).create(true).truncate(false).open(path);
    let file = file.and_then(|file| file.set_len(HEADER_BYTES as u64 + kept_bytes).map(|()| file));
    file.in_file(path.display())
}
