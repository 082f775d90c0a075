//! Regions: from a BED file, or typed as `name:start-end`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::sequences::Record;
use crate::error::{Error, Result};
use crate::text::{self, excerpt};

#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Which file, and which of its records.
    pub input: u32,
    pub record: usize,
    pub span: Range<u64>,
    pub reverse: bool,
}

impl Region {
    pub fn len(&self) -> u64 {
        self.span.end - self.span.start
    }

    /// The first `count` bases as the region is read, or all if there are fewer, and the rest.
    pub fn split_after(&self, count: u64) -> (Self, Self) {
        let Range { start, end } = self.span;
        let count = count.min(self.len());
        let part = |span| Self { span, ..*self };
        match self.reverse {
            true => (part(end - count..end), part(start..end - count)),
            false => (part(start..start + count), part(start + count..end)),
        }
    }

    /// Whether reading this region goes on where reading `other` ends.
    pub fn follows(&self, other: &Self) -> bool {
        let touches = match self.reverse {
            true => self.span.end == other.span.start,
            false => self.span.start == other.span.end,
        };
        touches
            && (self.input, self.record, self.reverse) == (other.input, other.record, other.reverse)
    }
}

/// Finds records by name.
pub struct Names<'a> {
    inputs: Vec<&'a [Record]>,
    /// None for a name that several records have.
    places: HashMap<&'a str, Option<(u32, usize)>>,
}

impl<'a> Names<'a> {
    pub fn new(inputs: impl IntoIterator<Item = &'a [Record]>) -> Self {
        let mut names = Self { inputs: Vec::from_iter(inputs), places: HashMap::new() };
        for (records, input) in names.inputs.iter().zip(0..) {
            for (index, record) in records.iter().enumerate() {
                names
                    .places
                    .entry(&record.name)
                    .and_modify(|place| *place = None)
                    .or_insert(Some((input, index)));
            }
        }
        names
    }

    /// A span of a record, or all of it.
    pub fn region(
        &self,
        name: &str,
        span: Option<Range<u64>>,
        reverse: bool,
    ) -> Result<Region, String> {
        let (input, record) = match self.places.get(name) {
            Some(Some(place)) => *place,
            Some(None) => return Err(format!("several records are named {name}")),
            None => {
                let other = other_spelling(name);
                let first = Vec::from_iter(
                    self.inputs.iter().copied().flatten().take(5).map(|record| &*record.name),
                );
                return Err(match self.places.contains_key(&*other) {
                    true => format!("no record is named {name}, but one is named {other}"),
                    false => format!(
                        "no record is named {}; the first are {}",
                        excerpt(name),
                        first.join(", ")
                    ),
                });
            }
        };
        let length = self.inputs[input as usize][record].length;
        match span.unwrap_or(0..length) {
            Range { start, end } if start > end => {
                Err(format!("the start, {start}, is after the end, {end}"))
            }
            Range { end, .. } if end > length => Err(format!(
                "the region ends at {end}, past the end of {name}, which has {length} bases"
            )),
            span => Ok(Region { input, record, span, reverse }),
        }
    }

    /// `name` or `name:start-end`.
    pub fn typed(&self, text: &str) -> Result<Region> {
        let split =
            text.rsplit_once(':').and_then(|(name, span)| Some((name, span.split_once('-')?)));
        let number = |text: &str| coordinate(text.replace(',', "").trim());
        let region = match split.filter(|_| !self.places.contains_key(text)) {
            Some((name, (start, end))) => number(start)
                .and_then(|start| self.region(name.trim(), Some(start..number(end)?), false)),
            None => self.region(text.trim(), None, false),
        };
        region.map_err(|cause| Error::Input(format!("the region {}: {cause}", excerpt(text))))
    }

    /// Without `stranded`, every region is on the forward strand.
    pub fn read_bed(&self, path: &Path, stranded: bool) -> Result<Vec<Region>> {
        let text = text::read_up_to(path, 1024)?;
        let is_region = |line: &str| {
            !line.starts_with('#')
                && !matches!(line.split_whitespace().next(), Some("track" | "browser"))
        };
        let region = |(number, line)| {
            self.bed_line(line, stranded)
                .map_err(|cause| Error::at_line(path.display(), number, cause))
        };
        text::lines(&text).filter(|(_, line)| is_region(line)).map(region).collect()
    }

    fn bed_line(&self, line: &str, stranded: bool) -> Result<Region, String> {
        let mut words = line.split_whitespace();
        let (Some(name), Some(start), Some(end)) = (words.next(), words.next(), words.next())
        else {
            return Err(format!(
                "expected a record's name, a start and an end, but found '{}'",
                excerpt(line)
            ));
        };
        // Where tabs part the fields, a region's own name may hold spaces, or be empty.
        let reverse = match line.split('\t').nth(5).map(str::trim).or(words.nth(2)) {
            _ if !stranded => false,
            Some("+" | ".") => false,
            Some("-") => true,
            _ => return Err("--stranded needs +, - or . in the sixth column".into()),
        };
        self.region(name, Some(coordinate(start)?..coordinate(end)?), reverse)
    }
}

/// `chr20` for `20`, and the other way.
pub fn other_spelling(name: &str) -> String {
    name.strip_prefix("chr").map_or(format!("chr{name}"), String::from)
}

fn coordinate(word: &str) -> Result<u64, String> {
    word.parse().map_err(|_| {
        format!("'{}' is not a coordinate, which is a whole number from 0", excerpt(word))
    })
}
