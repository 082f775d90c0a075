//! Rows of tokens, and their padding on the host. This defines what the kernels must give.

use std::cmp::Reverse;

use crate::error::{Error, Result};
use crate::memory;
use crate::run::{Pipeline, Rendered, Renderer, Sink, Task};
use crate::token::vocabulary::{CLS, SEP};
use crate::token::{Draws, IGNORED, Rule, Tokens, Vocabulary};

// A token is packed into one number: its id, its length and its start, from the top down. The kernels
// use the same bits.
const ID_BITS: u32 = 24;
const LENGTH_BITS: u32 = 16;
const START_BITS: u32 = 24;

/// The most bases in a row.
const MAX_BASES: u64 = (1 << START_BITS) - 1;
/// The most cells in a tensor.
const MAX_CELLS: usize = 1 << 30;

#[derive(Clone, Default)]
pub struct Padding {
    /// The most tokens in a row, special ones included.
    pub max_length: Option<usize>,
    pub truncate: bool,
    /// Whether to pad to `max_length`, and not to the longest row.
    pub full: bool,
    /// Whether `[CLS]` and `[SEP]` surround each row.
    pub specials: bool,
    /// The rule, and for each row the index that its random draws depend on.
    pub masking: Option<(Rule, Vec<u64>)>,
}

impl Padding {
    /// The tensors' width, for rows with these numbers of tokens.
    pub fn width(&self, counts: impl ExactSizeIterator<Item = usize>) -> Result<usize> {
        let rows = counts.len();
        let extra = if self.specials { 2 } else { 0 };
        // An error names the first of the longest rows.
        let (row, most_tokens) =
            counts.enumerate().min_by_key(|&(_, count)| Reverse(count)).unwrap_or_default();
        let longest = most_tokens + extra;
        let refuse = |why: &str| Err(Error::Setting(why.into()));
        let width = match self.max_length {
            _ if self.masking.as_ref().is_some_and(|(_, indices)| indices.len() != rows) => {
                return refuse("masking needs one index for each sequence");
            }
            None if self.truncate || self.full => {
                return refuse("truncation, and padding to the limit, need a max_length");
            }
            None => longest,
            Some(limit) if limit < extra => {
                return refuse("max_length leaves no room for [CLS] and [SEP]");
            }
            Some(limit) if longest > limit && !self.truncate => {
                return Err(Error::Input(format!(
                    "sequence {row} has {longest} tokens with its special ones, and max_length is {limit}; \
                     nothing is cut unless truncation is asked for"
                )));
            }
            Some(limit) if self.full => limit,
            Some(limit) => limit.min(longest),
        };
        if rows.saturating_mul(width) > MAX_CELLS {
            return Err(Error::Input(format!("a padded batch holds at most {MAX_CELLS} tokens")));
        }
        Ok(width)
    }
}

/// Tensors of `rows` by `width`. A span is two numbers, which are zero for padding and special tokens.
#[derive(Debug, PartialEq)]
pub struct Padded {
    pub rows: usize,
    pub width: usize,
    pub input_ids: Vec<i64>,
    pub attention_mask: Vec<i64>,
    pub spans: Vec<i64>,
    pub labels: Option<Vec<i64>>,
}

/// The tokens of several sequences, before they are padded.
#[derive(Default)]
pub struct TokenRows {
    /// As [`pack`] makes them.
    tokens: Vec<u64>,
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
    Error::Input(format!(
        "the token {id} at {start}..{end} is out of range; a row of a padded batch holds at most {MAX_BASES} bases"
    ))
}

impl TokenRows {
    pub fn tokenize(pipeline: &Pipeline, sequences: &[&[u8]]) -> Result<Self> {
        let mut sink =
            RowCollector { vocabulary: &pipeline.model.vocabulary, rows: Self::default() };
        let bases: usize = sequences.iter().map(|sequence| sequence.len()).sum();
        memory::check_room(bases * size_of::<u64>())?;
        sink.rows.tokens.reserve(bases);
        pipeline.run_in_memory(Task::Tokenize, sequences, &mut sink).map(|_| sink.rows)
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

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        (0..self.firsts.len()).map(|row| {
            let end = self.firsts.get(row + 1).copied().unwrap_or(self.tokens.len());
            &self.tokens[self.firsts[row]..end]
        })
    }

    pub fn pad(&self, padding: &Padding) -> Result<Padded> {
        let rows = self.firsts.len();
        let width = padding.width(self.iter().map(<[u64]>::len))?;
        // The special tokens on each side of a row.
        let margin = usize::from(padding.specials);
        // A cell has an id, a mask, the two ends of a span, and perhaps a label.
        let numbers_per_cell = 4 + usize::from(padding.masking.is_some());
        memory::check_room(rows * width * numbers_per_cell * size_of::<i64>())?;
        // Rows are appended, so that no cell is written twice.
        let mut input_ids = Vec::with_capacity(rows * width);
        let mut attention_mask = Vec::with_capacity(rows * width);
        let mut spans = Vec::with_capacity(rows * width);
        let mut labels = padding.masking.as_ref().map(|_| Vec::with_capacity(rows * width));
        for (row, tokens) in self.iter().enumerate() {
            let tokens = &tokens[..tokens.len().min(width - 2 * margin)];
            let first = row * width + margin;
            let cells = first..first + tokens.len();
            let row_end = (row + 1) * width;
            attention_mask.resize(cells.end + margin, 1);
            attention_mask.resize(row_end, 0);
            input_ids.resize(cells.start, CLS.into());
            input_ids.extend(tokens.iter().map(|&token| id_of(token)));
            input_ids.resize(cells.end + margin, SEP.into());
            input_ids.resize(row_end, 0);
            spans.resize(cells.start, [0; 2]);
            spans.extend(tokens.iter().map(|&token| span_of(token)));
            spans.resize(row_end, [0; 2]);
            if let (Some((rule, indices)), Some(labels)) = (&padding.masking, &mut labels) {
                labels.resize(row_end, IGNORED);
                let draws = rule.draws(indices[row]);
                mask_row(draws, tokens, &mut input_ids[cells.clone()], &mut labels[cells]);
            }
        }
        Ok(Padded { rows, width, input_ids, attention_mask, spans: spans.into_flattened(), labels })
    }
}

fn mask_row(mut draws: Draws, tokens: &[u64], input_ids: &mut [i64], labels: &mut [i64]) {
    let cells = input_ids.iter_mut().zip(labels);
    for ((&token, (input_id, label)), index) in tokens.iter().zip(cells).zip(0..) {
        let [start, end] = span_of(token);
        let (shown, target) = draws.mask(id_of(token) as u32, start as u64, end as u64, index);
        *input_id = shown.into();
        *label = target;
    }
}

struct RowCollector<'a> {
    vocabulary: &'a Vocabulary,
    rows: TokenRows,
}

impl Sink for RowCollector<'_> {
    fn renderer(&self) -> Renderer {
        Renderer::none(false)
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            if part.opens {
                self.rows.begin_row();
            }
            for (id, span) in part.spans(self.vocabulary) {
                self.rows.push(id, span.start, span.end)?;
            }
        }
        Ok(())
    }
}
