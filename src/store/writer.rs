//! Writing a store.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytemuck::cast_slice;
use serde::Serialize;

use super::STORE_FOLDER;
use super::checkpoint::Checkpoint;
use super::index::SequenceIndex;
use super::manifest::{
    CHECKPOINT, ColumnName, FORMAT, MANIFEST, Manifest, ShardOf, VERSION, VOCABULARY,
};
use super::npy::Dtype;
use super::queues::WriteQueues;
use crate::disk::{Folder, write_file};
use crate::error::{InFile, Result};
use crate::genome::Fingerprint;
use crate::run::{Flush, Flushed, Rendered, Renderer, Sink};
use crate::token::{Mode, Model, Tokens, Vocabulary};

#[derive(Clone)]
pub struct StoreOptions {
    /// Whether to keep each motif token's pattern, score and p-value.
    pub details: bool,
    pub shard_rows: u64,
    pub shard_of: Option<ShardOf>,
    /// The fingerprint of the input. With it, the checkpoint is brought up to date, this often.
    pub input: Option<Arc<Fingerprint>>,
    pub checkpoint_interval: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            details: false,
            // A file of ids is smaller than one worker's room in the queues, so each can write its own.
            shard_rows: 1 << 21,
            shard_of: None,
            input: None,
            checkpoint_interval: Duration::from_millis(250),
        }
    }
}

impl StoreOptions {
    /// The state of a store that holds nothing yet.
    pub(super) fn start(
        &self,
        tokenizer_hash: String,
        mode: Mode,
        vocabulary: &Vocabulary,
    ) -> Checkpoint {
        let details = ColumnName::DETAILS.into_iter().filter(|_| self.details);
        let names = ColumnName::REQUIRED.into_iter().chain(details);
        let manifest = Manifest {
            format: FORMAT.into(),
            format_version: VERSION,
            tokenizer_hash,
            mode,
            sequences: 0,
            bases: 0,
            tokens: 0,
            motif_tokens: 0,
            vocabulary_crc32: 0,
            shard_rows: self.shard_rows,
            columns: names.map(|name| (name, name.empty(vocabulary.tokens.len()))).collect(),
            shard_of: self.shard_of.clone(),
        };
        Checkpoint { input: None, manifest, last: None }
    }
}

pub struct StoreWriter {
    index: SequenceIndex,
    files: Arc<SharedWriter>,
    /// Whether ids take 16 bits.
    narrow: bool,
    details: bool,
    folder: Folder,
}

/// What the workers use outside their turns.
struct SharedWriter {
    queues: WriteQueues,
    folder: PathBuf,
    input: Option<Arc<Fingerprint>>,
    checkpoint_interval: Duration,
    /// When the last checkpoint was saved. It is locked while the next one is.
    checkpointed: Mutex<Instant>,
    failed: AtomicBool,
}

impl StoreWriter {
    pub fn create(path: &Path, model: &Model, options: &StoreOptions) -> Result<Self> {
        let state = options.start(model.hash(), model.choices.mode, &model.vocabulary);
        Self::open(Folder::claim(path, STORE_FOLDER, false)?, state, &model.vocabulary, options)
    }

    /// Goes on from `state`, with the size of files that it has.
    pub(super) fn open(
        folder: Folder,
        mut state: Checkpoint,
        vocabulary: &Vocabulary,
        options: &StoreOptions,
    ) -> Result<Self> {
        let path = folder.path();
        remove(&path.join(MANIFEST))?;
        remove_later_files(path, &state.manifest)?;
        let vocabulary = json(vocabulary);
        state.manifest.vocabulary_crc32 = crc32fast::hash(&vocabulary);
        state.input = options.input.as_ref().and_then(|input| input.get()).map(String::from);
        // The checkpoint comes first, since it is what shows that the other files are ours.
        write_json(&path.join(CHECKPOINT), &state)?;
        write_file(&path.join(VOCABULARY), &vocabulary, true)?;
        let index = SequenceIndex::new(state.totals());
        let narrow = state.manifest.columns[&ColumnName::Ids].dtype == Dtype::Uint16;
        let details = state.manifest.has_details();
        let files = SharedWriter {
            queues: WriteQueues::open(path, state)?,
            folder: path.into(),
            input: options.input.clone(),
            checkpoint_interval: options.checkpoint_interval,
            checkpointed: Instant::now().into(),
            failed: AtomicBool::new(false),
        };
        Ok(Self { index, files: files.into(), narrow, details, folder })
    }

