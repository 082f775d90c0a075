//! MEME's minimal format, and the text output of MEME, DREME and STREME.

use super::{
    ASSUMED_SITES, Collector, FirstNegative, LineFault, MAX_COUNT, first_word, four_values,
    is_distribution, parse_counts, scaled,
};
use crate::input::text::{excerpt, lines};

/// A `MOTIF` line, whose matrix is still to come.
struct MotifLine<'a> {
    line: u64,
    accession: &'a str,
    name: &'a str,
    /// Its log-odds scores, if they have come.
    scores: Option<Values>,
}

struct Values {
    columns: Vec<[f64; 4]>,
    negative: FirstNegative,
}

pub fn parse(text: &str, collector: &mut Collector) -> Result<(), LineFault> {
    let mut lines = lines(text).filter(|(_, line)| !line.starts_with('#')).peekable();
    let mut waiting: Option<MotifLine> = None;
    while let Some((number, line)) = lines.next() {
        match first_word(line) {
            ("MOTIF", "") => return Err(LineFault::new(number, "the motif has no name")),
            ("MOTIF", rest) => {
                if let Some(earlier) = waiting.replace(MotifLine::new(number, rest)) {
                    earlier.end_without_probabilities(collector)?;
                }
            }
            ("letter-probability", rest) => {
                let Some(motif) = waiting.take() else {
                    return Err(LineFault::new(number, "a matrix with no MOTIF line before it"));
                };
                let rows = std::iter::from_fn(|| lines.next_if(|(_, line)| is_row(line)));
                let Values { columns, negative } = read_matrix(number, rest, rows)
                    .map_err(|fault| fault.in_motif(motif.accession))?;
                let line = negative.0.unwrap_or(motif.line);
                collector.add(line, motif.accession, motif.name, columns)?;
            }
            ("log-odds", _) => {
                let rows = std::iter::from_fn(|| lines.next_if(|(_, line)| is_row(line)));
                if let Some(motif) = &mut waiting {
                    // Scores are never used, so a fault in them does not matter.
                    motif.scores = read_rows(rows).ok().map(|(values, _)| values);
                }
            }
            _ if line.starts_with("strands:") => {
                collector.file.one_strand |= line.contains('+') && !line.contains('-');
            }
            _ => {
                check_alphabet(line).map_err(|cause| LineFault::new(number, cause))?;
                collector.file.one_strand |= declares_rna(line);
            }
        }
    }
    waiting.map_or(Ok(()), |motif| motif.end_without_probabilities(collector))
}

impl<'a> MotifLine<'a> {
    /// `text` is what follows the word `MOTIF`.
    fn new(line: u64, text: &'a str) -> Self {
        let (accession, rest) = first_word(text);
        let name = match first_word(rest).0 {
            // Old versions of MEME put their statistics, or the program's name, where the name
            // belongs.
            "width" | "width=" | "MEME" | "DREME" => "",
            name => name,
        };
        // Some files repeat the accession in the name, as in `MA0004.1.Arnt`.
        let short_name = name.strip_prefix(accession).and_then(|rest| rest.strip_prefix('.'));
        Self { line, accession, name: short_name.unwrap_or(name), scores: None }
    }

    /// A motif with scores alone is added, to be left out or refused as any matrix of scores is.
    fn end_without_probabilities(self, collector: &mut Collector) -> Result<(), LineFault> {
        if let Some(Values { columns, negative: FirstNegative(Some(line)) }) = self.scores {
            return collector.add(line, self.accession, self.name, columns).map(drop);
        }
        let cause =
            "the motif has no letter-probability matrix (log-odds scores cannot stand in for it)";
        Err(LineFault::new(self.line, cause).in_motif(self.accession))
    }
}

