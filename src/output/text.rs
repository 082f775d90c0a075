//! Tokens as lines of text.

use std::io::Write;
use std::slice::Iter;
use std::sync::Arc;

use super::decimal::PValue;
use super::snippet::Snippet;
use super::{FileSink, decimal};
use crate::disk::OutputFile;
use crate::dna;
use crate::error::{InFile, Result};
use crate::motif::Pattern;
use crate::run::{Rendered, Renderer, Sink};
use crate::table::{Conservation, SiteConservation};
use crate::token::{Match, Strand, Token, Tokens, Vocabulary};

const HEADER: &str = "sequence\tstart\tend\tid\ttoken\tstrand\taccession\tscore\tp_value\n";

const FIMO_HEADER: &str = "motif_id\tmotif_alt_id\tsequence_name\tstart\tstop\tstrand\tscore\tp-value\tq-value\tmatched_sequence\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextFormat {
    /// The token table.
    Tsv,
    /// BED6. The name is the token, and the score is -10 log10(p), up to BED's limit of 1000.
    Bed,
    /// The columns of FIMO's `--text`, for listed hits.
    Fimo,
}

pub struct TextTable {
    file: OutputFile,
    format: TextFormat,
    vocabulary: Arc<Vocabulary>,
    /// Held back until there are tokens or the run ends, so that a run that fails at once prints nothing.
    header: String,
    /// Only for the token table.
    conservation: Option<Arc<dyn Conservation>>,
}

impl TextTable {
    pub fn new(
        file: OutputFile,
        format: TextFormat,
        vocabulary: Arc<Vocabulary>,
        conservation: Option<Arc<dyn Conservation>>,
    ) -> Self {
        let header = match format {
            TextFormat::Tsv if conservation.is_some() => {
                HEADER.replace('\n', "\tconservation\tconserved_in\n")
            }
            TextFormat::Tsv => HEADER.into(),
            TextFormat::Bed => String::new(),
            TextFormat::Fimo => FIMO_HEADER.into(),
        };
        Self { file, format, vocabulary, header, conservation }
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
        self.file.finish()
    }
}

impl Sink for TextTable {
    fn renderer(&self) -> Renderer {
        let vocabulary = self.vocabulary.clone();
        let format = self.format;
        let conservation = self.conservation.clone();
        let motif_fields = MotifFields::new(&vocabulary);
        let render = move |tokens: &Tokens, rendered: &mut Rendered| {
            let out = &mut rendered.bytes;
            out.clear();
            let mut matched = &tokens.matched[..];
            let p_values = Vec::from_iter(tokens.p_values.iter().map(|&p| PValue::new(p)));
            let p_values = &mut p_values.iter();
            for part in tokens.parts() {
                let sites = conservation
                    .as_ref()
                    .map(|conservation| conservation.sites(part, &vocabulary))
                    .transpose()?;
                let mut sites = sites.map(Vec::into_iter);
                let name = part.place.name;
                let name_field = Snippet::new(format!("{name}\t"));
                for token in part.rows(&vocabulary) {
                    match format {
                        TextFormat::Tsv => {
                            tsv_line(&name_field, token, &motif_fields, p_values, out)
                        }
                        TextFormat::Bed => bed_line(name, token, out),
                        TextFormat::Fimo => fimo_line(name, token, p_values, &mut matched, out),
                    }
                    if let Some(sites) = &mut sites {
                        add_site_fields(token.hit.and_then(|_| sites.next()), out);
                    }
                }
            }
            Ok(())
        };
        Renderer {
            details: true,
            matched: format == TextFormat::Fimo,
            max_rows: 1 << 18,
            render: Box::new(render),
            flush: None,
        }
    }

    fn write(&mut self, _: &Tokens, rendered: &mut Rendered) -> Result<()> {
        self.put(&rendered.bytes)
    }
}

fn text_field(text: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(text.as_bytes());
    out.push(b'\t');
}

#[inline(always)]
fn integer_field(value: u64, out: &mut Vec<u8>) {
    decimal::integer(value, out);
    out.push(b'\t');
}

pub fn span_fields(sequence: &str, start: u64, end: u64, out: &mut Vec<u8>) {
    text_field(sequence, out);
    integer_field(start, out);
    decimal::integer(end, out);
}

/// Takes the hit's p-value from the front of `p_values`.
#[inline(always)]
fn evidence_fields(hit: Match, p_values: &mut Iter<PValue>, out: &mut Vec<u8>) {
    decimal::score(hit.score, out);
    out.push(b'\t');
    p_values.next().expect("each hit has a p-value").write(out);
}

/// The fields of the token table that are the same for all the hits of a pattern.
struct MotifFields {
    first_motif: u32,
    /// The id and the token, for each id from `first_motif` on.
    by_token: Vec<Snippet>,
    /// The strand and the accession, for each pattern.
    by_pattern: Vec<Snippet>,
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
        Self {
            first_motif,
            by_token: motif_tokens.map(token_fields).collect(),
            by_pattern: (0..=u16::MAX).map_while(pattern_fields).collect(),
        }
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
    motif_fields.by_token[(token.id - motif_fields.first_motif) as usize].write(out);
    motif_fields.by_pattern[usize::from(hit.pattern)].write(out);
    evidence_fields(hit, p_values, out);
    out.push(b'\n');
}

/// Adds the two columns of conservation to the line that was just written.
fn add_site_fields(site: Option<SiteConservation>, out: &mut Vec<u8>) {
    out.pop();
    let Some(SiteConservation { share, species }) = site else { return out.extend(b"\t.\t.\n") };
    let species = if species.is_empty() { "." } else { &species };
    out.extend(format!("\t{share:.4}\t{species}\n").bytes());
}

/// Takes the hit's bases from the front of `matched`.
fn fimo_line(
    sequence: &str,
    token: Token,
    p_values: &mut Iter<PValue>,
    matched: &mut &[u8],
    out: &mut Vec<u8>,
) {
    let hit = token.hit.expect("listed tokens are hits");
    let codes = matched
        .split_off(..(token.end - token.start) as usize)
        .expect("their bases were asked for");
    text_field(hit.accession, out);
    text_field(Vocabulary::name_in(token.text), out);
    span_fields(sequence, token.start + 1, token.end, out);
    out.push(b'\t');
    text_field(hit.strand.sign(), out);
    evidence_fields(hit, p_values, out);
    out.extend(b"\t\t");
    out.extend(codes.iter().copied().map(dna::letter));
    out.push(b'\n');
}

fn bed_line(sequence: &str, token: Token, out: &mut Vec<u8>) {
    span_fields(sequence, token.start, token.end, out);
    out.push(b'\t');
    // Many readers of BED split at spaces too.
    out.extend(token.text.bytes().map(|byte| if byte == b' ' { b'_' } else { byte }));
    out.push(b'\t');
    let Some(hit) = token.hit else { return out.extend_from_slice(b"0\t.\n") };
    integer_field((-10.0 * libm::log10(hit.p_value)).round().min(1000.0) as u64, out);
    out.extend_from_slice(hit.strand.sign().as_bytes());
    out.push(b'\n');
}
