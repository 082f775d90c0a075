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

/// Refuses words that overlap, such as DNABERT's `ATGGCT TGGCTA GGCTAC`. With the spaces skipped they
/// would spell other DNA.
fn check_spacing(sequence: usize, letters: &[u8]) -> Result<()> {
    const STRIDES: [usize; 3] = [1, 2, 3];
    if memchr::memchr2(b' ', b'\t', letters.trim_ascii()).is_none() {
        return Ok(());
    }
    let words = letters.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let overlaps_at = |stride: usize| {
        let pairs = words.clone().zip(words.clone().skip(1));
        let mut shared = pairs.flat_map(|(word, next)| word.iter().skip(stride).zip(next));
        let agreeing =
            shared.try_fold(0, |count, (a, b)| a.eq_ignore_ascii_case(b).then_some(count + 1));
        // At a longer stride words share less, so a few letters may agree by chance.
        agreeing.is_some_and(|count| count >= 2 * stride - 1)
    };
    if STRIDES.into_iter().any(overlaps_at) {
        return Err(Error::input(format!(
            "sequence {sequence} has spaces between words that overlap, as k-mers and decoded tokens \
             do; give the DNA itself, without spaces"
        )));
    }
    Ok(())
}

/// Nameless sequences. White space in them is skipped, as it is in a file.
#[derive(Default)]
pub struct InMemory<'a> {
    sequences: &'a [&'a [u8]],
    /// The number of sequences begun. The last of those is the current one.
    begun: usize,
    /// Its letters, and how many of them have been turned into codes.
    letters: &'a [u8],
    letters_read: usize,
    codes: Vec<u8>,
    consumed: usize,
    /// How many of its bases have been consumed.
    passed: u64,
}

impl<'a> InMemory<'a> {
    pub fn new(sequences: &'a [&'a [u8]]) -> Self {
        Self { sequences, ..Self::default() }
    }
}

impl Sequences for InMemory<'_> {
    fn advance(&mut self) -> Result<bool> {
        let Some(letters) = self.sequences.get(self.begun) else { return Ok(false) };
        self.begun += 1;
        self.letters = letters;
        self.letters_read = 0;
        self.consumed = self.codes.len();
        self.passed = 0;
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        Place::new(0, "", Position::Forward(self.passed))
    }

    fn bases(&mut self) -> Result<&[u8]> {
        let letters = self.letters;
        while self.consumed == self.codes.len() && self.letters_read < letters.len() {
            let end = letters.len().min(self.letters_read + LETTERS_PER_STEP);
            let step = &letters[self.letters_read..end];
            self.codes.clear();
            self.consumed = 0;
            append_bases(step, false, &mut self.codes)
                .map_err(|at| bad_letter(self.begun - 1, self.letters_read + at, step[at]))?;
            let has_white_space = self.codes.len() < step.len();
            if has_white_space && self.letters_read == 0 {
                check_spacing(self.begun - 1, step)?;
            }
            self.letters_read += step.len();
        }
        Ok(&self.codes[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
        self.passed += count as u64;
    }
}
