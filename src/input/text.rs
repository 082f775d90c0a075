//! Small text files, such as motif collections, read whole.

use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, InFile, Result};

/// The text of a file of up to 64 MiB.
pub fn read(path: &Path) -> Result<String> {
    read_up_to(path, 64)
}

/// The text of a file of up to this many `mebibytes`. Bytes that are not UTF-8 become U+FFFD.
pub fn read_up_to(path: &Path, mebibytes: u64) -> Result<String> {
    let label = super::label(path);
    let bytes = super::open(path, Arc::default(), 1)?.read_all((mebibytes << 20) as usize);
    let Some(bytes) = bytes.in_file(&label)? else {
        return Err(Error::input(format!(
            "{label}: the file is over the limit of {mebibytes} MiB for its kind"
        )));
    };
    if bytes.contains(&0) {
        return Err(Error::input(format!(
            "{label}: not UTF-8 text (is it binary, or saved as UTF-16?)"
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The lines that are not blank, trimmed, with their numbers. LF, CRLF and CR all end a line.
pub fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let trimmed = lines.map(|line| line.trim_start_matches('\u{FEFF}').trim());
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty())
}

/// The cells of a line of a table, trimmed and without their quotes. A quoted cell may hold a separator.
pub fn cells<'a>(line: &'a str, separators: &[char]) -> Vec<&'a str> {
    // A lone quote is part of a name, as in 5"UTR.
    let has_quoted_cells = line.matches('"').count().is_multiple_of(2);
    let mut in_quotes = false;
    let is_separator = move |letter: char| {
        in_quotes ^= letter == '"' && has_quoted_cells;
        !in_quotes && separators.contains(&letter)
    };
    line.split(is_separator).map(|cell| cell.trim().trim_matches('"')).collect()
}

/// The start of `text`, fit to quote in a message.
pub fn excerpt(text: &str) -> String {
    let mut short: String = text.chars().take(40).flat_map(char::escape_debug).collect();
    if text.chars().nth(40).is_some() {
        short.push_str("...");
    }
    short
}
