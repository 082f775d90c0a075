//! Small text files, such as motif collections, read whole.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, InFile, Result};

pub const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
const MAX_BYTES: u64 = 64 << 20;

/// The text of a plain or gzipped file. Bytes that are not UTF-8 become U+FFFD.
pub fn read(path: &Path) -> Result<String> {
    let label = path.display();
    let mut file = BufReader::new(File::open(path).in_file(&label)?);
    let reader: Box<dyn Read> = match file.fill_buf().in_file(&label)?.starts_with(&GZIP_MAGIC) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes).in_file(&label)? as u64 > MAX_BYTES {
        return Err(Error::Input(format!(
            "{label}: the file is over the limit of {} MiB for its kind",
            MAX_BYTES >> 20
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

/// The start of `text`, fit to quote in a message.
pub fn excerpt(text: &str) -> String {
    let mut short: String = text.chars().take(40).flat_map(char::escape_debug).collect();
    if text.chars().nth(40).is_some() {
        short.push_str("...");
    }
    short
}
