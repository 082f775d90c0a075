//! Bytes on their way to a store's files.
//!
//! Writes to one file do not scale: the system takes them one at a time. So each file has a queue.
//!
//! The rows that a worker brings in one turn are a *parcel*, and the part of a parcel that goes to
//! one file is a *fragment*. In its turn a worker only adds its fragments to the queues. Afterwards
//! it writes every queue that no other worker is writing, so no worker waits for a file. While one
//! file's queue is being written, later rows fill that of the next, which another worker can write
//! at the same time.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::checkpoint::{Checkpoint, Totals};
use super::column_file::ColumnFileWriter;
use super::manifest::{ColumnFile, ColumnName};
use crate::error::Result;
use crate::threads::lock;

/// Workers wait once the queues hold more than this many bytes for each worker. A whole file of ids
/// fits.
const ROOM_PER_WORKER: usize = 8 << 20;

/// A file's column, and its number there.
type FileKey = (ColumnName, usize);

/// The rows of one write, in all columns.
struct Parcel {
    /// `None` once all the fragments are written, and the buffer has been taken back for reuse.
    bytes: Option<Arc<Vec<u8>>>,
    unwritten_fragments: usize,
    /// What each file held once this parcel's fragment was in it.
    files: Vec<(FileKey, ColumnFile)>,
    /// The store's totals with this parcel in it.
    totals: Totals,
}

/// The part of a parcel that goes to one file.
struct Fragment {
    /// The parcel's number. Parcels are numbered from 0 in the order of their turns.
    parcel: u64,
    bytes: Arc<Vec<u8>>,
    span: Range<usize>,
}

struct Queue {
    fragments: VecDeque<Fragment>,
    /// Absent while a worker is writing with it.
    writer: Option<ColumnFileWriter>,
}

struct QueueState {
    /// A queue for each file that is not full yet.
    queues: BTreeMap<FileKey, Queue>,
    /// For each column, the number of its rows that are written or queued.
    assigned_rows: BTreeMap<ColumnName, u64>,
    /// The oldest parcel that is not whole on disk, and all later ones.
    parcels: VecDeque<Parcel>,
    /// The number of the first of `parcels`.
    first_parcel: u64,
    /// The store as it is with all the parcels before `first_parcel`, and no others.
    written: Checkpoint,
    queued_bytes: usize,
    spare_buffers: Vec<Vec<u8>>,
    slowest_file: Duration,
    failed: bool,
}

pub struct WriteQueues {
    folder: PathBuf,
    rows_per_file: u64,
    state: Mutex<QueueState>,
    room_made: Condvar,
}

impl WriteQueues {
    /// Goes on from `written`, whose columns may be empty.
    pub fn open(folder: &Path, mut written: Checkpoint) -> Result<Self> {
        let rows_per_file = written.manifest.rows_per_file;
        let mut queues = BTreeMap::new();
        let mut assigned_rows = BTreeMap::new();
        for (&name, column) in &mut written.manifest.columns {
            if column.files.is_empty() {
                column.files.push(ColumnFile::empty(name, 0));
            }
            let last = column.files.len() - 1;
            // Write the headers of the full files again. A header is written last and has no
            // checksum, so a power cut could have lost it without the checkpoint's checks noticing.
            for full in &column.files[..last] {
                ColumnFileWriter::new(folder, column, full.clone()).finish()?;
            }
            let mut writer = ColumnFileWriter::new(folder, column, column.files[last].clone());
            if writer.written.rows == rows_per_file {
                writer.finish()?;
            } else {
                writer.open()?;
                queues.insert(
                    (name, last),
                    Queue { fragments: VecDeque::new(), writer: Some(writer) },
                );
            }
            assigned_rows.insert(name, column.rows());
        }
        let state = QueueState {
            queues,
            assigned_rows,
            parcels: VecDeque::new(),
            first_parcel: 0,
            written,
            queued_bytes: 0,
            spare_buffers: Vec::new(),
            slowest_file: Duration::ZERO,
            failed: false,
        };
        Ok(Self {
            folder: folder.into(),
            rows_per_file,
            state: state.into(),
            room_made: Condvar::new(),
        })
    }

    /// Queues the content of `buffer` as a parcel, and swaps in a spare buffer. The content is
    /// whole rows of several columns, end to end, and `columns` gives each one's name and number of
    /// bytes. `totals` must include these rows.
    pub fn enqueue(&self, buffer: &mut Vec<u8>, columns: &[(ColumnName, usize)], totals: Totals) {
        let state = &mut *lock(&self.state);
        let spare = state.spare_buffers.pop().unwrap_or_default();
        let bytes = Arc::new(std::mem::replace(buffer, spare));
        let parcel = state.first_parcel + state.parcels.len() as u64;
        let mut fragments = 0;
        let mut at = 0;
        for &(name, size) in columns.iter().filter(|(_, size)| *size > 0) {
            let column = &state.written.manifest.columns[&name];
            let assigned_rows = state.assigned_rows.entry(name).or_default();
            let end = at + size;
            while at < end {
                let file_number = (*assigned_rows / self.rows_per_file) as usize;
                let room = self.rows_per_file - *assigned_rows % self.rows_per_file;
                let rows = room.min(((end - at) / column.row_bytes()) as u64);
                let span = at..at + rows as usize * column.row_bytes();
                let queue = state.queues.entry((name, file_number)).or_insert_with(|| Queue {
                    fragments: VecDeque::new(),
                    writer: Some(ColumnFileWriter::new(
                        &self.folder,
                        column,
                        ColumnFile::empty(name, file_number),
                    )),
                });
                at = span.end;
                queue.fragments.push_back(Fragment { parcel, bytes: bytes.clone(), span });
                *assigned_rows += rows;
                fragments += 1;
            }
        }
        state.queued_bytes += bytes.capacity();
        state.parcels.push_back(Parcel {
            bytes: Some(bytes),
            unwritten_fragments: fragments,
            files: Vec::new(),
            totals,
        });
        state.release_if_written(parcel);
    }

