//! Tokens as lines of text.

use std::borrow::Cow;
use std::ops::Range;
use std::slice::Iter;
use std::sync::Arc;

use super::decimal::PValue;
use super::fields::{
    ListedHit, extend_by_span, extend_line, integer_field, phred, span_fields, text_field,
};
use super::snippet::{FixedText, Snippet, Text};
use super::sorted::{KeyOf, Sorter, by_place};
use super::{Format, decimal, gff};
use crate::disk::OutputFile;
use crate::dna;
use crate::error::Result;
use crate::genome::Shifts;
use crate::motif::Pattern;
use crate::run::{FileSink, Rendered, Renderer, Sink};
use crate::table::quoted;
use crate::table::{Extras, SiteConservation};
use crate::token::{Layout, Strand, Token, Tokens, TokensOf, Vocabulary};

const HEADER: &str = "sequence\tstart\tend\tid\ttoken\tstrand\taccession\tscore\tp_value";

const FIMO_HEADER: &str = "motif_id\tmotif_alt_id\tsequence_name\tstart\tstop\tstrand\tscore\tp-value\tq-value\tmatched_sequence";

fn header(format: Format, extras: &Extras) -> String {
    let mut columns = match format {
        Format::Tsv if extras.q_values.is_some() => vec![HEADER, "q_value"],
        Format::Tsv => vec![HEADER],
        Format::Fimo => vec![FIMO_HEADER],
        Format::Gff => return gff::HEADER.into(),
        _ => return String::new(),
    };
    columns.extend(extras.conservation.is_some().then_some("conservation\tconserved_in"));
    columns.extend(extras.last_columns());
    columns.join("\t") + "\n"
}

fn key_of(format: Format) -> KeyOf {
    match format {
        Format::Fimo => by_place::<2, 3>,
        Format::Gff => by_place::<0, 3>,
        _ => by_place::<0, 1>,
    }
}

/// Writes the formats that have a line for each hit or token.
pub struct TextTable {
    file: OutputFile,
    lines: Arc<Lines>,
    sorter: Option<Sorter>,
}

impl TextTable {
    pub fn new(
        file: OutputFile,
        format: Format,
        vocabulary: Arc<Vocabulary>,
        extras: Extras,
        sorted: bool,
    ) -> Self {
        let motif_fields = MotifFields::new(&vocabulary);
        Self {
            file: file.with_header(header(format, &extras)),
            lines: Arc::new(Lines { format, vocabulary, motif_fields, extras }),
            sorter: sorted.then(|| Sorter::new(key_of(format))),
        }
    }
}

impl FileSink for TextTable {
    fn finish(mut self: Box<Self>) -> Result<()> {
        if let Some(sorter) = self.sorter {
            let label = self.file.label().to_string();
            sorter.finish(&mut self.file, &label)?;
        }
        self.file.finish()
    }
}

impl Sink for TextTable {
    fn renderer(&self) -> Renderer {
        let lines = self.lines.clone();
        Renderer {
            matched: matches!(lines.format, Format::Fimo | Format::Gff),
            max_rows: 1 << 18,
            render: Box::new(move |tokens, rendered| lines.render(tokens, &mut rendered.bytes)),
            ..Renderer::none(true)
        }
    }

    fn write(&mut self, _: &Tokens, rendered: &mut Rendered) -> Result<()> {
        match &mut self.sorter {
            Some(sorter) => sorter.add(&rendered.bytes),
            None => self.file.put(&rendered.bytes),
        }
    }
}

/// What workers need to turn tokens into lines.
struct Lines {
    format: Format,
    vocabulary: Arc<Vocabulary>,
    motif_fields: MotifFields,
    extras: Extras,
}

