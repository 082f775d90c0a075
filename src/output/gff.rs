//! Hits as GFF3.

use std::ops::Range;

use super::decimal::{self, PValue};
use super::fields::{ListedHit, integer_field, percent_encoded, phred, text_field};
use crate::dna;
use crate::genome::Place;
use crate::token::Vocabulary;

pub const HEADER: &str = "##gff-version 3\n";

/// The attributes `pvalue`, `qvalue` and `sequence` have FIMO's names.
pub fn line(place: Place, listed: ListedHit, out: &mut Vec<u8>) {
    let ListedHit { token, hit, p_value, q_value, codes } = listed;
    let fits_an_id = |byte: u8| byte.is_ascii_alphanumeric() || b".:^*$@!+_?-|".contains(&byte);
    percent_encoded(place.name, fits_an_id, out);
    out.extend(b"\tmotiftok\tnucleotide_motif\t");
    integer_field(token.start + 1, out);
    integer_field(token.end, out);
    decimal::score((100.0 * phred(hit.p_value)).round() as i32, out);
    out.push(b'\t');
    text_field(hit.strand.sign(), out);
    text_attribute(".\tName=", Vocabulary::name_in(token.text), out);
    text_attribute(";Alias=", hit.accession, out);
    out.extend(b";score=");
    decimal::score(hit.score, out);
    out.extend(b";pvalue=");
    p_value.write(out);
    if let Some(q_value) = q_value {
        out.extend(b";qvalue=");
        PValue::new(q_value).write(out);
    }
    out.extend(b";sequence=");
    out.extend(codes.iter().copied().map(dna::letter));
    if !place.region_name.is_empty() {
        text_attribute(";region=", place.region_name, out);
    }
    out.push(b'\n');
}

/// Adds a haplotype's span on the reference to the line that was just written.
pub fn add_reference_span(span: Range<u64>, out: &mut Vec<u8>) {
    out.pop();
    out.extend(format!(";ref_start={};ref_end={}\n", span.start + 1, span.end).bytes());
}

fn text_attribute(key: &str, value: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(key.as_bytes());
    percent_encoded(value, |byte| !byte.is_ascii_control() && !b";=&,%".contains(&byte), out);
}
