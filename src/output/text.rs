//! Tokens as lines of text.

use std::io::Write;
use std::slice::Iter;
use std::sync::Arc;

use super::decimal::PValue;
use super::snippet::{FixedText, Snippet, Text};
use super::sorted::{KeyColumns, Sorter};
use super::{FileSink, decimal, gff};
use crate::disk::OutputFile;
use crate::dna;
use crate::error::{InFile, Result};
use crate::motif::Pattern;
use crate::run::{Rendered, Renderer, Sink};
use crate::table::{Extras, SiteConservation};
use crate::token::{Layout, Match, Strand, Token, Tokens, TokensOf, Vocabulary};

const HEADER: &str = "sequence\tstart\tend\tid\ttoken\tstrand\taccession\tscore\tp_value";

const FIMO_HEADER: &str = "motif_id\tmotif_alt_id\tsequence_name\tstart\tstop\tstrand\tscore\tp-value\tq-value\tmatched_sequence";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextFormat {
    /// The token table.
    Tsv,
    /// BED6. The name is the token, and the score is the [`phred`] of the p-value.
    Bed,
    /// The columns of FIMO's `--text`, for listed hits.
    Fimo,
    /// GFF3, for listed hits.
    Gff,
}

impl TextFormat {
    fn header(self, extras: &Extras) -> String {
        let mut columns = match self {
            Self::Tsv => vec![HEADER],
            Self::Fimo => vec![FIMO_HEADER],
            Self::Bed => return String::new(),
            Self::Gff => return gff::HEADER.into(),
        };
        columns.extend((self == Self::Tsv && extras.q_values.is_some()).then_some("q_value"));
        columns.extend(extras.conservation.is_some().then_some("conservation\tconserved_in"));
        columns.extend(extras.region_names.then_some("region"));
        columns.join("\t") + "\n"
    }

    fn key_columns(self) -> KeyColumns {
        match self {
            Self::Tsv | Self::Bed => KeyColumns { sequence: 0, start: 1 },
            Self::Fimo => KeyColumns { sequence: 2, start: 3 },
            Self::Gff => KeyColumns { sequence: 0, start: 3 },
        }
    }
}

pub struct TextTable {
    file: OutputFile,
    format: TextFormat,
    vocabulary: Arc<Vocabulary>,
    /// Held back until there are tokens or the run ends, so that a run that fails at once prints nothing.
    header: String,
    extras: Extras,
    sorter: Option<Sorter>,
}

impl TextTable {
    pub fn new(
        file: OutputFile,
        format: TextFormat,
        vocabulary: Arc<Vocabulary>,
        extras: Extras,
        sorted: bool,
    ) -> Self {
        let sorter = sorted.then(|| Sorter::new(format.key_columns()));
        Self { file, format, vocabulary, header: format.header(&extras), extras, sorter }
    }

    fn put(&mut self, lines: &[u8]) -> Result<()> {
        let header = std::mem::take(&mut self.header);
        let written =
            self.file.write_all(header.as_bytes()).and_then(|()| self.file.write_all(lines));
        written.in_file(self.file.label())
    }
}

impl FileSink for TextTable {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.put(&[])?;
        if let Some(sorter) = self.sorter {
            let label = self.file.label().to_string();
            sorter.finish(&mut self.file, &label)?;
        }
        self.file.finish()
    }
}

impl Sink for TextTable {
    fn renderer(&self) -> Renderer {
        let lines = Lines {
            format: self.format,
            motif_fields: MotifFields::new(&self.vocabulary),
            vocabulary: self.vocabulary.clone(),
            extras: self.extras.clone(),
        };
        Renderer {
            details: true,
            p_values: true,
            matched: matches!(self.format, TextFormat::Fimo | TextFormat::Gff),
            max_rows: 1 << 18,
            render: Box::new(move |tokens, rendered| lines.render(tokens, &mut rendered.bytes)),
            id_bytes: None,
            flush: None,
        }
    }