impl Lines {
    /// Replaces `out`.
    fn render(&self, tokens: &Tokens, out: &mut Vec<u8>) -> Result<()> {
        let Self { format, vocabulary, motif_fields, extras } = self;
        out.clear();
        let matched = &mut &tokens.matched[..];
        let p_values = PValue::all(&tokens.p_values);
        let p_values = &mut p_values.iter();
        let q_values = extras.q_values.as_deref();
        let adds_region = extras.region_names && *format != Format::Gff;
        // BED has no quotes, and GFF has escapes of its own.
        let cell = |name| if *format == Format::Bed { Cow::from(name) } else { quoted(name) };
        for part in tokens.parts() {
            let sites = extras.conservation.as_ref().map(|found| found.sites(part, vocabulary));
            let mut sites = sites.transpose()?.map(Vec::into_iter);
            let name = &*cell(part.place.name);
            let region_name = cell(part.place.region_name);
            let name_field = Snippet::new(format!("{name}\t"));
            let mut shifts = extras.shifts_of(part.place.name)?;
            let has_extras = q_values.is_some() || sites.is_some() || adds_region;
            if *format == Format::Tsv && part.layout == Layout::Listed && !has_extras {
                listed_tsv_lines(&name_field, part, motif_fields, p_values, shifts, out);
                continue;
            }
            for token in part.rows(vocabulary) {
                let q_value =
                    q_values.zip(token.hit).map(|(all, hit)| all.of(hit.pattern, hit.score));
                match format {
                    Format::Tsv => {
                        tsv_line(&name_field, token, motif_fields, p_values, out);
                        if let Some(q_value) = q_value {
                            extend_line(out, |out| PValue::new(q_value).write(out));
                        }
                    }
                    Format::Bed => bed_line(name, token, out),
                    Format::Fimo => {
                        fimo_line(name, ListedHit::take(token, q_value, p_values, matched), out)
                    }
                    Format::Gff => gff::line(
                        part.place,
                        ListedHit::take(token, q_value, p_values, matched),
                        out,
                    ),
                    _ => unreachable!("{format:?} has no line for each token"),
                }
                if let Some(sites) = &mut sites {
                    let site = token.hit.and_then(|_| sites.next());
                    extend_line(out, |out| site_fields(site, out));
                }
                if adds_region {
                    extend_line(out, |out| out.extend(region_name.as_bytes()));
                }
                if let Some(shifts) = &mut shifts {
                    add_reference_span(*format, shifts.reference_span(token.start..token.end), out);
                }
            }
        }
        Ok(())
    }
}

/// It counts from where the format's own start does.
fn add_reference_span(format: Format, span: Range<u64>, out: &mut Vec<u8>) {
    match format {
        Format::Gff => gff::add_reference_span(span, out),
        Format::Fimo => extend_by_span(span.start + 1..span.end, out),
        _ => extend_by_span(span, out),
    }
}

#[inline(always)]
fn evidence_fields(score: i32, p_value: &PValue, out: &mut impl Text) {
    decimal::score(score, out);
    out.add(b"\t");
    p_value.write(out);
}

/// The fields of the token table that are the same for all the hits of a pattern.
struct MotifFields {
    first_motif: u32,
    /// The id and the token, for each id from `first_motif` on.
    by_token: Vec<Snippet>,
    /// The strand and the accession, for each pattern.
    by_pattern: Vec<Snippet>,
    /// The most bytes that writing one of each may touch.
    room: usize,
}

impl MotifFields {
    fn new(vocabulary: &Vocabulary) -> Self {
        let first_motif = vocabulary.first_motif;
        let token_fields =
            |(id, token): (usize, &String)| Snippet::new(format!("{id}\t{}\t", quoted(token)));
        let motif_tokens = vocabulary.tokens.iter().enumerate().skip(first_motif as usize);
        let pattern_fields = |pattern: u16| {
            let accession = quoted(vocabulary.accessions.get(Pattern::motif_index(pattern))?);
            let strand = Strand::new(Pattern::is_reverse(pattern));
            Some(Snippet::new(format!("{strand}\t{accession}\t")))
        };
        let by_token: Vec<_> = motif_tokens.map(token_fields).collect();
        let by_pattern: Vec<_> = (0..=u16::MAX).map_while(pattern_fields).collect();
        let room_for = |snippets: &[Snippet]| snippets.iter().map(Snippet::room).max().unwrap_or(0);
        Self {
            first_motif,
            room: room_for(&by_token) + room_for(&by_pattern),
            by_token,
            by_pattern,
        }
    }

    #[inline(always)]
    fn write(&self, id: u32, pattern: u16, out: &mut impl Text) {
        self.by_token[(id - self.first_motif) as usize].write(out);
        self.by_pattern[usize::from(pattern)].write(out);
    }
}

