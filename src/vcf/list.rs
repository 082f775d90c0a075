//! Variants that are listed with no VCF header, spelt as the lines of a VCF.

use crate::genome::coordinate;
use crate::input::text::{self, excerpt};

const SEPARATORS: [char; 3] = ['\t', ',', ';'];

/// How a list gives a variant. Its first row decides that for all.
#[derive(Clone, Copy)]
pub enum ListForm {
    /// The places of CHROM, POS, REF and ALT, and of any ID. Other columns are not read. If a header shows
    /// the `separator`, any of them may hold spaces.
    Columns { places: [usize; 4], id: Option<usize>, separator: Option<char> },
    /// `20-1001-A-G` or `20:1001:A:G`.
    Joined,
}

impl ListForm {
    pub const HEADER: &[u8] = b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO";

    /// The form of a list that begins with this line, and whether the line only names the columns.
    pub fn of(first: &str) -> Option<(Self, bool)> {
        let cells = cells(first);
        let named_by = |separator| Self::named(&text::cells(first, &[separator]), Some(separator));
        if let Some(form) = SEPARATORS.into_iter().find_map(named_by).or(Self::named(&cells, None))
        {
            return Some((form, true));
        }
        let form = match cells[..] {
            [name, position, third, _, ref later @ ..]
                if !name.is_empty() && coordinate(position).is_ok() =>
            {
                // Bases in the third column are the REF, and not an id.
                let is_bases =
                    !third.is_empty() && third.chars().all(|letter| "ACGTNacgtn".contains(letter));
                if later.is_empty() || is_bases {
                    Self::Columns { places: [0, 1, 2, 3], id: None, separator: None }
                } else {
                    Self::Columns { places: [0, 1, 3, 4], id: Some(2), separator: None }
                }
            }
            _ => joined_columns(first).map(|_| Self::Joined)?,
        };
        Some((form, false))
    }

    /// The columns that a header names, in any order. With no known name, CHROM is the one before POS.
    fn named(header: &[&str], separator: Option<char>) -> Option<Self> {
        let place_of = |names: &[&str]| {
            let has =
                |name: &str, cell: &str| cell.trim_start_matches('#').eq_ignore_ascii_case(name);
            names.iter().find_map(|name| header.iter().position(|cell| has(name, cell)))
        };
        let position = place_of(&["pos", "position"])?;
        let record = place_of(&["chrom", "chr", "chromosome"]).or(position.checked_sub(1))?;
        let places = [record, position, place_of(&["ref"])?, place_of(&["alt"])?];
        Some(Self::Columns { places, id: place_of(&["id", "rsid"]), separator })
    }

    /// A row's CHROM, POS, ID, REF and ALT, with tabs between.
    pub fn variant_columns(self, line: &str) -> Result<String, String> {
        let cells = self.cells_by_separator(line).unwrap_or_else(|| cells(line));
        let columns = match self {
            Self::Joined => joined_columns(line),
            Self::Columns { places, id, .. } => match places.map(|place| cells.get(place)) {
                [Some(name), Some(position), Some(reference), Some(alternate)] => {
                    let id = id.and_then(|place| cells.get(place)).filter(|id| !id.is_empty());
                    let id = id.unwrap_or(&".");
                    Some(format!(
                        "{name}\t{}\t{id}\t{reference}\t{alternate}",
                        coordinate(position)?
                    ))
                }
                _ => None,
            },
        };
        let columns = columns.ok_or_else(|| {
            format!("expected a variant like that of the first row, but found '{}'", excerpt(line))
        })?;
        text::check_name(&columns)?;
        Ok(columns)
    }

    /// There are none unless the header's separator gives the line all the columns that are read.
    fn cells_by_separator(self, line: &str) -> Option<Vec<&str>> {
        let Self::Columns { places, separator: Some(separator), .. } = self else { return None };
        let cells = text::cells(line, &[separator]);
        let is_filled = |&place: &usize| cells.get(place).is_some_and(|cell| !cell.is_empty());
        places.iter().all(is_filled).then_some(cells)
    }
}

/// The CHROM, POS, ID, REF and ALT of a variant such as `20-1001-A-G` or `chr20:1,001:A>G`, with tabs
/// between.
pub fn joined_columns(typed: &str) -> Option<String> {
    // A spreadsheet may add quotes and empty cells.
    let typed = typed.trim().trim_matches([',', ';', '"']);
    let parts = Vec::from_iter(typed.rsplitn(4, [':', '-', '_', '>', '/']));
    let [alternate, reference, position, name] = parts[..] else { return None };
    let position = coordinate(&position.replace(',', "")).ok()?;
    (!typed.contains(['\t', '\n']))
        .then(|| format!("{name}\t{position}\t.\t{reference}\t{alternate}"))
}

/// The cells of a line, but for empty ones at its end.
fn cells(line: &str) -> Vec<&str> {
    let split_by = |separator| text::cells(line.trim_end_matches([',', ';']), &[separator]);
    let is_whole = |cells: &Vec<&str>| cells.len() >= 4 && !cells[0].contains(' ');
    SEPARATORS.into_iter().map(split_by).find(is_whole).unwrap_or_else(|| text::words(line))
}
