//! Reading a store. Opening checks its shape, the first use of a file its checksum, and each read the
//! values that it uses.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytemuck::Pod;
use serde_json::Value;

use super::manifest::{
    BASES_PER_ROW, ColumnName, FORMAT, MANIFEST, Manifest, SequenceRow, VERSION, VOCABULARY,
    holds_store,
};
use super::mapped::{MappedColumn, Progress, damaged};
use super::shifts::StoredShifts;
use crate::error::{Error, InFile, Result, refuse};
use crate::genome::{Place, Position, Shifts, ShiftsByName};
use crate::interrupt;
use crate::message::{Switch, message};
use crate::motif::{Pattern, is_plausible_p_value};
use crate::run::{Rendered, Sink};
use crate::threads::lock;
use crate::token::{Encoding, Mode, Strand, Tokens, Vocabulary};

/// Tokens differ in length, so finding the one at some base means adding up all before it. To do
/// that only once, a long sequence gets a *mark*, which is a saved [`Cursor`], after every so many
/// tokens.
const TOKENS_PER_MARK: u64 = 1 << 12;
/// The most tokens that a pass over the whole store reads at a time.
const TOKENS_PER_VISIT: usize = 1 << 16;

/// A token store, mapped into memory. Threads may share it.
pub struct Store {
    /// The path as it was given, for messages.
    pub(crate) path: PathBuf,
    /// The path that still names the store after the working directory has changed.
    pub(crate) absolute_path: PathBuf,
    pub(crate) manifest: Manifest,
    pub(crate) vocabulary: Arc<Vocabulary>,
    /// For a store of haplotypes.
    pub(crate) shifts: Option<Arc<dyn ShiftsByName>>,
    columns: BTreeMap<ColumnName, MappedColumn>,
    /// The marks of each sequence that has been read from its middle, by its index.
    marks: Mutex<HashMap<usize, Arc<[Cursor]>>>,
}

/// Where a sequence of a store comes from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredSequence {
    /// Which of the run's input files, from 0.
    pub input: u32,
    /// The record's name.
    pub name: String,
    /// Its bases in that record.
    pub span: Range<u64>,
    /// The strand that it was read on.
    pub strand: Strand,
    first: Cursor,
    end: Cursor,
}

impl StoredSequence {
    pub(super) fn place(&self) -> Place<'_> {
        let position = Position::first_of(&self.span, self.strand == Strand::Reverse);
        Place::new(self.input, &self.name, position)
    }
}

/// A point between two tokens of a sequence.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cursor {
    /// The next row of the ids.
    token: u64,
    /// The next row of the motif tokens' columns.
    motif: u64,
    /// The offset in the sequence at which the next token starts.
    base: u64,
}