    fn write(&mut self, _: &Tokens, rendered: &mut Rendered) -> Result<()> {
        match &mut self.sorter {
            Some(sorter) => sorter.add(&rendered.bytes),
            None => self.put(&rendered.bytes),
        }
    }
}

/// What workers need to turn tokens into lines.
struct Lines {
    format: TextFormat,
    vocabulary: Arc<Vocabulary>,
    motif_fields: MotifFields,
    extras: Extras,
}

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
    fn take(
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

impl Lines {
    /// Replaces `out`.
    fn render(&self, tokens: &Tokens, out: &mut Vec<u8>) -> Result<()> {
        let Self { format, vocabulary, motif_fields, extras } = self;
        out.clear();
        let matched = &mut &tokens.matched[..];
        let p_values = PValue::all(&tokens.p_values);
        let p_values = &mut p_values.iter();
        let q_values = extras.q_values.as_deref();
        let adds_region = extras.region_names && *format != TextFormat::Gff;
        for part in tokens.parts() {
            let sites = extras.conservation.as_ref().map(|found| found.sites(part, vocabulary));
            let mut sites = sites.transpose()?.map(Vec::into_iter);
            let name = part.place.name;
            let name_field = Snippet::new(format!("{name}\t"));
            let has_extras = q_values.is_some() || sites.is_some() || adds_region;
            if *format == TextFormat::Tsv && part.layout == Layout::Listed && !has_extras {
                listed_tsv_lines(&name_field, part, motif_fields, p_values, out);
                continue;
            }
            for token in part.rows(vocabulary) {
                let q_value =
                    q_values.zip(token.hit).map(|(all, hit)| all.of(hit.pattern, hit.score));
                match format {
                    TextFormat::Tsv => {
                        tsv_line(&name_field, token, motif_fields, p_values, out);
                        if let Some(q_value) = q_value {
                            extend_line(out, |out| PValue::new(q_value).write(out));
                        }
                    }
                    TextFormat::Bed => bed_line(name, token, out),
                    TextFormat::Fimo => {
                        fimo_line(name, ListedHit::take(token, q_value, p_values, matched), out)
                    }
                    TextFormat::Gff => gff::line(
                        part.place,
                        ListedHit::take(token, q_value, p_values, matched),
                        out,
                    ),
                }
                if let Some(sites) = &mut sites {
                    let site = token.hit.and_then(|_| sites.next());
                    extend_line(out, |out| site_fields(site, out));
                }
                if adds_region {
                    extend_line(out, |out| out.extend(part.place.region_name.as_bytes()));
                }
            }
        }
        Ok(())
    }
}

/// Adds the fields that `write` makes to the line that was just written.
pub fn extend_line(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.pop();
    out.push(b'\t');
    write(out);
    out.push(b'\n');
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
        let token_fields = |(id, token)| Snippet::new(format!("{id}\t{token}\t"));
        let motif_tokens = vocabulary.tokens.iter().enumerate().skip(first_motif as usize);
        let pattern_fields = |pattern: u16| {
            let accession = vocabulary.accessions.get(Pattern::motif_index(pattern))?;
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

/// The lines of [`tsv_line`] for a scan's hits, which is what most tables hold. This is twice as fast,
/// since it reads only the columns that it needs, and makes room for many lines at once.
#[inline(never)]
fn listed_tsv_lines(
    name_field: &Snippet,
    part: TokensOf,
    motif_fields: &MotifFields,
    p_values: &mut Iter<PValue>,
    out: &mut Vec<u8>,
) {
    const LINES_AT_ONCE: usize = 64;
    /// Two coordinates, a score and a p-value, at their longest.
    const ROOM_FOR_NUMBERS: usize = 96;
    let line_room = name_field.room() + motif_fields.room + ROOM_FOR_NUMBERS;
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
    text_field(hit.accession, out);
    text_field(Vocabulary::name_in(token.text), out);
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

/// -10 log10(p), up to BED's limit of 1000.
pub fn phred(p_value: f64) -> f64 {
    (-10.0 * libm::log10(p_value)).min(1000.0)
}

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
