//! BCF's typed values as VCF's text. A function that gives `None` has met damage.

use super::Dictionary;

const MISSING_FLOAT: u32 = 0x7F80_0001;
/// Pads a sample's floats to the length of the longest.
const END_OF_FLOATS: u32 = 0x7F80_0002;

#[derive(Clone, Copy)]
enum Kind {
    /// Of so many bytes.
    Integer(usize),
    Float,
    Text,
}

/// Values of one kind.
#[derive(Clone, Copy)]
struct Vector<'a> {
    kind: Kind,
    bytes: &'a [u8],
}

impl<'a> Vector<'a> {
    /// Reads a type, and the values that follow it for each of `samples`.
    fn take(bytes: &mut &'a [u8], samples: usize) -> Option<Self> {
        /// A count of this many stands for one that follows.
        const LONG: usize = 15;
        let (kind, mut count) = Self::take_type(bytes)?;
        if count == LONG {
            count = take_number(bytes)?;
        }
        let width = match kind {
            Kind::Integer(width) => width,
            Kind::Float => 4,
            Kind::Text => 1,
        };
        Some(Self { kind, bytes: bytes.split_off(..(count * width).checked_mul(samples)?)? })
    }

    fn take_type(bytes: &mut &[u8]) -> Option<(Kind, usize)> {
        let byte = bytes.split_off_first()?;
        let kind = match byte & 15 {
            // Type 0 is that of a flag, which has no values.
            0 | 1 => Kind::Integer(1),
            2 => Kind::Integer(2),
            3 => Kind::Integer(4),
            5 => Kind::Float,
            7 => Kind::Text,
            _ => return None,
        };
        Some((kind, usize::from(byte >> 4)))
    }

    /// The part that belongs to one of several samples.
    fn share(self, sample: usize, samples: usize) -> Self {
        let length = self.bytes.len() / samples;
        Self { bytes: &self.bytes[sample * length..][..length], ..self }
    }

    /// The integers up to any padding. One that is missing is `None`.
    fn integers(self) -> impl Iterator<Item = Option<i32>> {
        let (bytes, width) = match self.kind {
            Kind::Integer(width) => (self.bytes, width),
            _ => (&[][..], 1),
        };
        // The lowest number of a width means missing, and the next is padding.
        let lowest = i32::MIN >> (32 - 8 * width);
        let widened = bytes.chunks_exact(width).map(move |bytes| {
            let mut word = [0; 4];
            word[4 - width..].copy_from_slice(bytes);
            i32::from_le_bytes(word) >> (32 - 8 * width)
        });
        let given = widened.take_while(move |&value| value != lowest + 1);
        given.map(move |value| (value != lowest).then_some(value))
    }

    fn write(self, out: &mut Vec<u8>) {
        match self.kind {
            Kind::Integer(_) => list(self.integers(), b',', out, integer),
            Kind::Float => {
                let all = self.bytes.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
                list(all.take_while(|&bits| bits != END_OF_FLOATS), b',', out, float);
            }
            Kind::Text => text(self.bytes, out),
        }
    }

    /// Each value is twice one more than an allele's number, plus one if it is phased.
    fn write_genotype(self, has_first_phase: bool, out: &mut Vec<u8>) {
        if has_first_phase {
            out.extend(self.leading_mark());
        }
        let mut alleles = self.integers().map(|value| value.unwrap_or(0));
        let allele = |value: i32| (value >= 2).then(|| value / 2 - 1);
        integer(alleles.next().and_then(allele), out);
        for value in alleles {
            out.push(if value % 2 == 1 { b'|' } else { b'/' });
            integer(allele(value), out);
        }
    }

    /// The mark before a genotype's first allele. It is left out where a reader infers it: that allele
    /// is phased if all others are, unless it is a lone dot.
    fn leading_mark(self) -> Option<u8> {
        let mut values = self.integers().map(|value| value.unwrap_or(0)).peekable();
        let first = values.next()?;
        let is_lone_dot = first < 2 && values.peek().is_none();
        let inferred = !is_lone_dot && values.all(|value| value % 2 == 1);
        let is_phased = first % 2 == 1;
        (is_phased != inferred).then_some(if is_phased { b'|' } else { b'/' })
    }
}

