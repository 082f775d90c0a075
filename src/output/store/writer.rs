//! Writing a store.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use bytemuck::cast_slice;
use serde::Serialize;

use super::checkpoint::Checkpoint;
use super::column::ColumnWriter;
use super::manifest::{
    CHECKPOINT, ColumnName, FORMAT, KIND, MANIFEST, Manifest, SequenceRow, ShardOf, VERSION,
    VOCABULARY,
};
use super::npy::Dtype;
use crate::error::{InFile, Result};
use crate::output::{Folder, write_file};
use crate::run::{Encoded, Encoder, Sink};
use crate::token::{Mode, Model, Tokens, Vocabulary};

#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// Whether to keep each motif token's pattern, score and p-value.
    pub details: bool,
    pub shard_rows: u64,
    pub shard_of: Option<ShardOf>,
    /// The fingerprint of the input. With it, the store keeps a checkpoint, this often.
    pub input: Option<String>,
    pub checkpoint_interval: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            details: false,
            shard_rows: 1 << 28,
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
        Checkpoint { input: self.input.clone(), manifest, last: None }
    }
}

pub struct StoreWriter {
    columns: BTreeMap<ColumnName, ColumnWriter>,
    folder: Folder,
    /// Its columns are brought up to date when it is written.
    state: Checkpoint,
    checkpoint_interval: Duration,
    checkpointed: Instant,
    rows: Vec<SequenceRow>,
    names: Vec<u8>,
}

impl StoreWriter {
    pub fn create(path: &Path, model: &Model, options: &StoreOptions) -> Result<Self> {
        let state = options.start(model.hash(), model.choices.mode, &model.vocabulary);
        Self::open(Folder::claim(path, KIND, false)?, state, &model.vocabulary, options)
    }

    /// Goes on from `state`.
    pub(super) fn open(
        folder: Folder,
        mut state: Checkpoint,
        vocabulary: &Vocabulary,
        options: &StoreOptions,
    ) -> Result<Self> {
        let path = folder.path();
        remove(&path.join(MANIFEST))?;
        state.manifest.vocabulary_crc32 = write_json(&path.join(VOCABULARY), vocabulary)?;
        let open = |(name, column)| {
            Ok((name, ColumnWriter::open(path, name, column, options.shard_rows)?))
        };
        let columns =
            state.manifest.columns.clone().into_iter().map(open).collect::<Result<_>>()?;
        let (checkpoint_interval, checkpointed) = (options.checkpoint_interval, Instant::now());
        let mut writer = Self {
            columns,
            folder,
            state,
            checkpoint_interval,
            checkpointed,
            rows: Vec::new(),
            names: Vec::new(),
        };
        writer.checkpoint().map(|()| writer)
    }

    pub fn finish(mut self) -> Result<Manifest> {
        // Too much is done to throw away, should the disk fill now.
        self.keep();
        if let Some((row, _)) = self.state.last {
            append(&mut self.columns, ColumnName::Sequences, &[row])?;
        }
        let columns =
            self.columns.into_values().map(ColumnWriter::finish).collect::<Result<_>>()?;
        let manifest = Manifest { columns, ..self.state.manifest };
        write_json(&self.folder.path().join(MANIFEST), &manifest)?;
        remove(&self.folder.path().join(CHECKPOINT))?;
        self.folder.finish().map(|()| manifest)
    }

    /// Leaves the unfinished store behind, if a later run can go on with it.
    pub(super) fn keep(&mut self) {
        if self.state.input.is_some() {
            self.folder.keep();
        }
    }

    fn checkpoint(&mut self) -> Result<()> {
        if self.state.input.is_some() {
            self.state.manifest.columns =
                self.columns.iter().map(|(&name, writer)| (name, writer.column.clone())).collect();
            write_json(&self.folder.path().join(CHECKPOINT), &self.state)?;
        }
        self.checkpointed = Instant::now();
        Ok(())
    }

    fn append(&mut self, tokens: &Tokens, encoded: &Encoded) -> Result<()> {
        self.rows.clear();
        self.names.clear();
        self.index(tokens);
        let columns = &mut self.columns;
        let ids = columns.get_mut(&ColumnName::Ids).expect("a store has ids");
        ids.append(&encoded.bytes, Some(&encoded.crc))?;
        append(columns, ColumnName::Lengths, &tokens.lengths)?;
        append(columns, ColumnName::Sequences, &self.rows)?;
        append(columns, ColumnName::Names, &self.names)?;
        append(columns, ColumnName::Patterns, &tokens.patterns)?;
        append(columns, ColumnName::Scores, &tokens.scores)?;
        append(columns, ColumnName::PValues, &tokens.p_values)?;
        if self.checkpointed.elapsed() >= self.checkpoint_interval {
            self.checkpoint()
        } else {
            Ok(())
        }
    }

    /// Adds to `rows` and `names` what the tokens finish or begin.
    fn index(&mut self, tokens: &Tokens) {
        let Checkpoint { manifest: totals, last, .. } = &mut self.state;
        for part in tokens.parts() {
            let (input, place) = (u64::from(part.place.input), part.place);
            if part.opens || last.is_none() {
                let (before, mut name) =
                    last.take().map_or((None, String::new()), |(row, name)| (Some(row), name));
                self.rows.extend(before);
                // The windows of a record share its name, which a line end follows.
                let (name_start, name_end) = match before {
                    Some(row) if row.input == input && name == place.name => {
                        (row.name_start, row.name_end)
                    }
                    _ => {
                        place.name.clone_into(&mut name);
                        self.names.extend(name.bytes().chain([b'\n']));
                        let start = before.map_or(0, |row| row.name_end + 1);
                        (start, start + name.len() as u64)
                    }
                };
                let start = place.forward(place.position..place.position).start;
                let row = SequenceRow {
                    input,
                    name_start,
                    name_end,
                    start,
                    end: start,
                    first_token: totals.tokens,
                    first_motif: totals.motif_tokens,
                    reverse: place.is_reverse().into(),
                };
                *last = Some((row, name));
                totals.sequences += 1;
            }
            match last.as_mut().expect("a sequence is open") {
                (row, _) if row.reverse == 1 => row.start -= part.bases,
                (row, _) => row.end += part.bases,
            }
            totals.bases += part.bases;
            totals.tokens += part.ids.len() as u64;
            totals.motif_tokens += part.lengths.len() as u64;
        }
    }
}

impl Sink for StoreWriter {
    fn encoder(&self) -> Encoder {
        let narrow = self.columns[&ColumnName::Ids].column.dtype == Dtype::Uint16;
        Encoder::ids(narrow, self.columns.contains_key(&ColumnName::Patterns))
    }

    fn write(&mut self, tokens: &Tokens, encoded: &Encoded) -> Result<()> {
        self.append(tokens, encoded).inspect_err(|_| self.keep())
    }
}

/// Appends to a column, if the store has it.
fn append<T: bytemuck::Pod>(
    columns: &mut BTreeMap<ColumnName, ColumnWriter>,
    name: ColumnName,
    rows: &[T],
) -> Result<()> {
    columns.get_mut(&name).map_or(Ok(()), |column| column.append(cast_slice(rows), None))
}

/// Replaces a file in one step, and returns its CRC.
fn write_json(path: &Path, value: &impl Serialize) -> Result<u32> {
    let mut text = serde_json::to_vec_pretty(value).expect("plain data always encodes");
    text.push(b'\n');
    write_file(path, &text, true).map(|()| crc32fast::hash(&text))
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.in_file(path.display()),
    }
}
