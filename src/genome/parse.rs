//! FASTA text to codes, a block at a time. Blocks are independent, so threads can parse them in
//! parallel.

use std::ops::Range;

use memchr::{memchr_iter, memchr2, memrchr2};

use super::descriptions::described_chromosome;
use super::letters::append_leading;
use crate::input::text::{self, BYTE_ORDER_MARK, NAME_NOT_UTF8};

pub const MAX_NAME: usize = 1000;
pub const MAX_HEADER: usize = 1 << 18;

/// What a block of text held, up to its first fault.
#[derive(Default)]
pub struct Parsed {
    /// Whether lower-case bases read as unknown.
    pub skip_masked: bool,
    pub codes: Vec<u8>,
    pub headers: Vec<Header>,
    /// The records' names and chromosomes, end to end.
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
    /// Likewise the chromosome that its description names. Mostly this is empty.
    pub chromosome: Range<usize>,
}

/// What can be wrong with the text of a FASTA or FASTQ file.
pub enum SyntaxFault {
    /// A byte among the bases that is no base.
    Letter(u8),
    NoName,
    LongName,
    NameNotUtf8,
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
        let order_mark = BYTE_ORDER_MARK.as_bytes();
        let unfinished = [b"\r", &order_mark[..1], &order_mark[..2]];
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
        self.lines = 0;
        let (end, fault) = match self.read_records(text, mid_line) {
            Ok(()) => (text.len(), None),
            Err((at, fault)) => (at, Some(fault)),
        };
        if self.lines == 0 {
            // Old Mac files end their lines with CR alone.
            self.lines = memchr_iter(b'\r', &text[..end]).count() as u64;
        }
        self.fault = fault;
    }

    /// Fails with the offset of the first fault, and that fault.
    fn read_records(&mut self, text: &[u8], mid_line: bool) -> Result<(), (usize, SyntaxFault)> {
        let mut at = 0;
        loop {
            let leading = append_leading(&text[at..], self.skip_masked, &mut self.codes);
            self.lines += leading.line_feeds;
            let mark = at + leading.length;
            match text.get(mark) {
                None => return Ok(()),
                Some(b'>') => {}
                Some(&byte) => return Err((mark, SyntaxFault::Letter(byte))),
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
            let header = &text[mark + 1..at];
            let name = record_name(header).map_err(|fault| (mark, fault))?;
            let chromosome = described_chromosome(name, header).unwrap_or_default();
            let [name, chromosome] = [name, chromosome].map(|word| {
                self.names.push_str(word);
                self.names.len() - word.len()..self.names.len()
            });
            self.headers.push(Header { codes_before: self.codes.len(), name, chromosome });
        }
    }
}

impl SyntaxFault {
    pub fn describe(&self, record: &str) -> String {
        match self {
            Self::Letter(byte) => format!("record {record}: {}", describe_letter(*byte)),
            Self::NoName => "the header has no name".into(),
            Self::LongName => format!("the record's name is over the limit of {MAX_NAME} bytes"),
            Self::NameNotUtf8 => NAME_NOT_UTF8.into(),
            Self::LongHeader => format!("a header line is over the limit of {MAX_HEADER} bytes"),
        }
    }
}

/// The first word of a header, which is given without its `>` or `@`.
pub fn record_name(header: &[u8]) -> Result<&str, SyntaxFault> {
    match header.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default() {
        [] => Err(SyntaxFault::NoName),
        name if name.len() > MAX_NAME => Err(SyntaxFault::LongName),
        name => text::name(name).map_err(|_| SyntaxFault::NameNotUtf8),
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
