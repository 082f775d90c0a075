//! The fields that several formats of text share.

use std::ops::Range;
use std::slice::Iter;

use super::decimal::{self, PValue};
use super::snippet::Text;
use crate::token::{Match, Token};

/// A hit with all that FIMO's formats say of it.
pub struct ListedHit<'a> {
    pub token: Token<'a>,
    pub hit: Match<'a>,
    pub p_value: &'a PValue,
    pub q_value: Option<f64>,
    /// The bases that it matched, on its own strand.
    pub codes: &'a [u8],
}

impl<'a> ListedHit<'a> {
    /// Takes the hit's p-value and bases from the front of `p_values` and `matched`.
    pub fn take(
        token: Token<'a>,
        q_value: Option<f64>,
        p_values: &mut Iter<'a, PValue>,
        matched: &mut &'a [u8],
    ) -> Self {
        let length = (token.end - token.start) as usize;
        Self {
            token,
            hit: token.hit.expect("listed tokens are hits"),
            p_value: p_values.next().expect("each hit has a p-value"),
            q_value,
            codes: matched.split_off(..length).expect("their bases were asked for"),
        }
    }
}

/// Adds the fields that `write` makes to the line that was just written.
pub fn extend_line(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.pop();
    out.push(b'\t');
    write(out);
    out.push(b'\n');
}

/// Adds a haplotype's span on the reference to the line that was just written.
pub fn extend_by_span(span: Range<u64>, out: &mut Vec<u8>) {
    extend_line(out, |out| {
        integer_field(span.start, out);
        decimal::integer(span.end, out);
    });
}

/// Writes the bytes that do not pass `is_plain` as URLs have them.
pub fn percent_encoded(text: &str, is_plain: impl Fn(u8) -> bool, out: &mut Vec<u8>) {
    for byte in text.bytes() {
        if is_plain(byte) {
            out.push(byte);
        } else {
            out.extend(format!("%{byte:02X}").bytes());
        }
    }
}

pub fn text_field(text: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(text.as_bytes());
    out.push(b'\t');
}

#[inline(always)]
pub fn integer_field(value: u64, out: &mut impl Text) {
    decimal::integer(value, out);
    out.add(b"\t");
}

pub fn span_fields(sequence: &str, start: u64, end: u64, out: &mut Vec<u8>) {
    text_field(sequence, out);
    integer_field(start, out);
    decimal::integer(end, out);
}

/// -10 log10(p), up to BED's limit of 1000.
pub fn phred(p_value: f64) -> f64 {
    (-10.0 * libm::log10(p_value)).min(1000.0)
}
