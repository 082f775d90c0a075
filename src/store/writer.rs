//! Writing a store, as the [`Sink`] of a run. A worker takes a batch's tokens through three steps:
//!
//! 1. It renders the ids and the motif columns as bytes, in parallel with the other workers.
//! 2. In its turn, it adds the rows of the sequences, and puts all the bytes in the [`WriteQueues`].
//! 3. After its turn, it writes what is queued to the files, again in parallel.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytemuck::cast_slice;
use serde::Serialize;

use super::STORE_FOLDER;
use super::bases::{self, CasedBases};
use super::checkpoint::Checkpoint;
use super::index::SequenceIndex;
use super::manifest::{
    CHECKPOINT, ColumnName, FORMAT, MANIFEST, Manifest, ShardOf, VERSION, VOCABULARY,
};
use super::npy::Dtype;
use super::queues::WriteQueues;
use super::shifts::ShiftIndex;
use crate::disk::{Folder, sync, write_file, write_synced};
use crate::error::{InFile, Result};
use crate::genome::{Fingerprint, ShiftsByName};
use crate::interrupt;
use crate::run::{Flush, Flushed, IdWidth, Rendered, Renderer, Sink};
use crate::token::{Mode, Model, Tokens, Vocabulary};

#[derive(Clone)]
pub struct StoreOptions {
    /// Whether to keep each motif token's pattern, score and p-value.
    pub details: bool,
    /// The bases to keep beside the tokens. All the sequences must then have one length.
    pub bases: Option<Arc<dyn CasedBases>>,
    /// For a store of haplotypes.
    pub shifts: Option<Arc<dyn ShiftsByName>>,
    pub rows_per_file: u64,
    pub shard_of: Option<ShardOf>,
    /// The fingerprint of the input. Without one, the store cannot be resumed.
    pub input: Option<Arc<Fingerprint>>,
    /// How often the checkpoint is brought up to date, once the fingerprint is known.
    pub checkpoint_interval: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            details: false,
            bases: None,
            shifts: None,
            // This keeps a file of ids within one worker's room in the queues. So the queues can
            // hold a file for each worker, and all the workers can write at once.
            rows_per_file: 1 << 21,
            shard_of: None,
            input: None,
            checkpoint_interval: Duration::from_millis(250),
        }
    }
}

impl StoreOptions {
    /// The checkpoint of a store that holds nothing yet.
    pub(super) fn empty_checkpoint(
        &self,
        tokenizer_hash: String,
        mode: Mode,
        vocabulary: &Vocabulary,
    ) -> Checkpoint {
        let details = ColumnName::DETAILS.into_iter().filter(|_| self.details);
        let of_haplotypes = ColumnName::OF_HAPLOTYPES.into_iter().filter(|_| self.shifts.is_some());
        let names = ColumnName::REQUIRED.into_iter().chain(details).chain(of_haplotypes);
        let mut manifest = Manifest {
            format: FORMAT.into(),
            format_version: VERSION,
            tokenizer_hash,
            mode,
            sequences: 0,
            bases: 0,
            tokens: 0,
            motif_tokens: 0,
            vocabulary_crc32: 0,
            rows_per_file: self.rows_per_file,
            columns: names.map(|name| (name, name.empty(vocabulary.tokens.len()))).collect(),
            shard_of: self.shard_of.clone(),
        };
        manifest.format_version = manifest.least_version();
        Checkpoint { input: None, manifest, last: None }
    }
}

pub struct StoreWriter {
    index: SequenceIndex,
    shared: Arc<SharedWriter>,
    id_width: IdWidth,
    details: bool,
    bases: Option<Arc<dyn CasedBases>>,
    folder: Folder,
}

/// The part of the writer that workers use at the same time, outside their turns.
struct SharedWriter {
    queues: WriteQueues,
    folder: PathBuf,
    input: Option<Arc<Fingerprint>>,
    checkpoint_interval: Duration,
    /// When the last checkpoint was saved. A worker holds this lock while it saves the next one.
    last_saved: Mutex<Instant>,
    failed: AtomicBool,
}

impl StoreWriter {
    pub fn create(path: &Path, model: &Model, options: &StoreOptions) -> Result<Self> {
        let checkpoint =
            options.empty_checkpoint(model.hash(), model.choices.mode, &model.vocabulary);
        Self::open(
            Folder::claim(path, STORE_FOLDER, false)?,
            checkpoint,
            &model.vocabulary,
            options,
        )
    }

