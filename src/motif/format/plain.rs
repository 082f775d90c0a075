//! Matrices under `>` headers or UniPROBE's name lines, or a single one with neither.
//!
//! JASPAR and UniPROBE have a row for each base, labelled (`A [ 1 2 3 ]`) or bare. HOMER and HOCOMOCO
//! have a row for each position, and ENCODE begins each such row with its consensus letter.

use super::header::{self, Identity};
use super::{
    Collector, LineFault, MatrixRows, as_counts, base_order, check_motif_count, four_values,
    from_probabilities, is_distribution, lone_letter, parse_counts,
};
use crate::dna;
use crate::input::text::lines;
use crate::message::{Choice, message};

pub fn parse(
    text: &str,
    given: Option<MatrixRows>,
    collector: &mut Collector,
) -> Result<(), LineFault> {
    let matrices = read_matrices(text)?;
    // A file's other matrices can show which way round a square one is.
    let usual = unanimous(matrices.iter().filter_map(PlainMatrix::evident_rows));
    let labelled = matrices.iter().filter(|matrix| !matrix.labels.is_empty());
    let usual_if_labelled = unanimous(labelled.filter_map(PlainMatrix::evident_rows));
    for matrix in matrices {
        let rows = if matrix.labels.is_empty() {
            matrix.evident_rows().or(given).or(usual)
        } else {
            matrix.evident_rows().or(usual_if_labelled).or(Some(MatrixRows::Bases))
        };
        let columns = matrix.columns(rows).map_err(|fault| matrix.with_accession(fault))?;
        let (identity, columns) = match matrix.identity_if_probabilities(rows) {
            Some(identity) => (identity, from_probabilities(columns)),
            None => (header::jaspar(matrix.header), as_counts(columns)),
        };
        let added = collector.add(matrix.line, identity.accession, identity.name, columns)?;
        added.hints.threshold = identity.threshold;
    }
    Ok(())
}

fn unanimous(mut votes: impl Iterator<Item = MatrixRows>) -> Option<MatrixRows> {
    votes.next().filter(|&first| votes.all(|vote| vote == first))
}

fn read_matrices(text: &str) -> Result<Vec<PlainMatrix<'_>>, LineFault> {
    let has_headers = lines(text).any(|(_, line)| line.starts_with('>'));
    let mut lines = lines(text).filter(|(_, line)| !is_comment(line)).peekable();
    let mut matrices: Vec<PlainMatrix> = Vec::new();
    while let Some((number, line)) = lines.next() {
        let precedes_bases = lines.peek().is_some_and(|(_, next)| has_punctuated_label(next));
        let is_name_line = !has_headers && precedes_bases && !has_punctuated_label(line);
        let header = match line.strip_prefix('>') {
            Some(header) => Some(header.trim()),
            None => is_name_line.then(|| header::uniprobe(line)),
        };
        match (header, matrices.last_mut()) {
            (Some(""), _) => return Err(LineFault::new(number, "the header has no accession")),
            (Some(header), _) => {
                matrices.push(PlainMatrix { line: number, header, ..PlainMatrix::default() })
            }
            (None, Some(matrix)) => {
                matrix
                    .add(number, line)
                    .map_err(|cause| matrix.with_accession(LineFault::new(number, cause)))?;
            }
            (None, None) => matrices.push(headless_matrix(number, line, has_headers)?),
        }
        check_motif_count(number, matrices.len())?;
    }
    Ok(matrices)
}

/// A spreadsheet's error values begin with `#` too, and must not make a row vanish.
fn is_comment(line: &str) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    line.starts_with('#') && !ERRORS.iter().any(|error| line.starts_with(error))
}

/// Begins a matrix with no header, whose first row is the first line of the file.
fn headless_matrix(
    number: u64,
    line: &str,
    has_headers: bool,
) -> Result<PlainMatrix<'_>, LineFault> {
    const FORMATS: &str = "JASPAR, MEME, TRANSFAC, HOMER, HOCOMOCO, CIS-BP, ENCODE or UniPROBE";
    let mut matrix = PlainMatrix { line: number, ..PlainMatrix::default() };
    matrix
        .add(number, line)
        .map_err(|cause| LineFault::new(number, format!("not a {FORMATS} file: {cause}")))?;
    if has_headers && matrix.order.is_some() {
        return Err(LineFault::new(
            number,
            "a row of letters must follow the header of its own matrix",
        ));
    }
    Ok(matrix)
}

