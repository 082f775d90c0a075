//! Rows of tokens, and their padding on the host. This defines what the kernels must give.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::notes::{BaseNotes, TokenNote};
use super::{Field, Padding, Shape};
use crate::error::{Error, Result, refuse};
use crate::memory;
use crate::run::{Pipeline, Rendered, Renderer, Sink, Task};
use crate::simd::vectorised;
use crate::token::vocabulary::{CLS, FIRST_PIECE, MASK, SEP};
use crate::token::{Draws, IGNORED, Rule, Tokens, TokensOf, Vocabulary};

// A token is packed into one number: its id, its length and its start, from the top down. The kernels
// use the same bits.
const ID_BITS: u32 = 24;
const LENGTH_BITS: u32 = 16;
const START_BITS: u32 = 24;

/// The most bases in a row.
const MAX_BASES: u64 = (1 << START_BITS) - 1;

/// A batch's tensors. Those that its shape lacks are empty.
#[derive(Debug, PartialEq)]
pub struct Padded {
    pub shape: Shape,
    pub input_ids: Vec<i64>,
    pub attention_mask: Vec<i64>,
    pub labels: Vec<i64>,
    /// Two numbers for each cell, which are zero for padding and special tokens.
    pub spans: Vec<i64>,
    pub strands: Vec<i8>,
    pub scores: Vec<f32>,
    pub base_ids: Vec<i64>,
    pub loss_weight: Vec<f32>,
}

/// The tokens of several sequences, before they are padded.
#[derive(Default)]
pub struct TokenRows {
    /// As [`pack`] makes them.
    tokens: Vec<u64>,
    /// One for each token if the padding needs them, or else none.
    notes: Vec<TokenNote>,
    /// Where each row begins in `tokens`.
    firsts: Vec<usize>,
}

fn pack(id: u32, start: u64, end: u64) -> u64 {
    u64::from(id) << (LENGTH_BITS + START_BITS) | (end - start) << START_BITS | start
}

fn id_of(token: u64) -> i64 {
    (token >> (LENGTH_BITS + START_BITS)) as i64
}

fn span_of(token: u64) -> [i64; 2] {
    let start = token % (1 << START_BITS);
    let length = (token >> START_BITS) % (1 << LENGTH_BITS);
    [start as i64, (start + length) as i64]
}

#[cold]
fn out_of_range(id: u32, start: u64, end: u64) -> Error {
    Error::input(format!(
        "the token {id} at {start}..{end} is out of range; a row of a padded batch holds at most {MAX_BASES} bases"
    ))
}

impl TokenRows {
    /// The rows that [`pad`](Self::pad) takes with the same `padding`.
    pub fn tokenize(pipeline: &Pipeline, sequences: &[&[u8]], padding: &Padding) -> Result<Self> {
        padding.check(sequences.len())?;
        let base_notes =
            padding.needs_notes().then(|| BaseNotes::read(sequences, padding)).transpose()?;
        let visible;
        let sequences = match base_notes.as_ref().filter(|_| padding.hides_bases()) {
            Some(notes) => {
                visible = notes.visible_letters();
                notes.spans().map(|row| &visible[row]).collect()
            }
            None => sequences.to_vec(),
        };
        let bases: usize = sequences.iter().map(|sequence| sequence.len()).sum();
        let notes = if base_notes.is_some() { bases } else { 0 };
        memory::check_room(bases * size_of::<u64>() + notes * size_of::<TokenNote>())?;
        let mut sink = RowCollector {
            vocabulary: &pipeline.model.vocabulary,
            base_notes,
            details: padding.details,
            rows: Self::default(),
        };
        sink.rows.tokens.reserve(bases);
        sink.rows.notes.reserve(notes);
        pipeline.run_in_memory(Task::Tokenize, &sequences, &mut sink).map(|_| sink.rows)
    }

    pub fn begin_row(&mut self) {
        self.firsts.push(self.tokens.len());
    }