#[inline(always)]
fn tsv_line(
    name_field: &Snippet,
    token: Token,
    motif_fields: &MotifFields,
    p_values: &mut Iter<PValue>,
    out: &mut Vec<u8>,
) {
    name_field.write(out);
    integer_field(token.start, out);
    integer_field(token.end, out);
    let Some(hit) = token.hit else {
        integer_field(token.id.into(), out);
        text_field(token.text, out);
        return out.extend_from_slice(b".\t.\t.\t.\n");
    };
    motif_fields.write(token.id, hit.pattern, out);
    evidence_fields(hit.score, p_values.next().expect("each hit has a p-value"), out);
    out.push(b'\n');
}

/// The lines of [`tsv_line`] for a scan's hits, which is what most tables hold. Unlike that, this
/// reads only the columns that it needs, and makes room for many lines at once.
#[inline(never)]
fn listed_tsv_lines(
    name_field: &Snippet,
    part: TokensOf,
    motif_fields: &MotifFields,
    p_values: &mut Iter<PValue>,
    mut shifts: Option<Shifts>,
    out: &mut Vec<u8>,
) {
    const LINES_AT_ONCE: usize = 64;
    /// Two coordinates, a score and a p-value, at their longest.
    const ROOM_FOR_NUMBERS: usize = 96;
    const ROOM_FOR_SPAN: usize = 48;
    let numbers_room = ROOM_FOR_NUMBERS + if shifts.is_some() { ROOM_FOR_SPAN } else { 0 };
    let line_room = name_field.room() + motif_fields.room + numbers_room;
    for first in (0..part.count).step_by(LINES_AT_ONCE) {
        let hits = first..part.count.min(first + LINES_AT_ONCE);
        let length = out.len();
        out.resize(length + hits.len() * line_room, 0);
        let mut text = FixedText { room: out, length };
        for (hit, p_value) in hits.zip(&mut *p_values) {
            let start = part.starts[hit];
            let span = part.place.position.span(start..start + u64::from(part.lengths[hit]));
            name_field.write(&mut text);
            integer_field(span.start, &mut text);
            integer_field(span.end, &mut text);
            motif_fields.write(part.ids[hit], part.on_plus_strand(part.patterns[hit]), &mut text);
            evidence_fields(part.scores[hit], p_value, &mut text);
            if let Some(shifts) = &mut shifts {
                let on_reference = shifts.reference_span(span);
                text.add(b"\t");
                integer_field(on_reference.start, &mut text);
                decimal::integer(on_reference.end, &mut text);
            }
            text.add(b"\n");
        }
        let length = text.length;
        out.truncate(length);
    }
}

fn site_fields(site: Option<SiteConservation>, out: &mut Vec<u8>) {
    let Some(SiteConservation { share, species }) = site else { return out.extend(b".\t.") };
    let species = if species.is_empty() { "." } else { &species };
    out.extend(format!("{share:.4}\t{species}").bytes());
}

fn fimo_line(sequence: &str, listed: ListedHit, out: &mut Vec<u8>) {
    let ListedHit { token, hit, p_value, q_value, codes } = listed;
    text_field(&quoted(hit.accession), out);
    text_field(&quoted(Vocabulary::name_in(token.text)), out);
    span_fields(sequence, token.start + 1, token.end, out);
    out.push(b'\t');
    text_field(hit.strand.sign(), out);
    evidence_fields(hit.score, p_value, out);
    out.push(b'\t');
    if let Some(q_value) = q_value {
        PValue::new(q_value).write(out);
    }
    out.push(b'\t');
    out.extend(codes.iter().copied().map(dna::letter));
    out.push(b'\n');
}

/// The name is the token, and the score is the [`phred`] of the p-value.
fn bed_line(sequence: &str, token: Token, out: &mut Vec<u8>) {
    span_fields(sequence, token.start, token.end, out);
    out.push(b'\t');
    // Many readers of BED split at spaces too.
    out.extend(token.text.bytes().map(|byte| if byte == b' ' { b'_' } else { byte }));
    out.push(b'\t');
    let Some(hit) = token.hit else { return out.extend_from_slice(b"0\t.\n") };
    integer_field(phred(hit.p_value).round() as u64, out);
    out.extend_from_slice(hit.strand.sign().as_bytes());
    out.push(b'\n');
}
