//! TRANSFAC and CIS-BP: lines that begin with a tag, and a matrix with a numbered row for each position.

use super::{
    ASSUMED_SITES, Fault, Found, add_position, as_counts, first_word, is_distribution, scaled,
};
use crate::dna;
use crate::text::{excerpt, lines};

/// The tags of the line that names the matrix's letters.
pub const MATRIX_TAGS: [&str; 3] = ["P0", "PO", "Pos"];

#[derive(Default)]
struct Record<'a> {
    line: Option<u64>,
    accession: &'a str,
    /// Stands in for a missing accession or name.
    id: &'a str,
    name: &'a str,
    /// Where each of A, C, G and T stands in a row, once the matrix has begun.
    order: Option<[usize; 4]>,
    /// CIS-BP holds probabilities, even where all are 0 or 1.
    cis_bp: bool,
    columns: Vec<[f64; 4]>,
}

impl Record<'_> {
    fn finish(&mut self, found: &mut Found) -> Result<(), Fault> {
        let Self { line: Some(line), accession, id, name, order, cis_bp, columns } =
            std::mem::take(self)
        else {
            return Ok(());
        };
        let columns: Vec<_> =
            columns.iter().map(|row| order.unwrap_or_default().map(|at| row[at])).collect();
        let columns = if cis_bp && columns.iter().all(is_distribution) {
            scaled(columns, ASSUMED_SITES)
        } else {
            as_counts(columns)
        };
        match accession {
            "" => found.add(line, id, name, columns),
            _ => found.add(line, accession, if name.is_empty() { id } else { name }, columns),
        }
    }
}

pub fn parse(text: &str, found: &mut Found) -> Result<(), Fault> {
    let mut record = Record::default();
    for (number, line) in lines(text) {
        let (tag, value) = first_word(line);
        // Not every file closes its records. In TRANSFAC, which does, TF is not a tag.
        let repeated = match tag {
            "AC" | "Motif" => !record.accession.is_empty(),
            "ID" => !record.id.is_empty(),
            _ => (tag == "TF" || MATRIX_TAGS.contains(&tag)) && record.order.is_some(),
        };
        if tag == "//" || repeated {
            record.finish(found)?;
        }
        let label = if record.accession.is_empty() { record.id } else { record.accession };
        let fault = |cause: String| {
            (number, if label.is_empty() { cause } else { format!("{}: {cause}", excerpt(label)) })
        };
        match (tag, first_word(value)) {
            ("AC" | "Motif", _) => record.accession = value,
            ("ID", _) => record.id = value,
            ("NA", _) => record.name = value,
            ("TF", ("Name", name)) => record.name = name,
            _ if MATRIX_TAGS.contains(&tag) => {
                (record.order, record.cis_bp) = (Some(order(value).map_err(fault)?), tag == "Pos");
            }
            _ if record.order.is_some() && tag.bytes().all(|digit| digit.is_ascii_digit()) => {
                // A consensus letter may follow the counts.
                let consensus = |at, word: &str| {
                    at == 4 && word.len() == 1 && word.as_bytes()[0].is_ascii_alphabetic()
                };
                let words =
                    value.split_whitespace().enumerate().filter(|&(at, word)| !consensus(at, word));
                add_position(&mut record.columns, words.map(|(_, word)| word)).map_err(fault)?;
            }
            _ if tag.parse::<f64>().is_ok() => {
                return Err(fault(
                    "a row must begin with its position, and follow a P0 or Pos line".into(),
                ));
            }
            _ => continue,
        }
        record.line.get_or_insert(number);
    }
    record.finish(found)
}

fn order(letters: &str) -> Result<[usize; 4], String> {
    let words: Vec<&str> = letters.split_whitespace().collect();
    let place = |base| {
        words.iter().position(|word| word.len() == 1 && dna::code(word.as_bytes()[0]) == base)
    };
    match [0, 1, 2, 3].map(place) {
        [Some(a), Some(c), Some(g), Some(t)] if words.len() == 4 => Ok([a, c, g, t]),
        _ => Err(format!(
            "the letters are '{}'; only DNA motifs (A, C, G, T) are read",
            excerpt(&words.join(" "))
        )),
    }
}
