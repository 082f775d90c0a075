//! Results in memory, by columns. Python's data frames and Parquet files are made from these.

#[cfg(feature = "parquet")]
mod arrow;
mod labels;
mod matrix;
mod pieces;
mod tokens;

use std::borrow::Cow;

pub use labels::{Labels, NumberedLabels};
pub use matrix::{CellValue, ColumnsBy, HitMatrix, MatrixRow, MatrixShape, MatrixSink};
pub use pieces::TablePieces;
#[cfg(feature = "python")]
pub use tokens::TokenColumns;
pub use tokens::{
    Conservation, Extras, ReferenceColumns, SiteConservation, TakePiece, token_table,
};

/// Rows of results, held as columns. They have the names of the command's columns.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: &'static str,
    pub values: Values,
    /// Whether a row may have no value.
    pub optional: bool,
}

#[derive(Clone, Debug)]
pub enum Values {
    /// In an optional column, [`Column::NO_INTEGER`] stands for no value.
    Integers(Vec<i64>),
    /// NaN stands for no value.
    Floats(Vec<f64>),
    Labels(Labels),
}

impl Column {
    /// The optional columns of whole numbers are coordinates, so none has this value.
    pub const NO_INTEGER: i64 = -1;

    pub fn required(name: &'static str, values: Values) -> Self {
        Self { name, values, optional: false }
    }

    pub fn optional(name: &'static str, values: Values) -> Self {
        Self { name, values, optional: true }
    }
}

impl Table {
    pub(crate) fn new(columns: Vec<Column>) -> Self {
        Self { columns, warnings: Vec::new() }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self.columns.first().map(|column| &column.values) {
            Some(Values::Integers(integers)) => integers.len(),
            Some(Values::Floats(floats)) => floats.len(),
            Some(Values::Labels(labels)) => labels.codes.len(),
            None => 0,
        }
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names of the columns, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name)
    }

    /// The column of this name, if it holds whole numbers. A row with no value has -1.
    pub fn integers(&self, name: &str) -> Option<&[i64]> {
        match self.values(name)? {
            Values::Integers(integers) => Some(integers),
            _ => None,
        }
    }

    /// The column of this name, if it holds fractions. A row with no value has NaN.
    pub fn floats(&self, name: &str) -> Option<&[f64]> {
        match self.values(name)? {
            Values::Floats(floats) => Some(floats),
            _ => None,
        }
    }

    /// The column of this name, if it holds text.
    pub fn texts(&self, name: &str) -> Option<Vec<Option<&str>>> {
        match self.values(name)? {
            Values::Labels(labels) => Some(labels.rows().collect()),
            _ => None,
        }
    }

    /// What a user should be told about the job. Of several pieces, the last has these.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A header and the rows, with tabs between their cells. It is for small tables with no missing text.
    pub(crate) fn to_text(&self) -> String {
        let cell = |column: &Column, row: usize| match &column.values {
            Values::Integers(integers) => integers[row].to_string(),
            Values::Floats(floats) if column.name == "alpha" => format!("{:e}", floats[row]),
            Values::Floats(floats) => format!("{:.4}", floats[row]).replace("-0.0000", "0.0000"),
            Values::Labels(labels) => quoted(&labels.texts[labels.codes[row] as usize]).into(),
        };
        let mut text = Vec::from_iter(self.names()).join("\t") + "\n";
        for row in 0..self.len() {
            text += &Vec::from_iter(self.columns.iter().map(|column| cell(column, row))).join("\t");
            text.push('\n');
        }
        text
    }

    /// Makes the rows those with these indices.
    #[cfg(feature = "vcf")]
    pub(crate) fn reorder(&mut self, rows: &[usize]) {
        fn pick<T: Copy>(values: &mut Vec<T>, rows: &[usize]) {
            *values = rows.iter().map(|&row| values[row]).collect();
        }
        for column in &mut self.columns {
            match &mut column.values {
                Values::Integers(integers) => pick(integers, rows),
                Values::Floats(floats) => pick(floats, rows),
                Values::Labels(labels) => pick(&mut labels.codes, rows),
            }
        }
    }

    fn values(&self, name: &str) -> Option<&Values> {
        self.columns.iter().find(|column| column.name == name).map(|column| &column.values)
    }
}

/// A name as a cell of a table of text. pandas and R take a bare `"` to open a cell that runs on over
/// tabs and lines, so a name that holds one is quoted as in CSV.
pub(crate) fn quoted(name: &str) -> Cow<'_, str> {
    if name.contains('"') {
        format!("\"{}\"", name.replace('"', "\"\"")).into()
    } else {
        name.into()
    }
}
