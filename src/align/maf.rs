//! MAF, a block at a time. Only `s` lines hold bases.

use std::ops::Range;
use std::path::Path;

use super::species::Species;
use super::{cell, complement};
use crate::error::Result;
use crate::genome::{Lines, Place};
use crate::input::text::{self, excerpt};
use crate::simd::vectorised;

const MAX_SPECIES: usize = 10_000;
const MAX_BLOCK_CELLS: usize = 1 << 29;
/// Far past the longest chromosome known.
const MAX_LENGTH: u64 = 1 << 40;
const _: () = assert!(MAX_LENGTH < Place::LIMIT);

/// A block, seen from the reference's forward strand, without the columns where that has a gap.
#[derive(Default)]
pub struct MafBlock {
    /// The number of the line that has the reference's row.
    pub line: u64,
    pub chromosome: String,
    pub chromosome_length: u64,
    pub span: Range<u64>,
    /// The species of each row, by the number that [`Species`] gives it. If a species has several
    /// rows in the file, only the first is kept.
    rows: Vec<usize>,
    /// The rows, one after another, each of `width` bytes.
    text: Vec<u8>,
    width: usize,
    reference: Option<ReferenceRow>,
}

#[derive(Clone, Copy)]
struct ReferenceRow {
    /// Its place among the block's rows.
    index: usize,
    /// Whether it is on the minus strand.
    reverse: bool,
}

impl MafBlock {
    /// Each species' number, and its cells.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let length = (self.span.end - self.span.start) as usize;
        self.rows
            .iter()
            .enumerate()
            .map(move |(row, &species)| (species, &self.text[row * self.width..][..length]))
    }

    pub fn reference(&self) -> &[u8] {
        self.rows()
            .nth(self.reference.map_or(0, |reference| reference.index))
            .map_or(&[], |(_, letters)| letters)
    }

    /// Turns letters into cells, drops the columns where the reference has a gap, and puts every row
    /// on the reference's forward strand.
    fn orient(&mut self, reference: ReferenceRow) {
        let length = (self.span.end - self.span.start) as usize;
        // The runs of columns to keep. With no gap in the reference, nothing has to move.
        let mut runs = Vec::new();
        if length < self.width {
            let letters = &self.text[reference.index * self.width..][..self.width];
            let mut at = 0;
            for run in letters.split(|&letter| is_gap(letter)) {
                if !run.is_empty() {
                    runs.push(at..at + run.len());
                }
                at += run.len() + 1;
            }
        }
        vectorised!(|| self.text.iter_mut().for_each(|letter| *letter = cell(*letter)));
        for row in self.text.chunks_mut(self.width) {
            let mut kept = 0;
            for run in &runs {
                row.copy_within(run.clone(), kept);
                kept += run.len();
            }
            if reference.reverse {
                row[..length].reverse();
                row[..length].iter_mut().for_each(|letter| *letter = complement(*letter));
            }
        }
    }
}

fn is_gap(letter: u8) -> bool {
    (letter == b'-') | (letter == b'.')
}

/// The number of gaps in a row, and the number of letters.
fn count_gaps_and_letters(text: &[u8]) -> (usize, usize) {
    // Counts that fit a byte let the compiler use whole vectors.
    let count = |piece: &[u8; 32]| {
        let gaps: u8 = piece.iter().map(|&letter| u8::from(is_gap(letter))).sum();
        let letters: u8 = piece.iter().map(|letter| u8::from(letter.is_ascii_alphabetic())).sum();
        (usize::from(gaps), usize::from(letters))
    };
    let (pieces, rest) = text.as_chunks::<32>();
    let mut padded = [0; 32];
    padded[..rest.len()].copy_from_slice(rest);
    let counts = pieces.iter().map(count);
    counts.fold(count(&padded), |total, more| (total.0 + more.0, total.1 + more.1))
}

/// Reads any number of files as one alignment.
pub struct Maf {
    pub species: Species,
    /// How many blocks have begun.
    blocks: u64,
    /// The rows of other species whose size field is not their number of bases.
    wrong_sizes: u64,
    /// The file and line of the first.
    first_wrong_size: Option<String>,
}

impl Maf {
    pub fn new(species: Species) -> Self {
        Self { species, blocks: 0, wrong_sizes: 0, first_wrong_size: None }
    }

    /// What was doubtful in the files read so far.
    pub fn warning(&self) -> Option<String> {
        let place = self.first_wrong_size.as_ref()?;
        Some(format!(
            "the size field is not the number of bases in {} of the other species' rows (first in \
             {place}); their text is used",
            self.wrong_sizes
        ))
    }

