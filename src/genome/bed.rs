//! BED files, and the tables of regions that R and pandas write in their place.

use std::path::Path;

use super::names::coordinate;
use super::peaks::{BedRow, RegionEditor, RegionEdits};
use super::{Names, Region};
use crate::error::{Error, Result};
use crate::input::{self, text};
use crate::message::{Message, Switch, message};

/// What the second and third columns are called in a row of column names, in lower case and without
/// punctuation.
const START_AND_END: [[&str; 2]; 8] = [
    ["start", "end"],
    ["start", "stop"],
    ["chromstart", "chromend"],
    ["chrstart", "chrend"],
    ["begin", "end"],
    ["from", "to"],
    ["v2", "v3"],
    ["x2", "x3"],
];

/// How to read a BED file.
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
        let text = text::read_up_to(path, MAX_MEBIBYTES)?;
        let mut bed = Bed::default();
        let mut editor = RegionEditor::new(self, options.edits);
        let mut has_rows = false;
        let mut header_width = None;
        let mut columns = Columns::OF_BED;
        for (number, line) in text::lines(&text).filter(|(_, line)| !line.starts_with('#')) {
            // In a CSV file from R or pandas, the column of row labels has an empty name.
            let unnamed =
                ["\"\",", "\"\";", ",", ";"].iter().find_map(|start| line.strip_prefix(start));
            let named = unnamed.filter(|rest| !has_rows && self.is_header_row(&cells(rest)));
            let mut cells = cells(named.unwrap_or(line));
            if is_for_a_browser(&cells) {
                continue;
            }
            if !has_rows && self.is_header_row(&cells) {
                header_width = Some(cells.len());
                columns = Columns::named(&cells);
                continue;
            }
            // R and pandas can put a label before each row, and give its column no name.
            let has_one_more = header_width.is_some_and(|named| cells.len() == named + 1);
            if has_one_more && coordinate(cells[3]).is_ok() {
                cells.remove(0);
            }
            has_rows = true;
            let at_line = |cause| Error::at_line(input::label(path), number, cause);
            let row = BedRow::parse(&cells, columns, line, options).map_err(at_line)?;
            let Some(region) = editor.region_of(&row).map_err(at_line)? else { continue };
            bed.regions.push(region);
            if options.keeps_names {
                let name = row.region_name();
                text::check_name(&name).map_err(|cause| at_line(cause.into()))?;
                bed.names.push(name);
            }
        }
        bed.warnings = editor.warnings();
        if !has_rows {
            bed.warnings.push(format!("{} has no regions", input::label(path)));
        }
        Ok(bed)
    }

    /// Whether a row holds the names of the columns. pandas writes 0, 1, 2 for columns that have
    /// none.
    fn is_header_row(&self, cells: &[&str]) -> bool {
        let plain = |cell: &str| cell.to_ascii_lowercase().replace(['_', '.', ' '], "");
        match cells {
            ["0", "1", "2", ..] => !self.has("0"),
            [_, start, end, ..] => START_AND_END.contains(&[&plain(start), &plain(end)]),
            _ => false,
        }
    }
}

/// Where a table has the cells that may follow a region's end.
#[derive(Clone, Copy)]
struct Columns {
    name: Option<usize>,
    strand: usize,
    length: Option<usize>,
}

impl Columns {
    const OF_BED: Self = Self { name: Some(3), strand: 5, length: None };

    /// Bioconductor's tables and MACS's have a length in the place of BED's name.
    fn named(header: &[&str]) -> Self {
        let place_of = |words: &[&str]| {
            let is_named = |cell: &str| words.iter().any(|word| cell.eq_ignore_ascii_case(word));
            (3..header.len()).find(|&place| is_named(header[place]))
        };
        let length = place_of(&["width", "length"]);
        let usual_name = Self::OF_BED.name.filter(|&place| Some(place) != length);
        Self {
            name: place_of(&["name", "names"]).or(usual_name),
            strand: place_of(&["strand"]).unwrap_or(Self::OF_BED.strand),
            length: length.filter(|&place| place == 3),
        }
    }
}

impl<'a> BedRow<'a> {
    fn parse(
        cells: &'a [&'a str],
        columns: Columns,
        line: &str,
        options: BedOptions,
    ) -> Result<Self, Message> {
        let [record, start, end, ..] = cells else {
            return Err(message!(
                "expected a record's name, a start and an end, but found '{}'",
                text::excerpt(line)
            ));
        };
        // A typed line may have tabs in some places, and spaces in others.
        let strand = cells
            .get(columns.strand)
            .copied()
            .or_else(|| line.split_whitespace().nth(columns.strand));
        let reverse = match strand {
            _ if !options.stranded => false,
            // Bioconductor writes a star for no strand.
            Some("+" | "." | "*") => false,
            Some("-") => true,
            _ => {
                return Err(message!("{} needs +, - or . in the sixth column", Switch("stranded")));
            }
        };
        // Widening peaks by subtraction can take a start below zero.
        let start = match start.strip_prefix('-').map(coordinate) {
            Some(Ok(distance)) if options.edits.clip => -i128::from(distance),
            Some(Ok(1..)) => {
                return Err(message!(
                    "'{}' is not a coordinate, which is a whole number from 0; {} cuts a region at \
                     its record's ends",
                    start,
                    Switch("clip")
                ));
            }
            _ => coordinate(start)?.into(),
        };
        let end = i128::from(coordinate(end)?);
        let cell_at = |place: Option<usize>| cells.get(place?).copied();
        // A length that includes both ends shows that the table counts from 1.
        let length = cell_at(columns.length).and_then(|length| coordinate(length).ok());
        let counts_from_one = length.map(i128::from) == Some(end - start + 1);
        let start = start - i128::from(counts_from_one);
        Ok(Self { record, start, end, reverse, cells, name: cell_at(columns.name) })
    }

    fn region_name(&self) -> String {
        match self.name {
            None | Some("" | ".") => format!("{}:{}-{}", self.record, self.start, self.end),
            // A tab, which a quoted cell may hold, would break a table.
            Some(name) => name.replace(char::is_control, " "),
        }
    }
}

/// The cells of a line, without their quotes. If tabs, commas or semicolons separate them, a cell
/// such as the region's own name may hold spaces, or be empty.
fn cells(line: &str) -> Vec<&str> {
    let split_by = |separators: &[char]| text::cells(line, separators);
    let is_one_word = |cell: &&str| !cell.is_empty() && !cell.contains(char::is_whitespace);
    let begins_well =
        |cells: &Vec<&str>| cells.get(..3).is_some_and(|first| first.iter().all(is_one_word));
    let mut attempts = ['\t', ',', ';'].into_iter().map(|separator| split_by(&[separator]));
    attempts.find(begins_well).unwrap_or_else(|| {
        let mut words = split_by(&[' ', '\t']);
        words.retain(|word| !word.is_empty());
        words
    })
}

/// Whether a line holds settings for a genome browser. Those begin with `track` or `browser`. So
/// does a region on a record of that name, but that has a coordinate next.
fn is_for_a_browser(cells: &[&str]) -> bool {
    let has_coordinate = cells.get(1).is_some_and(|cell| coordinate(cell).is_ok());
    matches!(cells.first(), Some(&("track" | "browser"))) && !has_coordinate
}