/// Whether a line begins as `A:`, `A |` or `A [` does.
fn has_punctuated_label(line: &str) -> bool {
    let after_letter = line.strip_prefix(|first: char| first.is_ascii_alphabetic());
    after_letter.is_some_and(|rest| rest.trim_start().starts_with([':', '|', '[']))
}

/// A matrix as the file has it, before it is known whether its rows are bases or positions.
#[derive(Default)]
struct PlainMatrix<'a> {
    line: u64,
    header: &'a str,
    /// Where each of A, C, G and T stands in a row, if a row of letters has said so.
    order: Option<[usize; 4]>,
    /// The comma or semicolon in that row. Without one, a comma may be a decimal point, so it
    /// separates nothing.
    delimiter: Option<char>,
    /// The rows end to end.
    values: Vec<f64>,
    width: usize,
    height: usize,
    /// The letter that begins each row, if they have one, and the lines of those rows.
    labels: Vec<u8>,
    label_lines: Vec<u64>,
    /// Whether a label is set off as in `A:`, which a consensus letter never is.
    punctuated: bool,
}

impl<'a> PlainMatrix<'a> {
    fn add(&mut self, number: u64, line: &str) -> Result<(), String> {
        let delimiter = memchr::memchr2(b',', b';', line.as_bytes());
        let delimiter = delimiter.map(|at| char::from(line.as_bytes()[at]));
        let words = cells(line, delimiter);
        if let Some(order) = row_of_letters(&words) {
            if self.height > 0 || self.order.replace(order).is_some() {
                return Err("a row of letters inside a matrix; give each matrix a > header".into());
            }
            self.delimiter = delimiter;
            return Ok(());
        }
        let words = if delimiter == self.delimiter { words } else { cells(line, self.delimiter) };
        let label = words.first().copied().and_then(lone_letter);
        let values = if label.is_some() { &words[1..] } else { &words[..] };
        let row = parse_counts(values.iter().copied())?;
        if row.is_empty() && label.is_none() {
            return Err("this row has no counts".into());
        }
        if self.height > 0 && row.len() != self.width {
            let found = row.len();
            return Err(format!(
                "this row has {found} counts, but the one before has {}",
                self.width
            ));
        }
        let earlier_rows_have_labels = !self.labels.is_empty();
        if self.height > 0 && label.is_some() != earlier_rows_have_labels {
            return Err("some rows begin with a letter, and some do not".into());
        }
        if let Some(label) = label {
            if dna::code(label) > dna::UNKNOWN || (row.len() != 4 && self.height == 4) {
                return Err(surplus_row(label));
            }
            self.labels.push(label);
            self.label_lines.push(number);
            self.punctuated |= has_punctuated_label(line);
        }
        self.width = row.len();
        self.height += 1;
        self.values.extend(row);
        Ok(())
    }

    /// Adds this matrix's accession to a fault.
    fn with_accession(&self, fault: LineFault) -> LineFault {
        let homer = header::homer(self.header).filter(|_| self.is_bare_and_four_wide());
        fault.in_motif(homer.unwrap_or(header::jaspar(self.header)).accession)
    }

    fn is_bare_and_four_wide(&self) -> bool {
        self.labels.is_empty() && self.width == 4
    }

