//! Which column of a table of regions holds what, by the table's header or by its format.

use crate::message::{Message, message};

// What a header may call each column, in lower case and without punctuation.
const RECORD: &[&str] =
    &["chrom", "chr", "chromosome", "seqnames", "seqname", "seqid", "rname", "contig"];
const START: &[&str] = &["start", "chromstart", "chrstart", "txstart", "startpos", "begin", "from"];
const END: &[&str] = &["end", "chromend", "chrend", "txend", "endpos", "stop", "to"];
const NAME: &[&str] = &["name", "names", "peakname"];
const LENGTH: &[&str] = &["width", "length"];
const SUMMIT: &[&str] = &["summit", "summitoffset", "summitpos", "summitposition", "pointsource"];

/// The places of a table's columns, from 0.
#[derive(Clone, Copy)]
pub struct Columns {
    pub record: usize,
    pub start: usize,
    pub end: usize,
    pub name: Option<usize>,
    pub strand: Option<usize>,
    pub length: Option<usize>,
    pub summit: Option<usize>,
    /// A column that has the summits if it holds whole numbers: the tenth of ten, or one named `peak`.
    pub likely_summit: Option<usize>,
    /// Whether a summit is a coordinate, and not an offset from the region's start.
    pub summit_is_absolute: bool,
    /// Whether the table is HOMER's or SAF. Those count from 1, and may spell strands 0 and 1.
    pub is_homer: bool,
    /// Whether it has the columns of another format that counts from 1: GFF, or samtools' coverage.
    pub counts_from_one: bool,
}

impl Columns {
    pub const BED: Self = Self {
        record: 0,
        start: 1,
        end: 2,
        name: Some(3),
        strand: Some(5),
        length: None,
        summit: None,
        likely_summit: None,
        summit_is_absolute: false,
        is_homer: false,
        counts_from_one: false,
    };

    pub const HOMER: Self = Self {
        name: Some(0),
        record: 1,
        start: 2,
        end: 3,
        strand: Some(4),
        is_homer: true,
        ..Self::BED
    };

    /// The columns that a header names. There are none if the cells are no header.
    pub fn named(cells: &[&str]) -> Option<Result<Self, Message>> {
        let header = Vec::from_iter(cells.iter().map(|cell| plain(cell)));
        let place_of = |words: &[&str]| {
            words.iter().find_map(|word| header.iter().position(|cell| cell == word))
        };
        let start = place_of(START)?;
        let end = place_of(END)?;
        let record = place_of(RECORD).or((start == 1 && end == 2).then_some(0))?;
        let absolute_summit = place_of(&["abssummit"]);
        let mut columns = Self {
            record,
            start,
            end,
            name: place_of(NAME),
            strand: place_of(&["strand"]),
            length: place_of(LENGTH),
            summit: absolute_summit.or(place_of(SUMMIT)),
            // Before the coordinates, such a column holds names.
            likely_summit: place_of(&["peak"]).filter(|&place| place > end),
            summit_is_absolute: absolute_summit.is_some(),
            is_homer: false,
            counts_from_one: header[record] == "rname"
                || (place_of(&["feature", "type"]).is_some()
                    && place_of(&["frame", "phase"]).is_some()),
        };
        match [record, start, end] {
            [0, 1, 2] => {
                let taken = [columns.name, columns.strand, columns.length, columns.summit];
                let if_free = |place: Option<usize>| place.filter(|_| !taken.contains(&place));
                columns.name = columns.name.or(if_free(Self::BED.name));
                columns.strand = columns.strand.or(if_free(Self::BED.strand));
            }
            [1, 2, 3] => {
                columns.name = columns.name.or(Some(0));
                // Many tables begin with a gene's id, but only SAF goes on in just this way.
                let is_saf = header[record] == "chr" && columns.strand == Some(4);
                columns.is_homer = is_homers_id(cells[0]) && (header[0] != "geneid" || is_saf);
            }
            _ => {}
        }
        // With its columns reordered or its id renamed, such a table cannot be told from BED, unless it
        // has BED's score in its place.
        let has_id = (start == 2 && header[0].ends_with("id"))
            || cells.iter().any(|cell| is_homers_id(cell));
        let is_like_homers = has_id
            && header[record] == "chr"
            && columns.strand.is_some()
            && place_of(NAME).is_none()
            && !(start == 1 && place_of(&["score"]) == Some(4));
        if is_like_homers && !columns.is_homer && columns.length.is_none() {
            return Some(Err(message!(
                "such columns count from 1 in HOMER's tables and SAF, but from 0 in BED; begin with \
                 'PeakID chr start end' to count from 1, or call the ids 'name' to count from 0"
            )));
        }
        Some(Ok(columns))
    }
}

/// Whether cells are what R and pandas write for columns with no names: `V1 V2 V3`, or `0 1 2`.
pub fn are_numbered(cells: &[&str]) -> bool {
    matches!(cells, ["0", "1", "2", ..] | ["V1", "V2", "V3", ..] | ["X1", "X2", "X3", ..])
}

/// The first cell of SAF's header, or of HOMER's, which may go on with the command that made the file.
fn is_homers_id(cell: &str) -> bool {
    ["peakid", "positionid", "geneid"].iter().any(|id| cell.eq_ignore_ascii_case(id))
        || cell.contains("(cmd")
        // R turns the space and the bracket into dots.
        || cell.contains("..cmd")
}

fn plain(cell: &str) -> String {
    cell.to_ascii_lowercase().replace(['_', '.', ' ', '-'], "")
}