/// Reads one integer with its type: a count, or the number of a key.
fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let (kind @ Kind::Integer(width), 1) = Vector::take_type(bytes)? else { return None };
    let vector = Vector { kind, bytes: bytes.split_off(..width)? };
    vector.integers().next()??.try_into().ok()
}

/// Writes items with a separator between, or a dot if there are none.
fn list<T>(
    items: impl IntoIterator<Item = T>,
    separator: u8,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    let before = out.len();
    for item in items {
        if out.len() > before {
            out.push(separator);
        }
        write(item, out);
    }
    if out.len() == before {
        out.push(b'.');
    }
}

fn integer(value: Option<i32>, out: &mut Vec<u8>) {
    match value {
        None => out.push(b'.'),
        Some(digit @ 0..10) => out.push(b'0' + digit as u8),
        Some(value) => out.extend(value.to_string().bytes()),
    }
}

fn float(bits: u32, out: &mut Vec<u8>) {
    let value = f32::from_bits(bits);
    if bits == MISSING_FLOAT {
        out.push(b'.');
    } else if value == 0.0 || (1e-4..1e9).contains(&value.abs()) {
        out.extend(value.to_string().bytes());
    } else {
        out.extend(format!("{value:e}").bytes());
    }
}

/// Writes text without the zeros that pad it, or a dot if it is missing.
pub fn text(padded: &[u8], out: &mut Vec<u8>) {
    const MISSING: u8 = 7;
    match &padded[..memchr::memchr(0, padded).unwrap_or(padded.len())] {
        [] | [MISSING] => out.push(b'.'),
        text => out.extend_from_slice(text),
    }
}

/// Appends the columns from QUAL on, each after a tab. `site` and `genotypes` are a row's two parts.
pub fn later_columns<'a>(
    mut site: &'a [u8],
    mut genotypes: &'a [u8],
    keys: &'a Dictionary,
    has_first_phase: bool,
    out: &mut Vec<u8>,
) -> Option<()> {
    // CHROM, POS and the length of REF come first.
    let fixed: &[[u8; 4]] = site.split_off(..24)?.as_chunks().0;
    let [quality, counts, sizes] = [3, 4, 5].map(|word| u32::from_le_bytes(fixed[word]));
    let info_count = counts & 0xFFFF;
    let allele_count = counts >> 16;
    let samples = (sizes & 0xFF_FFFF) as usize;
    let format_count = sizes >> 24;
    // Pass over the ID and the alleles.
    for _ in 0..1 + allele_count {
        Vector::take(&mut site, 1)?;
    }
    out.push(b'\t');
    float(quality, out);

    let filters = Vector::take(&mut site, 1)?.integers();
    let filters: Vec<&[u8]> =
        filters.map(|filter| keys.name(filter?.try_into().ok()?)).collect::<Option<_>>()?;
    out.push(b'\t');
    list(filters, b';', out, text);

    out.push(b'\t');
    list(take_fields(&mut site, info_count, 1, keys)?, b';', out, |(key, values), out| {
        out.extend_from_slice(key);
        if !values.bytes.is_empty() {
            out.push(b'=');
            values.write(out);
        }
    });

    if samples == 0 {
        return Some(());
    }
    let fields = take_fields(&mut genotypes, format_count, samples, keys)?;
    out.push(b'\t');
    list(&fields, b':', out, |(key, _), out| out.extend_from_slice(key));
    for sample in 0..samples {
        out.push(b'\t');
        list(&fields, b':', out, |&(key, values), out| match key {
            b"GT" => values.share(sample, samples).write_genotype(has_first_phase, out),
            _ => values.share(sample, samples).write(out),
        });
    }
    Some(())
}

/// Reads `count` keys, each with its values for all the samples.
fn take_fields<'a>(
    bytes: &mut &'a [u8],
    count: u32,
    samples: usize,
    keys: &'a Dictionary,
) -> Option<Vec<(&'a [u8], Vector<'a>)>> {
    let field = |_| Some((keys.name(take_number(bytes)?)?, Vector::take(bytes, samples)?));
    (0..count).map(field).collect()
}