    /// Goes on from `checkpoint`. Its number of rows in a file takes precedence over that of
    /// `options`.
    pub(super) fn open(
        folder: Folder,
        mut checkpoint: Checkpoint,
        vocabulary: &Vocabulary,
        options: &StoreOptions,
    ) -> Result<Self> {
        let path = folder.path();
        remove(&path.join(MANIFEST))?;
        remove_later_files(path, &checkpoint.manifest)?;
        let vocabulary = json(vocabulary);
        checkpoint.manifest.vocabulary_crc32 = crc32fast::hash(&vocabulary);
        checkpoint.input = options.input.as_ref().and_then(|input| input.get()).map(String::from);
        // The checkpoint comes first, since it is what shows that the other files are ours.
        write_json(&path.join(CHECKPOINT), &checkpoint)?;
        write_file(&path.join(VOCABULARY), &vocabulary, true)?;
        let shifts =
            options.shifts.clone().map(|all| ShiftIndex::new(all, path, &checkpoint.manifest));
        let index = SequenceIndex::new(checkpoint.totals(), shifts.transpose()?);
        let id_width = match checkpoint.manifest.columns[&ColumnName::Ids].dtype {
            Dtype::Uint16 => IdWidth::U16,
            _ => IdWidth::U32,
        };
        let details = checkpoint.manifest.has_details();
        let shared = SharedWriter {
            queues: WriteQueues::open(path, checkpoint)?,
            folder: path.into(),
            input: options.input.clone(),
            checkpoint_interval: options.checkpoint_interval,
            last_saved: Instant::now().into(),
            failed: AtomicBool::new(false),
        };
        let bases = options.bases.clone();
        Ok(Self { index, shared: shared.into(), id_width, details, bases, folder })
    }

    pub fn finish(mut self) -> Result<Manifest> {
        let before_last_row = self.shared.queues.written();
        match self.write_ending() {
            Ok(manifest) => self.folder.finish().map(|()| manifest),
            Err(error) => {
                // The disk may be full. All the tokens are made by now, so keep them for
                // `--resume`.
                self.keep_at(before_last_row);
                Err(error)
            }
        }
    }

    /// In a store of haplotypes: the tokens from here on have these shifts.
    pub(super) fn take_shifts_from(&mut self, source: Option<Arc<dyn ShiftsByName>>) {
        if let (Some(index), Some(source)) = (&mut self.index.shifts, source) {
            index.source = source;
        }
    }

    /// Whether a write to the store's files has failed.
    pub(super) fn has_failed(&self) -> bool {
        self.shared.failed.load(Ordering::Relaxed)
    }

    /// Leaves the unfinished store behind, if a later run can go on with it.
    pub(super) fn keep(mut self) {
        self.keep_at(self.shared.queues.written());
    }

    /// Saves this checkpoint, and leaves the folder in place. It does neither without a
    /// fingerprint.
    fn keep_at(&mut self, checkpoint: Checkpoint) {
        if let Some(input) = &self.shared.input {
            input.wait();
            // If saving fails too, the previous checkpoint is still valid.
            let _ = self.shared.save_checkpoint(checkpoint);
            self.folder.keep();
        }
    }

    /// Writes the last sequence's row, the files' headers and any bases, and replaces the checkpoint
    /// by the manifest.
    fn write_ending(&self) -> Result<Manifest> {
        let queues = &self.shared.queues;
        let totals = &self.index.totals;
        if let Some((row, _)) = &totals.last {
            let mut bytes = bytemuck::bytes_of(row).to_vec();
            queues.enqueue(
                &mut bytes,
                &[(ColumnName::Sequences, size_of_val(row))],
                totals.clone(),
            );
        }
        queues.write_queued()?;
        let mut manifest = queues.finish()?.manifest;
        let folder = self.folder.path();
        if let Some(source) = &self.bases {
            let column = bases::write(folder, &**source, manifest.rows_per_file)?;
            manifest.columns.insert(ColumnName::Bases, column);
        }
        manifest.format_version = manifest.least_version();
        // The manifest says that the files are whole, so they must reach the disk before it does.
        let files = manifest.columns.values().flat_map(|column| &column.files);
        for name in files.map(|file| &*file.name).chain([VOCABULARY]) {
            interrupt::ask_for_time();
            sync(&folder.join(name))?;
        }
        sync(folder)?;
        write_synced(&folder.join(MANIFEST), &json(&manifest))?;
        remove(&folder.join(CHECKPOINT))?;
        Ok(manifest)
    }
}

