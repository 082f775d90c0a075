//! Records that were cut from a genome, and whose names say where: `chr1:101-140`.

use std::sync::Arc;

use serde::Deserialize;

use super::{Bases, Place, Position, ReadAhead, ReadMeter, Sequences};
use crate::error::{Error, Result};
use crate::input::text::excerpt;
use crate::message::{Choice, Message, message};

/// How the coordinates in a record's name count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HeaderCoordinates {
    /// From 1, as FIMO and samtools have them
    Fimo,
    /// From 0, as bedtools writes them
    Bed,
}

/// What a name such as `peak7::chr1:100-140(-)` says.
#[derive(Debug, PartialEq)]
struct Locus<'a> {
    /// What comes before `::`, or else the whole name.
    region_name: &'a str,
    record: &'a str,
    start: u64,
    end: u64,
    reverse: bool,
}

impl<'a> Locus<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (region_name, place) = name.rsplit_once("::").unwrap_or((name, name));
        let from_colon = |(colon, _)| {
            let (start, rest) = leading_number(&place[colon + 1..])?;
            let (end, rest) = leading_number(rest.strip_prefix('-')?)?;
            // The first two marks are those of bedtools and of samtools.
            let reverse = ["(-)", "/rc", ":-", "_-"].iter().any(|mark| rest.starts_with(mark));
            let locus = Self { region_name, record: &place[..colon], start, end, reverse };
            (colon > 0 && start <= end).then_some(locus)
        };
        place.match_indices(':').find_map(from_colon)
    }
}

/// The coordinate that `text` begins with, and the rest.
fn leading_number(text: &str) -> Option<(u64, &str)> {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let number = text[..text.len() - rest.len()].parse().ok()?;
    (number < Place::LIMIT / 2).then_some((number, rest))
}

/// Reports each record where its name says that it lies. Any other record stays as it is.
pub struct Relocated {
    inner: Box<dyn Sequences>,
    counting: HeaderCoordinates,
    meter: ReadMeter,
    record: String,
    region_name: String,
    first: Position,
    /// The bases that the current record's name promises.
    promised: Option<u64>,
    /// Records of another length than their names say, and those whose names give no place.
    misfits: OddRecords,
    unplaced: OddRecords,
}

/// How many records are odd in one way, and the name of the first.
#[derive(Default)]
struct OddRecords {
    count: usize,
    first: Option<String>,
}

impl OddRecords {
    fn add(&mut self, name: &str) {
        self.count += 1;
        self.first.get_or_insert_with(|| excerpt(name));
    }

    /// There is one at most once.
    fn take_warning(&mut self, fault: &str, advice: impl Into<Message>) -> Option<Message> {
        let first = self.first.take()?;
        Some(message!("{} record(s) {}, first {}; {}", &self.count, fault, first, advice))
    }
}

impl Relocated {
    pub fn new(inner: Box<dyn Sequences>, counting: HeaderCoordinates, meter: ReadMeter) -> Self {
        Self {
            inner,
            counting,
            meter,
            record: String::new(),
            region_name: String::new(),
            first: Position::START,
            promised: None,
            misfits: OddRecords::default(),
            unplaced: OddRecords::default(),
        }
    }

    /// A record of another length than its name says is most likely counted the other way.
    fn check_length(&mut self) -> Result<()> {
        let Some(promised) = self.promised.take() else { return Ok(()) };
        self.inner.skip(u64::MAX)?;
        let Place { name, position, .. } = self.inner.place();
        let length = position.coordinate();
        if matches!(self.first, Position::Reverse(end) if length > end) {
            return Err(Error::input(format!(
                "the record {} has {length} bases, which on the minus strand would reach before the \
                 start of its chromosome",
                excerpt(name)
            )));
        }
        if length != promised {
            self.misfits.add(name);
        }
        Ok(())
    }

    fn warn(&mut self) {
        let (habit, counting) = match self.counting {
            HeaderCoordinates::Fimo => ("names from bedtools count from 0", "bed"),
            HeaderCoordinates::Bed => ("names from samtools count from 1", "fimo"),
        };
        let advice = message!("{}, and need {}", habit, Choice("parse_genomic_coord", counting));
        self.meter.warn(self.misfits.take_warning("are not as long as their names say", advice));
        self.meter.warn(self.unplaced.take_warning(
            "have no name like chr1:101-140",
            "their coordinates count from their own start",
        ));
    }
}

impl Sequences for Relocated {
    fn advance(&mut self) -> Result<bool> {
        self.check_length()?;
        if !self.inner.advance()? {
            self.warn();
            return Ok(false);
        }
        let name = self.inner.place().name;
        let Some(Locus { region_name, record, start, end, reverse }) = Locus::parse(name) else {
            self.unplaced.add(name);
            name.clone_into(&mut self.record);
            name.clone_into(&mut self.region_name);
            self.first = Position::START;
            return Ok(true);
        };
        let first_base = u64::from(self.counting == HeaderCoordinates::Fimo);
        let start = start.checked_sub(first_base).ok_or_else(|| {
            Error::Input(message!(
                "the record {} starts at 0, so its name does not count from 1; give {}",
                excerpt(name),
                Choice("parse_genomic_coord", "bed")
            ))
        })?;
        record.clone_into(&mut self.record);
        region_name.clone_into(&mut self.region_name);
        self.first = Position::first_of(&(start..end), reverse);
        self.promised = Some(end - start);
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        let Place { input, position, .. } = self.inner.place();
        let position = self.first.after(position.coordinate());
        Place { input, name: &self.record, position, region_name: &self.region_name }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        self.inner.bases()
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        self.inner.locate_bases()
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.inner.read_ahead()
    }

    fn consume(&mut self, count: usize) {
        self.inner.consume(count);
    }
}
