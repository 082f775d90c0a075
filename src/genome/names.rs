//! Regions, and finding their records by name, even if one file says `chr20` and another says `20`,
//! or `NC_000020.11`.

use std::collections::HashMap;
use std::ops::Range;

use crate::error::{Error, Result};
use crate::input::text::excerpt;

/// The name and length of one record of a genome.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub name: String,
    pub length: u64,
    /// If its name is an accession, the chromosome that its header says it is, such as `20`. A contig
    /// has `20 genomic scaffold` or the like, by which no region can name it.
    pub chromosome: Option<String>,
}

impl Record {
    pub fn new(name: String, length: u64) -> Self {
        Self { name, length, chromosome: None }
    }

    /// The names besides its own that find it.
    fn other_names(&self) -> Vec<String> {
        let mut names = other_spellings(&self.name);
        if let Some(chromosome) = &self.chromosome {
            names.push(chromosome.clone());
            names.extend(other_spellings(chromosome));
        }
        names
    }
}

/// A span of one record, and the strand on which it is read.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Which file, and which of its records.
    pub input: u32,
    pub record: usize,
    pub span: Range<u64>,
    pub reverse: bool,
    /// If the user spelt the record's name differently, the index of that spelling among
    /// its other names. Output uses the user's spelling.
    pub spelling: Option<u8>,
}

impl Region {
    /// All of a record, on the forward strand.
    pub fn whole(record: usize, length: u64) -> Self {
        Self { input: 0, record, span: 0..length, reverse: false, spelling: None }
    }

    /// The name of its record among `records`, as it was spelt when the region was asked for.
    pub fn name(&self, records: &[Record]) -> String {
        let record = &records[self.record];
        match self.spelling {
            Some(spelling) => record.other_names().swap_remove(spelling.into()),
            None => record.name.clone(),
        }
    }

    pub fn len(&self) -> u64 {
        self.span.end - self.span.start
    }

    /// Splits the region in two after `count` bases, or after all if there are fewer. On the minus
    /// strand the first bases are those with the highest coordinates.
    pub fn split_after(&self, count: u64) -> (Self, Self) {
        let Range { start, end } = self.span;
        let count = count.min(self.len());
        let part = |span| Self { span, ..*self };
        if self.reverse {
            (part(end - count..end), part(start..end - count))
        } else {
            (part(start..start + count), part(start + count..end))
        }
    }

    /// Whether this region begins exactly where `other` ends, in reading order.
    pub fn follows(&self, other: &Self) -> bool {
        let touches = if self.reverse {
            self.span.end == other.span.start
        } else {
            self.span.start == other.span.end
        };
        touches
            && (self.input, self.record, self.reverse) == (other.input, other.record, other.reverse)
    }
}

/// Finds records by name.
pub struct Names<'a> {
    inputs: Vec<&'a [Record]>,
    /// For each name, the indices of its input and its record, or `None` if several records have
    /// it.
    by_name: HashMap<&'a str, Option<(u32, usize)>>,
    /// The same for the chromosomes that headers describe.
    by_chromosome: HashMap<&'a str, Option<(u32, usize)>>,
}

