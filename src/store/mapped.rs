//! Reading one column, through memory maps. A file is checked against its checksum at its first use.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::Mmap;

use super::manifest::{ColumnName, StoredColumn};
use super::npy::{self, HEADER_BYTES};
use crate::error::{Error, InFile, Result};
use crate::interrupt;

/// Linux allows a process 65,530 maps, and a genome's store has well over a thousand files. So all
/// open stores together map at most this many files, and any others are opened for each read. In
/// tests the limit is low, so that both ways are used.
const MAX_MAPS: usize = if cfg!(test) { 12 } else { 1 << 15 };
static MAPS: AtomicUsize = AtomicUsize::new(0);

struct MappedFile {
    path: PathBuf,
    map: Option<Mmap>,
    /// Threads that come at once may each check the file. A lock could be held across a fork.
    is_checked: AtomicBool,
}

impl MappedFile {
    fn new(path: PathBuf, file: &File) -> Result<Self> {
        let one_more = |maps| (maps < MAX_MAPS).then_some(maps + 1);
        if MAPS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_err() {
            // The file is opened for each read, and by then the working directory may have changed.
            let path = std::path::absolute(&path).in_file(path.display())?;
            return Ok(Self { path, map: None, is_checked: false.into() });
        }
        // SAFETY: motiftok never changes the files of a finished store, and holds the lock of an
        // unfinished one. No value read from the map is trusted to be in range.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(file) };
        if map.is_err() {
            MAPS.fetch_sub(1, Ordering::Relaxed);
        }
        Ok(Self { map: Some(map.in_file(path.display())?), path, is_checked: false.into() })
    }

    /// Some of the file's values, counted in `T`s.
    fn values<T: Pod>(&self, span: Range<usize>) -> Result<Cow<'_, [T]>> {
        let start = HEADER_BYTES + span.start * size_of::<T>();
        if let Some(map) = &self.map {
            return Ok(cast_slice(&map[start..][..span.len() * size_of::<T>()]).into());
        }
        let mut values = vec![T::zeroed(); span.len()];
        let file = File::open(&self.path);
        let read =
            file.and_then(|file| file.read_exact_at(cast_slice_mut(&mut values), start as u64));
        read.in_file(self.path.display()).map(|()| values.into())
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        if self.map.is_some() {
            MAPS.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// Whether a store's last run completed it.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Finished,
    /// Headers may be missing, and a file may hold more rows than the checkpoint lists.
    Unfinished,
}

pub struct MappedColumn {
    files: Vec<MappedFile>,
    column: StoredColumn,
    rows_per_file: u64,
    pub rows: u64,
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::damaged(format!("{}: the store is damaged ({cause})", path.display()))
}

impl MappedColumn {
    /// Maps the files of a column, after checking their sizes and, in a finished store, their
    /// headers.
    pub fn open(
        folder: &Path,
        name: ColumnName,
        column: &StoredColumn,
        rows_per_file: u64,
        progress: Progress,
    ) -> Result<Self> {
        let finished = progress == Progress::Finished;
        let mut files = Vec::new();
        for (index, listed) in column.files.iter().enumerate() {
            let path = folder.join(name.file_name(index));
            let is_last = index + 1 == column.files.len();
            if listed.name != name.file_name(index)
                || rows_per_file == 0
                || listed.rows > rows_per_file
                || (!is_last && listed.rows < rows_per_file)
            {
                return Err(damaged(&path, "the manifest lists it wrongly"));
            }
            let file = File::open(&path).in_file(path.display())?;
            let found = u128::from(file.metadata().in_file(path.display())?.len());
            let size = HEADER_BYTES as u128 + u128::from(listed.rows) * column.row_bytes() as u128;
            if found < size || (finished && found > size) {
                return Err(damaged(&path, format!("the file has {found} bytes, not {size}")));
            }
            let mut header = vec![0; HEADER_BYTES];
            file.read_exact_at(&mut header, 0).in_file(path.display())?;
            if finished && header != npy::header(column.dtype, listed.rows, column.width) {
                return Err(damaged(&path, "its header does not match the manifest"));
            }
            files.push(MappedFile::new(path, &file)?);
        }
        Ok(Self { files, column: column.clone(), rows_per_file, rows: column.rows() })
    }

    fn row_bytes(&self) -> usize {
        self.column.row_bytes()
    }

    pub fn verify(&self) -> Result<()> {
        (0..self.files.len()).try_for_each(|number| {
            interrupt::check()?;
            self.check_file(number)
        })
    }

    fn check_file(&self, number: usize) -> Result<()> {
        let file = &self.files[number];
        let listed = &self.column.files[number];
        let bytes = file.values(0..listed.rows as usize * self.row_bytes())?;
        let is_sound = crc32fast::hash(&bytes) == listed.crc32;
        file.is_checked.store(is_sound, Ordering::Relaxed);
        if is_sound { Ok(()) } else { Err(damaged(&file.path, "its checksum does not match")) }
    }

    /// Appends some rows of a column of ids, widened to 32 bits. Returns `None` if the column lacks
    /// any.
    pub fn append_ids(&self, rows: Range<u64>, ids: &mut Vec<u32>) -> Result<Option<()>> {
        Ok(match self.row_bytes() {
            2 => self
                .get::<u16>(rows)?
                .map(|narrow| ids.extend(narrow.iter().map(|&id| u32::from(id)))),
            _ => self.get::<u32>(rows)?.map(|wide| ids.extend_from_slice(&wide)),
        })
    }

    /// Some rows, if the column has them all. `T` is the type of a row.
    pub fn get<T: Pod>(&self, rows: Range<u64>) -> Result<Option<Cow<'_, [T]>>> {
        if rows.start > rows.end || rows.end > self.rows {
            return Ok(None);
        }
        let mut all = Cow::Borrowed(&[][..]);
        let mut at = rows.start;
        while at < rows.end {
            let first = at % self.rows_per_file;
            let count = (rows.end - at).min(self.rows_per_file - first);
            let number = (at / self.rows_per_file) as usize;
            let file = &self.files[number];
            if !file.is_checked.load(Ordering::Relaxed) {
                self.check_file(number)?;
            }
            let part = file.values(first as usize..(first + count) as usize)?;
            // Rows within one mapped file are borrowed. Only those that span files are copied.
            if at == rows.start {
                all = part;
            } else {
                all.to_mut().extend_from_slice(&part);
            }
            at += count;
        }
        Ok(Some(all))
    }
}
