//! Tables of regions, with or without a header, as tools, R, pandas and spreadsheets write them.

use std::collections::HashSet;

use super::columns::{Columns, are_numbered};
use super::{BedOptions, Line};
use crate::genome::Names;
use crate::genome::names::coordinate;
use crate::genome::peaks::BedRow;
use crate::input::text::{self, excerpt};
use crate::message::{Message, Named, Switch, message};

/// A table of tabs may have spaces in their place, as typed ones do.
const SEPARATORS: [char; 3] = ['\t', ',', ';'];
/// So many lines decide how a table is read.
const SAMPLE: usize = 100;
const NO_SUMMIT: [&str; 5] = ["", ".", "NA", "-1", "-1.0"];
const NARROW_PEAK_COLUMNS: usize = 10;

#[derive(Clone, Copy)]
pub struct RegionTable {
    separator: char,
    /// Whether each row begins with a label that the header gives no name, as in R and pandas.
    has_labels: bool,
    columns: Columns,
    /// The coordinate of a record's first base.
    origin: i128,
    /// Whether it has a tenth column, but none that is known to hold summits.
    pub may_hide_summits: bool,
}

struct Header {
    separator: char,
    width: usize,
    /// Whether it begins with an empty cell, for the rows' labels.
    has_labels: bool,
    /// There are none if the columns are only numbered.
    columns: Option<Result<Columns, Message>>,
}

impl Header {
    fn parse(line: &str, names: &Names) -> Option<Self> {
        let parse_with = |separator: char| {
            let mut cells = split(line.trim(), separator, |cells| cells.len() >= 3);
            let has_labels = cells.first() == Some(&"");
            cells.drain(..usize::from(has_labels));
            let columns = Columns::named(&cells);
            let is_numbered = are_numbered(&cells) && !names.has("0");
            let header = Self { separator, width: cells.len(), has_labels, columns };
            (header.columns.is_some() || is_numbered).then_some(header)
        };
        // Commas are tried before a line is split at its spaces.
        let separators = SEPARATORS.into_iter().filter(|&separator| line.contains(separator));
        separators.chain(['\t']).find_map(parse_with)
    }
}

/// Whether a line has two numbers, as every row of a table has.
fn is_row(line: &str) -> bool {
    let cells = text::cells(line, &[' ', '\t', ',', ';']);
    cells.iter().filter(|cell| coordinate(cell).is_ok()).count() >= 2
}

impl RegionTable {
    /// Also returns the rows. Lines above a header are a title, and files that were joined repeat it.
    pub fn find<'a>(
        comments: &[&str],
        lines: &[Line<'a>],
        names: &Names,
    ) -> Result<(Self, Vec<Line<'a>>), Message> {
        let first_row = lines.iter().take(SAMPLE).position(|(_, line)| is_row(line));
        let head = lines.iter().take(first_row.map_or(SAMPLE, |index| index + 1));
        let header = head.zip(1..).find_map(|(&(_, line), count)| {
            Header::parse(line, names).map(|header| (header, line, count))
        });
        let mut rows = Vec::from(lines);
        if let Some((_, repeated, count)) = &header {
            rows.drain(..*count);
            rows.retain(|(_, line)| line != repeated);
        }
        let sample = Vec::from_iter(rows.iter().take(SAMPLE).map(|&(_, line)| line));
        let mut table = match header {
            Some((header, ..)) => Self::under(header, &sample, names)?,
            None => match Self::under_a_comment(comments, &sample, names) {
                Some(table) => table?,
                None => Self::bare(&sample).with_columns_of_format(&sample, names)?,
            },
        };
        table.find_origin(&sample);
        table.find_summits(&sample);
        Ok((table, rows))
    }

    fn new(separator: char, columns: Columns) -> Self {
        Self { separator, has_labels: false, columns, origin: 0, may_hide_summits: false }
    }