impl<'a> Names<'a> {
    pub fn new(inputs: impl IntoIterator<Item = &'a [Record]>) -> Self {
        let inputs = Vec::from_iter(inputs);
        let index_by = |key_of: fn(&'a Record) -> Option<&'a str>| {
            let mut index = HashMap::new();
            for (records, input) in inputs.iter().zip(0..) {
                for (place, record) in records.iter().enumerate() {
                    let Some(key) = key_of(record) else { continue };
                    index
                        .entry(key)
                        .and_modify(|found| *found = None)
                        .or_insert(Some((input, place)));
                }
            }
            index
        };
        let by_name = index_by(|record| Some(&record.name));
        let by_chromosome = index_by(|record| record.chromosome.as_deref());
        Self { inputs, by_name, by_chromosome }
    }

    /// Whether a record has this name, in any spelling.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// An exact match is preferred to any other spelling, and a name to a description.
    fn find(&self, name: &str) -> Option<Option<(u32, usize)>> {
        [&self.by_name, &self.by_chromosome].into_iter().find_map(|index| {
            let exactly = |name: &str| index.get(name).copied();
            exactly(name).or_else(|| other_spellings(name).iter().find_map(|other| exactly(other)))
        })
    }

    /// The indices of the input and of the record that a name stands for.
    pub fn locate(&self, name: &str) -> Result<(u32, usize), String> {
        let found = self.find(name).ok_or_else(|| {
            let records = self.inputs.iter().copied().flatten();
            let first = Vec::from_iter(records.take(5).map(|record| &*record.name));
            format!("no record is named {}; the first are {}", excerpt(name), first.join(", "))
        })?;
        found.ok_or_else(|| format!("several records are named {name}"))
    }

    /// A span of a record, or all of it.
    pub fn region(
        &self,
        name: &str,
        span: Option<Range<u64>>,
        reverse: bool,
    ) -> Result<Region, String> {
        let (input, record) = self.locate(name)?;
        let found = &self.inputs[input as usize][record];
        let spelling = if found.name == name {
            None
        } else {
            found.other_names().iter().position(|other| other == name).map(|index| index as u8)
        };
        let length = found.length;
        match span.unwrap_or(0..length) {
            Range { start, end } if start > end => {
                Err(format!("the start, {start}, is after the end, {end}"))
            }
            Range { end, .. } if end > length => Err(format!(
                "the region ends at {end}, past the end of {name}, which has {length} bases"
            )),
            span => Ok(Region { input, record, span, reverse, spelling }),
        }
    }

    /// Reads a region as a user types it: `name`, or `name:start-end`.
    pub fn typed(&self, text: &str) -> Result<Region> {
        // A record may itself have a name such as `chr1:100-200`.
        let region = match split_place(text).filter(|_| !self.has(text)) {
            Some((name, span)) => span.and_then(|span| self.region(name, Some(span), false)),
            None => self.region(text.trim(), None, false),
        };
        region.map_err(|cause| Error::input(format!("the region {}: {cause}", excerpt(text))))
    }
}

/// The record and the span of a text that has the form `name:start-end`. Commas may group its digits.
pub(super) fn split_place(text: &str) -> Option<(&str, Result<Range<u64>, String>)> {
    let (name, span) = text.rsplit_once(':')?;
    let (start, end) = span.split_once('-')?;
    let number = |text: &str| coordinate(text.replace(',', "").trim());
    Some((name.trim(), number(start).and_then(|start| Ok(start..number(end)?))))
}

/// The other ways to spell a name, likeliest first: `20` for `chr20`, and `MT` for `chrM`.
fn other_spellings(name: &str) -> Vec<String> {
    let bare = name.strip_prefix("chr");
    let mut spellings = vec![bare.map_or(format!("chr{name}"), String::from)];
    if ["M", "MT"].contains(&bare.unwrap_or(name)) {
        spellings.extend(["chrM", "MT", "chrMT", "M"].map(String::from));
    }
    spellings
}

/// A whole number from 0, also as R and pandas may write one: `1e+05`, or `10.0`.
pub fn coordinate(word: &str) -> Result<u64, String> {
    // Every whole number below this has a float of its own.
    const EXACT: f64 = (1u64 << 53) as f64;
    let float = || {
        let number: f64 = word.parse().ok()?;
        // In much of Europe, 1.000 is a thousand.
        let is_grouped = word.ends_with(".000");
        let is_whole = number.fract() == 0.0 && (0.0..EXACT).contains(&number);
        (is_whole && !is_grouped).then_some(number as u64)
    };
    word.parse().ok().or_else(float).ok_or_else(|| {
        format!("'{}' is not a coordinate, which is a whole number from 0", excerpt(word))
    })
}
