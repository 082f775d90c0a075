//! Fitting published peaks to a genome: their summits, and those that it cannot hold.

use std::borrow::Cow;

use super::cases::Cases;
use super::{Names, Region};
use crate::error::{Result, refuse};
use crate::input::text::excerpt;
use crate::message::{Message, Named, Switch, message};

/// Changes to the regions of a file. By default there are none, and a region that does not fit
/// the genome is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct RegionEdits {
    /// Read a narrowPeak's summit and N bases on either side; with no summit, a region's middle
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub summit: Option<u64>,
    /// Cut a region that passes an end of its record
    #[cfg_attr(feature = "cli", arg(long))]
    pub clip: bool,
    /// Leave out regions on records that the genome lacks
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_missing: bool,
}

impl RegionEdits {
    /// For a job that has no regions: refuses any edit.
    pub(crate) fn check_unused(self) -> Result<()> {
        let edit = match self {
            Self { summit: Some(_), .. } => Named("summit"),
            Self { clip: true, .. } => Switch("clip"),
            Self { skip_missing: true, .. } => Switch("skip_missing"),
            _ => return Ok(()),
        };
        refuse(message!("{} needs {}", edit, Named("regions")))
    }
}

/// A row as the file has it, but that its start counts from 0.
pub(super) struct BedRow<'a> {
    pub record: Cow<'a, str>,
    /// It may be below zero.
    pub start: i128,
    pub end: i128,
    pub reverse: bool,
    /// The coordinate of its summit, if it gives one and that is wanted.
    pub summit: Option<i128>,
    pub name: Option<Cow<'a, str>>,
}

impl<'a> BedRow<'a> {
    /// On the forward strand, with no summit and no name.
    pub fn new(record: Cow<'a, str>, start: i128, end: i128) -> Self {
        Self { record, start, end, reverse: false, summit: None, name: None }
    }
}

/// Makes the regions of rows, and counts what it has had to change.
pub(super) struct RegionEditor<'a> {
    names: &'a Names<'a>,
    edits: RegionEdits,
    clipped: usize,
    /// The clipped regions of which nothing is left.
    emptied: usize,
    skipped: Cases,
}

impl<'a> RegionEditor<'a> {
    pub fn new(names: &'a Names<'a>, edits: RegionEdits) -> Self {
        Self { names, edits, clipped: 0, emptied: 0, skipped: Cases::default() }
    }

    /// There is none if the row is left out.
    pub fn region_of(&mut self, row: &BedRow) -> Result<Option<Region>, Message> {
        let BedRow { ref record, mut start, mut end, reverse, .. } = *row;
        if start > end {
            return Err(message!("the start, {}, is after the end, {}", &start, &end));
        }
        if self.edits.skip_missing && !self.names.has(record) {
            self.skipped.add(|| excerpt(record));
            return Ok(None);
        }
        // A name that several records have is an error too, but skipping is no cure for that.
        let with_hint = |cause: String| match self.names.has(record) {
            true => Message::from(cause),
            false => message!("{}; {} leaves such regions out", cause, Switch("skip_missing")),
        };
        let whole = self.names.region(record, None, reverse).map_err(with_hint)?;

        if let Some(flank) = self.edits.summit {
            let summit = row.summit.unwrap_or(start + (end - start) / 2);
            start = summit - i128::from(flank);
            end = summit + i128::from(flank) + 1;
        }
        let length = i128::from(whole.len());
        let fault = match (start < 0, end > length) {
            (true, _) => {
                Some(format!("the region starts at {start}, before the start of {record}"))
            }
            (_, true) => Some(format!(
                "the region ends at {end}, past the end of {record}, which has {length} bases"
            )),
            _ => None,
        };
        if let Some(fault) = fault {
            if !self.edits.clip {
                return Err(message!("{}; {} cuts it there", fault, Switch("clip")));
            }
            self.clipped += 1;
            self.emptied += usize::from(start >= length || end <= 0);
        }
        let within = |coordinate: i128| coordinate.clamp(0, length) as u64;
        Ok(Some(Region { span: within(start)..within(end), ..whole }))
    }

    pub fn warnings(self) -> Vec<String> {
        let Self { clipped, emptied, skipped, .. } = self;
        let clipped =
            (clipped > 0).then(|| format!("{clipped} region(s) are cut at an end of their record"));
        let emptied = (emptied > 0).then(|| {
            format!(
                "{emptied} region(s) lie wholly outside their record, and so are empty; are they of \
                 another assembly?"
            )
        });
        let skipped = skipped.warning("region(s) are left out, on records that the genome lacks");
        clipped.into_iter().chain(emptied).chain(skipped).collect()
    }
}
