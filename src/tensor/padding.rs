//! What a caller asks of a batch, and the tensors that it then has.

use std::cmp::Reverse;

use crate::error::{Error, Result, refuse};
use crate::token::Rule;

/// The most cells in a tensor.
const MAX_CELLS: usize = 1 << 30;

#[derive(Clone, Default)]
pub struct Padding {
    /// The most tokens in a row, special ones included.
    pub max_length: Option<usize>,
    pub truncate: bool,
    /// Whether to pad to `max_length`, and not to the longest row.
    pub full: bool,
    /// The width is rounded up to a multiple of this.
    pub multiple: Option<usize>,
    /// Whether `[CLS]` and `[SEP]` surround each row.
    pub specials: bool,
    /// The rule, and for each row the index that its random draws depend on.
    pub masking: Option<(Rule, Vec<u64>)>,
    /// For each row, the bases to hide besides those that masking chooses.
    pub hidden: Option<Vec<Vec<bool>>>,
    /// Whether to give each token's strand and score.
    pub details: bool,
    /// Whether to give each token's first base.
    pub base_ids: bool,
    /// The weight in the loss of a token whose first base is in lower case.
    pub repeat_weight: Option<f32>,
}

impl Padding {
    /// Refuses what makes no sense for so many rows. It must come before any other use.
    pub fn check(&self, rows: usize) -> Result<()> {
        if self.masking.as_ref().is_some_and(|(_, indices)| indices.len() != rows) {
            return refuse("masking needs one index for each sequence");
        }
        if self.hidden.as_ref().is_some_and(|hidden| hidden.len() != rows) {
            return refuse("`hidden` needs one array for each sequence");
        }
        if self.hidden.is_some() && self.masking.is_some() && !self.masking_hides_bases() {
            return refuse("`hidden` goes with no masking, or with masking that predicts bases");
        }
        if self.repeat_weight.is_some_and(|weight| !(0.0..f32::INFINITY).contains(&weight)) {
            return refuse("repeat_weight must be a finite number, and not negative");
        }
        match (self.max_length, self.multiple) {
            (_, Some(0)) => refuse("pad_to_multiple_of must be at least 1"),
            (None, _) if self.truncate || self.full => {
                refuse("truncation, and padding to the limit, need a max_length")
            }
            (Some(limit), _) if limit < self.special_count() => {
                refuse("max_length leaves no room for [CLS] and [SEP]")
            }
            (Some(limit), Some(multiple)) if limit % multiple != 0 => {
                refuse("max_length must be a multiple of pad_to_multiple_of")
            }
            _ => Ok(()),
        }
    }

    fn special_count(&self) -> usize {
        if self.specials { 2 } else { 0 }
    }

    fn masking_hides_bases(&self) -> bool {
        self.masking.as_ref().is_some_and(|(rule, _)| rule.hides_bases())
    }

    /// Whether some bases are to read as unknown while the rows are tokenized.
    pub fn hides_bases(&self) -> bool {
        self.hidden.is_some() || self.masking_hides_bases()
    }

    /// Whether the tensors need more than the tokens' ids and spans.
    pub fn needs_notes(&self) -> bool {
        self.hides_bases() || self.details || self.base_ids || self.repeat_weight.is_some()
    }

    /// The shape of the tensors, for rows with these numbers of tokens.
    pub fn shape(&self, counts: impl ExactSizeIterator<Item = usize>) -> Result<Shape> {
        let rows = counts.len();
        // An error names the first of the longest rows.
        let (row, most_tokens) =
            counts.enumerate().min_by_key(|&(_, count)| Reverse(count)).unwrap_or_default();
        let longest = most_tokens + self.special_count();
        let unrounded = match self.max_length {
            None => longest,
            Some(limit) if longest > limit && !self.truncate => {
                return Err(Error::input(format!(
                    "sequence {row} has {longest} tokens with its special ones, and max_length is {limit}; \
                     nothing is cut unless truncation is asked for"
                )));
            }
            Some(limit) if self.full => limit,
            Some(limit) => limit.min(longest),
        };
        let width = unrounded.next_multiple_of(self.multiple.unwrap_or(1));
        if rows.saturating_mul(width) > MAX_CELLS {
            return Err(Error::input(format!("a padded batch holds at most {MAX_CELLS} tokens")));
        }
        Ok(Shape { rows, width, present: Field::ALL.map(|field| self.gives(field)) })
    }

    fn gives(&self, field: Field) -> bool {
        match field {
            Field::InputIds | Field::AttentionMask | Field::Spans => true,
            Field::Labels => self.masking.is_some() || self.hidden.is_some(),
            Field::Strands | Field::Scores => self.details,
            Field::BaseIds => self.base_ids,
            Field::LossWeight => self.repeat_weight.is_some(),
        }
    }
}

/// One of the tensors. The kernels have their addresses in this order.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    InputIds,
    AttentionMask,
    Labels,
    Spans,
    Strands,
    Scores,
    BaseIds,
    LossWeight,
}

/// The type of a tensor's numbers.
#[derive(Clone, Copy)]
pub enum Number {
    Int8,
    Int64,
    Float32,
}

impl Field {
    pub const COUNT: usize = 8;
    pub const ALL: [Self; Self::COUNT] = [
        Self::InputIds,
        Self::AttentionMask,
        Self::Labels,
        Self::Spans,
        Self::Strands,
        Self::Scores,
        Self::BaseIds,
        Self::LossWeight,
    ];

    pub fn number(self) -> Number {
        match self {
            Self::Strands => Number::Int8,
            Self::Scores | Self::LossWeight => Number::Float32,
            _ => Number::Int64,
        }
    }
}

/// Which tensors a batch has, and their size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub rows: usize,
    pub width: usize,
    /// By `Field`.
    present: [bool; Field::COUNT],
}

impl Shape {
    pub fn has(self, field: Field) -> bool {
        self.present[field as usize]
    }

    pub fn without(mut self, field: Field) -> Self {
        self.present[field as usize] = false;
        self
    }

    pub fn fields(self) -> impl Iterator<Item = Field> {
        Field::ALL.into_iter().filter(move |&field| self.has(field))
    }

    /// The dimensions of a field's tensor.
    pub fn sizes(self, field: Field) -> Vec<usize> {
        match field {
            Field::Spans => vec![self.rows, self.width, 2],
            _ => vec![self.rows, self.width],
        }
    }

    /// The memory that a field's tensor takes.
    pub fn bytes(self, field: Field) -> usize {
        let number_bytes = match field.number() {
            Number::Int8 => size_of::<i8>(),
            Number::Int64 => size_of::<i64>(),
            Number::Float32 => size_of::<f32>(),
        };
        number_bytes * self.sizes(field).iter().product::<usize>()
    }
}
