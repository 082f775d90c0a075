//! Matrices under `>` headers, or a single one with none. JASPAR has a row for each base, labelled
//! (`A [ 1 2 3 ]`) or bare; HOMER and HOCOMOCO have a row for each position.

use super::{
    ASSUMED_SITES, Fault, Found, MAX_MOTIFS, MatrixRows, as_counts, check_size, counts, first_word,
    hocomoco_name, is_distribution, scaled,
};
use crate::dna;
use crate::text::{excerpt, lines};

#[derive(Default)]
struct Matrix<'a> {
    line: u64,
    header: &'a str,
    /// The rows end to end, the length of each, and the base of each if they are labelled.
    values: Vec<f64>,
    width: usize,
    rows: usize,
    bases: Vec<u8>,
}

pub fn parse(text: &str, given: Option<MatrixRows>, found: &mut Found) -> Result<(), Fault> {
    let mut matrices: Vec<Matrix> = Vec::new();
    for (line, text) in lines(text).filter(|(_, line)| !line.starts_with('#')) {
        let header = text.strip_prefix('>').map(str::trim);
        if header == Some("") {
            return Err((line, "the header has no accession".into()));
        }
        if header.is_some() || matrices.is_empty() {
            matrices.push(Matrix { line, header: header.unwrap_or_default(), ..Matrix::default() });
        }
        if matrices.len() > MAX_MOTIFS {
            return Err((line, format!("a library holds at most {MAX_MOTIFS} matrices")));
        }
        if let (None, Some(matrix)) = (header, matrices.last_mut()) {
            matrix.add(text).map_err(|cause| {
                match matrix.header.is_empty() && matrix.rows == 0 {
                    true => (
                        line,
                        format!(
                            "not a JASPAR, MEME, TRANSFAC, HOMER, HOCOMOCO or CIS-BP file: {cause}"
                        ),
                    ),
                    false => matrix.fault(line, cause),
                }
            })?;
        }
    }
    // A file's other matrices can show which way round a square one is.
    let mut shown = matrices.iter().filter_map(Matrix::evident_rows);
    let usual = shown.next().filter(|&first| shown.all(|rows| rows == first));
    for matrix in matrices {
        let columns = matrix
            .columns(matrix.evident_rows().or(given).or(usual))
            .map_err(|cause| matrix.fault(matrix.line, cause))?;
        match matrix.homer_name() {
            Some(full) => {
                let name = full
                    .split(",BestGuess")
                    .flat_map(|name| name.split(['(', '/']))
                    .next()
                    .unwrap_or_default();
                let sites = if columns.iter().all(is_distribution) { ASSUMED_SITES } else { 1.0 };
                found.add(matrix.line, full, name, scaled(columns, sites))?;
            }
            None => {
                let (accession, name) = first_word(matrix.header);
                found.add(matrix.line, accession, name, as_counts(columns))?;
            }
        }
    }
    Ok(())
}

impl<'a> Matrix<'a> {
    fn fault(&self, line: u64, cause: String) -> Fault {
        match self.homer_name().unwrap_or(first_word(self.header).0) {
            "" => (line, cause),
            accession => (line, format!("{}: {cause}", excerpt(accession))),
        }
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let separates = |c: char| c.is_whitespace() || "[]|:".contains(c);
        let mut words = line.split(separates).filter(|word| !word.is_empty()).peekable();
        let label =
            words.next_if(|word| word.len() == 1 && word.as_bytes()[0].is_ascii_alphabetic());
        let row = counts(words)?;
        if self.rows > 0 && row.len() != self.width {
            return Err(format!(
                "this row has {} counts, but the one before has {}",
                row.len(),
                self.width
            ));
        }
        match label.map(|label| (label, dna::code(label.as_bytes()[0]))) {
            Some((label, dna::UNKNOWN..)) => {
                return Err(format!("a row for {label}; only DNA motifs (A, C, G, T) are read"));
            }
            Some((label, base)) if self.bases.contains(&base) => {
                return Err(format!("a second row for {label}"));
            }
            Some((_, base)) => self.bases.push(base),
            None => {}
        }
        (self.width, self.rows) = (row.len(), self.rows + 1);
        self.values.extend(row);
        if !self.bases.is_empty() && self.bases.len() != self.rows {
            return Err("some rows are labelled with their base, and some are not".into());
        }
        check_size(self.rows)
    }

    /// HOMER's header is a consensus, a name and a threshold.
    fn homer_name(&self) -> Option<&'a str> {
        let tabbed = self.header.matches('\t').count() >= 2;
        let mut fields = self
            .header
            .split(|c: char| c == '\t' || (!tabbed && c == ' '))
            .map(str::trim)
            .filter(|field| !field.is_empty());
        let (consensus, name) = (fields.next()?, fields.next()?);
        let marked = name.contains('/')
            || fields.next().is_some_and(|threshold| threshold.parse::<f64>().is_ok());
        let spelled = consensus.bytes().all(|letter| dna::code(letter) <= dna::UNKNOWN);
        (marked && spelled && self.bases.is_empty() && self.width == 4).then_some(name)
    }

    fn evident_rows(&self) -> Option<MatrixRows> {
        match (self.rows, self.width) {
            _ if !self.bases.is_empty() => Some(MatrixRows::Bases),
            (4, 4) => {
                self.homer_name().or(hocomoco_name(self.header)).map(|_| MatrixRows::Positions)
            }
            (_, 4) => Some(MatrixRows::Positions),
            _ => Some(MatrixRows::Bases),
        }
    }

    fn columns(&self, rows: Option<MatrixRows>) -> Result<Vec<[f64; 4]>, String> {
        match (rows, self.rows) {
            (_, 0) | (Some(MatrixRows::Positions), _) => Ok(self.values.as_chunks().0.into()),
            (Some(MatrixRows::Bases), 4) => {
                let row = |base: u8| self.bases.iter().position(|&label| label == base).unwrap_or(base.into());
                Ok((0..self.width).map(|at| [0, 1, 2, 3].map(|base| self.values[row(base) * self.width + at])).collect())
            }
            (Some(MatrixRows::Bases), rows) => Err(format!(
                "the matrix is {rows} by {}, but DNA needs four rows or four columns, for A, C, G and T", self.width
            )),
            (None, _) => Err("a matrix of 4 by 4 can be read either way round; which is it? Give --matrix-rows bases or --matrix-rows positions".into()),
        }
    }
}
