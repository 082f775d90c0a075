//! Matrices under `>` headers or UniPROBE's name lines, or a single one with neither.
//!
//! JASPAR and UniPROBE have a row for each base, labelled (`A [ 1 2 3 ]`) or bare. HOMER and HOCOMOCO
//! have a row for each position, and ENCODE begins each such row with its consensus letter. A table
//! from R or pandas may have its rows and its columns numbered.

use super::header::{self, Identity};
use super::{
    Collector, FirstNegative, LineFault, MatrixRows, as_counts, base_order, check_motif_count,
    first_word, four_values, from_probabilities, is_distribution, is_rna, lone_letter,
    parse_counts,
};
use crate::dna;
use crate::input::text::lines;
use crate::message::{Choice, message};

const USUAL_ORDER: [usize; 4] = [0, 1, 2, 3];

pub fn parse(
    text: &str,
    given: Option<MatrixRows>,
    collector: &mut Collector,
) -> Result<(), LineFault> {
    let mut matrices = read_matrices(text)?;
    matrices.iter_mut().for_each(PlainMatrix::drop_fifth_row_of_numbers);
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
        let line = matrix.negative.0.unwrap_or(matrix.line);
        let added = collector.add(line, identity.accession, identity.name, columns)?;
        added.hints.one_strand = matrix.is_rna();
        added.hints.threshold = identity.threshold;
    }
    Ok(())
}

fn unanimous(mut votes: impl Iterator<Item = MatrixRows>) -> Option<MatrixRows> {
    votes.next().filter(|&first| votes.all(|vote| vote == first))
}

fn read_matrices(text: &str) -> Result<Vec<PlainMatrix<'_>>, LineFault> {
    let has_headers = lines(text).any(|(_, line)| line.starts_with('>'));
    let mut lines =
        lines(text).filter_map(|(number, line)| Some((number, content(line)?))).peekable();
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

