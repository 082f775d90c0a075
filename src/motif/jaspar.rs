//! JASPAR text: a `>ACCESSION NAME` line, then a row of counts for each base, either labelled
//! (`A [ 1 2 3 ]`) or bare and in the order A, C, G, T.

use super::Counts;
use crate::dna;
use crate::error::{Error, Result};
use crate::text::{excerpt, lines};

/// The most columns before trimming.
const MAX_ROW: usize = 1000;
/// Keeps every weight within a few thousand of zero.
const MAX_COUNT: f64 = 1e15;
/// Counts whose columns all sum to one are probabilities, of this many sites.
const ASSUMED_SITES: f64 = 20.0;

pub fn parse(text: &str, file: &str) -> Result<Vec<Counts>> {
    let mut lines = lines(text).filter(|(_, line)| !line.starts_with('#')).peekable();
    let mut matrices = Vec::new();
    while let Some((header_line, header)) = lines.next() {
        let fault = |cause: String| Error::at_line(file, header_line, cause);
        let (accession, name) = parse_header(header).map_err(fault)?;
        let mut rows = Rows::default();
        while let Some((number, line)) = lines.next_if(|(_, line)| !line.starts_with('>')) {
            rows.add(line)
                .map_err(|cause| Error::at_line(file, number, format!("{accession}: {cause}")))?;
        }
        let columns = rows.columns().map_err(|cause| fault(format!("{accession}: {cause}")))?;
        matrices.push(Counts { accession, name, columns });
    }
    if matrices.is_empty() {
        return Err(Error::Input(format!("{file}: the file holds no matrix")));
    }
    Ok(matrices)
}

fn parse_header(line: &str) -> Result<(String, String), String> {
    let Some(header) = line.strip_prefix('>') else {
        return Err(format!(
            "expected a JASPAR header such as '>MA0139.2 CTCF', found '{}'",
            excerpt(line)
        ));
    };
    // A tab inside a name would break the token table.
    let words: Vec<&str> = header.split_whitespace().collect();
    match words[..] {
        [] => Err("the header has no accession".into()),
        [accession] => Ok((accession.into(), accession.into())),
        [accession, ..] => Ok((accession.into(), words[1..].join(" "))),
    }
}

#[derive(Default)]
struct Rows([Option<Vec<f64>>; 4]);

impl Rows {
    fn add(&mut self, line: &str) -> Result<(), String> {
        let separates = |c: char| c.is_whitespace() || "[]|:".contains(c);
        let mut words = line.split(separates).filter(|word| !word.is_empty()).peekable();
        let label =
            words.next_if(|word| word.len() == 1 && word.as_bytes()[0].is_ascii_alphabetic());
        let base =
            match label {
                Some(label) => usize::from(dna::code(label.as_bytes()[0])),
                None => self.0.iter().position(Option::is_none).ok_or(
                    "more than four rows; a JASPAR matrix has one row each for A, C, G and T",
                )?,
            };
        let label = label.unwrap_or_default();
        let counts: Vec<f64> =
            words.take(MAX_ROW + 1).map(parse_count).collect::<Result<_, _>>()?;
        if counts.len() > MAX_ROW {
            return Err(format!("the row is over the limit of {MAX_ROW} columns"));
        }
        if let Some(other) = self.0.iter().flatten().find(|other| other.len() != counts.len()) {
            let (this, other) = (counts.len(), other.len());
            return Err(format!("this row has {this} counts, but the one before has {other}"));
        }
        match self.0.get_mut(base) {
            Some(row @ None) => *row = Some(counts),
            Some(_) => return Err(format!("a second row for {label}")),
            None => {
                return Err(format!("a row for {label}; only DNA motifs (A, C, G, T) are read"));
            }
        }
        Ok(())
    }

    fn columns(self) -> Result<Vec<[f64; 4]>, String> {
        let found = self.0.iter().flatten().count();
        let [Some(a), Some(c), Some(g), Some(t)] = self.0 else {
            return Err(format!("the matrix has {found} of its four rows (A, C, G and T)"));
        };
        if a.is_empty() {
            return Err("the matrix has no columns".into());
        }
        let mut columns: Vec<[f64; 4]> = (0..a.len()).map(|i| [a[i], c[i], g[i], t[i]]).collect();
        let sum_to_one =
            columns.iter().all(|column| (column.iter().sum::<f64>() - 1.0).abs() < 0.025);
        if sum_to_one && columns.as_flattened().iter().any(|count| count.fract() != 0.0) {
            columns.as_flattened_mut().iter_mut().for_each(|count| *count *= ASSUMED_SITES);
        }
        Ok(columns)
    }
}

fn parse_count(word: &str) -> Result<f64, String> {
    match word.parse::<f64>() {
        Ok(count) if (0.0..=MAX_COUNT).contains(&count) => Ok(count),
        Ok(count) if count < 0.0 => {
            Err(format!("{count} is negative; counts are needed, not log-odds scores"))
        }
        _ => Err(format!("'{}' is not a count from 0 to {MAX_COUNT:e}", excerpt(word))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = ">M1 Ahr::Arnt\nA [ 1 2 ]\nC [ 3 4 ]\nG [ 5 6 ]\nT [ 7 8.5 ]\n";

    #[test]
    fn files_as_people_save_them_read_as_the_clean_one() {
        let clean = parse(CLEAN, "f").unwrap();
        assert_eq!(clean[0].columns, [[1.0, 3.0, 5.0, 7.0], [2.0, 4.0, 6.0, 8.5]]);
        assert_eq!((&*clean[0].accession, &*clean[0].name), ("M1", "Ahr::Arnt"));
        for text in [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', "\r"),
            CLEAN.replace('\n', " \n\n"),
            CLEAN.replace(' ', "\t"),
            format!("\u{FEFF}{}", CLEAN.trim_end()),
            "# note\n> M1  Ahr::Arnt\n1 2\n3 4\n5 6\n7 8.5".into(),
            ">M1 Ahr::Arnt\nt[7 8.5]\ng[5 6]\nc[3 4]\na[1 2]".into(),
        ] {
            assert_eq!(parse(&text, "f").unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn probabilities_count_as_twenty_sites() {
        let matrices = parse(">M\n0.5\n0.25\n0.25\n0\n", "f").unwrap();
        assert_eq!(matrices[0].columns, [[10.0, 5.0, 5.0, 0.0]]);
    }

    #[test]
    fn faults_are_named_with_their_line() {
        for (text, message) in [
            (CLEAN.replace('3', "-3"), "f, line 3: M1: -3 is negative"),
            (CLEAN.replace('3', "NaN"), "f, line 3: M1: 'NaN' is not a count"),
            (CLEAN.replace("5 6", "5"), "f, line 4: M1: this row has 1 counts"),
            (CLEAN.replace("G [", "E ["), "f, line 4: M1: a row for E"),
            (CLEAN.replace("G [", "C ["), "f, line 4: M1: a second row for C"),
            (format!("{CLEAN}1 2"), "f, line 6: M1: more than four rows"),
            (format!(">M0 X\n{CLEAN}"), "f, line 1: M0: the matrix has 0 of its four rows"),
            ("MEME version 4".into(), "f, line 1: expected a JASPAR header"),
            ("\n".into(), "f: the file holds no matrix"),
        ] {
            let error = parse(&text, "f").unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }
}
