//! What a batch needs to know of bases and tokens besides their ids and spans. kernels/rows.cuh uses
//! the same bits.
//!
//! A base's *note* is a byte: its code, and whether it is hidden or in lower case. A token's note is
//! that of its first base, and above it the strand and the score of its hit.

use std::ops::Range;

use super::Padding;
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::genome::{InMemory, Sequences};
use crate::memory;
use crate::motif::Pattern;
use crate::simd::vectorised;
use crate::token::vocabulary::base_id;

const CODE_BITS: u8 = 7;
pub const HIDDEN: u8 = 1 << 3;
const LOWER_CASE: u8 = 1 << 4;
const FORWARD: i32 = 1 << 5;
const REVERSE: i32 = 1 << 6;
const SCORE_SHIFT: u32 = 8;

/// The notes of the bases of several sequences.
pub struct BaseNotes {
    notes: Vec<u8>,
    /// Where each row begins in `notes`, and then where the last one ends.
    bounds: Vec<usize>,
}

impl BaseNotes {
    pub fn read(sequences: &[&[u8]], padding: &Padding) -> Result<Self> {
        let letter_count: usize = sequences.iter().map(|letters| letters.len()).sum();
        // The visible letters are a second copy.
        memory::check_room(2 * letter_count)?;
        let mut notes = Vec::with_capacity(letter_count);
        let mut bounds = vec![0];
        let mut source = InMemory::new(sequences);
        for (row, letters) in sequences.iter().enumerate() {
            source.advance()?;
            source.read(u64::MAX, &mut |codes| notes.extend_from_slice(codes))?;
            let row_notes = &mut notes[bounds[row]..];
            if padding.repeat_weight.is_some() {
                note_lower_case(letters, row_notes);
            }
            if let Some(hidden) = &padding.hidden {
                check_hidden(&hidden[row], row, row_notes.len())?;
                note_hidden(&hidden[row], row_notes);
            }
            if let Some((rule, indices)) = &padding.masking
                && rule.hides_bases()
            {
                rule.draws(indices[row]).chosen_tiles(row_notes.len(), |tile| {
                    row_notes[tile].iter_mut().for_each(|note| *note |= HIDDEN);
                });
            }
            bounds.push(notes.len());
        }
        Ok(Self { notes, bounds })
    }

    pub fn row(&self, row: usize) -> &[u8] {
        &self.notes[self.bounds[row]..self.bounds[row + 1]]
    }

    /// Where each row lies among all the notes.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.bounds.windows(2).map(|bounds| bounds[0]..bounds[1])
    }

    /// A letter for each note, which is N if its base is hidden.
    pub fn visible_letters(&self) -> Vec<u8> {
        vectorised!(|| {
            let mut letters = Vec::from_iter(self.notes.iter().map(|&note| visible_code(note)));
            dna::spell(&mut letters);
            letters
        })
    }
}

/// The code that the tokenizer may see.
#[inline(always)]
pub fn visible_code(note: u8) -> u8 {
    (note & (CODE_BITS | HIDDEN)).min(UNKNOWN)
}

fn note_lower_case(letters: &[u8], notes: &mut [u8]) {
    let mark = |(note, letter): (&mut u8, &u8)| {
        *note |= LOWER_CASE * u8::from(letter.is_ascii_lowercase());
    };
    // Without white space to skip, the loop vectorises.
    if letters.len() == notes.len() {
        notes.iter_mut().zip(letters).for_each(mark);
    } else {
        let bases = letters.iter().filter(|&&letter| dna::code(letter) <= UNKNOWN);
        notes.iter_mut().zip(bases).for_each(mark);
    }
}

pub fn note_hidden(hidden: &[bool], notes: &mut [u8]) {
    for (note, &is_hidden) in notes.iter_mut().zip(hidden) {
        *note |= HIDDEN * u8::from(is_hidden);
    }
}

/// A row of `hidden` may be padded with false, so that one matrix serves sequences of any lengths.
pub fn check_hidden(hidden: &[bool], row: usize, bases: usize) -> Result<()> {
    let why = match hidden.get(bases..) {
        None => format!("has only {} values for it", hidden.len()),
        Some(rest) if rest.contains(&true) => "is true past its end".into(),
        Some(_) => return Ok(()),
    };
    Err(Error::input(format!("sequence {row} has {bases} bases, but `hidden` {why}")))
}

/// The note of a token.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct TokenNote(i32);

impl TokenNote {
    #[inline(always)]
    pub fn of_base(note: u8) -> Self {
        Self(note.into())
    }

    #[inline(always)]
    pub fn with_hit(self, pattern: u16, score: i32) -> Self {
        let strand = if Pattern::is_reverse(pattern) { REVERSE } else { FORWARD };
        Self(self.0 | strand | score << SCORE_SHIFT)
    }

    /// The id of the token's first base, hidden or not.
    #[inline(always)]
    pub fn base_id(self) -> u32 {
        base_id(self.0 as u8 & CODE_BITS)
    }

    /// Whether the token stands for a hidden base that was known.
    #[inline(always)]
    pub fn is_to_predict(self) -> bool {
        self.0 as u8 & (HIDDEN | UNKNOWN) == HIDDEN
    }

    #[inline(always)]
    pub fn is_lower_case(self) -> bool {
        self.0 as u8 & LOWER_CASE != 0
    }

    /// 1 or -1 for a motif token, and 0 for the others.
    #[inline(always)]
    pub fn strand(self) -> i8 {
        i8::from(self.0 & FORWARD != 0) - i8::from(self.0 & REVERSE != 0)
    }

    /// In bits, and 0 for a token that is no motif's.
    #[inline(always)]
    pub fn score(self) -> f32 {
        (self.0 >> SCORE_SHIFT) as f32 / 100.0
    }
}
