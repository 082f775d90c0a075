//! A matrix of hits as a folder: Matrix Market's coordinate format, and tables of its rows and columns.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::decimal;
use super::fields::{extend_by_span, span_fields};
use crate::disk::{
    Folder, FolderEntry, FolderKind, OutputFile, first_bytes, uncompressed_blocks, write_file,
};
use crate::error::{InFile, Result};
use crate::run::Sink;
use crate::table::{CellValue, MatrixRow, MatrixShape, MatrixSink, quoted};

const MATRIX_FILE: &str = "matrix.mtx.gz";
const ROWS_FILE: &str = "rows.tsv";
const COLUMNS_FILE: &str = "columns.tsv";
const ROWS_HEADER: &str = "sequence\tstart\tend\tregion\n";
const HAPLOTYPES_HEADER: &str = "sequence\tstart\tend\tregion\tref_start\tref_end\n";
const SIGNATURE: &str = "% Written by motiftok.";
/// The header gives the numbers of rows and cells, which are known only at the end. So it is padded to
/// this length, left uncompressed, and written again then.
const HEADER_LENGTH: usize = 160;

pub const MATRIX_FOLDER: FolderKind =
    FolderKind { name: "a matrix of hits", foreign, proofs: &[MATRIX_FILE] };

/// Writes the matrix of the hits that `fill` gives to its sink.
pub fn write_matrix<T>(
    path: &Path,
    replace: bool,
    shape: &MatrixShape,
    threads: usize,
    fill: impl FnOnce(&mut dyn Sink) -> Result<T>,
) -> Result<T> {
    let folder = Folder::claim(path, MATRIX_FOLDER, replace)?;
    let mut matrix = OutputFile::create(&path.join(MATRIX_FILE), false)?;
    header(shape, 0, 0).and_then(|header| matrix.write_all(&header)).in_file(matrix.label())?;
    let mut matrix = matrix.compressing(threads)?;
    let rows_path = path.join(ROWS_FILE);
    let mut rows = BufWriter::new(OutputFile::create(&rows_path, false)?);
    let rows_header = if shape.shifts.is_some() { HAPLOTYPES_HEADER } else { ROWS_HEADER };
    rows.write_all(rows_header.as_bytes()).in_file(rows_path.display())?;

    let mut row_count = 0;
    let mut cell_count = 0;
    let mut text = Vec::new();
    let mut sink = MatrixSink::new(shape, |row| {
        row_count += 1;
        cell_count += row.cells.len() as u64;
        cell_lines(&row, row_count, shape.value, &mut text);
        matrix.put(&text)?;
        row_line(&row, &mut text);
        rows.write_all(&text).in_file(rows_path.display())
    });
    let filled = fill(&mut sink)?;
    sink.end_row()?;

    let rows =
        rows.into_inner().map_err(|error| error.into_error()).in_file(rows_path.display())?;
    matrix.rewrite_start(&header(shape, row_count, cell_count).in_file(matrix.label())?)?;
    // The matrix comes first, since it is what shows that the other files are ours.
    matrix.finish()?;
    rows.finish()?;
    write_file(&path.join(COLUMNS_FILE), shape.columns.to_text().as_bytes(), false)?;
    folder.finish()?;
    Ok(filled)
}

fn header(shape: &MatrixShape, rows: u64, cells: u64) -> io::Result<Vec<u8>> {
    let field = if shape.value == CellValue::Count { "integer" } else { "real" };
    let banner = format!("%%MatrixMarket matrix coordinate {field} general\n{SIGNATURE}");
    let sizes = format!("\n{rows} {} {cells}\n", shape.columns.len());
    let width = HEADER_LENGTH - sizes.len();
    uncompressed_blocks(format!("{banner:width$}{sizes}").as_bytes())
}

/// Replaces `out`. Matrix Market counts rows and columns from 1.
fn cell_lines(row: &MatrixRow, number: u64, kind: CellValue, out: &mut Vec<u8>) {
    out.clear();
    for &(column, value) in row.cells {
        decimal::integer(number, out);
        out.push(b' ');
        decimal::integer(u64::from(column) + 1, out);
        out.push(b' ');
        match kind {
            CellValue::Count => decimal::integer(value as u64, out),
            CellValue::BestScore => decimal::score(value as i32, out),
        }
        out.push(b'\n');
    }
}

/// Replaces `out`.
fn row_line(row: &MatrixRow, out: &mut Vec<u8>) {
    out.clear();
    span_fields(&quoted(row.sequence), row.span.start, row.span.end, out);
    out.push(b'\t');
    out.extend_from_slice(quoted(row.region_name).as_bytes());
    out.push(b'\n');
    if let Some(span) = row.reference_span.clone() {
        extend_by_span(span, out);
    }
}

fn foreign(folder: &Path) -> io::Result<Option<PathBuf>> {
    let start_of = |name| first_bytes(&folder.join(name), HEADER_LENGTH);
    let is_signed = memchr::memmem::find(&start_of(MATRIX_FILE), SIGNATURE.as_bytes()).is_some();
    FolderEntry::first_foreign(folder, |entry| {
        let headers: &[&str] = match &*entry.name {
            MATRIX_FILE => &[""],
            ROWS_FILE => &[ROWS_HEADER, HAPLOTYPES_HEADER],
            COLUMNS_FILE => &["accession\tname\n", "name\n"],
            _ => &[],
        };
        let start = first_bytes(&entry.path, HEADER_LENGTH);
        is_signed && headers.iter().any(|header| start.starts_with(header.as_bytes()))
    })
}