/// The bytes of the columns that have a row for each motif token. Without details, three are empty.
fn motif_columns(tokens: &Tokens, details: bool) -> [(ColumnName, &[u8]); 4] {
    let if_details = |bytes| if details { bytes } else { &[][..] };
    [
        (ColumnName::Lengths, &tokens.lengths),
        (ColumnName::Patterns, if_details(cast_slice(&tokens.patterns))),
        (ColumnName::Scores, if_details(cast_slice(&tokens.scores))),
        (ColumnName::PValues, if_details(cast_slice(&tokens.p_values))),
    ]
}

impl Sink for StoreWriter {
    fn renderer(&self) -> Renderer {
        let Self { id_width, details, .. } = *self;
        let render = move |tokens: &Tokens, rendered: &mut Rendered| {
            for (_, bytes) in motif_columns(tokens, details) {
                rendered.bytes.extend_from_slice(bytes);
            }
            Ok(())
        };
        Renderer {
            id_bytes: Some(id_width),
            render: Box::new(render),
            flush: Some(self.shared.clone()),
            ..Renderer::none(details)
        }
    }

    fn write(&mut self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()> {
        let mut columns = vec![(ColumnName::Ids, self.id_width.bytes() * tokens.count())];
        columns
            .extend(motif_columns(tokens, self.details).map(|(name, bytes)| (name, bytes.len())));
        // The rows of the sequences depend on all earlier tokens, so they cannot be rendered ahead.
        self.index.add(tokens)?;
        let rows = (ColumnName::Sequences, cast_slice(&self.index.rows));
        let mut add = |(name, bytes): (ColumnName, &[u8])| {
            rendered.bytes.extend_from_slice(bytes);
            columns.push((name, bytes.len()));
        };
        add(rows);
        add((ColumnName::Names, &self.index.names));
        if let Some(ShiftIndex { haplotypes, shifts, .. }) = &mut self.index.shifts {
            add((ColumnName::Haplotypes, cast_slice(&std::mem::take(haplotypes))));
            add((ColumnName::Shifts, cast_slice(&std::mem::take(shifts))));
        }
        self.shared.queues.enqueue(&mut rendered.bytes, &columns, self.index.totals.clone());
        Ok(())
    }
}

impl Flush for SharedWriter {
    fn flush(&self, workers: usize) -> Result<Flushed> {
        let written = self.queues.write_queued().and_then(|()| self.save_checkpoint_if_due());
        written.inspect_err(|_| self.failed.store(true, Ordering::Relaxed))?;
        let waited = self.queues.wait_for_room(workers);
        Ok(Flushed { waited, slowest_file: self.queues.slowest_file() })
    }
}

impl SharedWriter {
    fn save_checkpoint_if_due(&self) -> Result<()> {
        let is_known = self.input.as_ref().is_some_and(|input| input.get().is_some());
        if is_known
            && let Ok(mut last_saved) = self.last_saved.try_lock()
            && last_saved.elapsed() >= self.checkpoint_interval
        {
            self.save_checkpoint(self.queues.written())?;
            *last_saved = Instant::now();
        }
        Ok(())
    }

    fn save_checkpoint(&self, checkpoint: Checkpoint) -> Result<()> {
        let Some(input) = &self.input else { return Ok(()) };
        let checkpoint = Checkpoint { input: input.get().map(String::from), ..checkpoint };
        write_json(&self.folder.join(CHECKPOINT), &checkpoint)
    }
}

/// Removes the files that an earlier run began after those that its checkpoint lists.
fn remove_later_files(folder: &Path, manifest: &Manifest) -> Result<()> {
    for entry in fs::read_dir(folder).in_file(folder.display())? {
        let entry = entry.in_file(folder.display())?;
        let file = entry.file_name();
        let is_of_bases = ColumnName::Bases.number_of(&file.to_string_lossy()).is_some();
        let is_later = manifest.columns.iter().any(|(name, column)| {
            let number = name.number_of(&file.to_string_lossy());
            number.is_some_and(|number| number >= column.files.len())
        });
        if is_later || is_of_bases {
            remove(&entry.path())?;
        }
    }
    Ok(())
}

fn json(value: &impl Serialize) -> Vec<u8> {
    let mut text = serde_json::to_vec_pretty(value).expect("plain data always encodes");
    text.push(b'\n');
    text
}

/// Replaces a file in one step.
fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_file(path, &json(value), true)
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.in_file(path.display()),
    }
}
