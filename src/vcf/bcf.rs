//! The rows of a BCF file, spelt as the lines of a VCF.
//!
//! noodles reads the columns that say what a variant is. The later columns are needed only to write the
//! VCF out again, and [`spelling`] does that, because noodles panics on some that are valid, such as the
//! genotypes of a row with over 63 alleles. Its header parser is not used either: it refuses a file that
//! gives a reserved key another type.

mod spelling;

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};

use memchr::memmem;
use noodles_vcf::variant::record::AlternateBases;

use super::Origin;
use crate::error::{Error, Result};
use crate::genome::Lines;

/// The letters, and the major version.
pub const MAGIC: &[u8] = b"BCF\x02";

/// The names that a row gives as numbers.
#[derive(Default)]
struct Dictionary {
    name_of: HashMap<usize, Vec<u8>>,
    number_of: HashMap<Vec<u8>, usize>,
}

impl Dictionary {
    /// Without a `number` of its own, a new name gets the next.
    fn add(&mut self, name: &[u8], number: Option<usize>) {
        let next = self.number_of.len();
        let number = *self.number_of.entry(name.into()).or_insert(number.unwrap_or(next));
        self.name_of.insert(number, name.into());
    }

    fn name(&self, number: usize) -> Option<&[u8]> {
        self.name_of.get(&number).map(Vec::as_slice)
    }
}

pub struct Bcf {
    supply: Lines,
    origin: Origin,
    contigs: Dictionary,
    /// The names of filters, and the keys of INFO and FORMAT.
    keys: Dictionary,
    /// Whether a genotype's first allele has a phase of its own, as from VCF 4.4 on.
    has_first_phase: bool,
    record: noodles_bcf::Record,
    /// The row that noodles is given: the current one, without its samples.
    without_samples: Vec<u8>,
    rows: u64,
}

impl Bcf {
    /// Also returns the header's lines.
    pub fn open(mut supply: Lines) -> Result<(Self, Vec<Vec<u8>>)> {
        let label = supply.label.clone();
        let damaged = || Error::input(format!("{label}: the BCF header is truncated or damaged"));
        // The minor version follows the magic, and then comes the header's length.
        let start = supply.take(MAGIC.len() + 5)?.ok_or_else(damaged)?;
        let length = length_at(start, MAGIC.len() + 1);
        let text = supply.take(length)?.ok_or_else(damaged)?;

        let mut contigs = Dictionary::default();
        let mut keys = Dictionary::default();
        keys.add(b"PASS", None);
        let mut header = Vec::new();
        for line in text.split(|byte| b"\r\n\0".contains(byte)).filter(|line| !line.is_empty()) {
            let (line, number) = without_number(line);
            match definition(&line) {
                Some((b"contig", name)) => contigs.add(name, number),
                Some((b"FILTER" | b"INFO" | b"FORMAT", name)) => keys.add(name, number),
                _ => {}
            }
            header.push(line);
        }
        if !header.last().is_some_and(|line| line.starts_with(b"#CHROM")) {
            return Err(damaged());
        }
        let version = header[0].strip_prefix(b"##fileformat=VCFv");
        let bcf = Self {
            supply,
            origin: Origin::Bcf(label),
            contigs,
            keys,
            has_first_phase: version.is_some_and(|version| version >= &b"4.4"[..]),
            record: noodles_bcf::Record::default(),
            without_samples: Vec::new(),
            rows: 0,
        };
        Ok((bcf, header))
    }

    /// Appends the next row, up to its ALT unless it is wanted `whole`, and returns its number.
    pub fn append_line(&mut self, whole: bool, text: &mut Vec<u8>) -> Result<Option<u64>> {
        /// A row begins with the lengths of its two parts.
        const LENGTHS: usize = 8;
        let lengths = self.supply.peek(LENGTHS)?;
        if lengths.is_empty() {
            return Ok(None);
        }
        self.rows += 1;
        let damaged = || self.origin.fault(self.rows, "the BCF file is truncated or damaged");
        if lengths.len() < LENGTHS {
            return Err(damaged());
        }
        let site_end = LENGTHS + length_at(lengths, 0);
        let row_end = site_end + length_at(lengths, 4);
        let row = self.supply.take(row_end)?.ok_or_else(damaged)?;

        self.without_samples.clear();
        self.without_samples.extend_from_slice(&row[..site_end]);
        self.without_samples[4..LENGTHS].fill(0);
        read_variant(&self.without_samples, &mut self.record, &self.contigs, text)
            .map_err(|_| damaged())?;
        if whole {
            let (site, genotypes) = (&row[LENGTHS..site_end], &row[site_end..]);
            spelling::later_columns(site, genotypes, &self.keys, self.has_first_phase, text)
                .ok_or_else(damaged)?;
        }
        Ok(Some(self.rows))
    }
}

fn length_at(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte])) as usize
}

/// Takes `IDX=N` off the end of a header line. It is BCF's number for what the line defines.
fn without_number(line: &[u8]) -> (Vec<u8>, Option<usize>) {
    const KEY: &[u8] = b",IDX=";
    let split = || {
        let fields = line.strip_suffix(b">")?;
        let (rest, last) = fields.split_at(memmem::rfind(fields, KEY)?);
        let number = str::from_utf8(&last[KEY.len()..]).ok()?.parse().ok()?;
        Some(([rest, b">"].concat(), Some(number)))
    };
    split().unwrap_or_else(|| (line.into(), None))
}

/// The kind and the name in a line such as `##INFO=<ID=DP,...>`.
fn definition(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.strip_prefix(b"##")?.strip_suffix(b">")?;
    let (kind, rest) = line.split_at(memmem::find(line, b"=<")?);
    let mut fields = rest[2..].split(|&byte| byte == b',');
    Some((kind, fields.find_map(|field| field.strip_prefix(b"ID="))?))
}

/// Appends a row's CHROM, POS, ID, REF and ALT.
fn read_variant(
    row: &[u8],
    record: &mut noodles_bcf::Record,
    contigs: &Dictionary,
    text: &mut Vec<u8>,
) -> io::Result<()> {
    if noodles_bcf::io::Reader::from(row).read_record(record)? == 0 {
        return Err(ErrorKind::InvalidData.into());
    }
    let name = contigs.name(record.reference_sequence_id()?).ok_or(ErrorKind::InvalidData)?;
    text.extend_from_slice(name);
    write!(text, "\t{}\t", record.variant_start().transpose()?.map_or(0, usize::from))?;
    spelling::text(record.ids().as_ref(), text);
    text.push(b'\t');
    spelling::text(record.reference_bases().as_ref(), text);
    let alternates = record.alternate_bases();
    if alternates.is_empty() {
        text.extend_from_slice(b"\t.");
    }
    for (index, alternate) in alternates.iter().enumerate() {
        text.push(if index == 0 { b'\t' } else { b',' });
        text.extend_from_slice(alternate?.as_bytes());
    }
    Ok(())
}