/// What counts of a line. It is none for a comment, or for a spreadsheet's empty row.
fn content(line: &str) -> Option<&str> {
    // A spreadsheet's error values begin with `#` too, and must not make a row vanish.
    const ERRORS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
    if !line.starts_with('#') || ERRORS.iter().any(|error| line.starts_with(error)) {
        return line.contains(|c| !",;".contains(c)).then_some(line);
    }
    // NumPy writes a table's header as a comment, which matters if the order is not the usual one.
    let comment = line.trim_start_matches('#').trim_start();
    let order = row_of_letters(&cells(comment, first_delimiter(comment)))?;
    (order != USUAL_ORDER).then_some(comment)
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
    /// Whether that row has a U.
    names_uracil: bool,
    /// How many columns a row such as `0 1 2 3` or `V1 V2 V3 V4` has named, if one has.
    numbered_columns: Option<usize>,
    /// The comma or semicolon that separates the cells of the first row.
    delimiter: Option<char>,
    negative: FirstNegative,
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
        if self.height == 0 && self.order.is_none() && self.numbered_columns.is_none() {
            self.delimiter = delimiter_of_first_row(line);
        }
        let words = cells(line, self.delimiter);
        if self.take_column_names(&words)? {
            return Ok(());
        }
        let label = words.first().copied().and_then(lone_letter);
        let values = if label.is_some() { &words[1..] } else { &words[..] };
        let mut row = parse_counts(values.iter().copied())?;
        // A first row with no label, above one with a label or a number, is the table's header.
        let is_indented =
            self.height == 1 && self.labels.is_empty() && words.len() == self.width + 1;
        if is_indented && self.numbered_columns.is_none() && is_numbering(self.values.iter()) {
            self.drop_first_row();
        }
        let is_row_number = |&value: &f64| [0.0, 1.0].contains(&(value - self.height as f64));
        if self.numbered_columns.is_some_and(|width| row.len() == width + 1)
            && is_row_number(&row[0])
        {
            row.remove(0);
        }
        self.negative.look_at(number, &row);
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

    /// Notes what a row of letters or of default names says, and tells whether this was one.
    fn take_column_names(&mut self, words: &[&str]) -> Result<bool, &'static str> {
        if let Some(order) = row_of_letters(words) {
            if self.height > 0 || self.order.replace(order).is_some() {
                return Err("a row of letters inside a matrix; give each matrix a > header");
            }
            self.names_uracil = words.iter().any(|word| word.eq_ignore_ascii_case("U"));
            Ok(true)
        } else if self.height == 0 && is_row_of_default_names(words) {
            self.numbered_columns = Some(words.len());
            Ok(true)
        } else if words.iter().copied().filter_map(lone_letter).count() >= 3 {
            Err("a row of letters must end in A, C, G and T, in any order, after any titles")
        } else {
            Ok(false)
        }
    }

    /// Five rows that are not four wide can only be the four bases, under the positions' numbers.
    fn drop_fifth_row_of_numbers(&mut self) {
        let is_bare = self.labels.is_empty() && self.order.is_none();
        if is_bare
            && self.height == 5
            && self.width != 4
            && is_numbering(self.values[..self.width].iter())
        {
            self.drop_first_row();
        }
    }

    fn drop_first_row(&mut self) {
        self.numbered_columns = Some(self.width);
        self.values.drain(..self.width);
        self.height -= 1;
    }

    fn is_rna(&self) -> bool {
        let consensus = header::homer(self.header).map(|_| first_word(self.header).0);
        self.names_uracil
            || is_rna(&self.labels)
            || consensus.is_some_and(|word| is_rna(word.as_bytes()))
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
            (5.., 5) if is_numbering(self.values.iter().step_by(5)) => Some(MatrixRows::Positions),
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
            Some(MatrixRows::Positions) => self.without_numbering(self.columns_from_positions()?),
            Some(MatrixRows::Bases) => self.without_numbering(self.columns_from_bases()?),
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

    /// In a bare table, the numbers of the four bases look like the counts of a first position.
    fn without_numbering(&self, mut columns: Vec<[f64; 4]>) -> Result<Vec<[f64; 4]>, LineFault> {
        let is_bare = self.labels.is_empty() && self.order.is_none();
        if !is_bare || columns.len() <= 4 || !is_numbering(columns[0].iter()) {
            return Ok(columns);
        }
        let sum = |column: &[f64; 4]| column.iter().sum::<f64>();
        if columns[1..].iter().all(is_distribution) {
            columns.remove(0);
        } else if sum(&columns[0]) != sum(&columns[1]) {
            let numbers = columns[0].map(|number| number.to_string()).join(" ");
            let cause = format!(
                "{numbers} may be counts, or the header or index that pandas and R write; label the \
                 bases with the letters A, C, G and T"
            );
            return Err(LineFault::new(self.line, cause));
        }
        Ok(columns)
    }

    fn columns_from_positions(&self) -> Result<Vec<[f64; 4]>, LineFault> {
        // R and pandas number the rows of a table.
        let first_values = self.values.iter().step_by(self.width);
        if self.width == 4 && self.height > 4 && is_numbering(first_values.clone()) {
            let cause =
                "the first column numbers the rows, and only three follow it; is one empty?";
            return Err(LineFault::new(self.line, cause));
        }
        let is_numbered = self.width == 5
            && (0..)
                .zip(first_values)
                .all(|(row, &value)| value == self.values[0] + f64::from(row));
        let order = self.order.unwrap_or(USUAL_ORDER);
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
        let order = base_order(&self.labels).unwrap_or(USUAL_ORDER);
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

/// Whether the values count up from 0 or from 1.
fn is_numbering<'a>(values: impl Iterator<Item = &'a f64> + Clone) -> bool {
    let counts_from = |first| values.clone().zip(first..).all(|(&value, n)| value == f64::from(n));
    counts_from(0) || counts_from(1)
}

/// Whether the words are the names that R or polars gives to columns that have none.
fn is_row_of_default_names(words: &[&str]) -> bool {
    let is_default = |word: &&str| {
        let number = ["V", "X", "column_"].iter().find_map(|prefix| word.strip_prefix(prefix));
        number.is_some_and(|number| number.parse::<u16>().is_ok())
    };
    !words.is_empty() && words.iter().all(is_default)
}

/// Among values that white space separates, a comma may be a decimal point, and separates nothing.
fn delimiter_of_first_row(line: &str) -> Option<char> {
    first_delimiter(line).filter(|&delimiter| {
        let words = cells(line, Some(delimiter));
        row_of_letters(&words).is_some() || (words.len() > 2 && !line.contains(char::is_whitespace))
    })
}

fn first_delimiter(line: &str) -> Option<char> {
    [';', ','].into_iter().find(|&delimiter| line.contains(delimiter))
}

fn cells(line: &str, delimiter: Option<char>) -> Vec<&str> {
    let separates = |c: char| {
        c.is_whitespace() || matches!(c, '[' | ']' | '|' | ':' | '"') || Some(c) == delimiter
    };
    line.split(separates).filter(|cell| !cell.is_empty()).collect()
}

/// The order of the bases in a row such as `T A G C`. Titles, as of the rows' numbers, may come first.
fn row_of_letters(words: &[&str]) -> Option<[usize; 4]> {
    let (titles, names) = words.split_last_chunk::<4>()?;
    if titles.iter().any(|title| title.len() == 1) {
        return None;
    }
    let letters: Option<Vec<u8>> = names.iter().copied().map(lone_letter).collect();
    base_order(&letters?)
}

/// Whether an IUPAC letter allows a base that has the largest count in the column.
fn is_consensus(letter: u8, column: &[f64; 4]) -> bool {
    let is_largest = |count: &f64| column.iter().all(|other| other <= count);
    let mut bases = column.iter().zip(dna::allowed_bases(letter).unwrap_or_default());
    bases.any(|(count, is_allowed)| is_allowed && is_largest(count))
}