    /// With BED's columns, and the separator of the first row.
    fn bare(sample: &[&str]) -> Self {
        let parts_first_row = |&separator: &char| {
            sample.first().is_some_and(|line| text::cells(line, &[separator]).len() >= 3)
        };
        let is_typed = sample.first().is_some_and(|line| Self::new('\t', Columns::BED).fits(line));
        let separator = SEPARATORS.into_iter().find(parts_first_row).filter(|_| !is_typed);
        Self::new(separator.unwrap_or('\t'), Columns::BED)
    }

    fn under(header: Header, sample: &[&str], names: &Names) -> Result<Self, Message> {
        let columns = header.columns.transpose()?;
        let plain = Self::new(header.separator, columns.unwrap_or(Columns::BED));
        let labelled = Self { has_labels: true, ..plain };
        let has_one_more = sample.iter().any(|line| plain.cells(line).len() == header.width + 1);
        let is_likelier = labelled.known_rows(sample, names) >= plain.known_rows(sample, names);
        let has_labels = has_one_more && labelled.fits(sample[0]) && is_likelier;
        let table = if header.has_labels || has_labels { labelled } else { plain };
        if columns.is_some() { Ok(table) } else { table.with_columns_of_format(sample, names) }
    }

    /// A comment may be mere prose, so it is a header only if the rows fit it as well as they fit BED.
    fn under_a_comment(
        comments: &[&str],
        sample: &[&str],
        names: &Names,
    ) -> Option<Result<Self, Message>> {
        let known_as_bed = Self::bare(sample).known_rows(sample, names);
        let is_prose =
            |table: &Self| !table.fits(sample[0]) || table.known_rows(sample, names) < known_as_bed;
        comments.iter().rev().take(SAMPLE).find_map(|comment| {
            let header = Header::parse(comment, names)?;
            let table = header.columns?.map(|columns| Self::new(header.separator, columns));
            (!table.as_ref().is_ok_and(is_prose)).then_some(table)
        })
    }

    /// Columns with no names are BED's, or HOMER's. Where records are numbers, rows can fit both.
    fn with_columns_of_format(self, sample: &[&str], names: &Names) -> Result<Self, Message> {
        let Some(first) = sample.first() else { return Ok(self) };
        let bed = self.read_as_bed(sample);
        let homer = Self { columns: Columns::HOMER, ..self };
        let are_homers = |lines: &[&str], strands: &[&str]| {
            lines.iter().map(|line| homer.cells(line)).all(|cells| {
                homer.span(&cells).is_ok_and(|(start, end)| start <= end)
                    && cells.get(4).is_some_and(|cell| strands.contains(cell))
            })
        };
        let deciding = if bed.fits(first) { sample } else { &sample[..1] };
        if !are_homers(deciding, &["+", "-", ".", "0", "1"]) {
            return Ok(bed);
        }
        if bed.known_rows(sample, names) < sample.len() {
            if homer.may_follow_a_number_column(sample) {
                return Err(message!(
                    "this could be HOMER's peaks, which count from 1, or BED after a column of \
                     numbers; add a header, such as 'PeakID chr start end' or 'bin chrom start end'"
                ));
            }
            return Ok(homer);
        }
        let begins_with_number = coordinate(bed.cells(first)[0]).is_ok();
        if !begins_with_number || homer.known_rows(sample, names) == 0 {
            return Ok(bed);
        }
        if are_homers(sample, &["+", "-"]) {
            return Ok(homer);
        }
        Err(message!(
            "this could be BED or HOMER's peaks; add a header, such as 'chrom start end name score' \
             or 'PeakID chr start end strand'"
        ))
    }

    /// Whether rows that fit HOMER's columns may be BED's after UCSC's bins, which repeat, or after
    /// pandas' index, which begins at zero. HOMER's ids do neither, and its strands are never dots.
    fn may_follow_a_number_column(&self, sample: &[&str]) -> bool {
        let rows = Vec::from_iter(sample.iter().map(|line| self.cells(line)));
        let ids: Result<HashSet<u64>, _> =
            rows.iter().map(|cells| coordinate(cells.first().unwrap_or(&""))).collect();
        let has_dots = rows.iter().any(|cells| cells.get(4) == Some(&"."));
        ids.is_ok_and(|ids| ids.len() < rows.len() || ids.contains(&0) || has_dots)
    }

