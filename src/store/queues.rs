//! Bytes on their way to a store's files.
//!
//! Writes to one file do not scale: the system takes them one at a time. So each file has a queue.
//! In its turn a worker only *places* its parcel's pieces in those queues. Afterwards it writes the
//! queues that nobody else is writing, and leaves the others to whoever is. No worker waits for a
//! file. While one file's queue is being written, later rows fill that of the next, which another
//! worker can write at the same time.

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

/// Workers wait once the queues hold this many bytes for each. It is more than a file of ids.
const ROOM_PER_WORKER: usize = 8 << 20;

/// A file's column, and its number there.
type FileKey = (ColumnName, usize);

/// The rows of one write, in all columns.
struct Parcel {
    bytes: Option<Arc<Vec<u8>>>,
    unwritten_pieces: usize,
    /// What each file held once this parcel's piece was in it.
    shards: Vec<(FileKey, ColumnFile)>,
    totals: Totals,
}

/// The part of a parcel that goes to one file.
struct Fragment {
    parcel: u64,
    bytes: Arc<Vec<u8>>,
    span: Range<usize>,
}

struct Queue {
    pieces: VecDeque<Fragment>,
    /// Absent while a worker is writing with it.
    writer: Option<ColumnFileWriter>,
}

struct QueueState {
    /// Of the files that are not full yet.
    queues: BTreeMap<FileKey, Queue>,
    /// The rows that each column has places for.
    placed: BTreeMap<ColumnName, u64>,
    /// From the oldest that is not whole on disk, and that one's number.
    parcels: VecDeque<Parcel>,
    first_parcel: u64,
    /// The store as of the last parcel before those.
    written: Checkpoint,
    queued_bytes: usize,
    spare_buffers: Vec<Vec<u8>>,
    slowest_file: Duration,
    failed: bool,
}

pub struct WriteQueues {
    folder: PathBuf,
    shard_rows: u64,
    state: Mutex<QueueState>,
    room_made: Condvar,
}

impl WriteQueues {
    /// Goes on from `written`, whose columns may be empty.
    pub fn open(folder: &Path, mut written: Checkpoint) -> Result<Self> {
        let shard_rows = written.manifest.shard_rows;
        let mut queues = BTreeMap::new();
        let mut placed = BTreeMap::new();
        for (&name, column) in &mut written.manifest.columns {
            if column.shards.is_empty() {
                column.shards.push(ColumnFile::empty(name, 0));
            }
            let last = column.shards.len() - 1;
            // A header is written last, and no checksum covers it, so a power cut can take it unseen.
            for full in &column.shards[..last] {
                ColumnFileWriter::new(folder, column, full.clone()).finish()?;
            }
            let mut writer = ColumnFileWriter::new(folder, column, column.shards[last].clone());
            if writer.shard.rows == shard_rows {
                writer.finish()?;
            } else {
                writer.open()?;
                queues
                    .insert((name, last), Queue { pieces: VecDeque::new(), writer: Some(writer) });
            }
            placed.insert(name, column.rows());
        }
        let state = QueueState {
            queues,
            placed,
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
            shard_rows,
            state: state.into(),
            room_made: Condvar::new(),
        })
    }

    /// Queues `buffer`, and leaves a spare one in its place. It holds whole rows of the `columns`, end
    /// to end, with so many bytes of each. `totals` include these rows.
    pub fn place(&self, buffer: &mut Vec<u8>, columns: &[(ColumnName, usize)], totals: Totals) {
        let state = &mut *lock(&self.state);
        let spare = state.spare_buffers.pop().unwrap_or_default();
        let bytes = Arc::new(std::mem::replace(buffer, spare));
        let parcel = state.first_parcel + state.parcels.len() as u64;
        let mut pieces = 0;
        let mut at = 0;
        for &(name, size) in columns.iter().filter(|(_, size)| *size > 0) {
            let column = &state.written.manifest.columns[&name];
            let placed = state.placed.entry(name).or_default();
            let end = at + size;
            while at < end {
                let index = (*placed / self.shard_rows) as usize;
                let room = self.shard_rows - *placed % self.shard_rows;
                let rows = room.min(((end - at) / column.row_bytes()) as u64);
                let span = at..at + rows as usize * column.row_bytes();
                let queue = state.queues.entry((name, index)).or_insert_with(|| Queue {
                    pieces: VecDeque::new(),
                    writer: Some(ColumnFileWriter::new(
                        &self.folder,
                        column,
                        ColumnFile::empty(name, index),
                    )),
                });
                at = span.end;
                queue.pieces.push_back(Fragment { parcel, bytes: bytes.clone(), span });
                *placed += rows;
                pieces += 1;
            }
        }
        state.queued_bytes += bytes.capacity();
        state.parcels.push_back(Parcel {
            bytes: Some(bytes),
            unwritten_pieces: pieces,
            shards: Vec::new(),
            totals,
        });
        state.release_if_written(parcel);
    }

    /// Writes all that is queued for files that nobody else is writing.
    pub fn write_queued(&self) -> Result<()> {
        let mut state = lock(&self.state);
        while let Some((key, piece, mut writer)) = state.take_work() {
            drop(state);
            let mut outcome = writer.append(&piece.bytes[piece.span]);
            let full = writer.shard.rows == self.shard_rows;
            if full {
                outcome = writer.finish();
            }
            drop(piece.bytes);

            state = lock(&self.state);
            self.room_made.notify_all();
            state.failed |= outcome.is_err();
            outcome?;
            state.slowest_file = state.slowest_file.max(writer.took);
            state.record(piece.parcel, key, writer.shard.clone());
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

    /// Finishes the last file of each column. All that was placed must have been written.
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
    /// The oldest piece whose file is free, with that file's writer.
    fn take_work(&mut self) -> Option<(FileKey, Fragment, ColumnFileWriter)> {
        if self.failed {
            return None;
        }
        let free = self.queues.iter_mut().filter(|(_, queue)| queue.writer.is_some());
        let waiting = free.filter(|(_, queue)| !queue.pieces.is_empty());
        let (&key, queue) = waiting.min_by_key(|(_, queue)| queue.pieces[0].parcel)?;
        Some((key, queue.pieces.pop_front()?, queue.writer.take()?))
    }

    /// Notes that a piece of a parcel is in its file, which now holds `shard`.
    fn record(&mut self, number: u64, key: FileKey, shard: ColumnFile) {
        let parcel = &mut self.parcels[(number - self.first_parcel) as usize];
        parcel.shards.push((key, shard));
        parcel.unwritten_pieces -= 1;
        self.release_if_written(number);
    }

    /// Takes back a parcel's buffer, and counts the parcel as written once all before it are.
    fn release_if_written(&mut self, number: u64) {
        let parcel = &mut self.parcels[(number - self.first_parcel) as usize];
        if let Some(bytes) = parcel.bytes.take_if(|_| parcel.unwritten_pieces == 0) {
            self.queued_bytes -= bytes.capacity();
            self.spare_buffers.extend(Arc::into_inner(bytes));
        }
        while self.parcels.front().is_some_and(|parcel| parcel.unwritten_pieces == 0)
            && let Some(Parcel { mut shards, totals, .. }) = self.parcels.pop_front()
        {
            self.first_parcel += 1;
            self.written.set_totals(totals);
            shards.sort_by_key(|(key, _)| *key);
            for ((name, index), shard) in shards {
                self.written.manifest.columns.entry(name).and_modify(|column| {
                    column.shards.truncate(index);
                    column.shards.push(shard);
                });
            }
        }
    }
}
