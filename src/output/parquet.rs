//! Parquet files: any table, or a list of ids for each sequence.

use std::io;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int32Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use crate::disk::OutputFile;
use crate::error::{Error, InFile, Result};
use crate::message::{Named, message};
use crate::run::{FileSink, Rendered, Renderer, Sink};
use crate::table::{Column, Table};
use crate::table::{Extras, ReferenceColumns};
use crate::token::Tokens;

/// A column's name, its values, and whether a row may have none.
type ArrowColumn = (&'static str, ArrayRef, bool);

/// It gets the columns of its first row group, which may be empty.
pub struct ParquetFile {
    label: String,
    /// The writer takes the file at the first row group.
    file: Option<OutputFile>,
    writer: Option<ArrowWriter<OutputFile>>,
}

impl ParquetFile {
    pub fn new(file: OutputFile) -> Self {
        Self { label: file.label().into(), file: Some(file), writer: None }
    }

    pub fn add_table(&mut self, table: Table) -> Result<()> {
        let convert = |Column { name, values, optional }| {
            let mut array = values.into_arrow(optional)?;
            // Token ids are written in 32 bits, as in the lists of ids.
            if let ("id", Some(ids)) = (name, array.as_primitive_opt::<Int64Type>()) {
                let narrow: Int32Array = ids.unary(|id| id as i32);
                array = Arc::new(narrow);
            }
            Ok((name, array, optional))
        };
        self.add_group(table.columns.into_iter().map(convert).collect::<Result<_>>()?)
    }

    fn add_group(&mut self, columns: Vec<ArrowColumn>) -> Result<()> {
        let write = || {
            let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
            if let Some(file) = self.file.take() {
                self.writer =
                    Some(ArrowWriter::try_new_with_options(file, batch.schema(), options())?);
            }
            self.writer
                .iter_mut()
                .try_for_each(|writer| writer.write(&batch).and_then(|()| writer.flush()))
        };
        write().map_err(to_io_error).in_file(&self.label)
    }

    pub fn finish(self) -> Result<()> {
        let writer = self.writer.expect("a row group was added");
        writer.into_inner().map_err(to_io_error).in_file(&self.label)?.finish()
    }
}

fn options() -> ArrowWriterOptions {
    // Coordinates seldom repeat, so they get no dictionary. They would be smaller as differences
    // (DELTA_BINARY_PACKED), but fastparquet reads wrong numbers from those where they jump far.
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_column_dictionary_enabled("start".into(), false)
        .set_column_dictionary_enabled("end".into(), false)
        .set_max_row_group_row_count(None);
    // With Arrow's own schema in the file, readers would give text as categories.
    ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true)
        .with_schema_root("tokens".into())
}

/// Parquet wraps the system's errors, and callers must still see a full disk or a closed pipe.
fn to_io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |error| *error)
        }
        other => io::Error::other(other),
    }
}

/// About the ids in a row group.
const GROUP_IDS: usize = 1 << 22;
/// A row's name and span take about the memory of so many ids.
const IDS_PER_ROW: usize = 16;
/// A row is held in memory whole, also by those who read it.
const MAX_LIST: usize = 1 << 24;

/// Parquet with a row for each sequence, and its ids as a list.
pub struct ParquetIds {
    file: ParquetFile,
    /// The sequences of the next row group, with their parts joined.
    waiting: Tokens,
    waiting_rows: usize,
    /// The ids of the last sequence so far.
    list_length: usize,
    extras: Extras,
}

impl ParquetIds {
    pub fn new(file: OutputFile, extras: Extras) -> Self {
        let file = ParquetFile::new(file);
        Self { file, waiting: Tokens::default(), waiting_rows: 0, list_length: 0, extras }
    }

    fn flush(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        self.waiting_rows = 0;
        let parts = Vec::from_iter(waiting.parts());
        let names = StringArray::from_iter_values(parts.iter().map(|part| part.place.name));
        let regions =
            StringArray::from_iter_values(parts.iter().map(|part| part.place.region_name));
        let spans = parts.iter().map(|part| part.place.position.span(0..part.bases));
        let starts = Int64Array::from_iter_values(spans.clone().map(|span| span.start as i64));
        let ends = Int64Array::from_iter_values(spans.clone().map(|span| span.end as i64));
        let mut on_reference = ReferenceColumns::default();
        for (part, span) in parts.iter().zip(spans) {
            if let Some(mut shifts) = self.extras.shifts_of(part.place.name)? {
                on_reference.push(shifts.reference_span(span));
            }
        }
        let offsets = OffsetBuffer::from_lengths(parts.iter().map(|part| part.ids.len()));
        let ids: Vec<i32> = bytemuck::cast_vec(std::mem::take(&mut waiting.ids));
        let element = Field::new("element", DataType::Int32, false);
        let lists = ListArray::new(element.into(), offsets, Arc::new(Int32Array::from(ids)), None);
        let mut columns: Vec<ArrowColumn> = vec![
            ("sequence", Arc::new(names), false),
            ("start", Arc::new(starts), false),
            ("end", Arc::new(ends), false),
            ("input_ids", Arc::new(lists), false),
        ];
        if self.extras.region_names {
            columns.push(("region", Arc::new(regions), false));
        }
        for (name, values) in on_reference.into_named().filter(|_| self.extras.shifts.is_some()) {
            columns.push((name, Arc::new(Int64Array::from(values)), false));
        }
        self.file.add_group(columns)
    }
}

impl Sink for ParquetIds {
    fn renderer(&self) -> Renderer {
        Renderer::none(false)
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            if part.opens {
                if self.waiting.ids.len() + IDS_PER_ROW * self.waiting_rows >= GROUP_IDS {
                    self.flush()?;
                }
                self.waiting_rows += 1;
                self.list_length = 0;
            }
            self.list_length += part.ids.len();
            if self.list_length > MAX_LIST {
                return Err(Error::Input(message!(
                    "{}: a row of Parquet holds at most {} ids; tokenize with {}",
                    part.place.name,
                    &MAX_LIST,
                    Named("window")
                )));
            }
            self.waiting.append(&part);
        }
        Ok(())
    }
}

impl FileSink for ParquetIds {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()?;
        self.file.finish()
    }
}
