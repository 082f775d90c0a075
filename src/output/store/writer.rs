//! Writing a store.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use bytemuck::cast_slice;
use serde::Serialize;

use super::column::ColumnWriter;
use super::manifest::{ColumnName, FORMAT, MANIFEST, Manifest, SequenceRow, VERSION, VOCABULARY};
use super::npy::Dtype;
use crate::error::{InFile, Result};
use crate::output::{Folder, FolderKind, OutputFile};
use crate::run::{Encoded, Encoder, Sink};
use crate::simd::vectorised;
use crate::token::{Model, Tokens};

const KIND: FolderKind = FolderKind {
    name: "a store",
    owns: |name| {
        let mut columns = ColumnName::REQUIRED.into_iter().chain(ColumnName::DETAILS);
        let shard = name.strip_suffix(".npy").and_then(|name| name.rsplit_once('-'));
        [MANIFEST, VOCABULARY].contains(&name)
            || name.starts_with(".motiftok-")
            || shard.is_some_and(|(stem, _)| columns.any(|column| column.stem() == stem))
    },
};

#[derive(Clone, Copy, Debug, Serialize)]
pub struct StoreOptions {
    /// Whether to keep each motif token's pattern, score and p-value.
    pub details: bool,
    pub shard_rows: u64,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { details: false, shard_rows: 1 << 28 }
    }
}

pub struct StoreWriter {
    columns: BTreeMap<ColumnName, ColumnWriter>,
    folder: Folder,
    /// The totals so far. Its columns are filled in at the end.
    manifest: Manifest,
    /// The last sequence and its record's name. Its row is written once its end is known.
    last: Option<(SequenceRow, String)>,
    rows: Vec<SequenceRow>,
    names: Vec<u8>,
}

impl StoreWriter {
    pub fn create(
        path: &Path,
        model: &Model,
        options: StoreOptions,
        replace: bool,
    ) -> Result<Self> {
        let folder = Folder::claim(path, KIND, replace)?;
        let manifest = Manifest {
            format: FORMAT.into(),
            format_version: VERSION,
            tokenizer_hash: model.hash(),
            mode: model.mode,
            sequences: 0,
            bases: 0,
            tokens: 0,
            motif_tokens: 0,
            vocabulary_crc32: write_json(&path.join(VOCABULARY), &*model.vocabulary)?,
            shard_rows: options.shard_rows,
            columns: BTreeMap::new(),
        };
        let details = ColumnName::DETAILS.into_iter().filter(|_| options.details);
        let open = |name: ColumnName| {
            let column = name.empty(model.vocabulary.tokens.len());
            Ok((name, ColumnWriter::open(path, name, column, options.shard_rows)?))
        };
        let columns =
            ColumnName::REQUIRED.into_iter().chain(details).map(open).collect::<Result<_>>()?;
        Ok(Self { columns, folder, manifest, last: None, rows: Vec::new(), names: Vec::new() })
    }

    pub fn finish(mut self) -> Result<Manifest> {
        if let Some((row, _)) = self.last {
            append(&mut self.columns, ColumnName::Sequences, &[row])?;
        }
        self.manifest.columns =
            self.columns.into_values().map(ColumnWriter::finish).collect::<Result<_>>()?;
        write_json(&self.folder.path().join(MANIFEST), &self.manifest)?;
        self.folder.finish()?;
        Ok(self.manifest)
    }

    /// Adds to `rows` and `names` what the tokens finish or begin.
    fn index(&mut self, tokens: &Tokens) {
        let totals = &mut self.manifest;
        for part in tokens.parts() {
            let (input, place) = (u64::from(part.place.input), part.place);
            if part.opens || self.last.is_none() {
                let (before, mut name) =
                    self.last.take().map_or((None, String::new()), |(row, name)| (Some(row), name));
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
                let (start, first_token, first_motif) =
                    (place.position, totals.tokens, totals.motif_tokens);
                let row = SequenceRow {
                    input,
                    name_start,
                    name_end,
                    start,
                    end: start,
                    first_token,
                    first_motif,
                };
                self.last = Some((row, name));
                totals.sequences += 1;
            }
            self.last.iter_mut().for_each(|(row, _)| row.end += part.bases);
            totals.bases += part.bases;
            totals.tokens += part.ids.len() as u64;
            totals.motif_tokens += part.lengths.len() as u64;
        }
    }
}

impl Sink for StoreWriter {
    fn encoder(&self) -> Encoder {
        let dtype = self.columns[&ColumnName::Ids].column.dtype;
        let encode = move |tokens: &Tokens, encoded: &mut Encoded| {
            // In stretches that stay in cache for their CRC.
            const STRETCH: usize = 1 << 13;
            encoded.bytes.resize(tokens.ids.len() * dtype.bytes(), 0);
            encoded.crc.reset();
            for (ids, bytes) in
                tokens.ids.chunks(STRETCH).zip(encoded.bytes.chunks_mut(STRETCH * dtype.bytes()))
            {
                if dtype == Dtype::Uint16 {
                    let narrow = bytes.as_chunks_mut().0.iter_mut().zip(ids);
                    vectorised(
                        #[inline(always)]
                        || narrow.for_each(|(bytes, &id)| *bytes = (id as u16).to_le_bytes()),
                    );
                } else {
                    bytes.copy_from_slice(cast_slice(ids));
                }
                encoded.crc.update(bytes);
            }
        };
        let details = self.columns.contains_key(&ColumnName::Patterns);
        Encoder { details, max_rows: usize::MAX, encode: Box::new(encode) }
    }

    fn write(&mut self, tokens: &Tokens, encoded: &Encoded) -> Result<()> {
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
        append(columns, ColumnName::PValues, &tokens.p_values)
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
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<u32> {
    let mut text = serde_json::to_vec_pretty(value).expect("plain data always encodes");
    text.push(b'\n');
    let mut file = OutputFile::create(path, true)?;
    file.write_all(&text).in_file(path.display())?;
    file.finish().map(|()| crc32fast::hash(&text))
}
