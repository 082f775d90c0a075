//! Reading one column, through memory maps.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, cast_slice};
use memmap2::Mmap;

use super::manifest::{Column, ColumnName};
use super::npy::{self, HEADER_BYTES};
use crate::error::{Error, InFile, Result};

pub struct Mapped {
    shards: Vec<(PathBuf, Mmap)>,
    column: Column,
    shard_rows: u64,
    pub rows: u64,
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("{}: the store is damaged ({cause})", path.display()))
}

impl Mapped {
    /// Unless the store is `finished`, headers are not checked, and the last file may hold more.
    pub fn open(
        folder: &Path,
        name: ColumnName,
        column: &Column,
        shard_rows: u64,
        finished: bool,
    ) -> Result<Self> {
        let mut shards = Vec::new();
        for (index, shard) in column.shards.iter().enumerate() {
            let (path, last) = (folder.join(name.file(index)), index + 1 == column.shards.len());
            if shard.file != name.file(index)
                || shard_rows == 0
                || shard.rows > shard_rows
                || (!last && shard.rows < shard_rows)
            {
                return Err(damaged(&path, "the manifest lists it wrongly"));
            }
            let file = File::open(&path).in_file(path.display())?;
            // SAFETY: motiftok never changes the files of a finished store, and holds the lock of an
            // unfinished one. No value read from the map is trusted to be in range.
            #[allow(unsafe_code)]
            let map = unsafe { Mmap::map(&file) }.in_file(path.display())?;
            let size = HEADER_BYTES as u128 + u128::from(shard.rows) * column.row_bytes() as u128;
            if (map.len() as u128) < size || (finished && map.len() as u128 > size) {
                return Err(damaged(
                    &path,
                    format!("the file has {} bytes, not {size}", map.len()),
                ));
            }
            if finished
                && map[..HEADER_BYTES] != npy::header(column.dtype, shard.rows, column.width)
            {
                return Err(damaged(&path, "its header does not match the manifest"));
            }
            shards.push((path, map));
        }
        Ok(Self { shards, column: column.clone(), shard_rows, rows: column.rows() })
    }

    fn values(&self, shard: usize) -> &[u8] {
        &self.shards[shard].1[HEADER_BYTES..]
            [..self.column.shards[shard].rows as usize * self.column.row_bytes()]
    }

    pub fn row_bytes(&self) -> usize {
        self.column.row_bytes()
    }

    pub fn verify(&self) -> Result<()> {
        let wrong =
            |&shard: &usize| crc32fast::hash(self.values(shard)) != self.column.shards[shard].crc32;
        match (0..self.shards.len()).find(wrong) {
            Some(shard) => Err(damaged(&self.shards[shard].0, "its checksum does not match")),
            None => Ok(()),
        }
    }

    /// Some rows, if the column has them all. `T` is the type of a row.
    pub fn get<T: Pod>(&self, rows: Range<u64>) -> Option<Cow<'_, [T]>> {
        if rows.start > rows.end || rows.end > self.rows {
            return None;
        }
        let (mut all, mut at) = (Cow::Borrowed(&[][..]), rows.start);
        while at < rows.end {
            let shard = &cast_slice::<_, T>(self.values((at / self.shard_rows) as usize))
                [(at % self.shard_rows) as usize..];
            let part = &shard[..shard.len().min((rows.end - at) as usize)];
            match at == rows.start {
                true => all = Cow::Borrowed(part),
                false => all.to_mut().extend(part),
            }
            at += part.len() as u64;
        }
        Some(all)
    }
}
