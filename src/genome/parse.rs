//! FASTA text to codes, a block at a time. Blocks are independent, so threads can parse them in
//! parallel.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use crate::dna::{self, BLANK, INVALID, UNKNOWN};

pub const MAX_NAME: usize = 1000;
pub const MAX_HEADER: usize = 1 << 18;
pub const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// What a block of text held, up to its first fault.
#[derive(Default)]
pub struct Parsed {
    /// Whether lower-case bases read as unknown.
    pub skip_masked: bool,
    pub codes: Vec<u8>,
    pub headers: Vec<Header>,
    /// The records' names, end to end.
    pub names: String,
    /// The number of line ends.
    pub lines: u64,
    pub fault: Option<SyntaxFault>,
}

/// A header line in a block of text.
pub struct Header {
    /// The number of the block's codes that come before it.
    pub codes_before: usize,
    /// The record's name, as a range of the block's `names`.
    pub name: Range<usize>,
}

/// What can be wrong with the text of a FASTA or FASTQ file.
pub enum SyntaxFault {
    /// A byte among the bases that is no base.
    Letter(u8),
    NoName,
    LongName,
    LongHeader,
}

/// How much of some text can be parsed, whatever follows it.
#[derive(PartialEq)]
pub struct Cut {
    pub length: usize,
    /// Whether the cut is within a line of bases.
    pub mid_line: bool,
}

impl Cut {
    /// The last cut in `text` that splits no header, byte-order mark or CRLF. `mid_line` says
    /// whether the text begins within a line of bases.
    pub fn near_end(text: &[u8], mid_line: bool) -> Self {
        let unfinished = [b"\r", &BYTE_ORDER_MARK[..1], &BYTE_ORDER_MARK[..2]];
        let text = unfinished.iter().find_map(|end| text.strip_suffix(*end)).unwrap_or(text);
        let line_start = memrchr2(b'\n', b'\r', text).map_or(0, |line_end| line_end + 1);
        if line_start == 0 && mid_line {
            return Self { length: text.len(), mid_line };
        }
        match (line_start..text.len()).find(|&at| is_not_padding(text[at])) {
            Some(mark) if text[mark] == b'>' => Self { length: mark, mid_line: false },
            first => Self { length: text.len(), mid_line: first.is_some() },
        }
    }
}

/// Spaces, tabs and a byte-order mark may come before the `>` of a header. Any byte that is not
/// ASCII is taken to be part of a byte-order mark.
fn is_not_padding(byte: u8) -> bool {
    byte.is_ascii() && !b" \t".contains(&byte)
}

impl Parsed {
    /// Replaces the content by that of `text`, in which every header must be whole. `mid_line` says
    /// whether the text begins within a line of bases.
    pub fn parse(&mut self, text: &[u8], mid_line: bool) {
        self.codes.clear();
        self.headers.clear();
        self.names.clear();
        let (end, fault) = match self.read_records(text, mid_line) {
            Ok(()) => (text.len(), None),
            Err((at, fault)) => (at, Some(fault)),
        };
        let count = |end_of_line| memchr_iter(end_of_line, &text[..end]).count() as u64;
        self.lines = match count(b'\n') {
            // Old Mac files end their lines with CR alone.
            0 => count(b'\r'),
            line_feeds => line_feeds,
        };
        self.fault = fault;
    }

    /// Fails with the offset of the first fault, and that fault.
    fn read_records(&mut self, text: &[u8], mid_line: bool) -> Result<(), (usize, SyntaxFault)> {
        let mut at = 0;
        loop {
            let mark = memchr(b'>', &text[at..]).map_or(text.len(), |mark| at + mark);
            append_bases(&text[at..mark], self.skip_masked, &mut self.codes)
                .map_err(|bad| (at + bad, SyntaxFault::Letter(text[at + bad])))?;
            if mark == text.len() {
                return Ok(());
            }
            let begins_its_line = match text[..mark].iter().rfind(|&&byte| is_not_padding(byte)) {
                Some(byte) => b"\r\n".contains(byte),
                None => !mid_line,
            };
            if !begins_its_line {
                return Err((mark, SyntaxFault::Letter(b'>')));
            }
            at = memchr2(b'\n', b'\r', &text[mark..]).map_or(text.len(), |end| mark + end);
            if at - mark > MAX_HEADER {
                return Err((mark, SyntaxFault::LongHeader));
            }
            let name_start = self.names.len();
            self.names.push_str(&record_name(&text[mark + 1..at]).map_err(|fault| (mark, fault))?);
            self.headers.push(Header {
                codes_before: self.codes.len(),
                name: name_start..self.names.len(),
            });
        }
    }
}