    /// Of BED's kinds, narrowPeak alone has summits. Other files of ten columns lack its three
    /// statistics, or have the region's thick part there.
    fn read_as_bed(mut self, sample: &[&str]) -> Self {
        let is_statistic = |cell: &&str| NO_SUMMIT.contains(cell) || cell.parse::<f64>().is_ok();
        let has_statistics = |cells: &Vec<&str>| {
            let statistics = cells.get(6..9).unwrap_or_default();
            statistics.iter().all(is_statistic) && statistics.get(..2) != cells.get(1..3)
        };
        let is_narrow_peak =
            self.width(sample) == NARROW_PEAK_COLUMNS && has_statistics(&self.cells(sample[0]));
        self.columns.likely_summit = is_narrow_peak.then_some(NARROW_PEAK_COLUMNS - 1);
        self
    }

    /// A length that includes both ends shows that the table counts from 1.
    fn find_origin(&mut self, sample: &[&str]) {
        let by_length = sample.first().and_then(|line| {
            let cells = self.cells(line);
            let (start, end) = self.span(&cells).ok()?;
            let length = coordinate(cells.get(self.columns.length?)?).ok()?;
            Some(i128::from(length) == end - start + 1)
        });
        self.origin =
            by_length.unwrap_or(self.columns.is_homer || self.columns.counts_from_one).into();
    }

    /// Summits are offsets from the starts, unless they fit the regions only as coordinates.
    fn find_summits(&mut self, sample: &[&str]) {
        let is_summit = |cell: &&str| NO_SUMMIT.contains(cell) || coordinate(cell).is_ok();
        let holds_summits = |&place: &usize| {
            sample.first().is_some_and(|line| self.cells(line).get(place).is_none_or(is_summit))
        };
        self.columns.summit =
            self.columns.summit.or(self.columns.likely_summit.filter(holds_summits));
        let is_wide = self.width(sample) >= NARROW_PEAK_COLUMNS;
        self.may_hide_summits = is_wide && self.columns.summit.is_none();

        let has_summits = |table: Self| sample.iter().all(|line| table.has_summit_within(line));
        let mut absolute = *self;
        absolute.columns.summit_is_absolute = true;
        if !has_summits(*self) && has_summits(absolute) {
            *self = absolute;
        }
    }

    fn has_summit_within(&self, line: &str) -> bool {
        let cells = self.cells(line);
        self.span(&cells)
            .is_ok_and(|(start, end)| self.summit(&cells, start - self.origin, end).is_ok())
    }

    /// The most cells in a row, but for empty ones at its end.
    fn width(&self, sample: &[&str]) -> usize {
        let last_cell = |line: &&str| self.cells(line).iter().rposition(|cell| !cell.is_empty());
        sample.iter().filter_map(last_cell).max().map_or(0, |last| last + 1)
    }

    fn fits(&self, line: &str) -> bool {
        self.span(&self.cells(line)).is_ok()
    }

    /// The number of rows that read as a span of a record that the genome has.
    fn known_rows(&self, sample: &[&str], names: &Names) -> usize {
        let is_known = |cells: &Vec<&str>| {
            self.span(cells).is_ok_and(|(start, end)| start <= end)
                && names.has(cells[self.columns.record])
        };
        sample.iter().map(|line| self.cells(line)).filter(is_known).count()
    }

