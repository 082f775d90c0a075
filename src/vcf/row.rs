//! What a line of VCF says of its variant.

use super::reader::VARIANT_COLUMNS;
use crate::dna;
use crate::input::text::excerpt;

/// One line after another is parsed into this.
#[derive(Default)]
pub struct VcfRow {
    record: noodles_vcf::Record,
    /// The line that noodles is given.
    shortened: Vec<u8>,
    /// From 1, or 0 for a telomere.
    pub position: u64,
    /// The codes of REF.
    pub reference_codes: Vec<u8>,
}

impl VcfRow {
    /// The columns after ALT are left out, so they cost nothing, and may be in any encoding.
    pub fn parse(&mut self, line: &[u8]) -> Result<(), String> {
        let end = memchr::memchr_iter(b'\t', line).nth(VARIANT_COLUMNS - 1).unwrap_or(line.len());
        self.shortened.clear();
        self.shortened.extend_from_slice(&line[..end]);
        self.shortened.extend_from_slice(b"\t.\t.\t.");
        if noodles_vcf::io::Reader::new(&*self.shortened).read_record(&mut self.record).is_err() {
            return Err("CHROM, POS, ID, REF and ALT must each hold some text, in UTF-8".into());
        }
        let Ok(position) = self.record.variant_start().transpose() else {
            let text = line.split(|&byte| byte == b'\t').nth(1).unwrap_or_default();
            let text = excerpt(&String::from_utf8_lossy(text));
            return Err(format!("POS is '{text}', but must be a whole number from 0"));
        };
        self.position = position.map_or(0, usize::from) as u64;
        let reference = self.record.reference_bases();
        if !read_codes(reference, &mut self.reference_codes) && !is_array_indel(reference) {
            return Err(format!("REF is '{}', but must be bases", excerpt(reference)));
        }
        Ok(())
    }

    pub fn sequence(&self) -> &str {
        self.record.reference_sequence_name()
    }

    /// The ID, and the list of ALTs, with a dot for none.
    pub fn id_and_alternates(&self) -> [&str; 2] {
        let text = std::str::from_utf8(&self.shortened).expect("noodles has checked the text");
        let mut columns = text.split('\t').skip(2).step_by(2);
        [(); 2].map(|()| columns.next().unwrap_or_default())
    }

    pub fn reference(&self) -> &str {
        self.record.reference_bases()
    }
}

/// What stands in the ALT column, between two commas.
#[derive(Debug, PartialEq)]
pub enum Alternate {
    /// A dot, as in a row that only says that the reference was seen.
    Absent,
    /// A symbolic allele, a breakend or `*`.
    Symbolic,
    /// It has N or another IUPAC code, and so may be one of several alleles.
    Ambiguous,
    /// It or its REF is only the letter I or D.
    ArrayIndel,
    Bases,
}

impl Alternate {
    /// If it is `Bases`, their codes replace `codes`.
    pub fn parse(text: &str, reference: &str, codes: &mut Vec<u8>) -> Result<Self, String> {
        if text != "." && (is_array_indel(text) || is_array_indel(reference)) {
            return Ok(Self::ArrayIndel);
        }
        if read_codes(text, codes) {
            return Ok(if codes.contains(&dna::UNKNOWN) { Self::Ambiguous } else { Self::Bases });
        }
        let is_lone_breakend = text.starts_with('.') || text.ends_with('.');
        match text {
            "." => Ok(Self::Absent),
            "*" => Ok(Self::Symbolic),
            _ if is_lone_breakend || text.contains(['<', '[', ']']) => Ok(Self::Symbolic),
            _ => Err(format!(
                "an ALT is '{}', but must be bases, a symbolic allele, a breakend or *",
                excerpt(text)
            )),
        }
    }
}

/// Genotyping arrays write I and D for the longer and the shorter allele, and do not give their bases.
fn is_array_indel(allele: &str) -> bool {
    matches!(allele, "I" | "D")
}

/// Tells whether the text is one or more letters of DNA. A dash is none, since other formats use it
/// for an allele with no bases.
fn read_codes(text: &str, codes: &mut Vec<u8>) -> bool {
    codes.clear();
    codes.extend(text.bytes().map(dna::code));
    !text.is_empty() && !text.contains('-') && codes.iter().all(|&code| code <= dna::UNKNOWN)
}
