//! TRANSFAC and CIS-BP: lines that begin with a tag, and a matrix with a numbered row for each position.

use super::{
    Collector, FirstNegative, LineFault, as_counts, base_order, first_word, four_values,
    from_probabilities, is_rna, lone_letter, parse_counts,
};
use crate::input::text::{excerpt, lines};

/// The tags of the line that names the matrix's letters.
pub const MATRIX_TAGS: [&str; 3] = ["P0", "PO", "Pos"];

/// Whether a text begins as TRANSFAC does, which is all that shows the format if it has no `P0` line.
pub fn begins(text: &str) -> bool {
    let mut lines =
        lines(text).filter(|(_, line)| !line.starts_with('#')).map(|(_, line)| first_word(line));
    // A table's first title, or UniPROBE's first name, could be the same as a tag.
    let is_tagged = |(tag, value)| {
        ["AC", "ID", "NA", "DE", "VV", "XX", "//"].contains(&tag) && order(value).is_none()
    };
    lines.next().is_some_and(is_tagged) && lines.any(|(tag, _)| tag.parse::<u64>().is_ok())
}

pub fn parse(text: &str, collector: &mut Collector) -> Result<(), LineFault> {
    let mut motif = TaggedMotif::default();
    for (number, line) in lines(text) {
        let (tag, value) = first_word(line);
        if motif.ends_before(tag, value) {
            std::mem::take(&mut motif).finish(collector)?;
        }
        motif
            .add(number, tag, value)
            .map_err(|cause| LineFault::new(number, cause).in_motif(motif.label()))?;
    }
    motif.finish(collector)
}

#[derive(Default)]
struct TaggedMotif<'a> {
    /// The line of the first tag that we use. If there is none, these lines are only the file's
    /// preamble.
    line: Option<u64>,
    accession: &'a str,
    /// Stands in for a missing accession or name.
    id: &'a str,
    name: &'a str,
    /// The first word of the description, which is all that names a motif in STAMP's files.
    described: &'a str,
    matrix: Option<TaggedMatrix>,
}

impl<'a> TaggedMotif<'a> {
    /// Whether this line belongs to the next motif. Not every file ends its motifs with `//`, so a
    /// repeated tag begins the next one too.
    fn ends_before(&self, tag: &str, value: &str) -> bool {
        match tag {
            "//" => true,
            "AC" | "Motif" => !self.accession.is_empty(),
            "ID" => !self.id.is_empty(),
            "NA" => self.matrix.is_some() && !self.name.is_empty() && self.label().is_empty(),
            "DE" => self.matrix.is_some() && !self.described.is_empty() && self.is_nameless(),
            // CIS-BP's motifs begin with this tag, which TRANSFAC does not have.
            "TF" => {
                self.matrix.is_some() || (first_word(value).0 == "Name" && !self.name.is_empty())
            }
            _ => self.matrix.is_some() && MATRIX_TAGS.contains(&tag) && order(value).is_some(),
        }
    }

    fn add(&mut self, number: u64, tag: &str, value: &'a str) -> Result<(), String> {
        if self.matrix.is_none() && matches!(tag.parse(), Ok(0..=1_u64)) {
            self.matrix = Some(TaggedMatrix::new("P0", "A C G T")?);
            self.line.get_or_insert(number);
        }
        if let Some(matrix) = &mut self.matrix
            && matrix.take_row(number, tag, value)?
        {
            return Ok(());
        }
        match (tag, first_word(value)) {
            ("AC" | "Motif", _) => self.accession = value,
            ("ID", _) => self.id = value,
            ("NA", _) => self.name = value,
            ("TF", ("Name", name)) => self.name = name,
            _ if self.matrix.is_some() => {}
            ("DE", (word, _)) if self.described.is_empty() => {
                self.described = word;
                return Ok(());
            }
            _ if MATRIX_TAGS.contains(&tag) => self.matrix = Some(TaggedMatrix::new(tag, value)?),
            _ if tag.parse::<f64>().is_ok() => return Err(STRAY_ROW.into()),
            // Rows under no `P0` are read as A, C, G and T, so another order must not be passed over.
            _ if tag != "CC"
                && order(value).or_else(|| order(&format!("{tag} {value}"))).is_some() =>
            {
                return Err("a row of letters must begin with P0".into());
            }
            _ => return Ok(()),
        }
        self.line.get_or_insert(number);
        Ok(())
    }

