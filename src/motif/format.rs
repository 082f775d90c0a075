//! Motif files. The format is recognised from the content.

mod header;
mod meme;
mod plain;
mod tagged;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::Deserialize;

use super::matrix::has_negative;
use super::{MAX_MOTIFS, Matrix};
use crate::dna;
use crate::error::{Error, Result};
use crate::input::text::{check_name, excerpt, lines};
use crate::message::{Message, message};

const MAX_LINE: usize = 100_000;
pub(super) const MAX_NAME: usize = 1000;
/// The largest count. This keeps every weight within a few thousand of zero.
pub(super) const MAX_COUNT: f64 = 1e15;
/// Probabilities stand for this many sites, unless the file says otherwise.
pub(super) const ASSUMED_SITES: f64 = 20.0;

/// What the rows of a bare matrix of four by four are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum MatrixRows {
    /// A row each for A, C, G and T
    Bases,
    /// A row for each position
    Positions,
}

/// What a motif file holds.
#[derive(Debug, Default)]
pub struct MotifFile {
    /// Each matrix, and the line at which it begins or has its first negative value. There is at least
    /// one. Those that are empty, too long or of scores are here too, since whether they matter depends
    /// on the rest of the library.
    pub matrices: Vec<(u64, Matrix)>,
    /// Whether the file says that all its motifs are for the given strand alone, or are of RNA.
    pub one_strand: bool,
}

/// What is wrong at a line of a motif file.
struct LineFault {
    line: u64,
    cause: Message,
}

impl LineFault {
    fn new(line: u64, cause: impl Into<Message>) -> Self {
        Self { line, cause: cause.into() }
    }

    /// Adds the accession of the motif that the fault is in, unless that is empty.
    fn in_motif(self, accession: &str) -> Self {
        if accession.is_empty() {
            return self;
        }
        Self::new(self.line, message!("{}: {}", excerpt(accession), self.cause))
    }
}

pub fn parse(text: &str, file: &str, rows: Option<MatrixRows>) -> Result<MotifFile> {
    let name = Path::new(file).file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let mut collector = Collector { stem, file: MotifFile::default() };
    let marked = |marks: &[&str]| {
        // A search of the whole text is much faster than one of its lines.
        marks.iter().any(|mark| text.contains(mark))
            && lines(text).any(|(_, line)| marks.contains(&first_word(line).0))
    };
    let outcome = if let Some((number, _)) = lines(text).find(|(_, line)| line.len() > MAX_LINE) {
        Err(LineFault::new(number, format!("the line is over the limit of {MAX_LINE} bytes")))
    } else if marked(&["MOTIF", "MEME", "letter-probability"]) {
        meme::parse(text, &mut collector)
    } else if marked(&tagged::MATRIX_TAGS) || tagged::begins(text) {
        tagged::parse(text, &mut collector)
    } else {
        plain::parse(text, rows, &mut collector)
    };
    if outcome.is_ok() && !collector.file.matrices.is_empty() {
        return Ok(collector.file);
    }
    Err(match (meme::advice_on_markup(text), outcome) {
        (Some(advice), _) => Error::input(format!("{file}: {advice}")),
        (None, Err(LineFault { line, cause })) => Error::at_line(file, line, cause),
        (None, Ok(())) => Error::input(format!("{file}: the file holds no matrix")),
    })
}

/// Gathers the matrices that a format's parser finds.
struct Collector<'a> {
    /// The file's name without its extensions, which stands in for a missing accession.
    stem: &'a str,
    file: MotifFile,
}

