//! Records that were cut from a genome, and whose names say where: `chr1:101-140`.

use std::mem::take;
use std::sync::Arc;

use serde::Deserialize;

use super::cases::Cases;
use super::{Bases, Place, Position, ReadAhead, ReadMeter, Sequences};
use crate::error::{Error, Result};
use crate::input::text::excerpt;
use crate::message::{Choice, message};

/// The longest record that is held in memory to learn how its name counts.
const MOST_HELD: u64 = 1 << 26;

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
    /// From 0 or from 1, as each record's length shows
    Auto,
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
    /// The current record's codes, if they were read to learn its length, and how many are consumed.
    held: Vec<u8>,
    consumed: usize,
    /// The bases that the current record's name promises.
    promised: Option<u64>,
    /// Records of another length than their names say, and those whose names give no place.
    misfits: Cases,
    unplaced: Cases,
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
            held: Vec::new(),
            consumed: 0,
            promised: None,
            misfits: Cases::default(),
            unplaced: Cases::default(),
        }
    }

    /// The coordinate from which the name of the current record counts, if it spans `start` to `end`.
    /// A record that is too long to hold is taken to count from 1 if it can, and is checked at its end.
    fn origin(&mut self, start: u64, end: u64) -> Result<u64> {
        let counts_from_one = match self.counting {
            HeaderCoordinates::Fimo => true,
            HeaderCoordinates::Bed => false,
            HeaderCoordinates::Auto if start == 0 || end - start > MOST_HELD => start > 0,
            HeaderCoordinates::Auto => {
                let held = &mut self.held;
                self.inner.read(end - start + 1, &mut |codes| held.extend_from_slice(codes))?
                    > end - start
            }
        };
        Ok(counts_from_one.into())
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
        if length != promised && self.counting == HeaderCoordinates::Auto {
            return Err(Error::Input(message!(
                "the record {} has {} bases, which does not show how its name counts; give {} to count \
                 from 0, or {} to count from 1",
                excerpt(name),
                &length,
                Choice("parse_genomic_coord", "bed"),
                Choice("parse_genomic_coord", "fimo")
            )));
        }
        if length != promised {
            self.misfits.add(|| excerpt(name));
        }
        Ok(())
    }

    /// Gives each warning at most once.
    fn warn(&mut self) {
        let misfits =
            take(&mut self.misfits).warning("record(s) are not as long as their names say");
        let auto = Choice("parse_genomic_coord", "auto");
        self.meter.warn(misfits.map(|odd| message!("{}; {} goes by their lengths", odd, auto)));
        let unplaced = take(&mut self.unplaced).warning("record(s) have no name like chr1:101-140");
        self.meter.warn(unplaced.map(|odd| odd + "; their coordinates count from their own start"));
    }
}

impl Sequences for Relocated {
    fn advance(&mut self) -> Result<bool> {
        self.check_length()?;
        self.held.clear();
        self.consumed = 0;
        if !self.inner.advance()? {
            self.warn();
            return Ok(false);
        }
        let name = self.inner.place().name;
        let Some(Locus { region_name, record, start, end, reverse }) = Locus::parse(name) else {
            self.unplaced.add(|| excerpt(name));
            name.clone_into(&mut self.record);
            name.clone_into(&mut self.region_name);
            self.first = Position::START;
            return Ok(true);
        };
        record.clone_into(&mut self.record);
        region_name.clone_into(&mut self.region_name);
        let start = start.checked_sub(self.origin(start, end)?).ok_or_else(|| {
            Error::Input(message!(
                "the record {} starts at 0, so its name does not count from 1; give {}",
                excerpt(self.inner.place().name),
                Choice("parse_genomic_coord", "bed")
            ))
        })?;
        self.first = Position::first_of(&(start..end), reverse);
        self.promised = Some(end - start);
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        let Place { input, position, .. } = self.inner.place();
        let waiting = (self.held.len() - self.consumed) as u64;
        let position = self.first.after(position.coordinate() - waiting);
        Place { input, name: &self.record, position, region_name: &self.region_name }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        match &self.held[self.consumed..] {
            [] => self.inner.bases(),
            codes => Ok(codes),
        }
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        match &self.held[self.consumed..] {
            [] => self.inner.locate_bases(),
            codes => Ok(Bases::Borrowed(codes)),
        }
    }

    fn read_ahead(&mut self) -> Result<Option<Arc<ReadAhead>>> {
        self.inner.read_ahead()
    }

    fn consume(&mut self, count: usize) {
        if self.consumed < self.held.len() {
            self.consumed += count;
        } else {
            self.inner.consume(count);
        }
    }
}