impl SyntaxFault {
    pub fn describe(&self, record: &str) -> String {
        match self {
            Self::Letter(byte) => format!("record {record}: {}", describe_letter(*byte)),
            Self::NoName => "the header has no name".into(),
            Self::LongName => format!("the record's name is over the limit of {MAX_NAME} bytes"),
            Self::LongHeader => format!("a header line is over the limit of {MAX_HEADER} bytes"),
        }
    }
}

/// The first word of a header, which is given without its `>` or `@`.
pub fn record_name(header: &[u8]) -> Result<Cow<'_, str>, SyntaxFault> {
    match header.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default() {
        [] => Err(SyntaxFault::NoName),
        name if name.len() > MAX_NAME => Err(SyntaxFault::LongName),
        name => Ok(String::from_utf8_lossy(name)),
    }
}

/// `text` without a byte-order mark and white space at its start.
pub fn unpadded(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii_start()
}

/// Appends the codes of `text`, skipping white space. Fails with the index of a byte that is not
/// DNA.
pub fn append_bases(text: &[u8], skip_masked: bool, codes: &mut Vec<u8>) -> Result<(), usize> {
    // The text is taken in steps. A step stays in the first-level cache, and a rare letter sends
    // only its own step down the slow path.
    const STEP: usize = 8192;
    let mut at = 0;
    while at < text.len() {
        let end = text.len().min(at + STEP);
        let first_new = codes.len();
        // The fast path copies the letters, and turns them into codes in place.
        join_lines(&text[at..end], codes);
        if skip_masked {
            let masked =
                |letter| (letter == b'a') | (letter == b'c') | (letter == b'g') | (letter == b't');
            codes[first_new..]
                .iter_mut()
                .for_each(|letter| *letter = if masked(*letter) { b'N' } else { *letter });
        }
        if dna::encode_common(&mut codes[first_new..]) {
            at = end;
            continue;
        }
        // The slow path does this step again, a byte at a time.
        codes.truncate(first_new);
        while at < end {
            match dna::code(text[at]) {
                INVALID if text[at..].starts_with(BYTE_ORDER_MARK) => {
                    at += BYTE_ORDER_MARK.len() - 1
                }
                INVALID => return Err(at),
                BLANK => {}
                _ if skip_masked && text[at].is_ascii_lowercase() => codes.push(UNKNOWN),
                code => codes.push(code),
            }
            at += 1;
        }
    }
    Ok(())
}

/// Appends `text` without its line ends. To save a search, it first tries whether a line is as long
/// as the one before. That can miss an earlier line end, which is then copied. The caller notices,
/// because [`dna::encode_common`] declines it.
fn join_lines(mut text: &[u8], letters: &mut Vec<u8>) {
    let mut width = 0;
    while !text.is_empty() {
        if text.get(width) != Some(&b'\n') {
            width = memchr(b'\n', text).unwrap_or(text.len());
        }
        let line = &text[..width];
        letters.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        text = text.get(width + 1..).unwrap_or_default();
    }
}

/// Why a byte cannot stand in a sequence.
pub fn describe_letter(byte: u8) -> String {
    let hint = match byte.to_ascii_uppercase() {
        b'E' | b'F' | b'I' | b'J' | b'L' | b'O' | b'P' | b'Q' | b'Z' | b'*' => {
            " (is this a protein?)"
        }
        b'>' => " (a header must begin its line)",
        _ => "",
    };
    format!("'{}' is not a DNA base or an IUPAC code{hint}", byte.escape_ascii())
}
