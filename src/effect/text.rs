//! Effects as text: a table, or the VCF itself with one more INFO field.

use super::table::{AddedColumns, EFFECT_COLUMNS, VARIANT_COLUMNS, rank_of_change};
use super::workers::Portion;
use super::{Effect, Site};
use crate::motif::Library;
use crate::output::decimal::{self, PValue};
use crate::output::percent_encoded;
use crate::output::sorted::Key;
use crate::table::quoted;
use crate::vcf::Alleles;

const INFO_KEY: &str = "MOTIFTOK";
/// The columns before INFO.
const BEFORE_INFO: usize = 7;

pub struct EffectText {
    is_vcf: bool,
    added: AddedColumns,
    /// Each motif's accession and name, with a separator after both.
    motif_fields: Vec<Vec<u8>>,
}

impl EffectText {
    pub fn new(library: &Library, is_vcf: bool, added: AddedColumns) -> Self {
        let mut text = Self { is_vcf, added, motif_fields: Vec::new() };
        for motif in library.motifs() {
            let mut fields = Vec::new();
            for field in [&motif.accession, &motif.name] {
                text.text_field(field, &mut fields);
                fields.push(text.separator());
            }
            text.motif_fields.push(fields);
        }
        text
    }

    fn separator(&self) -> u8 {
        if self.is_vcf { b'|' } else { b'\t' }
    }

    /// `input` is the header of the file that is read.
    pub fn header(&self, input: &[Vec<u8>]) -> Vec<u8> {
        let columns = [&EFFECT_COLUMNS[..], self.added.names()].concat();
        if !self.is_vcf {
            return format!("{}\t{}\n", VARIANT_COLUMNS.join("\t"), columns.join("\t")).into();
        }
        let start = format!("##INFO=<ID={INFO_KEY},");
        // The description ends as VEP's does, which is what `bcftools +split-vep` looks for. That also
        // insists on a field named Consequence.
        let definition = format!(
            "{start}Number=.,Type=String,Description=\"The motif sites that each ALT breaks, creates, \
             changes or keeps, from motiftok effects. Starts count from 0. Format: Allele|{}\">",
            columns.join("|").replace("|effect|", "|Consequence|")
        );
        let mut lines = Vec::from_iter(input.iter().map(|line| &line[..]));
        lines.retain(|line| !line.starts_with(start.as_bytes()));
        lines.insert(lines.len() - 1, definition.as_bytes());
        if !lines[0].starts_with(b"##fileformat=") {
            lines.insert(0, b"##fileformat=VCFv4.2");
        }
        [&lines.join(&b'\n')[..], b"\n"].concat()
    }

    pub fn render(&self, portion: &Portion, out: &mut Vec<u8>) {
        if self.is_vcf { self.render_vcf(portion, out) } else { self.render_table(portion, out) }
    }

    fn render_table(&self, &Portion { alleles, effects, .. }: &Portion, out: &mut Vec<u8>) {
        let mut variant = Vec::new();
        for of_allele in effects.chunk_by(|a, b| a.allele == b.allele) {
            let allele = &alleles.all[of_allele[0].allele];
            let [sequence, later @ ..] = alleles.columns(allele);
            variant.clear();
            self.text_field(sequence, &mut variant);
            variant.push(b'\t');
            decimal::integer(allele.position, &mut variant);
            for column in later {
                variant.push(b'\t');
                self.text_field(column, &mut variant);
            }
            variant.push(b'\t');
            for effect in of_allele {
                out.extend_from_slice(&variant);
                self.effect_fields(alleles, effect, out);
                out.push(b'\n');
            }
        }
    }