    /// The accession and name, if the layout is HOMER's or ENCODE's. Both of those hold
    /// probabilities.
    fn identity_if_probabilities(&self, rows: Option<MatrixRows>) -> Option<Identity<'a>> {
        match (rows, self.labels.is_empty()) {
            (Some(MatrixRows::Bases), _) => None,
            (_, true) => header::homer(self.header).or(header::converted_for_homer(self.header)),
            (_, false) => header::encode(self.header).or(Some(header::jaspar(self.header))),
        }
    }

    /// Whether the rows are bases or positions, if this matrix's shape, labels or header show that.
    fn evident_rows(&self) -> Option<MatrixRows> {
        match (self.height, self.width) {
            (0, _) => None,
            _ if self.punctuated => Some(MatrixRows::Bases),
            _ if self.order.is_some() => Some(MatrixRows::Positions),
            (_, 4) if !self.labels.is_empty() => self.evident_rows_of_labels(),
            (4, 4) => self.header_implies_positions().then_some(MatrixRows::Positions),
            (_, 4) => Some(MatrixRows::Positions),
            _ => Some(MatrixRows::Bases),
        }
    }

    /// For labelled rows of four values. A label is either the row's base, or the consensus letter
    /// of the row's position.
    fn evident_rows_of_labels(&self) -> Option<MatrixRows> {
        let rows = self.values.as_chunks().0;
        let spelled = self.labels.iter().zip(rows).all(|(&label, row)| is_consensus(label, row));
        match (base_order(&self.labels), spelled) {
            (Some(_), true) => None,
            (Some(_), false) => Some(MatrixRows::Bases),
            (None, false) if self.height <= 4 => Some(MatrixRows::Bases),
            (None, _) => Some(MatrixRows::Positions),
        }
    }

    fn header_implies_positions(&self) -> bool {
        let rows_sum_to_one = self.values.as_chunks().0.iter().all(is_distribution);
        header::homer(self.header).is_some()
            || header::hocomoco_name(self.header).is_some()
            || (header::converted_for_homer(self.header).is_some() && rows_sum_to_one)
    }

    fn columns(&self, rows: Option<MatrixRows>) -> Result<Vec<[f64; 4]>, LineFault> {
        match rows {
            _ if self.values.is_empty() => Ok(Vec::new()),
            Some(MatrixRows::Positions) => self.columns_from_positions(),
            Some(MatrixRows::Bases) => self.columns_from_bases(),
            None => {
                let cause = message!(
                    "a matrix of 4 by 4 can be read either way round; which is it? Give {} or {}",
                    Choice("matrix_rows", "bases"),
                    Choice("matrix_rows", "positions")
                );
                Err(LineFault::new(self.line, cause))
            }
        }
    }

    fn columns_from_positions(&self) -> Result<Vec<[f64; 4]>, LineFault> {
        // R and pandas number the rows of a table.
        let first_values = self.values.iter().step_by(self.width);
        let is_numbered = self.width == 5
            && (0..)
                .zip(first_values)
                .all(|(row, &value)| value == self.values[0] + f64::from(row));
        let order = self.order.unwrap_or([0, 1, 2, 3]);
        let mut columns = Vec::new();
        for row in self.values.chunks(self.width) {
            let row = if is_numbered { &row[1..] } else { row };
            let values = four_values(row).map_err(|cause| LineFault::new(self.line, cause))?;
            columns.push(order.map(|index| values[index]));
        }
        for ((&label, &line), column) in self.labels.iter().zip(&self.label_lines).zip(&columns) {
            if !is_consensus(label, column) {
                let letter = char::from(label);
                let cause =
                    format!("{letter} is not the consensus of these values for A, C, G and T");
                return Err(LineFault::new(line, cause));
            }
        }
        Ok(columns)
    }

    fn columns_from_bases(&self) -> Result<Vec<[f64; 4]>, LineFault> {
        let mut seen = [false; 4];
        for (&label, &line) in self.labels.iter().zip(&self.label_lines) {
            match seen.get_mut(usize::from(dna::code(label))) {
                Some(seen @ false) => *seen = true,
                _ => return Err(LineFault::new(line, surplus_row(label))),
            }
        }
        let Self { height, width, .. } = *self;
        if height != 4 {
            let need = "DNA needs four rows or four columns, for A, C, G and T";
            return Err(LineFault::new(
                self.line,
                format!("the matrix is {height} by {width}, but {need}"),
            ));
        }
        let order = base_order(&self.labels).unwrap_or([0, 1, 2, 3]);
        Ok((0..width).map(|column| order.map(|row| self.values[row * width + column])).collect())
    }
}

/// Why a matrix with a row for each base cannot have another row with this label.
fn surplus_row(label: u8) -> String {
    let letter = char::from(label);
    match dna::code(label) {
        dna::UNKNOWN.. => format!("a row for {letter}; only DNA motifs (A, C, G, T) are read"),
        _ => format!("a second row for {letter}"),
    }
}

fn cells(line: &str, delimiter: Option<char>) -> Vec<&str> {
    let separates = |c: char| {
        c.is_whitespace() || matches!(c, '[' | ']' | '|' | ':' | '"') || Some(c) == delimiter
    };
    line.split(separates).filter(|cell| !cell.is_empty()).collect()
}

/// The order of the bases in a row such as `T A G C`. A title for the rows' numbers may come first.
fn row_of_letters(words: &[&str]) -> Option<[usize; 4]> {
    let names = match words {
        [title, names @ ..] if title.len() > 1 => names,
        names => names,
    };
    let letters: Option<Vec<u8>> = names.iter().copied().map(lone_letter).collect();
    base_order(&letters?)
}

/// Whether an IUPAC letter allows a base that has the largest count in the column.
fn is_consensus(letter: u8, column: &[f64; 4]) -> bool {
    let is_largest = |count: &f64| column.iter().all(|other| other <= count);
    let mut bases = column.iter().zip(dna::allowed_bases(letter).unwrap_or_default());
    bases.any(|(count, is_allowed)| is_allowed && is_largest(count))
}
