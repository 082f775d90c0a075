//! MAF, a block at a time. Only `s` lines hold bases.

use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::complement;
use crate::error::Result;
use crate::genome::{Lines, Place};
use crate::text::excerpt;

const MAX_SPECIES: usize = 10_000;
const MAX_BLOCK: usize = 1 << 29;
/// Far past the longest chromosome known.
const MAX_LENGTH: u64 = 1 << 40;
const _: () = assert!(MAX_LENGTH < Place::LIMIT);

/// A block, seen from the reference's forward strand, without the columns where that has a gap.
#[derive(Default)]
pub struct Block {
    /// Of the reference's row.
    pub line: u64,
    pub chromosome: String,
    pub chromosome_length: u64,
    pub span: Range<u64>,
    /// The first row of each species, with the number that [`Maf::species`] gives it.
    rows: Vec<usize>,
    text: Vec<u8>,
    width: usize,
    /// The reference's row, and whether that is on the minus strand.
    reference: Option<(usize, bool)>,
}

impl Block {
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let length = (self.span.end - self.span.start) as usize;
        self.rows
            .iter()
            .enumerate()
            .map(move |(row, &species)| (species, &self.text[row * self.width..][..length]))
    }

    pub fn reference(&self) -> &[u8] {
        self.rows()
            .nth(self.reference.map_or(0, |(row, _)| row))
            .map_or(&[], |(_, letters)| letters)
    }

    fn orient(&mut self, (reference, reverse): (usize, bool)) {
        let (mut runs, mut at, length) =
            (Vec::new(), 0, (self.span.end - self.span.start) as usize);
        if length < self.width {
            for run in
                self.text[reference * self.width..][..self.width].split(|&letter| is_gap(letter))
            {
                runs.extend(Some(at..at + run.len()).filter(|run| !run.is_empty()));
                at += run.len() + 1;
            }
        }
        for row in self.text.chunks_mut(self.width) {
            runs.iter().fold(0, |kept, run| {
                row.copy_within(run.clone(), kept);
                kept + run.len()
            });
            if reverse {
                row[..length].reverse();
                row[..length].iter_mut().for_each(|letter| *letter = complement(*letter));
            }
        }
    }
}

fn is_gap(letter: u8) -> bool {
    (letter == b'-') | (letter == b'.')
}

/// The species met so far, in any number of files. The reference is number 0.
#[derive(Default)]
struct Species {
    names: Vec<String>,
    numbers: FxHashMap<Vec<u8>, usize>,
    /// For each, the last block that had it, counted from 1.
    last_block: Vec<u64>,
}

impl Species {
    fn number(&mut self, name: &[u8]) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.into(), self.names.len());
            self.names.push(String::from_utf8_lossy(name).into());
            self.last_block.push(0);
            self.names.len() - 1
        })
    }
}

pub struct Maf {
    species: Species,
    blocks: u64,
}

impl Maf {
    /// The `expected` species get the numbers from 1 on, and others follow as they are met.
    pub fn new(reference: &str, expected: &[String]) -> Self {
        let mut species = Species::default();
        [reference]
            .into_iter()
            .chain(expected.iter().map(String::as_str))
            .for_each(|name| _ = species.number(name.as_bytes()));
        Self { species, blocks: 0 }
    }

    /// By number: each name, and whether any block had it.
    pub fn species(&self) -> impl Iterator<Item = (&String, bool)> {
        self.species.names.iter().zip(self.species.last_block.iter().map(|&block| block > 0))
    }