    pub fn finish(mut self) -> Result<Manifest> {
        let before_last_row = self.files.queues.written();
        match self.write_ending() {
            Ok(manifest) => self.folder.finish().map(|()| manifest),
            Err(error) => {
                // Too much is done to throw away, should the disk fill now.
                self.keep_at(before_last_row);
                Err(error)
            }
        }
    }

    /// Whether a write to the store's files has failed.
    pub(super) fn has_failed(&self) -> bool {
        self.files.failed.load(Ordering::Relaxed)
    }

    /// Leaves the unfinished store behind, if a later run can go on with it.
    pub(super) fn keep(mut self) {
        self.keep_at(self.files.queues.written());
    }

    fn keep_at(&mut self, state: Checkpoint) {
        if let Some(input) = &self.files.input {
            input.wait();
            // If this fails too, the last checkpoint stands.
            let _ = self.files.save_checkpoint(state);
            self.folder.keep();
        }
    }

    fn write_ending(&self) -> Result<Manifest> {
        let queues = &self.files.queues;
        let totals = &self.index.totals;
        if let Some((row, _)) = &totals.last {
            let mut bytes = bytemuck::bytes_of(row).to_vec();
            queues.place(&mut bytes, &[(ColumnName::Sequences, size_of_val(row))], totals.clone());
        }
        queues.write_queued()?;
        let manifest = queues.finish()?.manifest;
        write_json(&self.folder.path().join(MANIFEST), &manifest)?;
        remove(&self.folder.path().join(CHECKPOINT))?;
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
        let Self { narrow, details, .. } = *self;
        let render = move |tokens: &Tokens, rendered: &mut Rendered| {
            rendered.set_ids(&tokens.ids, narrow);
            for (_, bytes) in motif_columns(tokens, details) {
                rendered.bytes.extend_from_slice(bytes);
            }
            Ok(())
        };
        Renderer {
            render: Box::new(render),
            flush: Some(self.files.clone()),
            ..Renderer::none(details)
        }
    }

    fn write(&mut self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()> {
        let id_bytes = if self.narrow { 2 } else { 4 };
        let mut columns = vec![(ColumnName::Ids, id_bytes * tokens.ids.len())];
        columns
            .extend(motif_columns(tokens, self.details).map(|(name, bytes)| (name, bytes.len())));
        // These rows depend on all the tokens before, so they are made in the turn.
        self.index.add(tokens);
        let rows = (ColumnName::Sequences, cast_slice(&self.index.rows));
        for (name, bytes) in [rows, (ColumnName::Names, &self.index.names[..])] {
            rendered.bytes.extend_from_slice(bytes);
            columns.push((name, bytes.len()));
        }
        self.files.queues.place(&mut rendered.bytes, &columns, self.index.totals.clone());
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
            && let Ok(mut checkpointed) = self.checkpointed.try_lock()
            && checkpointed.elapsed() >= self.checkpoint_interval
        {
            self.save_checkpoint(self.queues.written())?;
            *checkpointed = Instant::now();
        }
        Ok(())
    }

    fn save_checkpoint(&self, state: Checkpoint) -> Result<()> {
        let Some(input) = &self.input else { return Ok(()) };
        let state = Checkpoint { input: input.get().map(String::from), ..state };
        write_json(&self.folder.join(CHECKPOINT), &state)
    }
}

/// Removes the files that an earlier run began after those that its checkpoint lists.
fn remove_later_files(folder: &Path, manifest: &Manifest) -> Result<()> {
    for entry in fs::read_dir(folder).in_file(folder.display())? {
        let entry = entry.in_file(folder.display())?;
        let file = entry.file_name();
        let is_later = manifest.columns.iter().any(|(name, column)| {
            let number = name.number_of(&file.to_string_lossy());
            number.is_some_and(|number| number >= column.shards.len())
        });
        if is_later {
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