    #[inline(always)]
    pub fn push(&mut self, id: u32, start: u64, end: u64) -> Result<()> {
        if start > end || end > MAX_BASES || end - start >= 1 << LENGTH_BITS || id >= 1 << ID_BITS {
            return Err(out_of_range(id, start, end));
        }
        self.tokens.push(pack(id, start, end));
        Ok(())
    }

    /// Each row's tokens, and their notes if they have any.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u64], &[TokenNote])> {
        (0..self.firsts.len()).map(|row| {
            let first = self.firsts[row];
            let end = self.firsts.get(row + 1).copied().unwrap_or(self.tokens.len());
            (&self.tokens[first..end], self.notes.get(first..end).unwrap_or_default())
        })
    }

    pub fn pad(&self, padding: &Padding) -> Result<Padded> {
        self.pad_with(padding, true)
    }

    /// The spans are as large as the ids and the labels together, and few trainers want them.
    pub fn pad_with(&self, padding: &Padding, with_spans: bool) -> Result<Padded> {
        padding.check(self.firsts.len())?;
        if padding.needs_notes() && self.notes.len() < self.tokens.len() {
            return refuse("this batch needs sequences, and not only tokens");
        }
        let shape = padding.shape(self.iter().map(|(tokens, _)| tokens.len()))?;
        let shape = if with_spans { shape } else { shape.without(Field::Spans) };
        let mut padded = Padded::with_room(shape)?;
        // The special tokens on each side of a row.
        let margin = usize::from(padding.specials);
        let most_tokens = shape.width.saturating_sub(2 * margin);
        for (row, (tokens, notes)) in self.iter().enumerate() {
            let tokens = &tokens[..tokens.len().min(most_tokens)];
            let notes = &notes[..notes.len().min(most_tokens)];
            let first = row * shape.width + margin;
            let cells = RowCells {
                tokens: first..first + tokens.len(),
                attended_end: first + tokens.len() + margin,
                end: (row + 1) * shape.width,
            };
            vectorised!(|| padded.add_tokens(&cells, tokens));
            if shape.has(Field::Labels) {
                padded.labels.resize(cells.end, IGNORED);
                let input_ids = &mut padded.input_ids[cells.tokens.clone()];
                let labels = &mut padded.labels[cells.tokens.clone()];
                match &padding.masking {
                    Some((rule, indices)) if !rule.hides_bases() => {
                        mask_row(*rule, indices[row], tokens, input_ids, labels);
                    }
                    _ => vectorised!(|| mask_hidden(notes, input_ids, labels)),
                }
            }
            vectorised!(|| padded.add_notes(&cells, notes, padding));
            if let Some((rule, indices)) = &padding.masking
                && rule.drops_labels()
            {
                padded.drop_labels(&cells, tokens, notes, &rule.draws(indices[row]));
            }
        }
        Ok(padded)
    }
}

/// Where a row lies in the tensors.
struct RowCells {
    /// The cells of its tokens, without the special ones.
    tokens: Range<usize>,
    /// Where its padding begins.
    attended_end: usize,
    end: usize,
}

impl RowCells {
    /// Appends the row to a tensor, so that no cell is written twice. Around the tokens' `values` go
    /// those for `[CLS]`, `[SEP]` and padding.
    #[inline(always)]
    fn append<T: Copy>(
        &self,
        tensor: &mut Vec<T>,
        values: impl Iterator<Item = T>,
        around: [T; 3],
    ) {
        let [cls, sep, pad] = around;
        tensor.resize(self.tokens.start, cls);
        tensor.extend(values);
        tensor.resize(self.attended_end, sep);
        tensor.resize(self.end, pad);
    }
}

const SPECIAL_IDS: [i64; 3] = [CLS as i64, SEP as i64, 0];

