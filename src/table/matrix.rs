//! Which sequences hold which motifs, as a sparse matrix.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;

use super::{Column, Labels, ReferenceColumns, Table, Values};
use crate::error::Result;
use crate::genome::{Position, ShiftsByName};
use crate::memory;
use crate::motif::{Library, Pattern};
use crate::run::{Rendered, Renderer, Sink};
use crate::token::Tokens;

/// In hundredths of a bit. An empty cell reads as 0, and a hit must rank above that.
const LEAST_SCORE: i32 = 1;

/// What the columns of a matrix of hits stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ColumnsBy {
    /// A column for each motif
    #[default]
    Accession,
    /// A column for each TF name or group
    Name,
}

/// What the cells of a matrix of hits hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CellValue {
    /// The number of hits
    #[default]
    Count,
    /// The highest score of a hit, in bits, but at least 0.01, since 0 stands for no hit
    BestScore,
}

/// A row for each sequence and a column for each motif, in compressed sparse rows. Only the cells that
/// have a hit are here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HitMatrix {
    /// The cells of row `r` are those from `row_starts[r]` up to `row_starts[r + 1]`.
    pub row_starts: Vec<u64>,
    /// Each cell's column. They ascend within a row.
    pub column_indices: Vec<u32>,
    /// Each cell's count or score.
    pub values: Vec<f64>,
    /// Each row's `sequence`, `start`, `end` and `region`, and a haplotype's `ref_start` and `ref_end`. This table has the job's warnings.
    pub rows: Table,
    /// Each column's `accession`, if columns are by that, and its `name`.
    pub columns: Table,
}

/// The columns of a matrix, and what its cells hold.
pub struct MatrixShape {
    pub value: CellValue,
    pub columns: Table,
    /// For haplotypes, whose rows also have their spans on the reference.
    pub shifts: Option<Arc<dyn ShiftsByName>>,
    column_of_motif: Vec<u16>,
}

impl MatrixShape {
    pub fn new(library: &Library, by: ColumnsBy, value: CellValue) -> Self {
        let column_of_motif = match by {
            ColumnsBy::Accession => (0..library.motifs().len() as u16).collect(),
            ColumnsBy::Name => library.name_indices(),
        };
        let mut accessions = Labels::default();
        let mut names = Labels::default();
        for (motif, &column) in library.motifs().iter().zip(&column_of_motif) {
            if usize::from(column) == names.codes.len() {
                accessions.push(&motif.accession);
                names.push(&motif.name);
            }
        }
        let accessions = Column::required("accession", Values::Labels(accessions));
        let mut columns = Vec::from_iter((by == ColumnsBy::Accession).then_some(accessions));
        columns.push(Column::required("name", Values::Labels(names)));
        Self { value, columns: Table::new(columns), shifts: None, column_of_motif }
    }

    /// Gathers the whole matrix of the hits that `fill` gives to its sink.
    pub fn gather(self, fill: impl FnOnce(&mut dyn Sink) -> Result<()>) -> Result<HitMatrix> {
        const CELL_BYTES: usize = size_of::<u32>() + size_of::<f64>();
        let mut row_starts = vec![0];
        let mut column_indices = Vec::new();
        let mut values = Vec::new();
        let [mut sequences, mut regions] = [(); 2].map(|()| Labels::default());
        let [mut starts, mut ends] = [(); 2].map(|()| Vec::new());
        let mut on_reference = ReferenceColumns::default();
        let units = if self.value == CellValue::BestScore { 100.0 } else { 1.0 };
        let mut sink = MatrixSink::new(&self, |row| {
            memory::check_growth(values.len() * CELL_BYTES, row.cells.len() * CELL_BYTES)?;
            column_indices.extend(row.cells.iter().map(|&(column, _)| column));
            values.extend(row.cells.iter().map(|&(_, value)| value as f64 / units));
            row_starts.push(values.len() as u64);
            sequences.push(row.sequence);
            starts.push(row.span.start as i64);
            ends.push(row.span.end as i64);
            regions.push(row.region_name);
            row.reference_span.into_iter().for_each(|span| on_reference.push(span));
            Ok(())
        });
        fill(&mut sink)?;
        sink.end_row()?;
        let mut rows = Table::new(vec![
            Column::required("sequence", Values::Labels(sequences)),
            Column::required("start", Values::Integers(starts)),
            Column::required("end", Values::Integers(ends)),
            Column::required("region", Values::Labels(regions)),
        ]);
        if self.shifts.is_some() {
            rows.columns.extend(on_reference.into_columns());
        }
        Ok(HitMatrix { row_starts, column_indices, values, rows, columns: self.columns })
    }
}