/// Reads a matrix as counts. `settings` is the rest of the `letter-probability` line, whose number
/// is `line`, and `rows` are the numbered lines after that.
fn read_matrix<'a>(
    line: u64,
    settings: &str,
    rows: impl Iterator<Item = (u64, &'a str)>,
) -> Result<Values, LineFault> {
    let setting = |key| stated(settings, key).map_err(|cause| LineFault::new(line, cause));
    if let Some(letters) = setting("alength")?.filter(|&letters| letters != 4.0) {
        let cause = format!("its alphabet has {letters} letters; only DNA motifs are read");
        return Err(LineFault::new(line, cause));
    }
    let (Values { columns, negative }, first_improper) = read_rows(rows)?;
    if let (Some(number), None) = (first_improper, negative.0) {
        return Err(LineFault::new(number, "these probabilities do not sum to 1"));
    }
    if let Some(width) = setting("w")?.filter(|&width| width != columns.len() as f64) {
        let cause = format!("the matrix has {} rows, but says w= {width}", columns.len());
        return Err(LineFault::new(line, cause));
    }
    let sites = setting("nsites")?.filter(|&sites| sites > 0.0).unwrap_or(ASSUMED_SITES);
    let columns = if negative.0.is_some() { columns } else { scaled(columns, sites) };
    Ok(Values { columns, negative })
}

/// Also gives the line of the first row that does not sum to one.
fn read_rows<'a>(
    rows: impl Iterator<Item = (u64, &'a str)>,
) -> Result<(Values, Option<u64>), LineFault> {
    let mut values = Values { columns: Vec::new(), negative: FirstNegative::default() };
    let mut first_improper = None;
    for (number, row) in rows {
        let column = parse_counts(row.split_whitespace())
            .and_then(|values| four_values(&values))
            .map_err(|cause| LineFault::new(number, cause))?;
        if !is_distribution(&column) {
            first_improper.get_or_insert(number);
        }
        values.negative.look_at(number, &column);
        values.columns.push(column);
    }
    Ok((values, first_improper))
}

/// Refuses an `ALPHABET=` line that names anything but DNA or RNA. All other lines pass.
fn check_alphabet(line: &str) -> Result<(), String> {
    let alphabet =
        line.strip_prefix("ALPHABET").and_then(|rest| rest.trim_start().strip_prefix('='));
    match alphabet.map(str::trim) {
        Some(letters) if !["ACGT", "ACGU"].contains(&&*letters.to_uppercase()) => Err(format!(
            "the alphabet is {} (is this a protein?); only DNA motifs are read",
            excerpt(letters)
        )),
        _ => Ok(()),
    }
}

/// Whether a line is `ALPHABET= ACGU`, or begins the definition of an alphabet like it.
fn declares_rna(line: &str) -> bool {
    let alphabet = line.strip_prefix("ALPHABET").unwrap_or_default().to_uppercase();
    alphabet.ends_with("ACGU") || alphabet.ends_with("RNA-LIKE")
}

/// If the text is XML or HTML, says which file to use in its place. Each of the MEME Suite's programs
/// writes its motifs as text too.
pub fn advice_on_markup(text: &str) -> Option<String> {
    const TEXT_FILES: [(&str, &str); 5] = [
        ("XSTREME", "xstreme.txt"),
        ("MEME-ChIP", "combined.meme"),
        ("STREME", "streme.txt"),
        ("DREME", "dreme.txt"),
        ("MEME", "meme.txt"),
    ];
    lines(text).next().filter(|(_, line)| line.starts_with('<'))?;
    let wrote_it = |program: &str| {
        let marks = [format!("<{program} "), format!("<title>{program}")];
        marks.iter().any(|mark| text.contains(mark) || text.contains(&mark.to_lowercase()))
    };
    Some(match TEXT_FILES.iter().find(|(program, _)| wrote_it(program)) {
        Some((program, file)) => {
            format!("{program}'s XML and HTML are not read; use {file}, which it wrote beside them")
        }
        None => "this is XML or HTML, but a motif file is plain text, such as meme.txt, dreme.txt \
                 or streme.txt"
            .into(),
    })
}

fn is_row(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit())
        || first_word(line).0.parse::<f64>().is_ok()
}

/// The number after `key=`.
fn stated(line: &str, key: &str) -> Result<Option<f64>, String> {
    let mut words =
        line.split(|c: char| c.is_whitespace() || "=:".contains(c)).filter(|word| !word.is_empty());
    let Some(word) = words.by_ref().skip_while(|&word| word != key).nth(1) else { return Ok(None) };
    let number = word.parse().ok().filter(|number| (0.0..=MAX_COUNT).contains(number));
    number.map(Some).ok_or_else(|| format!("{key}= {} is not a count", excerpt(word)))
}