    fn is_nameless(&self) -> bool {
        [self.accession, self.id, self.name] == [""; 3]
    }

    /// The accession, or what stands in for it.
    fn label(&self) -> &'a str {
        match self.accession {
            "" if self.is_nameless() => self.described,
            "" => self.id,
            accession => accession,
        }
    }

    fn finish(self, collector: &mut Collector) -> Result<(), LineFault> {
        let Some(line) = self.line else { return Ok(()) };
        let accession = self.label();
        let name = if self.name.is_empty() { self.id } else { self.name };
        let TaggedMatrix { columns, cis_bp, is_rna, negative, .. } =
            self.matrix.unwrap_or_default();
        let columns = if cis_bp { from_probabilities(columns) } else { as_counts(columns) };
        let added = collector.add(negative.0.unwrap_or(line), accession, name, columns)?;
        added.hints.one_strand = is_rna;
        Ok(())
    }
}

const STRAY_ROW: &str = "a row must begin with its position, and the first is 0 or 1";

#[derive(Default)]
struct TaggedMatrix {
    /// Where each of A, C, G and T stands in a row.
    order: [usize; 4],
    cis_bp: bool,
    is_rna: bool,
    negative: FirstNegative,
    columns: Vec<[f64; 4]>,
    first_position: u64,
    last_position: u64,
    /// Whether a line of another kind has come since the last row.
    interrupted: bool,
    /// Whether another numbered block has begun, such as the scores or the sites of the same motif.
    complete: bool,
}

impl TaggedMatrix {
    fn new(tag: &str, letters: &str) -> Result<Self, String> {
        let Some(order) = order(letters) else {
            let letters = excerpt(&Vec::from_iter(letters.split_whitespace()).join(" "));
            return Err(format!(
                "the letters are '{letters}'; only DNA motifs (A, C, G, T) are read"
            ));
        };
        Ok(Self {
            order,
            cis_bp: tag == "Pos",
            is_rna: is_rna(letters.as_bytes()),
            ..Self::default()
        })
    }

    /// Adds the line if it is a row of this matrix, and tells whether it was.
    fn take_row(&mut self, line: u64, tag: &str, value: &str) -> Result<bool, String> {
        if self.complete {
            return Ok(false);
        }
        let Ok(number) = tag.parse::<u64>() else {
            if tag.parse::<f64>().is_ok() && !self.interrupted {
                return Err(STRAY_ROW.into());
            }
            self.interrupted = !self.columns.is_empty();
            return Ok(false);
        };
        // After a line of another kind, such as a comment, the matrix goes on only if the numbering
        // does. Without such a line, another block has begun only if the numbering starts again.
        let another_block = if self.interrupted {
            number.checked_sub(1) != Some(self.last_position)
        } else {
            number == self.first_position && number < self.last_position
        };
        let values = row(value);
        if another_block && number > self.last_position && values.is_ok() {
            return Err(format!("row {number} comes after row {}", self.last_position));
        }
        if another_block {
            self.complete = true;
            return Ok(false);
        }
        let values = values?;
        self.negative.look_at(line, &values);
        if self.columns.is_empty() {
            self.first_position = number;
        }
        self.columns.push(self.order.map(|index| values[index]));
        self.last_position = number;
        self.interrupted = false;
        Ok(true)
    }
}

/// The four values after a row's number. A consensus letter may follow them.
fn row(text: &str) -> Result<[f64; 4], String> {
    let mut words: Vec<&str> = text.split_whitespace().collect();
    if words.len() == 5 && lone_letter(words[4]).is_some() {
        words.pop();
    }
    four_values(&parse_counts(words.into_iter())?)
}

fn order(letters: &str) -> Option<[usize; 4]> {
    let letters: Option<Vec<u8>> = letters.split_whitespace().map(lone_letter).collect();
    base_order(&letters?)
}