impl Padded {
    fn with_room(shape: Shape) -> Result<Self> {
        memory::check_room(shape.fields().map(|field| shape.bytes(field)).sum())?;
        let numbers =
            |field| if shape.has(field) { shape.sizes(field).iter().product() } else { 0 };
        Ok(Self {
            shape,
            input_ids: Vec::with_capacity(numbers(Field::InputIds)),
            attention_mask: Vec::with_capacity(numbers(Field::AttentionMask)),
            labels: Vec::with_capacity(numbers(Field::Labels)),
            spans: Vec::with_capacity(numbers(Field::Spans)),
            strands: Vec::with_capacity(numbers(Field::Strands)),
            scores: Vec::with_capacity(numbers(Field::Scores)),
            base_ids: Vec::with_capacity(numbers(Field::BaseIds)),
            loss_weight: Vec::with_capacity(numbers(Field::LossWeight)),
        })
    }

    #[inline(always)]
    fn add_tokens(&mut self, cells: &RowCells, tokens: &[u64]) {
        cells.append(&mut self.input_ids, tokens.iter().map(|&token| id_of(token)), SPECIAL_IDS);
        self.attention_mask.resize(cells.attended_end, 1);
        self.attention_mask.resize(cells.end, 0);
        if self.shape.has(Field::Spans) {
            self.spans.resize(2 * cells.tokens.start, 0);
            self.spans.extend(tokens.iter().flat_map(|&token| span_of(token)));
            self.spans.resize(2 * cells.end, 0);
        }
    }

    /// The row must have its labels already, since a masked token shows nothing of its note.
    #[inline(always)]
    fn add_notes(&mut self, cells: &RowCells, notes: &[TokenNote], padding: &Padding) {
        if let Some(repeat_weight) = padding.repeat_weight {
            let weight = |note: &TokenNote| if note.is_lower_case() { repeat_weight } else { 1.0 };
            cells.append(&mut self.loss_weight, notes.iter().map(weight), [1.0; 3]);
        }
        let labels = self.labels.get(cells.tokens.clone()).unwrap_or_default();
        if padding.details {
            cells.append(&mut self.strands, notes.iter().map(|note| note.strand()), [0; 3]);
            cells.append(&mut self.scores, notes.iter().map(|note| note.score()), [0.0; 3]);
            cover_masked(labels, &mut self.strands[cells.tokens.clone()], 0);
            cover_masked(labels, &mut self.scores[cells.tokens.clone()], 0.0);
        }
        if padding.base_ids {
            let base_ids = notes.iter().map(|note| note.base_id().into());
            cells.append(&mut self.base_ids, base_ids, SPECIAL_IDS);
            cover_masked(labels, &mut self.base_ids[cells.tokens.clone()], MASK.into());
        }
    }

    /// A label that is kept has had its weight in its chance, and must not get it a second time.
    fn drop_labels(
        &mut self,
        cells: &RowCells,
        tokens: &[u64],
        notes: &[TokenNote],
        draws: &Draws,
    ) {
        for (cell, (&token, note)) in cells.tokens.clone().zip(tokens.iter().zip(notes)) {
            if self.labels[cell] == IGNORED {
                continue;
            }
            if draws.drops_label(span_of(token)[0] as u64, note.is_lower_case()) {
                self.labels[cell] = IGNORED;
            } else {
                self.loss_weight[cell] = 1.0;
            }
        }
    }
}

/// Puts `cover` in place of the value of each token that has a label.
#[inline(always)]
fn cover_masked<T: Copy>(labels: &[i64], values: &mut [T], cover: T) {
    for (value, &label) in values.iter_mut().zip(labels) {
        *value = select_unpredictable(label == IGNORED, *value, cover);
    }
}

/// A hidden base was tokenized as an unknown one, so it has a token to itself in either mode.
#[inline(always)]
fn mask_hidden(notes: &[TokenNote], input_ids: &mut [i64], labels: &mut [i64]) {
    for (note, (input_id, label)) in notes.iter().zip(input_ids.iter_mut().zip(labels)) {
        *input_id = select_unpredictable(note.is_to_predict(), MASK.into(), *input_id);
        *label = select_unpredictable(note.is_to_predict(), note.base_id().into(), IGNORED);
    }
}