    fn render_vcf(&self, portion: &Portion, out: &mut Vec<u8>) {
        let Portion { block, alleles, .. } = portion;
        let mut effects = portion.effects.iter().peekable();
        for index in portion.lines.clone() {
            let line = block.line(index);
            let mut tabs = memchr::memchr_iter(b'\t', line);
            let info_start = 1 + tabs.nth(BEFORE_INFO - 1).expect("the reader counts the columns");
            let info_end = tabs.next().unwrap_or(line.len());
            out.extend_from_slice(&line[..info_start]);

            // Each field, and each of our entries, is written with a separator after it.
            let before = out.len();
            for field in line[info_start..info_end].split(|&byte| byte == b';') {
                // What an earlier run wrote is replaced.
                let key = field.split(|&byte| byte == b'=').next().unwrap_or_default();
                if ![&b""[..], b".", INFO_KEY.as_bytes()].contains(&key) {
                    out.extend_from_slice(field);
                    out.push(b';');
                }
            }
            let is_of_line = |effect: &&Effect| alleles.all[effect.allele].line == index;
            if effects.peek().is_some_and(is_of_line) {
                out.extend_from_slice(INFO_KEY.as_bytes());
                out.push(b'=');
            }
            while let Some(effect) = effects.next_if(is_of_line) {
                let [.., alternate] = alleles.columns(&alleles.all[effect.allele]);
                out.extend_from_slice(alternate.as_bytes());
                out.push(b'|');
                self.effect_fields(alleles, effect, out);
                out.push(b',');
            }
            if out.len() == before {
                out.push(b'.');
            } else {
                out.pop();
            }
            out.extend_from_slice(&line[info_end..]);
            out.push(b'\n');
        }
    }

    /// The columns from the accession on.
    fn effect_fields(&self, alleles: &Alleles, effect: &Effect, out: &mut Vec<u8>) {
        let separator = self.separator();
        out.extend_from_slice(&self.motif_fields[effect.motif]);
        out.extend_from_slice(effect.kind.word().as_bytes());
        for site in &effect.sites {
            match site {
                Some(site) => site_fields(site, separator, out),
                None => out.extend([separator, b'.'].repeat(4)),
            }
        }
        out.push(separator);
        match effect.delta() {
            Some(delta) => decimal::score(delta, out),
            None => out.push(b'.'),
        }
        match &effect.conservation {
            Some(conservation) => {
                out.push(separator);
                out.extend(format!("{:.4}", conservation.share).bytes());
                out.push(separator);
                match &*conservation.species {
                    "" => out.push(b'.'),
                    // Commas part the entries of an INFO field, so VEP's lists have ampersands.
                    list if self.is_vcf => self.text_field(&list.replace(',', "&"), out),
                    list => self.text_field(list, out),
                }
            }
            None if self.added == AddedColumns::Conservation => {
                out.extend([separator, b'.'].repeat(2))
            }
            None => {}
        }
        if let Some((sample, haplotype)) = alleles.carrier(&alleles.all[effect.allele]) {
            out.push(separator);
            self.text_field(sample, out);
            out.push(separator);
            decimal::integer(haplotype as u64, out);
        }
    }

    /// In a VCF, a character that means something in INFO is written as `%` and its code.
    fn text_field(&self, text: &str, out: &mut Vec<u8>) {
        if self.is_vcf {
            percent_encoded(text, |byte| byte > b' ' && !b"%,;=|".contains(&byte), out);
        } else {
            out.extend_from_slice(quoted(text).as_bytes());
        }
    }
}

/// The key that puts the table's lines in the order of [`rank_of_change`].
pub fn key_of_change(line: &[u8]) -> Key<'_> {
    let mut cells = line.trim_ascii_end().split(|&byte| byte == b'\t');
    let cell = cells.nth(VARIANT_COLUMNS.len() + EFFECT_COLUMNS.len() - 1);
    let delta = cell.and_then(|cell| str::from_utf8(cell).ok()?.parse().ok());
    (b"", rank_of_change(delta))
}

fn site_fields(site: &Site, separator: u8, out: &mut Vec<u8>) {
    out.push(separator);
    decimal::integer(site.start, out);
    out.extend_from_slice(&[separator, site.strand().sign().as_bytes()[0], separator]);
    decimal::score(site.score, out);
    out.push(separator);
    PValue::new(site.p_value).write(out);
}
