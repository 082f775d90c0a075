//! Files of regions: BED, tables with named columns, HOMER's peaks, SAF, GFF3, GTF, and lists of places.
//!
//! A file's format, its columns and its *origin*, which is the coordinate of a record's first base, are
//! found once. A row that does not fit them is an error.

mod columns;
#[cfg(feature = "gff")]
mod gff;
mod table;

use std::borrow::Cow;
use std::path::Path;

use self::table::RegionTable;
use super::names::{coordinate, split_place};
use super::peaks::{BedRow, RegionEditor, RegionEdits};
use super::{Names, Region};
use crate::error::{Error, Result};
use crate::input::{self, text};
use crate::message::{Message, Switch, message};

/// A line and its number.
type Line<'a> = (u64, &'a str);

/// How to read a file of regions.
#[derive(Clone, Copy, Default)]
pub struct BedOptions {
    /// Without this, every region is on the forward strand.
    pub stranded: bool,
    pub edits: RegionEdits,
    pub keeps_names: bool,
}

#[derive(Default)]
pub struct Bed {
    pub regions: Vec<Region>,
    /// If they are kept, each region's name in the file, or else its place there as `record:start-end`.
    pub names: Vec<String>,
    pub warnings: Vec<String>,
}

impl Names<'_> {
    /// `-` is standard input.
    pub fn read_bed(&self, path: &Path, options: BedOptions) -> Result<Bed> {
        const MAX_MEBIBYTES: u64 = 1024;
        let label = input::label(path);
        let text = text::read_up_to(path, MAX_MEBIBYTES)?;
        // A GFF3 file may end with its sequences.
        let lines = text::lines(&text).take_while(|&(_, line)| line != "##FASTA");
        let (comments, lines) = split_comments(lines);
        let mut bed = Bed::default();
        let mut editor = RegionEditor::new(self, options.edits);
        let (format, rows) = RegionFormat::find(&comments, &lines, self)
            .map_err(|cause| Error::at_line(&label, lines[0].0, cause))?;
        for &(number, line) in &rows {
            let at_line = |cause| Error::at_line(&label, number, cause);
            let row = format.row(line, options).map_err(at_line)?;
            let Some(region) = editor.region_of(&row).map_err(at_line)? else { continue };
            bed.regions.push(region);
            if options.keeps_names {
                let name = region_name(&row);
                text::check_name(&name).map_err(|cause| at_line(cause.into()))?;
                bed.names.push(name);
            }
        }
        bed.warnings = editor.warnings();
        if rows.is_empty() {
            bed.warnings.push(format!("{label} has no regions"));
        }
        if options.edits.summit.is_some()
            && matches!(format, RegionFormat::Table(table) if table.may_hide_summits)
        {
            bed.warnings.push(format!(
                "{label} is no narrowPeak of ten columns, and names no column 'summit', so the \
                 regions' middles are used"
            ));
        }
        Ok(bed)
    }
}

enum RegionFormat {
    Table(RegionTable),
    /// GFF3 or GTF.
    Features,
    /// Lines such as `chr1:10-18`. They count from 0, as every place that motiftok writes or is given.
    Places,
}

impl RegionFormat {
    /// Also returns the rows, which are the `lines` less any title and header.
    fn find<'a>(
        comments: &[&str],
        lines: &[Line<'a>],
        names: &Names,
    ) -> Result<(Self, Vec<Line<'a>>), Message> {
        let format = match lines.first() {
            Some((_, first)) if is_feature(first) => Self::Features,
            Some((_, first)) if place_row(first).is_err() => {
                let (table, rows) = RegionTable::find(comments, lines, names)?;
                return Ok((Self::Table(table), rows));
            }
            _ => Self::Places,
        };
        Ok((format, lines.into()))
    }

    fn row<'a>(&self, line: &'a str, options: BedOptions) -> Result<BedRow<'a>, Message> {
        match self {
            Self::Table(table) => table.row(line, options),
            #[cfg(feature = "gff")]
            Self::Features => gff::row(line, options),
            #[cfg(not(feature = "gff"))]
            Self::Features => Err(message!("GFF3 and GTF need the crate's feature `gff`")),
            Self::Places if options.stranded => {
                Err(message!("{} needs a table with strands", Switch("stranded")))
            }
            Self::Places => place_row(line),
        }
    }
}

/// The comments at the head of a file, without their `#`, and the lines that are no comments. Settings for
/// a genome browser and a spreadsheet's empty rows are left out.
fn split_comments<'a>(lines: impl Iterator<Item = Line<'a>>) -> (Vec<&'a str>, Vec<Line<'a>>) {
    let mut comments = Vec::new();
    let mut others = Vec::new();
    for (number, line) in lines {
        match line.trim_start_matches('"').strip_prefix('#') {
            Some(comment) if others.is_empty() => comments.push(comment.trim_start_matches('#')),
            Some(_) => {}
            None if is_for_a_browser(line) || text::is_empty_row(line) => {}
            None => others.push((number, line)),
        }
    }
    (comments, others)
}

/// A browser's settings begin with `track` or `browser`. So does a region on a record of that name, but
/// that has a coordinate next.
fn is_for_a_browser(line: &str) -> bool {
    let mut words = line.split([' ', '\t', ',', ';', '"']).filter(|word| !word.is_empty());
    matches!(words.next(), Some("track" | "browser"))
        && words.next().is_none_or(|word| coordinate(word).is_err())
}

/// GFF3 and GTF have a feature's type where BED and HOMER have a coordinate.
fn is_feature(line: &str) -> bool {
    match Vec::from_iter(line.split('\t'))[..] {
        [_, _, kind, start, end, _, "+" | "-" | "." | "?", _, ..] => {
            coordinate(kind).is_err() && coordinate(start).is_ok() && coordinate(end).is_ok()
        }
        _ => false,
    }
}

fn place_row(line: &str) -> Result<BedRow<'_>, Message> {
    // A spreadsheet may add quotes and empty cells.
    let place = line.trim_matches([',', ';', '"']);
    // A table's last cell may be a place too.
    let found = split_place(place).filter(|(record, _)| !record.contains([' ', '\t', ',', ';']));
    let (record, span) = found.ok_or_else(|| {
        format!("expected a place such as chr1:10-18, but found '{}'", text::excerpt(line))
    })?;
    let span = span?;
    Ok(BedRow::new(Cow::from(record), span.start.into(), span.end.into()))
}

fn region_name(row: &BedRow) -> String {
    match row.name.as_deref() {
        None | Some("" | ".") => format!("{}:{}-{}", row.record, row.start, row.end),
        // A tab, which a quoted cell may hold, would break a table.
        Some(name) => name.replace(char::is_control, " "),
    }
}