impl Store {
    /// Opens a finished store. This reads none of its tokens.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let manifest = read_manifest(path)?;
        let absolute_path = std::path::absolute(path).in_file(path.display())?;
        let file = path.join(VOCABULARY);
        let text = fs::read(&file).in_file(file.display())?;
        let vocabulary = serde_json::from_slice(&text).ok();
        let vocabulary: Vocabulary = vocabulary
            .filter(|vocabulary| {
                crc32fast::hash(&text) == manifest.vocabulary_crc32
                    && Vocabulary::is_sound(vocabulary)
            })
            .ok_or_else(|| damaged(&file, "its checksum does not match"))?;
        let mut columns = BTreeMap::new();
        let details = ColumnName::DETAILS.into_iter().filter(|_| manifest.has_details());
        let of_haplotypes =
            ColumnName::OF_HAPLOTYPES.into_iter().filter(|_| manifest.has_haplotypes());
        let bases = Some(ColumnName::Bases).filter(|name| manifest.columns.contains_key(name));
        for name in
            ColumnName::REQUIRED.into_iter().chain(details).chain(bases).chain(of_haplotypes)
        {
            let rows = match name {
                ColumnName::Ids => Some(manifest.tokens),
                ColumnName::Sequences => Some(manifest.sequences),
                ColumnName::Names | ColumnName::Haplotypes | ColumnName::Shifts => None,
                ColumnName::Bases => Some(manifest.bases.div_ceil(BASES_PER_ROW as u64)),
                _ => Some(manifest.motif_tokens),
            };
            let shape = name.empty(vocabulary.tokens.len());
            let column = manifest.columns.get(&name).filter(|column| {
                (column.dtype, column.width) == (shape.dtype, shape.width)
                    && rows.is_none_or(|rows| rows == column.rows())
            });
            let column = column.ok_or_else(|| {
                damaged(path, format!("the manifest is wrong about {}", name.stem()))
            })?;
            columns.insert(
                name,
                MappedColumn::open(path, name, column, manifest.rows_per_file, Progress::Finished)?,
            );
        }
        let mut shifts: Option<Arc<dyn ShiftsByName>> = None;
        if manifest.has_haplotypes() {
            shifts = Some(Arc::new(StoredShifts::open(path, &manifest, Progress::Finished)?));
        }
        Ok(Self {
            shifts,
            path: path.into(),
            absolute_path,
            manifest,
            vocabulary: vocabulary.into(),
            columns,
            marks: Mutex::default(),
        })
    }

    /// The number of sequences: records, windows or regions.
    pub fn len(&self) -> usize {
        self.manifest.sequences as usize
    }

    /// Whether there is no sequence.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The tokens, by id.
    pub fn vocabulary(&self) -> &[String] {
        &self.vocabulary.tokens
    }

    /// Says where a sequence comes from.
    pub fn sequence(&self, index: usize) -> Result<StoredSequence> {
        if index >= self.len() {
            return refuse(format!("there is no sequence {index} in a store of {}", self.len()));
        }
        let rows = self.rows::<SequenceRow>(
            ColumnName::Sequences,
            index as u64..self.manifest.sequences.min(index as u64 + 2),
        )?;
        let row = rows[0];
        // A sequence's tokens end where the next one's begin.
        let (token, motif) = match rows.get(1) {
            Some(next) => (next.first_token, next.first_motif),
            None => (self.manifest.tokens, self.manifest.motif_tokens),
        };
        if row.start > row.end || row.end >= Place::LIMIT || row.first_token > token {
            return Err(self.inconsistent());
        }
        Ok(StoredSequence {
            input: row.input as u32,
            name: String::from_utf8_lossy(
                &self.rows(ColumnName::Names, row.name_start..row.name_end)?,
            )
            .into(),
            span: row.start..row.end,
            strand: Strand::new(row.is_reverse()),
            first: Cursor { token: row.first_token, motif: row.first_motif, base: 0 },
            end: Cursor { token, motif, base: row.end - row.start },
        })
    }

    /// The spans on the reference of some `spans` of a sequence's record, such as those of its tokens. They
    /// are the same, unless the sequence is a haplotype.
    pub fn reference_spans(
        &self,
        index: usize,
        spans: impl IntoIterator<Item = Range<u64>>,
    ) -> Result<Vec<Range<u64>>> {
        let name = self.sequence(index)?.name;
        let mut shifts = match &self.shifts {
            Some(all) => all.shifts(&name)?,
            None => Shifts::new(Vec::new()),
        };
        Ok(spans.into_iter().map(|span| shifts.reference_span(span)).collect())
    }

    /// The tokens of a sequence, in its record's coordinates.
    pub fn get(&self, index: usize) -> Result<Encoding> {
        self.window(index, 0..u64::MAX)
    }

    /// The tokens that start in some `bases` of a sequence, which count from its first. The first
    /// window in the middle of a long sequence costs one pass over that, to mark where tokens lie.
    pub fn window(&self, index: usize, bases: Range<u64>) -> Result<Encoding> {
        let sequence = self.sequence(index)?;
        let mut at = sequence.first;
        if bases.start > TOKENS_PER_MARK {
            let marks = self.marks(index, &sequence)?;
            at = marks[marks.partition_point(|mark| mark.base <= bases.start) - 1];
        }
        // Read and discard the tokens before the window.
        at = self.read(&sequence, at, bases.start, u64::MAX, &mut self.no_tokens())?;
        let mut tokens = self.no_tokens();
        self.read(&sequence, at, bases.end, u64::MAX, &mut tokens)?;
        Ok(Encoding::of(self.vocabulary.clone(), tokens))
    }

    /// Checks every file against its checksum, and that the tokens and any bases fit their sequences.
    pub fn verify(&self) -> Result<()> {
        self.check_sums()?;
        if self.has_letters() {
            for index in 0..self.len() {
                interrupt::check()?;
                self.letters(index, 0..u64::MAX)?;
            }
        }
        let bases = self.visit(TOKENS_PER_VISIT, |_| Ok(()))?;
        if bases == self.manifest.bases { Ok(()) } else { Err(self.inconsistent()) }
    }

    pub(crate) fn check_sums(&self) -> Result<()> {
        self.columns.values().try_for_each(MappedColumn::verify)
    }

    /// Gives a sink all the tokens, as a run would.
    pub(crate) fn feed(&self, sink: &mut dyn Sink) -> Result<()> {
        let renderer = sink.renderer();
        let mut rendered = Rendered::default();
        let write = |tokens: &Tokens| {
            renderer.render_all(tokens, &mut rendered)?;
            sink.write(tokens, &mut rendered)?;
            renderer.flush.iter().try_for_each(|flush| flush.flush(1).map(drop))
        };
        self.visit(renderer.max_rows.min(TOKENS_PER_VISIT), write).map(drop)
    }

    /// Hands over all the tokens, about `most` at a time, and returns the number of bases.
    pub(crate) fn visit(
        &self,
        most: usize,
        mut take: impl FnMut(&Tokens) -> Result<()>,
    ) -> Result<u64> {
        let mut tokens = self.no_tokens();
        // Parts count towards `most` too, so that many empty sequences cannot fill the memory.
        let mut parts = 0;
        let mut bases = 0;
        for index in 0..self.len() {
            let sequence = self.sequence(index)?;
            let mut at = Some(sequence.first);
            while let Some(from) = at {
                interrupt::check()?;
                let next = self.read(&sequence, from, u64::MAX, most as u64, &mut tokens)?;
                at = (next != sequence.end).then_some(next);
                parts += 1;
                if tokens.ids.len() + parts >= most {
                    take(&tokens)?;
                    tokens.reset(tokens.layout);
                    parts = 0;
                }
            }
            bases += sequence.end.base;
        }
        take(&tokens).map(|()| bases)
    }

    pub(super) fn ids(&self, rows: Range<u64>, ids: &mut Vec<u32>) -> Result<()> {
        self.columns[&ColumnName::Ids].append_ids(rows, ids)?.ok_or_else(|| self.inconsistent())
    }

    fn no_tokens(&self) -> Tokens {
        let mut tokens = Tokens::default();
        tokens.reset(self.manifest.mode.into());
        tokens
    }

    pub(super) fn rows<T: Pod>(
        &self,
        name: ColumnName,
        rows: Range<u64>,
    ) -> Result<std::borrow::Cow<'_, [T]>> {
        self.columns[&name].get(rows)?.ok_or_else(|| self.inconsistent())
    }

    pub(super) fn inconsistent(&self) -> Error {
        damaged(&self.path, "its columns do not fit together")
    }

    fn marks(&self, index: usize, sequence: &StoredSequence) -> Result<Arc<[Cursor]>> {
        if let Some(marks) = lock(&self.marks).get(&index) {
            return Ok(marks.clone());
        }
        let mut at = sequence.first;
        let mut marks = vec![at];
        let mut tokens = self.no_tokens();
        while at != sequence.end {
            tokens.reset(tokens.layout);
            at = self.read(sequence, at, u64::MAX, TOKENS_PER_MARK, &mut tokens)?;
            marks.push(at);
        }
        Ok(lock(&self.marks).entry(index).or_insert(marks.into()).clone())
    }

    /// Reads up to `most` tokens from a cursor on, but none that starts at or after the offset
    /// `until`. It adds them to `out` as one part, and returns the cursor after them.
    fn read(
        &self,
        sequence: &StoredSequence,
        from: Cursor,
        until: u64,
        most: u64,
        out: &mut Tokens,
    ) -> Result<Cursor> {
        let vocabulary = &*self.vocabulary;
        let end = sequence.end;
        let first = out.ids.len();
        // Every token advances by at least one base, so no more than this many can be wanted.
        let count = (end.token - from.token).min(most).min(until.saturating_sub(from.base));
        self.ids(from.token..from.token + count, &mut out.ids)?;
        let ids = &out.ids[first..];
        if ids.iter().max().is_some_and(|&id| id as usize >= vocabulary.tokens.len()) {
            return Err(self.inconsistent());
        }
        let motifs = ids.iter().filter(|&&id| id >= vocabulary.first_motif).count() as u64;
        let lengths =
            self.rows::<u8>(ColumnName::Lengths, from.motif..from.motif.saturating_add(motifs))?;
        // In overlap mode each token advances by exactly one base. Otherwise their lengths are
        // added up.
        let mut at = Cursor {
            token: from.token + count,
            motif: from.motif + motifs,
            base: from.base + count,
        };
        if self.manifest.mode == Mode::NonOverlap {
            at = from;
            for &id in ids {
                if at.base >= until {
                    break;
                }
                at.token += 1;
                if id < vocabulary.first_motif {
                    at.base += vocabulary.piece_length(id) as u64;
                } else {
                    at.base += u64::from(lengths[(at.motif - from.motif) as usize]);
                    at.motif += 1;
                }
            }
        }
        if at.base > end.base || (at.token == end.token && at != end) {
            return Err(self.inconsistent());
        }
        out.ids.truncate(first + (at.token - from.token) as usize);
        out.lengths.extend(&lengths[..(at.motif - from.motif) as usize]);
        if self.manifest.has_details() {
            let patterns = self.rows::<u16>(ColumnName::Patterns, from.motif..at.motif)?;
            let p_values = self.rows::<f64>(ColumnName::PValues, from.motif..at.motif)?;
            if patterns
                .iter()
                .any(|&pattern| Pattern::motif_index(pattern) >= vocabulary.accessions.len())
                || !p_values.iter().all(|&p| is_plausible_p_value(p))
            {
                return Err(self.inconsistent());
            }
            out.patterns.extend(&*patterns);
            out.p_values.extend(&*p_values);
            out.scores.extend(&*self.rows::<i32>(ColumnName::Scores, from.motif..at.motif)?);
        }
        let mut place = sequence.place();
        place.position = place.position.after(from.base);
        out.end_part(place, at.base - from.base, from == sequence.first, out.ids.len());
        Ok(at)
    }
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST);
    folder.metadata().in_file(folder.display())?;
    if !path.exists() {
        let why = if holds_store(folder) {
            let fault = "the store is unfinished, as it has no manifest.json";
            message!("{}; its job with {} finishes it", fault, Switch("resume"))
        } else {
            message!("not a store, which is a folder with a manifest.json")
        };
        return Err(Error::Damaged(message!("{}: {}", &folder.display(), why)));
    }
    let text = fs::read(&path).in_file(path.display())?;
    let value: Value = serde_json::from_slice(&text).map_err(|error| damaged(&path, error))?;
    if value["format"] != FORMAT {
        return Err(Error::damaged(format!(
            "{}: not the manifest of a motiftok store",
            path.display()
        )));
    }
    let version = &value["format_version"];
    if !(1..=VERSION).any(|known| version == known) {
        return Err(Error::damaged(format!(
            "{}: the store has format version {version}, and this motiftok reads up to {VERSION}; \
             it needs a later release",
            path.display()
        )));
    }
    serde_json::from_value(value).map_err(|error| damaged(&path, error))
}
