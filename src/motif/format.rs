//! Motif files. The format is recognised from the content.

mod meme;
mod plain;
mod tagged;
#[cfg(test)]
mod tests;

use std::path::Path;

use clap::ValueEnum;
use serde::Deserialize;

use super::{Counts, MAX_MOTIFS};
use crate::error::{Error, Result};
use crate::text::{excerpt, lines};

/// The most columns before trimming.
const MAX_POSITIONS: usize = 1000;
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

/// A line's number, and what is wrong there.
type Fault = (u64, String);

pub fn parse(text: &str, file: &str, rows: Option<MatrixRows>) -> Result<Vec<Counts>> {
    let name = Path::new(file).file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let mut found =
        Found { stem: name.rsplit_once('.').map_or(name, |(stem, _)| stem), all: Vec::new() };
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
    outcome.map_err(|(line, cause)| Error::at_line(file, line, cause))?;
    match found.all.is_empty() {
        true => Err(Error::Input(format!("{file}: the file holds no matrix"))),
        false => Ok(found.all),
    }
}

/// The matrices of one file.
struct Found<'a> {
    /// The accession of a matrix that has none.
    stem: &'a str,
    all: Vec<Counts>,
}

impl Found<'_> {
    /// Adds the matrix that begins at a `line`. Its accession and name may be empty.
    fn add(
        &mut self,
        line: u64,
        accession: &str,
        name: &str,
        columns: Vec<[f64; 4]>,
    ) -> Result<(), Fault> {
        // A tab would break the token table.
        let tidy = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        let accession = tidy(if accession.is_empty() { self.stem } else { accession });
        let name = tidy(if name.is_empty() {
            hocomoco_name(&accession).unwrap_or(&accession)
        } else {
            name
        });
        let cause = match columns.len() {
            _ if accession.len().max(name.len()) > MAX_NAME => {
                format!("the name is over the limit of {MAX_NAME} bytes")
            }
            0 => "the motif has no matrix".into(),
            _ if self.all.len() == MAX_MOTIFS => {
                format!("a library holds at most {MAX_MOTIFS} matrices")
            }
            _ => {
                self.all.push(Counts { accession, name, columns });
                return Ok(());
            }
        };
        Err((line, format!("{}: {cause}", excerpt(&accession))))
    }
}

/// `CTCF`, from `CTCF.H12CORE.0.P.B` or `CTCF_HUMAN.H11MO.0.A`.
fn hocomoco_name(accession: &str) -> Option<&str> {
    let (name, release) = accession.split_once(".H")?;
    let versioned = release.bytes().take_while(u8::is_ascii_digit).count() == 2 && !name.is_empty();
    versioned
        .then(|| name.trim_end_matches("_HUMAN").trim_end_matches("_MOUSE"))
        .filter(|name| !name.is_empty())
}

/// A line's first word, and the rest.
fn first_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace)
        .map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

fn counts<'a>(words: impl Iterator<Item = &'a str>) -> Result<Vec<f64>, String> {
    let count = |word: &str| match word.parse::<f64>() {
        Ok(count) if (0.0..=MAX_COUNT).contains(&count) => Ok(count),
        Ok(count) if count < 0.0 => Err(format!(
            "{count} is negative; counts or probabilities are needed, not log-odds scores"
        )),
        _ => Err(format!("'{}' is not a count from 0 to {MAX_COUNT:e}", excerpt(word))),
    };
    let counts: Vec<f64> = words.take(MAX_POSITIONS + 1).map(count).collect::<Result<_, _>>()?;
    check_size(counts.len()).map(|()| counts)
}

fn check_size(positions: usize) -> Result<(), String> {
    match positions > MAX_POSITIONS {
        true => Err(format!("the matrix is over the limit of {MAX_POSITIONS} positions")),
        false => Ok(()),
    }
}

/// Adds a row of the four values at one position.
fn add_position<'a>(
    columns: &mut Vec<[f64; 4]>,
    words: impl Iterator<Item = &'a str>,
) -> Result<(), String> {
    let wrong = |row: Vec<f64>| {
        format!("this row has {} values, not one each for A, C, G and T", row.len())
    };
    columns.push(counts(words)?.try_into().map_err(wrong)?);
    check_size(columns.len())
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

/// For formats that can hold counts or probabilities.
fn as_counts(columns: Vec<[f64; 4]>) -> Vec<[f64; 4]> {
    let fractions = columns.as_flattened().iter().any(|count| count.fract() != 0.0);
    if fractions && columns.iter().all(is_distribution) {
        scaled(columns, ASSUMED_SITES)
    } else {
        columns
    }
}
