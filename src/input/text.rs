//! Where bytes become text: small files, such as motif collections, and the names in large ones.
//!
//! A byte that is not UTF-8 does no harm in a comment or a description. In a name it is an error, since
//! two names that differ only there would become one.

use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, InFile, Result};

/// Files that were joined end to end can have one before any line, so it counts as white space there.
pub const BYTE_ORDER_MARK: &str = "\u{FEFF}";
pub const NAME_NOT_UTF8: &str = "a name is not in UTF-8; save the file in that encoding";

/// The text of a file of up to 64 MiB.
pub fn read(path: &Path) -> Result<String> {
    read_up_to(path, 64)
}

/// The text of a file of up to this many `mebibytes`, in UTF-8 or, after a byte-order mark, in UTF-16.
/// Bytes that are neither become U+FFFD, so a name from the text must pass [`check_name`].
pub fn read_up_to(path: &Path, mebibytes: u64) -> Result<String> {
    let label = super::label(path);
    let bytes = super::open(path, Arc::default(), 1)?.read_all((mebibytes << 20) as usize);
    let Some(bytes) = bytes.in_file(&label)? else {
        return Err(Error::input(format!(
            "{label}: the file is over the limit of {mebibytes} MiB for its kind"
        )));
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(Error::input(format!("{label}: not UTF-8 text (is it binary?)")));
    }
    Ok(text.into_owned())
}

/// Refuses a name in which [`read`] has replaced a byte.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    if name.contains(char::REPLACEMENT_CHARACTER) { Err(NAME_NOT_UTF8) } else { Ok(()) }
}

/// A name from a file that is read as bytes.
pub fn name(bytes: &[u8]) -> Result<&str, &'static str> {
    str::from_utf8(bytes).map_err(|_| NAME_NOT_UTF8)
}

/// `bytes` without a byte-order mark and white space at their start.
pub fn unpadded(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes).trim_ascii_start()
}

/// The lines that are not blank, trimmed, with their numbers. LF, CRLF and CR all end a line.
pub fn lines(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let trimmed = lines.map(|line| line.trim_start_matches(BYTE_ORDER_MARK).trim());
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

/// The cells of a line in which any run of spaces and tabs parts them.
pub fn words(line: &str) -> Vec<&str> {
    let mut words = cells(line, &[' ', '\t']);
    words.retain(|word| !word.is_empty());
    words
}

/// Whether a line has only empty cells, as a spreadsheet writes a blank row: `,,,,`.
pub fn is_empty_row(line: &str) -> bool {
    line.bytes().all(|byte| b",;\" \t".contains(&byte))
}

/// The start of `text`, fit to quote in a message.
pub fn excerpt(text: &str) -> String {
    let mut short: String = text.chars().take(40).flat_map(char::escape_debug).collect();
    if text.chars().nth(40).is_some() {
        short.push_str("...");
    }
    short
}
