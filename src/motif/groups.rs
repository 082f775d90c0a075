//! A file that puts motifs into groups, each of which stands in for their TF names.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::Collection;
use super::format::MAX_NAME;
use crate::error::{Error, Result};
use crate::input::text::{self, excerpt};

impl Collection {
    /// Gives each matrix the group that the file has for its accession, or for that without its version,
    /// or else for its name. Returns a warning if some rows name no matrix.
    pub fn group(&mut self, path: &Path) -> Result<Option<String>> {
        let text = text::read(path)?;
        let label = path.display();
        let mut groups: HashMap<&str, &str> = HashMap::new();
        let mut keys = Vec::new();
        // A spreadsheet writes a blank row as its separators.
        let is_row = |line: &str| !line.starts_with('#') && line.contains(|c| !",;".contains(c));
        for (number, line) in text::lines(&text).filter(|(_, line)| is_row(line)) {
            let fault = |cause: String| Error::at_line(&label, number, cause);
            let (key, group) = parse_row(line).map_err(fault)?;
            match groups.insert(key, group) {
                None => keys.push(key),
                Some(earlier) if earlier == group => {}
                Some(earlier) => {
                    let [key, earlier] = [key, earlier].map(excerpt);
                    return Err(fault(format!("{key} is already in the group {earlier}")));
                }
            }
        }

        let mut used = HashSet::new();
        for entry in &mut self.entries {
            let own =
                [Some(&*entry.counts.accession), entry.unversioned(), Some(&*entry.counts.name)];
            let rows =
                Vec::from_iter(own.iter().flatten().filter_map(|key| groups.get_key_value(*key)));
            used.extend(rows.iter().map(|(key, _)| **key));
            entry.group = rows.first().map(|(_, group)| group.to_string());
        }
        if used.is_empty() {
            return Err(Error::input(format!(
                "{label}: no row begins with the accession or the name of a motif"
            )));
        }
        let header_rows = usize::from(names_a_column(keys[0]));
        let unused = Vec::from_iter(keys[header_rows..].iter().filter(|key| !used.contains(**key)));
        Ok(unused.first().map(|first| {
            format!("{} row(s) of {label} name no motif, first {}", unused.len(), excerpt(first))
        }))
    }
}

/// Whether a first cell is one that a row of column names would have. The last two are R's and pandas'.
fn names_a_column(cell: &str) -> bool {
    const WORDS: [&str; 8] = ["accession", "id", "matrix", "motif", "name", "tf", "v1", "0"];
    let lower = cell.to_lowercase();
    lower.split(['_', ' ']).any(|word| WORDS.contains(&word))
}

/// The two cells of a row, which a tab, a comma, a semicolon or spaces separate.
fn parse_row(line: &str) -> Result<(&str, &str), String> {
    text::check_name(line)?;
    let mut attempts = ['\t', ',', ';', ' '].into_iter().map(|by| text::cells(line, &[by]));
    let mut cells = attempts.find(|cells| cells.len() > 1).unwrap_or_default();
    cells.retain(|cell| !cell.is_empty());
    match cells[..] {
        [_, group] if group.len() > MAX_NAME || group.contains(char::is_control) => {
            Err(format!("a group's name has at most {MAX_NAME} bytes, and no control character"))
        }
        [key, group] => Ok((key, group)),
        _ => Err(format!(
            "expected two columns, an accession or a name and then its group, but found '{}'",
            excerpt(line)
        )),
    }
}
