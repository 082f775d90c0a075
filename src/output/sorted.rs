//! Sorting a table's lines in bounded memory, such as by sequence and start, which tabix needs.
//!
//! Lines are sorted a *portion* at a time. Full portions wait in one temporary file, and are merged at
//! the end. Names compare as bytes, and lines that tie keep their order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::error::{InFile, Result};
use crate::interrupt;

const PORTION_BYTES: usize = 64 << 20;
const SPOOL: &str = "a temporary file for sorting";

/// What lines are sorted by: a name, and then a number.
pub type Key<'a> = (&'a [u8], u64);
pub type KeyOf = fn(&[u8]) -> Key;

/// The key of a line that has its sequence and, after that, its start in these columns.
pub fn by_place<const SEQUENCE: usize, const START: usize>(line: &[u8]) -> Key<'_> {
    let mut fields = line.split(|&byte| byte == b'\t');
    let sequence = fields.nth(SEQUENCE).unwrap_or_default();
    let digits = fields.nth(START - SEQUENCE - 1).unwrap_or_default();
    (sequence, digits.iter().fold(0, |start, digit| 10 * start + u64::from(digit - b'0')))
}

pub struct Sorter {
    key_of: KeyOf,
    portion_bytes: usize,
    lines: Vec<u8>,
    spool: Option<File>,
    /// Where each portion lies in the spool.
    portions: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new(key_of: KeyOf) -> Self {
        Self {
            key_of,
            portion_bytes: PORTION_BYTES,
            lines: Vec::new(),
            spool: None,
            portions: Vec::new(),
        }
    }

    /// Takes whole lines.
    pub fn add(&mut self, lines: &[u8]) -> Result<()> {
        self.lines.extend_from_slice(lines);
        if self.lines.len() >= self.portion_bytes {
            self.spill().in_file(SPOOL)?;
        }
        Ok(())
    }

    /// Writes all the lines to `out`, which errors call `label`.
    pub fn finish(mut self, out: impl Write, label: &str) -> Result<()> {
        if self.spool.is_none() {
            return write_sorted(&self.lines, self.key_of, out).in_file(label);
        }
        self.spill().in_file(SPOOL)?;
        let spool = self.spool.as_ref().expect("a portion was spilled");
        let reader = |rest: &Range<u64>| BufReader::new(Portion { spool, rest: rest.clone() });
        let mut readers = Vec::from_iter(self.portions.iter().map(reader));
        let mut next_of = |portion: usize| -> Result<Option<Head>> {
            let mut line = Vec::new();
            readers[portion].read_until(b'\n', &mut line).in_file(SPOOL)?;
            let (name, number) = (self.key_of)(&line);
            let head = Head { name: name.into(), number, portion, line };
            Ok((!head.line.is_empty()).then_some(head))
        };
        let mut heads = BinaryHeap::new();
        for portion in 0..self.portions.len() {
            heads.extend(next_of(portion)?.map(Reverse));
        }
        let mut out = BufWriter::new(out);
        while let Some(Reverse(head)) = heads.pop() {
            interrupt::check()?;
            out.write_all(&head.line).in_file(label)?;
            heads.extend(next_of(head.portion)?.map(Reverse));
        }
        out.flush().in_file(label)
    }

    fn spill(&mut self) -> io::Result<()> {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = spool.stream_position()?;
        write_sorted(&self.lines, self.key_of, spool)?;
        self.portions.push(start..start + self.lines.len() as u64);
        self.lines.clear();
        Ok(())
    }
}

fn write_sorted(text: &[u8], key_of: KeyOf, out: impl Write) -> io::Result<()> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let mut keyed = Vec::from_iter(lines.map(|line| (key_of(line), line)));
    keyed.sort_by_key(|&(key, _)| key);
    let mut out = BufWriter::new(out);
    keyed.into_iter().try_for_each(|(_, line)| out.write_all(line))?;
    out.flush()
}

/// The next line of a portion. The fields are in the order in which they compare.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    name: Vec<u8>,
    number: u64,
    portion: usize,
    line: Vec<u8>,
}

/// Reads a range of the spool, while others read theirs.
struct Portion<'a> {
    spool: &'a File,
    rest: Range<u64>,
}

impl Read for Portion<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.rest.end - self.rest.start).min(buffer.len() as u64) as usize;
        let count = self.spool.read_at(&mut buffer[..wanted], self.rest.start)?;
        self.rest.start += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    #[test]
    fn any_number_of_portions_gives_one_stable_sort() {
        let mut random = SplitMix64::new(1);
        for portion_bytes in [1, 100, 3000, PORTION_BYTES] {
            let mut sorter = Sorter { portion_bytes, ..Sorter::new(by_place::<1, 3>) };
            let mut rows = Vec::new();
            for number in 0..600 {
                let key = (["chr2", "chr10", "X"][random.below(3)], random.below(120));
                let line = format!("{number}\t{}\t.\t{}\tend\n", key.0, key.1);
                sorter.add(line.as_bytes()).unwrap();
                rows.push((key, line));
            }
            rows.sort_by_key(|&(key, _)| key);
            let mut sorted = Vec::new();
            sorter.finish(&mut sorted, "").unwrap();
            assert_eq!(
                sorted,
                String::from_iter(rows.into_iter().map(|(_, line)| line)).as_bytes()
            );
        }
    }
}