impl Collector<'_> {
    /// Adds the matrix that begins at a `line`. Its accession and name may be empty.
    fn add(
        &mut self,
        line: u64,
        accession: &str,
        name: &str,
        columns: Vec<[f64; 4]>,
    ) -> Result<&mut Matrix, LineFault> {
        // A tab would break the token table.
        let tidy = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        let accession = tidy(if accession.is_empty() { self.stem } else { accession });
        let name = if name.is_empty() { &accession } else { name };
        let name = tidy(header::hocomoco_name(name).unwrap_or(name));
        if accession.len().max(name.len()) > MAX_NAME {
            let cause = format!("the name is over the limit of {MAX_NAME} bytes");
            return Err(LineFault::new(line, cause).in_motif(&accession));
        }
        let checked = check_name(&accession).and(check_name(&name));
        checked.map_err(|cause| LineFault::new(line, cause))?;
        check_motif_count(line, self.file.matrices.len() + 1)?;
        let index = self.file.matrices.len();
        self.file.matrices.push((line, Matrix::of_counts(accession, name, columns)));
        Ok(&mut self.file.matrices[index].1)
    }
}

fn check_motif_count(line: u64, count: usize) -> Result<(), LineFault> {
    if count > MAX_MOTIFS {
        return Err(LineFault::new(line, format!("a library holds at most {MAX_MOTIFS} matrices")));
    }
    Ok(())
}

/// A line's first word, and the rest.
fn first_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace)
        .map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

/// The letter, if the word is a single one.
fn lone_letter(word: &str) -> Option<u8> {
    match *word.as_bytes() {
        [letter] if letter.is_ascii_alphabetic() => Some(letter),
        _ => None,
    }
}

/// The index of each of A, C, G and T, if `letters` are those four in some order.
fn base_order(letters: &[u8]) -> Option<[usize; 4]> {
    let index = |base| letters.iter().position(|&letter| dna::code(letter) == base);
    (letters.len() == 4).then_some([index(0)?, index(1)?, index(2)?, index(3)?])
}

/// Whether the letters of a matrix show that it is of RNA.
pub(super) fn is_rna(letters: &[u8]) -> bool {
    let has = |wanted| letters.iter().any(|letter| letter.eq_ignore_ascii_case(wanted));
    has(&b'U') && !has(&b'T')
}

/// A negative number passes, so that one matrix of log-odds need not spoil a library.
fn parse_counts<'a>(words: impl Iterator<Item = &'a str>) -> Result<Vec<f64>, String> {
    let count = |word: &str| match word.parse::<f64>() {
        Ok(count) if count <= MAX_COUNT => Ok(count),
        _ => Err(format!("'{}' is not a count from 0 to {MAX_COUNT:e}", excerpt(word))),
    };
    words.map(count).collect()
}

/// The line of a matrix's first negative value, which a message about log-odds points to.
#[derive(Default)]
struct FirstNegative(Option<u64>);

impl FirstNegative {
    fn look_at(&mut self, line: u64, row: &[f64]) {
        self.0 = self.0.or(has_negative(row).then_some(line));
    }
}

/// The values of one position of a motif, which must be four.
fn four_values(values: &[f64]) -> Result<[f64; 4], String> {
    values.try_into().map_err(|_| {
        format!("this row has {} values, not one each for A, C, G and T", values.len())
    })
}

/// Whether a column sums to one, give or take its rounding to two decimals. A column of zeros
/// passes too, because it could belong to counts or to probabilities.
pub(super) fn is_distribution(column: &[f64; 4]) -> bool {
    let sum: f64 = column.iter().sum();
    sum == 0.0 || (sum - 1.0).abs() < 0.025
}

fn scaled(mut columns: Vec<[f64; 4]>, sites: f64) -> Vec<[f64; 4]> {
    columns.as_flattened_mut().iter_mut().for_each(|count| *count *= sites);
    columns
}

/// Turns probabilities into counts, for formats that normally hold probabilities. There even a
/// matrix of only 0 and 1 is taken for probabilities.
fn from_probabilities(columns: Vec<[f64; 4]>) -> Vec<[f64; 4]> {
    if columns.iter().all(is_distribution) { scaled(columns, ASSUMED_SITES) } else { columns }
}

/// The counts, for formats that can hold counts or probabilities. Whole numbers are taken for
/// counts.
pub(super) fn as_counts(columns: Vec<[f64; 4]>) -> Vec<[f64; 4]> {
    let fractions = columns.as_flattened().iter().any(|count| count.fract() != 0.0);
    if fractions { from_probabilities(columns) } else { columns }
}