    fn cells<'a>(&self, line: &'a str) -> Vec<&'a str> {
        self.cells_with(line, None)
    }

    /// The cells after any label. `wanted` is a column that is needed besides the record and the span.
    fn cells_with<'a>(&self, line: &'a str, wanted: Option<usize>) -> Vec<&'a str> {
        let labels = usize::from(self.has_labels);
        let Columns { record, start, end, .. } = self.columns;
        let is_whole = |cells: &[&str]| {
            let is_word =
                |place| cells.get(labels + place).is_some_and(|cell: &&str| !cell.contains(' '));
            [record, start, end].into_iter().chain(wanted).all(is_word)
        };
        let mut cells = split(line, self.separator, is_whole);
        cells.drain(..labels.min(cells.len()));
        cells
    }

    /// The start and the end, as the row has them. The row then has a record too.
    fn span(&self, cells: &[&str]) -> Result<(i128, i128), Message> {
        let Columns { record, start, end, .. } = self.columns;
        let [Some(_), Some(start), Some(end)] = [record, start, end].map(|place| cells.get(place))
        else {
            let found = excerpt(&cells.join(" "));
            return Err(message!(
                "expected a record's name, a start and an end, but found '{}'",
                found
            ));
        };
        // Widening peaks by subtraction can take a start below zero.
        let start = match start.strip_prefix('-').map(coordinate) {
            Some(Ok(distance)) => -i128::from(distance),
            _ => coordinate(start)?.into(),
        };
        Ok((start, coordinate(end)?.into()))
    }

    pub fn row<'a>(&self, line: &'a str, options: BedOptions) -> Result<BedRow<'a>, Message> {
        let Columns { record, name, strand, length, is_homer, .. } = self.columns;
        let cells = self.cells_with(line, strand.filter(|_| options.stranded));
        let cell_at = |place: Option<usize>| cells.get(place?).copied();
        let (start, end) = self.span(&cells)?;
        if start < 0 && !options.edits.clip {
            return Err(message!(
                "'{}' is not a coordinate, which is a whole number from 0; {} cuts a region at its \
                 record's ends",
                &start,
                Switch("clip")
            ));
        }
        let start = start - self.origin;
        let stated = cell_at(length).unwrap_or_default();
        if length.is_some() && coordinate(stated).map(i128::from) != Ok(end - start) {
            return Err(message!(
                "the width or length is '{}', but the region has {} bases if starts count from {}; \
                 correct that column, or drop it and count starts from 0",
                excerpt(stated),
                &(end - start),
                &self.origin
            ));
        }
        let reverse = match cell_at(strand) {
            _ if !options.stranded => false,
            // Bioconductor writes a star for no strand.
            Some("+" | "." | "*") => false,
            Some("-") => true,
            Some(digit @ ("0" | "1")) if is_homer => digit == "1",
            _ => {
                return Err(message!(
                    "{} needs +, - or . in the sixth column, or in one named 'strand'",
                    Switch("stranded")
                ));
            }
        };
        let summit = options.edits.summit.map(|_| self.summit(&cells, start, end));
        Ok(BedRow {
            reverse,
            summit: summit.transpose()?.flatten(),
            name: cell_at(name).map(Into::into),
            ..BedRow::new(cells[record].into(), start, end)
        })
    }

    /// The coordinate of a row's summit, if it gives one. That and `start` count from 0.
    fn summit(&self, cells: &[&str], start: i128, end: i128) -> Result<Option<i128>, Message> {
        let Some(place) = self.columns.summit else { return Ok(None) };
        let Some(cell) = cells.get(place).filter(|cell| !NO_SUMMIT.contains(cell)) else {
            return Ok(None);
        };
        let from = if self.columns.summit_is_absolute { -self.origin } else { start };
        match coordinate(cell).map(|number| from + i128::from(number)) {
            Ok(summit) if (start..=end).contains(&summit) => Ok(Some(summit)),
            _ => Err(message!(
                "{} needs column {} to be -1, or a summit within the region's {} bases, but it is '{}'",
                Named("summit"),
                &(place + 1),
                &(end - start),
                excerpt(cell)
            )),
        }
    }
}

/// The cells of a line. If tabs do not make it `whole`, spaces part its cells too.
fn split(line: &str, separator: char, is_whole: impl Fn(&[&str]) -> bool) -> Vec<&str> {
    let cells = text::cells(line, &[separator]);
    if separator != '\t' || is_whole(&cells) { cells } else { text::words(line) }
}
