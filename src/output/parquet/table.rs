//! A table as Parquet, with a row group for each of its pieces.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::ParquetError;

use super::file::{Levels, ParquetFile, RowGroup};
use crate::disk::OutputFile;
use crate::error::Result;
use crate::run::Sink;
use crate::table::{Column, Extras, Table, TableSink, Values};
use crate::token::Vocabulary;

/// Token ids are written in 32 bits, as in the lists of ids.
const NARROW_COLUMN: &str = "id";

pub struct ParquetTable(ParquetFile);

impl ParquetTable {
    /// The file gets the columns of `example`, and none of its rows.
    pub fn new(file: OutputFile, example: &Table) -> Result<Self> {
        let fields: String = example.columns.iter().map(field).collect();
        ParquetFile::new(file, &fields).map(Self)
    }

    pub fn add(&mut self, piece: &Table) -> Result<()> {
        if piece.is_empty() {
            return Ok(());
        }
        self.0.add_group(|group| piece.columns.iter().try_for_each(|column| put(group, column)))
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}

/// Writes the tokens that `fill` gives to its sink.
pub fn write_token_table<T>(
    file: OutputFile,
    vocabulary: Arc<Vocabulary>,
    extras: Extras,
    fill: impl FnOnce(&mut dyn Sink) -> Result<T>,
) -> Result<T> {
    let empty = TableSink::new(vocabulary.clone(), extras.clone(), None).take_rest();
    let mut parquet = ParquetTable::new(file, &empty)?;
    let mut add = |piece: Table| parquet.add(&piece);
    let mut sink = TableSink::new(vocabulary, extras, Some(&mut add));
    let filled = fill(&mut sink)?;
    let rest = sink.take_rest();
    parquet.add(&rest)?;
    parquet.finish()?;
    Ok(filled)
}

fn field(column: &Column) -> String {
    let name = column.name;
    let presence = if column.optional { "optional" } else { "required" };
    match column.values {
        Values::Integers(_) if name == NARROW_COLUMN => format!("{presence} int32 {name};"),
        Values::Integers(_) => format!("{presence} int64 {name};"),
        Values::Floats(_) => format!("{presence} double {name};"),
        Values::Labels(_) => format!("{presence} binary {name} (STRING);"),
    }
}

fn put(group: &mut RowGroup, column: &Column) -> Result<(), ParquetError> {
    match &column.values {
        Values::Integers(ids) if column.name == NARROW_COLUMN => {
            put_rows::<Int32Type>(group, column, ids.iter().map(|&id| Some(id as i32)))
        }
        Values::Integers(integers) => {
            let is_given = |&integer: &i64| !column.optional || integer != Column::NO_INTEGER;
            let rows = integers.iter().map(|&integer| Some(integer).filter(is_given));
            put_rows::<Int64Type>(group, column, rows)
        }
        Values::Floats(floats) => {
            let rows = floats.iter().map(|&float| (!float.is_nan()).then_some(float));
            put_rows::<DoubleType>(group, column, rows)
        }
        Values::Labels(labels) => {
            let texts = Vec::from_iter(labels.texts.iter().map(|text| ByteArray::from(&**text)));
            let text_of = |&code: &i32| usize::try_from(code).ok().map(|code| texts[code].clone());
            put_rows::<ByteArrayType>(group, column, labels.codes.iter().map(text_of))
        }
    }
}

fn put_rows<T: DataType>(
    group: &mut RowGroup,
    column: &Column,
    rows: impl ExactSizeIterator<Item = Option<T::T>>,
) -> Result<(), ParquetError> {
    let mut values = Vec::with_capacity(rows.len());
    let mut defined = Vec::with_capacity(rows.len());
    for row in rows {
        defined.push(i16::from(row.is_some()));
        values.extend(row);
    }
    let definition = column.optional.then_some(&defined[..]);
    group.put::<T>(&values, Levels { definition, repetition: None })
}
