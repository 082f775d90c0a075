//! MEME's minimal format, and the text output of MEME, DREME and STREME.

use super::{
    ASSUMED_SITES, Found, LineFault, MAX_COUNT, counts, fault_of, first_word, is_distribution,
    position, scaled,
};
use crate::input::text::{excerpt, lines};

pub fn parse(text: &str, found: &mut Found) -> Result<(), LineFault> {
    let mut lines = lines(text).filter(|(_, line)| !line.starts_with('#')).peekable();
    // The motif that waits for its matrix: its line, accession and name.
    let mut waiting: Option<(u64, &str, &str)> = None;
    let unfinished = |(number, accession, _): (u64, &str, &str)| {
        (
            number,
            format!(
                "{}: the motif has no letter-probability matrix (log-odds scores cannot stand in for it)",
                excerpt(accession)
            ),
        )
    };
    while let Some((number, line)) = lines.next() {
        match first_word(line) {
            ("MOTIF", "") => return Err((number, "the motif has no name".into())),
            ("MOTIF", rest) => {
                let (accession, rest) = first_word(rest);
                // Old versions of MEME have their statistics, or their own name, in this place.
                let name = Some(first_word(rest).0)
                    .filter(|name| !["width", "width=", "MEME", "DREME"].contains(name))
                    .unwrap_or_default();
                let name = name
                    .strip_prefix(accession)
                    .and_then(|rest| rest.strip_prefix('.'))
                    .unwrap_or(name);
                if let Some(earlier) = waiting.replace((number, accession, name)) {
                    return Err(unfinished(earlier));
                }
            }
            ("letter-probability", rest) => {
                let (first, accession, name) = waiting
                    .take()
                    .ok_or((number, "a matrix with no MOTIF line before it".into()))?;
                let fault = |number, cause| fault_of(accession, (number, cause));
                let value = |key| stated(rest, key).map_err(|cause| fault(number, cause));
                if let Some(letters) = value("alength")?.filter(|&letters| letters != 4.0) {
                    return Err(fault(
                        number,
                        format!("its alphabet has {letters} letters; only DNA motifs are read"),
                    ));
                }
                let mut columns = Vec::new();
                while let Some((number, row)) = lines.next_if(|(_, line)| is_row(line)) {
                    let column = counts(row.split_whitespace())
                        .and_then(|values| position(&values))
                        .map_err(|cause| fault(number, cause))?;
                    if !is_distribution(&column) {
                        return Err(fault(number, "these probabilities do not sum to 1".into()));
                    }
                    columns.push(column);
                }
                if let Some(width) = value("w")?.filter(|&width| width != columns.len() as f64) {
                    return Err(fault(
                        number,
                        format!("the matrix has {} rows, but says w= {width}", columns.len()),
                    ));
                }
                let sites = value("nsites")?.filter(|&sites| sites > 0.0).unwrap_or(ASSUMED_SITES);
                found.add(first, accession, name, scaled(columns, sites))?;
            }
            _ if line.starts_with("strands:") => {
                found.file.one_strand |= line.contains('+') && !line.contains('-');
            }
            _ => {
                let alphabet = line
                    .strip_prefix("ALPHABET")
                    .and_then(|rest| rest.trim_start().strip_prefix('='));
                if let Some(letters) = alphabet
                    .map(str::trim)
                    .filter(|letters| !["ACGT", "ACGU"].contains(&&*letters.to_uppercase()))
                {
                    return Err((
                        number,
                        format!(
                            "the alphabet is {} (is this a protein?); only DNA motifs are read",
                            excerpt(letters)
                        ),
                    ));
                }
            }
        }
    }
    waiting.map_or(Ok(()), |motif| Err(unfinished(motif)))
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