    /// Hands `take` each block that has the reference, with the file's name.
    pub fn read(
        &mut self,
        path: &Path,
        threads: usize,
        mut take: impl FnMut(&MafBlock, &str) -> Result<()>,
    ) -> Result<()> {
        let mut lines = Lines::open(path, threads)?;
        let label = lines.label.clone();
        let mut block = MafBlock::default();
        let mut in_block = false;
        loop {
            let number = lines.number + 1;
            let mut line = lines.next()?;
            let cause = match line.as_mut().map(next_word) {
                kind @ (None | Some(b"a")) => {
                    if let Some(reference) = block.reference {
                        block.orient(reference);
                        take(&block, &label)?;
                    }
                    if kind.is_none() {
                        return Ok(());
                    }
                    block.rows.clear();
                    block.text.clear();
                    block.reference = None;
                    in_block = true;
                    self.blocks += 1;
                    continue;
                }
                Some(b"s") if !in_block => {
                    "this block has no a line; a blank line ends the block before it".into()
                }
                Some(b"s") => {
                    match self.add_row(line.unwrap_or_default(), &label, number, &mut block) {
                        Ok(()) => continue,
                        Err(cause) => cause,
                    }
                }
                Some(b"") => {
                    // A blank line ends a block, unless it comes before the block's first row.
                    if !block.rows.is_empty() {
                        in_block = false;
                    }
                    continue;
                }
                // The p and c lines are LAST's.
                Some(b"i" | b"e" | b"q" | b"p" | b"c" | b"track" | [b'#', ..]) => continue,
                Some(word) => format!(
                    "not MAF, whose lines begin with a, s, i, e, q, p, c or #: '{}'",
                    excerpt(&String::from_utf8_lossy(word))
                ),
            };
            return Err(lines.fault(cause));
        }
    }

    /// Takes what follows the `s` of line `number`. The error is the cause, without its place.
    fn add_row(
        &mut self,
        mut line: &[u8],
        file: &str,
        number: u64,
        block: &mut MafBlock,
    ) -> Result<(), String> {
        let [source, start, size, strand, total] = std::array::from_fn(|_| next_word(&mut line));
        let text = line.trim_ascii_start();
        let (Some(start), Some(size), b"+" | b"-", Some(total), [_, ..]) =
            (whole_number(start), whole_number(size), strand, whole_number(total), text)
        else {
            return Err("an s line needs a source, a start, a size, + or -, the source's size, and its text".into());
        };
        let (gaps, letters) = count_gaps_and_letters(text);
        if block.rows.is_empty() {
            block.width = text.len();
        }
        if gaps + letters < text.len() {
            return Err("the text holds more than letters and gaps".into());
        } else if text.len() != block.width {
            return Err(format!(
                "this row has {} columns, but the block's first has {}",
                text.len(),
                block.width
            ));
        } else if block.text.len() > MAX_BLOCK_CELLS || self.species.count() > MAX_SPECIES {
            return Err(format!(
                "the alignment is past the limits of {MAX_SPECIES} species, and {MAX_BLOCK_CELLS} cells a block"
            ));
        }
        let (species, chromosome) = self.species.of(source)?;
        let is_first = self.species.meet(species, self.blocks);
        let is_reference = species == 0 && is_first;
        if letters as u64 != size {
            // Coordinates depend only on the reference's size. UCSC publishes files in which the sizes
            // of other species are wrong, so those get a warning.
            if is_reference {
                return Err(format!("the size is {size}, but the text has {letters} bases"));
            }
            self.wrong_sizes += 1;
            self.first_wrong_size.get_or_insert_with(|| format!("{file}, line {number}"));
        }
        if is_reference {
            let after = total
                .checked_sub(start + size)
                .ok_or_else(|| format!("the row ends past its source's {total} bases"))?;
            let reverse = strand == b"-";
            let first = if reverse { after } else { start };
            text::name(chromosome)?.clone_into(&mut block.chromosome);
            block.line = number;
            block.chromosome_length = total;
            block.span = first..first + size;
            block.reference = Some(ReferenceRow { index: block.rows.len(), reverse });
        }
        if is_first {
            block.rows.push(species);
            block.text.extend_from_slice(text);
        }
        Ok(())
    }
}

/// Takes the next word off the line. It is empty only at the line's end.
fn next_word<'a>(line: &mut &'a [u8]) -> &'a [u8] {
    let text = line.trim_ascii_start();
    let length = match text.iter().position(|&byte| byte <= b' ') {
        // A control character that is not white space is a word of its own, so that it is refused.
        Some(0) => 1,
        Some(length) => length,
        None => text.len(),
    };
    let (word, rest) = text.split_at(length);
    *line = rest;
    word
}

/// The value of a word of digits, if it is below about [`MAX_LENGTH`].
fn whole_number(word: &[u8]) -> Option<u64> {
    if word.is_empty() {
        return None;
    }
    let mut number = 0;
    for digit in word {
        if !digit.is_ascii_digit() || number >= MAX_LENGTH / 10 {
            return None;
        }
        number = 10 * number + u64::from(digit - b'0');
    }
    Some(number)
}
