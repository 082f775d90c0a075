//! Variants that are listed with no VCF header, spelt as the lines of a VCF.

use crate::genome::coordinate;
use crate::input::text::{self, excerpt};

/// How a list gives a variant. Its first row decides that for all.
#[derive(Clone, Copy)]
pub enum ListForm {
    /// `chrom pos id ref alt`, or the same with no id. Later columns are not read, nor are the labels
    /// that pandas and R put before each row.
    Columns { has_id: bool, has_labels: bool },
    /// `20-1001-A-G` or `20:1001:A:G`.
    Joined,
}

impl ListForm {
    pub const HEADER: &[u8] = b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO";

    /// The form of a list that begins with this line, and whether the line only names the columns.
    pub fn of(first: &str) -> Option<(Self, bool)> {
        let cells = cells(first);
        let has_labels = cells.first() == Some(&"");
        let names = cells[usize::from(has_labels)..].iter().map(|cell| cell.to_ascii_lowercase());
        let names = Vec::from_iter(names);
        let columns = |has_id| Self::Columns { has_id, has_labels };
        match Vec::from_iter(names.iter().map(String::as_str))[..] {
            [_, "pos" | "position", "id" | "rsid", "ref", "alt", ..] => Some((columns(true), true)),
            [_, "pos" | "position", "ref", "alt", ..] => Some((columns(false), true)),
            [_, position, third, _, ref later @ ..]
                if !has_labels && coordinate(position).is_ok() =>
            {
                // Bases in the third column are the REF, and not an id.
                let is_bases =
                    !third.is_empty() && third.chars().all(|letter| "acgtn".contains(letter));
                Some((columns(!later.is_empty() && !is_bases), false))
            }
            _ => joined_columns(first).map(|_| (Self::Joined, false)),
        }
    }

    /// A row's CHROM, POS, ID, REF and ALT, with tabs between.
    pub fn variant_columns(self, line: &str) -> Result<String, String> {
        let cells = cells(line);
        let labels = usize::from(matches!(self, Self::Columns { has_labels: true, .. }));
        let columns = match (self, cells.get(labels..).unwrap_or_default()) {
            (Self::Joined, _) => joined_columns(line),
            (
                Self::Columns { has_id: true, .. },
                &[name, position, id, reference, alternate, ..],
            ) => {
                let id = if id.is_empty() { "." } else { id };
                Some(format!("{name}\t{}\t{id}\t{reference}\t{alternate}", coordinate(position)?))
            }
            (Self::Columns { has_id: false, .. }, &[name, position, reference, alternate, ..]) => {
                Some(format!("{name}\t{}\t.\t{reference}\t{alternate}", coordinate(position)?))
            }
            _ => None,
        };
        let columns = columns.ok_or_else(|| {
            format!("expected a variant like that of the first row, but found '{}'", excerpt(line))
        })?;
        text::check_name(&columns)?;
        Ok(columns)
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
    ['\t', ',', ';'].into_iter().map(split_by).find(is_whole).unwrap_or_else(|| text::words(line))
}
