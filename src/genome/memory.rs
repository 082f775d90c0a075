//! Sequences that a caller holds as letters.

use super::letters::append_bases;
use super::parse::describe_letter;
use super::{Place, Position, Sequences};
use crate::error::{Error, Result};

/// The most letters that are turned into codes at a time.
const LETTERS_PER_STEP: usize = 1 << 16;

pub fn bad_letter(sequence: usize, at: usize, letter: u8) -> Error {
    Error::input(format!("sequence {sequence}, at index {at}: {}", describe_letter(letter)))
}

/// Nameless sequences. White space in them is skipped, as it is in a file.
pub struct InMemory<'a> {
    sequences: &'a [&'a [u8]],
    /// The number of sequences begun. The last of those is the current one.
    begun: usize,
    /// How many of this sequence's letters have been turned into codes.
    letters_read: usize,
    codes: Vec<u8>,
    consumed: usize,
    position: Position,
}

impl<'a> InMemory<'a> {
    pub fn new(sequences: &'a [&'a [u8]]) -> Self {
        Self {
            sequences,
            begun: 0,
            letters_read: 0,
            codes: Vec::new(),
            consumed: 0,
            position: Position::START,
        }
    }
}

impl Sequences for InMemory<'_> {
    fn advance(&mut self) -> Result<bool> {
        self.letters_read = 0;
        self.consumed = self.codes.len();
        self.position = Position::START;
        let another = self.begun < self.sequences.len();
        if another {
            self.begun += 1;
        }
        Ok(another)
    }

    fn place(&self) -> Place<'_> {
        Place::new(0, "", self.position)
    }

    fn bases(&mut self) -> Result<&[u8]> {
        let letters = self.sequences[self.begun - 1];
        while self.consumed == self.codes.len() && self.letters_read < letters.len() {
            let end = letters.len().min(self.letters_read + LETTERS_PER_STEP);
            let step = &letters[self.letters_read..end];
            self.codes.clear();
            self.consumed = 0;
            append_bases(step, false, &mut self.codes)
                .map_err(|at| bad_letter(self.begun - 1, self.letters_read + at, step[at]))?;
            self.letters_read += step.len();
        }
        Ok(&self.codes[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
        self.position = self.position.after(count as u64);
    }
}