    /// Hands `take` each block that has the reference, with the file's name.
    pub fn read(
        &mut self,
        path: &Path,
        threads: usize,
        mut take: impl FnMut(&Block, &str) -> Result<()>,
    ) -> Result<()> {
        let (mut lines, mut block, mut begun) =
            (Lines::open(path, threads)?, Block::default(), false);
        loop {
            let number = lines.number + 1;
            let mut line = lines.next()?;
            let cause = match line.as_mut().map(next_word) {
                kind @ (None | Some(b"a")) => {
                    let ended = kind.is_none();
                    if let Some(reference) = block.reference {
                        block.orient(reference);
                        take(&block, &lines.label)?;
                    }
                    if ended {
                        return Ok(());
                    }
                    block.rows.clear();
                    block.text.clear();
                    (block.reference, begun, self.blocks) = (None, true, self.blocks + 1);
                    continue;
                }
                Some(b"s") if !begun => "an s line before any a line".into(),
                Some(b"s") => match self.add_row(line.unwrap_or_default(), number, &mut block) {
                    Ok(()) => continue,
                    Err(cause) => cause,
                },
                Some(b"" | b"i" | b"e" | b"q" | b"track" | [b'#', ..]) => continue,
                Some(word) => format!(
                    "not MAF, whose lines begin with a, s, i, e, q or #: '{}'",
                    excerpt(&String::from_utf8_lossy(word))
                ),
            };
            return Err(lines.fault(cause));
        }
    }

    fn add_row(&mut self, mut line: &[u8], number: u64, block: &mut Block) -> Result<(), String> {
        let [source, start, size, strand, total] = [(); 5].map(|()| next_word(&mut line));
        let text = line.trim_ascii_start();
        let (Some(start), Some(size), b"+" | b"-", Some(total), [_, ..]) =
            (whole(start), whole(size), strand, whole(total), text)
        else {
            return Err("an s line needs a source, a start, a size, + or -, the source's size, and its text".into());
        };
        let (gaps, letters) = text.chunks(128).fold((0, 0), |(gaps, letters), text| {
            let (more_gaps, more_letters) =
                text.iter().fold((0u8, 0u8), |(gaps, letters), &letter| {
                    (
                        gaps.wrapping_add(is_gap(letter).into()),
                        letters.wrapping_add(letter.is_ascii_alphabetic().into()),
                    )
                });
            (gaps + usize::from(more_gaps), letters + usize::from(more_letters))
        });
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
        } else if letters as u64 != size {
            return Err(format!("the size is {size}, but the text has {letters} bases"));
        } else if block.text.len() > MAX_BLOCK || self.species.names.len() > MAX_SPECIES {
            return Err(format!(
                "the alignment is past the limits of {MAX_SPECIES} species, and {MAX_BLOCK} cells a block"
            ));
        }
        let dot = memchr::memchr(b'.', source);
        let species = self.species.number(&source[..dot.unwrap_or(source.len())]);
        if std::mem::replace(&mut self.species.last_block[species], self.blocks) == self.blocks {
            return Ok(());
        }
        if species == 0 {
            let after = total
                .checked_sub(start + size)
                .ok_or_else(|| format!("the row ends past its source's {total} bases"))?;
            let first = if strand == b"-" { after } else { start };
            String::from_utf8_lossy(&source[dot.map_or(0, |dot| dot + 1)..])
                .as_ref()
                .clone_into(&mut block.chromosome);
            (block.line, block.chromosome_length, block.span) =
                (number, total, first..first + size);
            block.reference = Some((block.rows.len(), strand == b"-"));
        }
        block.rows.push(species);
        block.text.extend_from_slice(text);
        Ok(())
    }
}

fn next_word<'a>(line: &mut &'a [u8]) -> &'a [u8] {
    let text = line.trim_ascii_start();
    let word;
    (word, *line) = text.split_at(
        text.iter().position(|&byte| byte <= b' ').unwrap_or(text.len()).max(text.len().min(1)),
    );
    word
}

fn whole(word: &[u8]) -> Option<u64> {
    let add = |number: u64, digit: &u8| {
        (digit.is_ascii_digit() && number < MAX_LENGTH / 10)
            .then(|| 10 * number + u64::from(digit - b'0'))
    };
    word.iter().try_fold(0, add).filter(|_| !word.is_empty())
}