fn mask_row(rule: Rule, index: u64, tokens: &[u64], input_ids: &mut [i64], labels: &mut [i64]) {
    let mut draws = rule.draws(index);
    let mut mask = |places: Range<usize>| {
        for place in places {
            let [start, end] = span_of(tokens[place]);
            let id = id_of(tokens[place]) as u32;
            let (shown, target) = draws.mask(id, start as u64, end as u64, place as u64);
            input_ids[place] = shown.into();
            labels[place] = target;
        }
    };
    match longest_if_one_for_each_base(tokens) {
        // Then only the tokens that start in a chosen tile, or just before one, need be looked at.
        Some(longest) => {
            let mut done = 0;
            rule.draws(index).chosen_tiles(tokens.len() + longest, |tile| {
                let end = tile.end.min(tokens.len());
                mask((tile.start + 1).saturating_sub(longest).max(done)..end);
                done = end;
            });
        }
        None => mask(0..tokens.len()),
    }
}

/// The length of a row's longest token, if one token starts at each base, as in overlap mode.
fn longest_if_one_for_each_base(tokens: &[u64]) -> Option<usize> {
    vectorised!(|| {
        let mut misplaced = 0;
        let mut longest = 0;
        for (place, &token) in tokens.iter().enumerate() {
            let [start, end] = span_of(token);
            misplaced |= start ^ place as i64;
            longest = longest.max((end - start) as u32);
        }
        (misplaced == 0).then_some(longest as usize)
    })
}

struct RowCollector<'a> {
    vocabulary: &'a Vocabulary,
    base_notes: Option<BaseNotes>,
    /// Whether the notes need strands and scores.
    details: bool,
    rows: TokenRows,
}

impl RowCollector<'_> {
    fn add_tokens(&mut self, part: &TokensOf) -> Result<()> {
        let bases = part.place.position.span(0..part.ids.len() as u64);
        // Where all tokens are single bases, none needs a look-up or a check of its own.
        if self.vocabulary.tokens.len() <= FIRST_PIECE as usize && bases.end <= MAX_BASES {
            let token = |(&id, start): (&u32, u64)| pack(id, start, start + 1);
            vectorised!(|| self.rows.tokens.extend(part.ids.iter().zip(bases).map(token)));
            return Ok(());
        }
        for (id, span) in part.spans(self.vocabulary) {
            self.rows.push(id, span.start, span.end)?;
        }
        Ok(())
    }

    /// Gives the tokens of the last part their notes, if any are wanted.
    fn add_notes(&mut self, part: &TokensOf) {
        let Some(base_notes) = &self.base_notes else { return };
        let TokenRows { tokens, notes, firsts } = &mut self.rows;
        let bases = base_notes.row(firsts.len() - 1);
        let first = notes.len();
        let tokens = &tokens[first..];
        if tokens.len() as u64 == part.bases {
            // One token starts at each base, so no start need be looked up.
            let start = part.place.position.coordinate() as usize;
            let bases = &bases[start..][..tokens.len()];
            vectorised!(|| notes.extend(bases.iter().map(|&note| TokenNote::of_base(note))));
        } else {
            let note_of = |&token: &u64| TokenNote::of_base(bases[span_of(token)[0] as usize]);
            notes.extend(tokens.iter().map(note_of));
        }
        // Motif tokens come at random, so a branch on each token's kind would often be mispredicted.
        let mut motif = 0;
        for (note, &id) in notes[first..].iter_mut().zip(part.ids) {
            let (Some(&pattern), Some(&score)) = (part.patterns.get(motif), part.scores.get(motif))
            else {
                break;
            };
            let is_motif = id >= self.vocabulary.first_motif;
            *note = select_unpredictable(is_motif, note.with_hit(pattern, score), *note);
            motif += usize::from(is_motif);
        }
    }
}

impl Sink for RowCollector<'_> {
    fn renderer(&self) -> Renderer {
        if self.details { Renderer::of_scores() } else { Renderer::none(false) }
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            if part.opens {
                self.rows.begin_row();
            }
            self.add_tokens(&part)?;
            self.add_notes(&part);
        }
        Ok(())
    }
}
