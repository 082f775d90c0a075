//! Motif files. The format is recognised from the content.

mod header;
mod meme;
mod plain;
mod tagged;
#[cfg(test)]
mod tests;

use std::path::Path;

use clap::ValueEnum;
use serde::Deserialize;

use super::{Counts, MAX_MOTIFS};
use crate::dna;
use crate::error::{Error, Result};
use crate::input::text::{excerpt, lines};

const MAX_LINE: usize = 100_000;
const MAX_NAME: usize = 1000;
/// Keeps every weight within a few thousand of zero.
const MAX_COUNT: f64 = 1e15;
/// Probabilities stand for this many sites, unless the file says otherwise.
const ASSUMED_SITES: f64 = 20.0;

/// What the rows of a bare matrix of four by four are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize)]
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
    /// Each matrix, and the line at which it begins. There is at least one. Those that are empty or
    /// too long are here too, since whether they matter depends on the rest of the library.
    pub matrices: Vec<(u64, Counts)>,
    /// Whether the file says that its motifs are for the given strand alone.
    pub one_strand: bool,
}

/// A line's number, and what is wrong there.
type LineFault = (u64, String);

pub fn parse(text: &str, file: &str, rows: Option<MatrixRows>) -> Result<MotifFile> {
    let name = Path::new(file).file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let mut found = Found { stem, file: MotifFile::default() };
    let marked = |marks: &[&str]| lines(text).any(|(_, line)| marks.contains(&first_word(line).0));
    let outcome = if let Some((number, _)) = lines(text).find(|(_, line)| line.len() > MAX_LINE) {
        Err((number, format!("the line is over the limit of {MAX_LINE} bytes")))
    } else if marked(&["MOTIF", "MEME", "letter-probability"]) {
        meme::parse(text, &mut found)
    } else if marked(&tagged::MATRIX_TAGS) {
        tagged::parse(text, &mut found)
    } else {
        plain::parse(text, rows, &mut found)
    };
    if outcome.is_ok() && !found.file.matrices.is_empty() {
        return Ok(found.file);
    }
    Err(match (meme::advice_on_markup(text), outcome) {
        (Some(advice), _) => Error::Input(format!("{file}: {advice}")),
        (None, Err((line, cause))) => Error::at_line(file, line, cause),
        (None, Ok(())) => Error::Input(format!("{file}: the file holds no matrix")),
    })
}

/// A file that is being read.
struct Found<'a> {
    /// The accession of a matrix that has none.
    stem: &'a str,
    file: MotifFile,
}

impl Found<'_> {
    /// Adds the matrix that begins at a `line`. Its accession and name may be empty.
    fn add(
        &mut self,
        line: u64,
        accession: &str,
        name: &str,
        columns: Vec<[f64; 4]>,
    ) -> Result<(), LineFault> {
        // A tab would break the token table.
        let tidy = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        let accession = tidy(if accession.is_empty() { self.stem } else { accession });
        let name = if name.is_empty() { &accession } else { name };
        let name = tidy(header::hocomoco_name(name).unwrap_or(name));
        if accession.len().max(name.len()) > MAX_NAME {
            let cause = format!("the name is over the limit of {MAX_NAME} bytes");
            return Err(fault_of(&accession, (line, cause)));
        }
        check_motif_count(line, self.file.matrices.len() + 1)?;
        self.file.matrices.push((line, Counts { accession, name, columns }));
        Ok(())
    }
}

fn check_motif_count(line: u64, count: usize) -> Result<(), LineFault> {
    match count > MAX_MOTIFS {
        true => Err((line, format!("a library holds at most {MAX_MOTIFS} matrices"))),
        false => Ok(()),
    }
}

/// Names the motif that a fault is in, if it has an accession.
fn fault_of(accession: &str, (line, cause): LineFault) -> LineFault {
    match accession {
        "" => (line, cause),
        _ => (line, format!("{}: {cause}", excerpt(accession))),
    }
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

/// Where each of A, C, G and T stands, if `letters` are those four in some order.
fn base_order(letters: &[u8]) -> Option<[usize; 4]> {
    let place = |base| letters.iter().position(|&letter| dna::code(letter) == base);
    (letters.len() == 4).then_some([place(0)?, place(1)?, place(2)?, place(3)?])
}

fn counts<'a>(words: impl Iterator<Item = &'a str>) -> Result<Vec<f64>, String> {
    let count = |word: &str| match word.parse::<f64>() {
        Ok(count) if (0.0..=MAX_COUNT).contains(&count) => Ok(count),
        Ok(count) if count < 0.0 => Err(format!(
            "{count} is negative; counts or probabilities are needed, not log-odds scores"
        )),
        _ => Err(format!("'{}' is not a count from 0 to {MAX_COUNT:e}", excerpt(word))),
    };
    words.map(count).collect()
}

/// The four values of one position.
fn position(values: &[f64]) -> Result<[f64; 4], String> {
    values.try_into().map_err(|_| {
        format!("this row has {} values, not one each for A, C, G and T", values.len())
    })
}

/// Within what rounding to two decimals explains. A column of zeros says nothing either way.
fn is_distribution(column: &[f64; 4]) -> bool {
    let sum: f64 = column.iter().sum();
    sum == 0.0 || (sum - 1.0).abs() < 0.025
}

fn scaled(mut columns: Vec<[f64; 4]>, sites: f64) -> Vec<[f64; 4]> {
    columns.as_flattened_mut().iter_mut().for_each(|count| *count *= sites);
    columns
}

/// For formats that hold probabilities as a rule, even where all are 0 or 1.
fn from_probabilities(columns: Vec<[f64; 4]>) -> Vec<[f64; 4]> {
    if columns.iter().all(is_distribution) { scaled(columns, ASSUMED_SITES) } else { columns }
}

/// For formats that can hold counts or probabilities.
fn as_counts(columns: Vec<[f64; 4]>) -> Vec<[f64; 4]> {
    let fractions = columns.as_flattened().iter().any(|count| count.fract() != 0.0);
    if fractions { from_probabilities(columns) } else { columns }
}
