//! Row groups and their columns.

use std::io;

use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use crate::disk::OutputFile;
use crate::error::{InFile, Result};

pub struct ParquetFile {
    writer: SerializedFileWriter<OutputFile>,
    label: String,
}

impl ParquetFile {
    /// `fields` are in Parquet's language for schemas.
    pub fn new(file: OutputFile, fields: &str) -> Result<Self> {
        let schema = parse_message_type(&format!("message tokens {{ {fields} }}"))
            .expect("the schemas are valid");
        let mut properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        for rising in ["start", "end"] {
            properties = properties
                .set_column_dictionary_enabled(rising.into(), false)
                .set_column_encoding(rising.into(), Encoding::DELTA_BINARY_PACKED);
        }
        let label = file.label().to_string();
        let writer = SerializedFileWriter::new(file, schema.into(), properties.build().into());
        let writer = writer.map_err(to_io_error).in_file(&label)?;
        Ok(Self { writer, label })
    }

    /// Adds a row group, whose columns `fill` writes in order.
    pub fn add_group(
        &mut self,
        fill: impl FnOnce(&mut RowGroup) -> Result<(), ParquetError>,
    ) -> Result<()> {
        let write = || {
            let mut group = RowGroup(self.writer.next_row_group()?);
            fill(&mut group)?;
            group.0.close().map(drop)
        };
        write().map_err(to_io_error).in_file(&self.label)
    }

    pub fn finish(self) -> Result<()> {
        self.writer.into_inner().map_err(to_io_error).in_file(&self.label)?.finish()
    }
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

pub struct RowGroup<'a>(SerializedRowGroupWriter<'a, OutputFile>);

/// How a column's values fall into rows. A column with one value in every row needs neither.
#[derive(Clone, Copy, Default)]
pub struct Levels<'a> {
    /// 1 for each value, and 0 for a row that has none.
    pub definition: Option<&'a [i16]>,
    /// 0 where a row's list begins, and 1 where it goes on.
    pub repetition: Option<&'a [i16]>,
}

impl RowGroup<'_> {
    /// Writes the next column.
    pub fn put<T: DataType>(
        &mut self,
        values: &[T::T],
        levels: Levels,
    ) -> Result<(), ParquetError> {
        let mut column = self.0.next_column()?.expect("the schema has this column");
        column.typed::<T>().write_batch(values, levels.definition, levels.repetition)?;
        column.close()
    }
}
