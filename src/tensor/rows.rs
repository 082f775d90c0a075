//! The tokens of a batch, and their padding on the host. This defines what the kernels must give.

use crate::error::{Error, Result};
use crate::memory;
use crate::run::{Pipeline, Rendered, Renderer, Sink, Task};
use crate::token::vocabulary::{CLS, SEP};
use crate::token::{IGNORED, Rule, Tokens, Vocabulary};

/// The most bases in a row, and cells in a tensor.
const MAX_BASES: u64 = (1 << 24) - 1;
const MAX_CELLS: usize = 1 << 30;

#[derive(Clone, Default)]
pub struct Padding {
    /// It counts the special tokens.
    pub max_length: Option<usize>,
    pub truncate: bool,
    /// Whether to pad to `max_length`, and not to the longest row.
    pub full: bool,
    /// Whether `[CLS]` and `[SEP]` surround each row.
    pub specials: bool,
    /// With each row's index.
    pub masking: Option<(Rule, Vec<u64>)>,
}

impl Padding {
    /// The tensors' width, for rows with these numbers of tokens.
    pub fn width(&self, counts: impl ExactSizeIterator<Item = usize>) -> Result<usize> {
        let (rows, extra) = (counts.len(), 2 * usize::from(self.specials));
        let (longest, row) = counts
            .zip(0..)
            .max_by_key(|&(count, row)| (count, -row))
            .map_or((extra, 0), |(count, row)| (count + extra, row));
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
            Some(limit) => {
                if self.full {
                    limit
                } else {
                    limit.min(longest)
                }
            }
        };
        match rows.saturating_mul(width) <= MAX_CELLS {
            true => Ok(width),
            false => Err(Error::Input(format!("a padded batch holds at most {MAX_CELLS} tokens"))),
        }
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

#[derive(Default)]
pub struct TokenRows {
    /// As `pack` makes them.
    tokens: Vec<u64>,
    firsts: Vec<usize>,
}

/// An id of 24 bits, a length of 16 and a start of 24.
fn pack(id: u32, start: u64, end: u64) -> u64 {
    u64::from(id) << 40 | (end - start) << 24 | start
}

impl TokenRows {
    pub fn tokenize(pipeline: &Pipeline, sequences: &[&[u8]]) -> Result<Self> {
        let mut sink = Collector { vocabulary: &pipeline.model.vocabulary, rows: Self::default() };
        let bases: usize = sequences.iter().map(|sequence| sequence.len()).sum();
        memory::check_room(bases * size_of::<u64>())?;
        sink.rows.tokens.reserve(bases);
        pipeline.run_in_memory(Task::Tokenize, sequences, &mut sink).map(|_| sink.rows)
    }

    pub fn begin_row(&mut self) {
        self.firsts.push(self.tokens.len());
    }

    #[inline]
    pub fn push(&mut self, id: u32, start: u64, end: u64) -> Result<()> {
        if start > end || end > MAX_BASES || end - start >= 1 << 16 || id >= 1 << 24 {
            return Err(Error::Input(format!(
                "the token {id} at {start}..{end} is out of range; a row of a padded batch holds at most {MAX_BASES} bases"
            )));
        }
        self.tokens.push(pack(id, start, end));
        Ok(())
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        (0..self.firsts.len()).map(|row| {
            &self.tokens[self.firsts[row]..*self.firsts.get(row + 1).unwrap_or(&self.tokens.len())]
        })
    }

    pub fn pad(&self, padding: &Padding) -> Result<Padded> {
        let (rows, width, extra) = (
            self.firsts.len(),
            padding.width(self.iter().map(<[u64]>::len))?,
            usize::from(padding.specials),
        );
        let numbers_per_cell = 4 + usize::from(padding.masking.is_some());
        memory::check_room(rows * width * numbers_per_cell * size_of::<i64>())?;
        let (mut input_ids, mut attention_mask, mut spans) =
            (vec![0; rows * width], vec![0; rows * width], vec![[0; 2]; rows * width]);
        let mut labels = padding.masking.as_ref().map(|_| vec![IGNORED; rows * width]);
        for (row, tokens) in self.iter().enumerate() {
            let tokens = &tokens[..tokens.len().min(width - 2 * extra)];
            let cells = row * width + extra..row * width + extra + tokens.len();
            attention_mask[cells.start - extra..cells.end + extra].fill(1);
            if padding.specials {
                (input_ids[cells.start - 1], input_ids[cells.end]) = (CLS.into(), SEP.into());
            }
            for ((&token, id), span) in
                tokens.iter().zip(&mut input_ids[cells.clone()]).zip(&mut spans[cells.clone()])
            {
                let (token, start) = (token as i64, token as i64 & 0xFF_FFFF);
                (*id, *span) = (token >> 40 & 0xFF_FFFF, [start, start + (token >> 24 & 0xFFFF)]);
            }
            if let (Some((rule, indices)), Some(labels)) = (&padding.masking, &mut labels) {
                let draws = rule.draws(indices[row]);
                for (cell, place) in cells.zip(0..) {
                    let [start, end] = spans[cell].map(|at| at as u64);
                    let (id, label) = draws.mask(input_ids[cell] as u32, start, end, place);
                    (input_ids[cell], labels[cell]) = (id.into(), label);
                }
            }
        }
        Ok(Padded { rows, width, input_ids, attention_mask, spans: spans.into_flattened(), labels })
    }
}

struct Collector<'a> {
    vocabulary: &'a Vocabulary,
    rows: TokenRows,
}

impl Sink for Collector<'_> {
    fn renderer(&self) -> Renderer {
        Renderer::none(false)
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            if part.opens {
                self.rows.begin_row();
            }
            part.rows(self.vocabulary)
                .try_for_each(|token| self.rows.push(token.id, token.start, token.end))?;
        }
        Ok(())
    }
}