pub struct MatrixRow<'a> {
    pub sequence: &'a str,
    pub span: Range<u64>,
    pub region_name: &'a str,
    pub reference_span: Option<Range<u64>>,
    /// Ascending columns, each with its count, or its score in hundredths of a bit.
    pub cells: &'a [(u32, i64)],
}

/// The sequence whose hits are coming.
struct OpenRow {
    sequence: String,
    region_name: String,
    first: Position,
    bases: u64,
}

/// Hands on a row for each sequence. Call [`end_row`](Self::end_row) for the last.
pub struct MatrixSink<'a, TakeRow> {
    shape: &'a MatrixShape,
    take_row: TakeRow,
    row: Option<OpenRow>,
    /// The open row's value in each column, and a bit for each column that has one.
    values: Vec<i64>,
    filled: Vec<u64>,
    cells: Vec<(u32, i64)>,
}

impl<'a, TakeRow: FnMut(MatrixRow) -> Result<()> + Send> MatrixSink<'a, TakeRow> {
    pub fn new(shape: &'a MatrixShape, take_row: TakeRow) -> Self {
        let width = shape.columns.len();
        let values = vec![0; width];
        Self {
            shape,
            take_row,
            row: None,
            values,
            filled: vec![0; width.div_ceil(64)],
            cells: Vec::new(),
        }
    }

    pub fn end_row(&mut self) -> Result<()> {
        let Some(OpenRow { sequence, mut region_name, first, bases }) = self.row.take() else {
            return Ok(());
        };
        self.cells.clear();
        for (word, bits) in self.filled.iter_mut().enumerate() {
            while *bits != 0 {
                let bit = bits.trailing_zeros() as usize;
                *bits ^= 1 << bit;
                let column = 64 * word + bit;
                self.cells.push((column as u32, std::mem::take(&mut self.values[column])));
            }
        }
        let span = first.span(0..bases);
        if region_name.is_empty() {
            region_name = format!("{sequence}:{}-{}", span.start, span.end);
        }
        let shifts = self.shape.shifts.as_ref().map(|all| all.shifts(&sequence)).transpose()?;
        (self.take_row)(MatrixRow {
            sequence: &sequence,
            reference_span: shifts.map(|mut shifts| shifts.reference_span(span.clone())),
            span,
            region_name: &region_name,
            cells: &self.cells,
        })
    }
}

impl<TakeRow: FnMut(MatrixRow) -> Result<()> + Send> Sink for MatrixSink<'_, TakeRow> {
    fn renderer(&self) -> Renderer {
        Renderer { max_rows: 1 << 18, ..Renderer::of_scores() }
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            if part.opens {
                self.end_row()?;
            }
            let row = self.row.get_or_insert_with(|| OpenRow {
                sequence: part.place.name.into(),
                region_name: part.place.region_name.into(),
                first: part.place.position,
                bases: 0,
            });
            row.bases += part.bases;
            for (&pattern, &score) in part.patterns.iter().zip(part.scores) {
                let column = usize::from(self.shape.column_of_motif[Pattern::motif_index(pattern)]);
                self.filled[column / 64] |= 1 << (column % 64);
                let value = &mut self.values[column];
                *value = match self.shape.value {
                    CellValue::Count => *value + 1,
                    CellValue::BestScore => i64::max(*value, score.max(LEAST_SCORE).into()),
                };
            }
        }
        Ok(())
    }
}