    /// Writes all that is queued for files that nobody else is writing.
    pub fn write_queued(&self) -> Result<()> {
        let mut state = lock(&self.state);
        while let Some((key, fragment, mut writer)) = state.take_work() {
            drop(state);
            let mut outcome = writer.append(&fragment.bytes[fragment.span]);
            let full = writer.written.rows == self.rows_per_file;
            if full {
                outcome = writer.finish();
            }
            drop(fragment.bytes);

            state = lock(&self.state);
            self.room_made.notify_all();
            state.failed |= outcome.is_err();
            outcome?;
            state.slowest_file = state.slowest_file.max(writer.took);
            state.note_written(fragment.parcel, key, writer.written.clone());
            if full {
                state.queues.remove(&key);
            } else {
                state.queues.entry(key).and_modify(|queue| queue.writer = Some(writer));
            }
        }
        Ok(())
    }

    /// Waits until the queues are short enough for so many `workers`, and returns how long that took.
    pub fn wait_for_room(&self, workers: usize) -> Duration {
        let full = |state: &mut QueueState| {
            !state.failed && state.queued_bytes > workers * ROOM_PER_WORKER
        };
        let mut state = lock(&self.state);
        if !full(&mut state) {
            return Duration::ZERO;
        }
        let began = Instant::now();
        drop(self.room_made.wait_while(state, full).unwrap_or_else(PoisonError::into_inner));
        began.elapsed()
    }

    /// The longest time that the writes to one file have taken.
    pub fn slowest_file(&self) -> Duration {
        self.state().slowest_file
    }

    /// The store as far as it is whole on disk.
    pub fn written(&self) -> Checkpoint {
        self.state().written.clone()
    }

    /// Finishes the last file of each column. All that was queued must have been written.
    pub fn finish(&self) -> Result<Checkpoint> {
        let mut state = self.state();
        assert!(state.parcels.is_empty(), "a store is finished only after all its writes");
        for writer in state.queues.values_mut().filter_map(|queue| queue.writer.as_mut()) {
            writer.finish()?;
        }
        Ok(state.written.clone())
    }

    fn state(&self) -> MutexGuard<'_, QueueState> {
        lock(&self.state)
    }
}

impl QueueState {
    /// The oldest fragment whose file is free, with that file's writer.
    fn take_work(&mut self) -> Option<(FileKey, Fragment, ColumnFileWriter)> {
        if self.failed {
            return None;
        }
        let free = self.queues.iter_mut().filter(|(_, queue)| queue.writer.is_some());
        let waiting = free.filter(|(_, queue)| !queue.fragments.is_empty());
        let (&key, queue) = waiting.min_by_key(|(_, queue)| queue.fragments[0].parcel)?;
        Some((key, queue.fragments.pop_front()?, queue.writer.take()?))
    }

    /// Notes that a fragment of a parcel is in its file, which `file` now describes.
    fn note_written(&mut self, number: u64, key: FileKey, file: ColumnFile) {
        let parcel = &mut self.parcels[(number - self.first_parcel) as usize];
        parcel.files.push((key, file));
        parcel.unwritten_fragments -= 1;
        self.release_if_written(number);
    }

    /// If a parcel is whole on disk, takes back its buffer. Then it moves `written` past the
    /// parcels that are whole on disk with all those before them.
    fn release_if_written(&mut self, number: u64) {
        let parcel = &mut self.parcels[(number - self.first_parcel) as usize];
        if let Some(bytes) = parcel.bytes.take_if(|_| parcel.unwritten_fragments == 0) {
            self.queued_bytes -= bytes.capacity();
            self.spare_buffers.extend(Arc::into_inner(bytes));
        }
        while self.parcels.front().is_some_and(|parcel| parcel.unwritten_fragments == 0)
            && let Some(Parcel { mut files, totals, .. }) = self.parcels.pop_front()
        {
            self.first_parcel += 1;
            self.written.set_totals(totals);
            files.sort_by_key(|(key, _)| *key);
            for ((name, file_number), file) in files {
                self.written.manifest.columns.entry(name).and_modify(|column| {
                    column.files.truncate(file_number);
                    column.files.push(file);
                });
            }
        }
    }
}
