//! A stream of sequences and controls, each of which is made whole before it is scanned.

use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::genome::{Place, Position, Sequences};
use crate::memory;

/// One of the two sets that are compared. In the stream, its number stands where that of an input would.
#[derive(Clone, Copy, PartialEq)]
pub enum Set {
    Sequences = 0,
    Controls = 1,
}

/// What one sequence, or a whole set, is made of.
#[derive(Clone, Copy, Default)]
pub struct Composition {
    pub sequences: u64,
    pub bases: u64,
    pub known: u64,
    /// The bases that are G or C.
    pub gc: u64,
}

impl Composition {
    pub fn add(&mut self, codes: &[u8]) {
        let count = |code| memchr::memchr_iter(code, codes).count() as u64;
        self.sequences += 1;
        self.bases += codes.len() as u64;
        self.known += codes.len() as u64 - count(UNKNOWN);
        self.gc += count(1) + count(2);
    }

    /// The share of the known bases that are G or C.
    pub fn gc_share(self) -> f64 {
        self.gc as f64 / self.known as f64
    }
}

/// Puts the next sequence's codes in place of the last one's, and gives its set. It gives none at the end.
pub type MakeNext<'a> = dyn FnMut(&mut Vec<u8>) -> Result<Option<Set>> + Send + 'a;

pub struct Feed<'a> {
    make_next: &'a mut MakeNext<'a>,
    /// Those of all that has been fed, by set.
    compositions: &'a mut [Composition; 2],
    set: Set,
    codes: Vec<u8>,
    consumed: usize,
}

impl<'a> Feed<'a> {
    pub fn new(make_next: &'a mut MakeNext<'a>, compositions: &'a mut [Composition; 2]) -> Self {
        Self { make_next, compositions, set: Set::Sequences, codes: Vec::new(), consumed: 0 }
    }
}

impl Sequences for Feed<'_> {
    fn advance(&mut self) -> Result<bool> {
        let Some(set) = (self.make_next)(&mut self.codes)? else {
            self.consumed = self.codes.len();
            return Ok(false);
        };
        self.set = set;
        self.consumed = 0;
        self.compositions[set as usize].add(&self.codes);
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        let position = Position::Forward(self.consumed as u64);
        Place::new(self.set as u32, "", position)
    }

    fn bases(&mut self) -> Result<&[u8]> {
        Ok(&self.codes[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}

/// Replaces `codes` by all those of the next sequence, and tells whether there was one.
pub fn read_next(sequences: &mut dyn Sequences, codes: &mut Vec<u8>) -> Result<bool> {
    codes.clear();
    if !sequences.advance()? {
        return Ok(false);
    }
    loop {
        let bases = sequences.bases()?;
        let count = bases.len();
        if count == 0 {
            return Ok(true);
        }
        // A shuffle holds every base a second time.
        memory::check_growth(2 * codes.len(), 2 * count)?;
        codes.extend_from_slice(bases);
        sequences.consume(count);
    }
}
