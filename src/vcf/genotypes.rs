//! Which alleles of a row its samples have.

use crate::input::text::{self, excerpt};

/// CHROM to INFO, and FORMAT. The samples' columns follow.
const COLUMNS_BEFORE_SAMPLES: usize = 9;
const FILTER_COLUMN: usize = 6;
const MAX_PLOIDY: usize = 64;

/// The samples that a header's last line names.
pub fn sample_names(column_names: &[u8]) -> Result<Vec<&str>, &'static str> {
    let columns = column_names.trim_ascii_end().split(|&byte| byte == b'\t');
    columns.skip(COLUMNS_BEFORE_SAMPLES).map(text::name).collect()
}

/// One sample's genotype in one row.
pub struct Call<'a> {
    /// For each haplotype, 0 for REF or the number of an ALT. A missing allele is 0 too.
    pub alleles: &'a [u32],
    pub is_phased: bool,
}

/// The columns of a row from its FILTER on.
pub struct Genotypes<'a> {
    /// Whether the FILTER is `PASS` or a dot.
    pub passes: bool,
    /// The samples' columns. There are none if the FORMAT has no GT.
    samples: Option<&'a [u8]>,
    /// The place of GT among the keys of the FORMAT. The standard puts it first.
    key: usize,
}

impl<'a> Genotypes<'a> {
    pub fn of(line: &'a [u8]) -> Result<Self, String> {
        let mut columns = line.splitn(COLUMNS_BEFORE_SAMPLES + 1, |&byte| byte == b'\t');
        let filter = columns.nth(FILTER_COLUMN).unwrap_or_default();
        let (Some(format), Some(samples)) = (columns.nth(1), columns.next()) else {
            return Err("the row ends before its samples".into());
        };
        let key = format.split(|&byte| byte == b':').position(|key| key == b"GT");
        Ok(Self {
            passes: matches!(filter, b"PASS" | b"."),
            samples: key.map(|_| samples.trim_ascii_end()),
            key: key.unwrap_or_default(),
        })
    }

    /// Whether the FORMAT has GT.
    pub fn has_calls(&self) -> bool {
        self.samples.is_some()
    }

    /// Hands over the call of each sample that is wanted, with that sample's value in `wanted`, which has
    /// one for each column. A wholly missing call is passed over. It does not even tell a ploidy, since
    /// tools that merge files write `./.` for a haploid sample too.
    pub fn each<E: From<String>>(
        &self,
        wanted: &[Option<usize>],
        mut take: impl FnMut(usize, Call) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(samples) = self.samples else { return Ok(()) };
        let mut rest = Some(samples);
        let mut alleles = Vec::new();
        for (column, &sample) in wanted.iter().enumerate() {
            let Some(text) = rest else {
                let all = wanted.len();
                return Err(format!("the row has {column} samples, and the header {all}").into());
            };
            // Nearly all the calls of a cohort are this one.
            if self.key == 0
                && let Some(later) = text.strip_prefix(b"0|0\t")
            {
                rest = Some(later);
                if let Some(sample) = sample {
                    take(sample, Call { alleles: &[0, 0], is_phased: true })?;
                }
                continue;
            }
            let tab = memchr::memchr(b'\t', text);
            rest = tab.map(|tab| &text[tab + 1..]);
            let Some(sample) = sample else { continue };
            let mut values = text[..tab.unwrap_or(text.len())].split(|&byte| byte == b':');
            if let Some(genotype) = values.nth(self.key).filter(|genotype| !is_missing(genotype)) {
                take(sample, parse(genotype, &mut alleles)?)?;
            }
        }
        match rest {
            Some(_) => {
                Err(format!("the row has more samples than the header's {}", wanted.len()).into())
            }
            None => Ok(()),
        }
    }
}

fn is_missing(genotype: &[u8]) -> bool {
    genotype.ends_with(b".") && genotype.iter().all(|byte| b"./|".contains(byte))
}

fn parse<'a>(genotype: &[u8], alleles: &'a mut Vec<u32>) -> Result<Call<'a>, String> {
    let is_separator = |byte: &u8| matches!(byte, b'|' | b'/');
    let refusal = || {
        let text = excerpt(&String::from_utf8_lossy(genotype));
        format!("a genotype is '{text}', but must be like 0|1, with at most {MAX_PLOIDY} alleles")
    };
    // From VCF 4.4 on, the first allele may have a separator before it too.
    let text = match genotype {
        [first, later @ ..] if is_separator(first) => later,
        whole => whole,
    };
    alleles.clear();
    for allele in text.split(is_separator) {
        let number = match allele {
            b"." => Some(0),
            digits => str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()),
        };
        alleles.push(number.filter(|_| alleles.len() < MAX_PLOIDY).ok_or_else(refusal)?);
    }
    Ok(Call { alleles, is_phased: !text.contains(&b'/') })
}
