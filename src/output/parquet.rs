//! Parquet files: the token table, or a list of ids for each sequence.

use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::Output;
use crate::align::{Conservation, Sites};
use crate::disk::OutputFile;
use crate::error::{Error, InFile, Result};
use crate::run::{Rendered, Renderer, Sink};
use crate::token::{Tokens, Vocabulary};

/// About the tokens in a row group.
const GROUP: usize = 1 << 19;
/// A row is held in memory whole, also by those who read it.
const MAX_LIST: usize = 1 << 24;

struct File {
    writer: SerializedFileWriter<OutputFile>,
    label: String,
}

struct Group<'a>(SerializedRowGroupWriter<'a, OutputFile>);

fn plain(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |error| *error)
        }
        other => io::Error::other(other),
    }
}

impl File {
    fn new(file: OutputFile, fields: &str) -> Result<Self> {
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
        Ok(Self { writer: writer.map_err(plain).in_file(&label)?, label })
    }

    fn group(&mut self, fill: impl FnOnce(&mut Group) -> Result<(), ParquetError>) -> Result<()> {
        let written = self
            .writer
            .next_row_group()
            .map(Group)
            .and_then(|mut group| fill(&mut group).and_then(|()| group.0.close()));
        written.map(drop).map_err(plain).in_file(&self.label)
    }

    fn finish(self) -> Result<()> {
        self.writer.into_inner().map_err(plain).in_file(&self.label)?.finish()
    }
}

impl Group<'_> {
    /// Writes the next column, with its definition and repetition levels where it has them.
    fn put<T: DataType>(&mut self, values: &[T::T], levels: &[&[i16]]) -> Result<(), ParquetError> {
        let mut column = self.0.next_column()?.expect("the schema has this column");
        column.typed::<T>().write_batch(values, levels.first().copied(), levels.get(1).copied())?;
        column.close()
    }
}

/// The first three columns of both kinds of file.
#[derive(Default)]
struct Spans {
    names: Vec<ByteArray>,
    starts: Vec<i64>,
    ends: Vec<i64>,
}

const SPANS: &str = "required binary sequence (STRING); required int64 start; required int64 end;";

impl Spans {
    fn push(&mut self, name: &str, start: u64, end: u64) {
        let same = self.names.last().filter(|last| last.data() == name.as_bytes()).cloned();
        self.names.push(same.unwrap_or_else(|| name.into()));
        self.starts.push(start as i64);
        self.ends.push(end as i64);
    }

    fn put(&self, group: &mut Group) -> Result<(), ParquetError> {
        group.put::<ByteArrayType>(&self.names, &[])?;
        group.put::<Int64Type>(&self.starts, &[])?;
        group.put::<Int64Type>(&self.ends, &[])
    }
}

pub struct ParquetTable {
    file: File,
    vocabulary: Arc<Vocabulary>,
    conservation: Option<Conservation>,
    /// The tokens of the next row group.
    waiting: Vec<Tokens>,
    rows: usize,
}

impl ParquetTable {
    pub fn new(
        file: OutputFile,
        vocabulary: Arc<Vocabulary>,
        conservation: Option<Conservation>,
    ) -> Result<Self> {
        let extra = conservation
            .as_ref()
            .map_or("", |_| "optional double conservation; optional binary conserved_in (STRING);");
        let fields = format!(
            "{SPANS} required int32 id; required binary token (STRING); optional binary strand (STRING); \
             optional binary accession (STRING); optional double score; optional double p_value; {extra}"
        );
        Ok(Self {
            file: File::new(file, &fields)?,
            vocabulary,
            conservation,
            waiting: Vec::new(),
            rows: 0,
        })
    }

    fn flush(&mut self) -> Result<()> {
        let (mut spans, mut ids, mut present, mut hits) =
            (Spans::default(), Vec::new(), Vec::new(), Vec::new());
        let mut sites = Sites::new();
        for part in self.waiting.iter().flat_map(Tokens::parts) {
            if let Some(conservation) = &self.conservation {
                sites.extend(conservation.of(part, &self.vocabulary)?);
            }
            for token in part.rows(&self.vocabulary) {
                spans.push(part.place.name, token.start, token.end);
                ids.push(token.id as i32);
                present.push(i16::from(token.hit.is_some()));
                hits.extend(token.hit);
            }
        }
        let spellings: Vec<ByteArray> =
            self.vocabulary.tokens.iter().map(|token| token.as_str().into()).collect();
        self.file.group(|group| {
            spans.put(group)?;
            group.put::<Int32Type>(&ids, &[])?;
            group.put::<ByteArrayType>(
                &Vec::from_iter(ids.iter().map(|&id| spellings[id as usize].clone())),
                &[],
            )?;
            group.put::<ByteArrayType>(
                &Vec::from_iter(hits.iter().map(|hit| hit.strand.sign().into())),
                &[&present],
            )?;
            group.put::<ByteArrayType>(
                &Vec::from_iter(hits.iter().map(|hit| hit.accession.into())),
                &[&present],
            )?;
            group.put::<DoubleType>(
                &Vec::from_iter(hits.iter().map(|hit| f64::from(hit.score) / 100.0)),
                &[&present],
            )?;
            group.put::<DoubleType>(
                &Vec::from_iter(hits.iter().map(|hit| hit.p_value)),
                &[&present],
            )?;
            if self.conservation.is_some() {
                group.put::<DoubleType>(
                    &Vec::from_iter(sites.iter().map(|site| site.0)),
                    &[&present],
                )?;
                group.put::<ByteArrayType>(
                    &Vec::from_iter(sites.iter().map(|site| site.1.as_str().into())),
                    &[&present],
                )?;
            }
            Ok(())
        })?;
        (self.waiting, self.rows) = (Vec::new(), 0);
        Ok(())
    }
}

impl Sink for ParquetTable {
    fn renderer(&self) -> Renderer {
        Renderer { max_rows: GROUP / 2, ..Renderer::none(true) }
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        if !tokens.ids.is_empty() {
            self.waiting.push(tokens.clone());
            self.rows += tokens.ids.len() + tokens.parts().count();
        }
        if self.rows >= GROUP { self.flush() } else { Ok(()) }
    }
}

impl Output for ParquetTable {
    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.file.finish()
    }
}

pub struct ParquetIds {
    file: File,
    /// The sequences of the next row group, with their parts joined.
    waiting: Tokens,
    rows: usize,
    /// The tokens of the last sequence.
    length: usize,
}

impl ParquetIds {
    pub fn new(file: OutputFile) -> Result<Self> {
        let fields = format!(
            "{SPANS} required group input_ids (LIST) {{ repeated group list {{ required int32 element; }} }}"
        );
        Ok(Self { file: File::new(file, &fields)?, waiting: Tokens::default(), rows: 0, length: 0 })
    }

    fn flush(&mut self) -> Result<()> {
        let (mut spans, mut defined, mut repeated) = (Spans::default(), Vec::new(), Vec::new());
        for part in self.waiting.parts() {
            let span = part.place.position.span(0..part.bases);
            spans.push(part.place.name, span.start, span.end);
            // An empty list is one level that defines nothing.
            defined.resize(defined.len() + part.ids.len().max(1), i16::from(!part.ids.is_empty()));
            repeated.push(0);
            repeated.resize(defined.len(), 1);
        }
        self.file.group(|group| {
            spans.put(group)?;
            group.put::<Int32Type>(bytemuck::cast_slice(&self.waiting.ids), &[&defined, &repeated])
        })?;
        (self.waiting, self.rows) = (Tokens::default(), 0);
        Ok(())
    }
}

impl Sink for ParquetIds {
    fn renderer(&self) -> Renderer {
        Renderer::none(false)
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            if part.opens && self.waiting.ids.len() + 16 * self.rows >= 8 * GROUP {
                self.flush()?;
            }
            self.rows += usize::from(part.opens);
            self.length = part.ids.len() + if part.opens { 0 } else { self.length };
            if self.length > MAX_LIST {
                return Err(Error::Input(format!(
                    "{}: a row of Parquet holds at most {MAX_LIST} ids; tokenize with --window",
                    part.place.name
                )));
            }
            self.waiting.append(&part);
        }
        Ok(())
    }
}

impl Output for ParquetIds {
    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.rows > 0 {
            self.flush()?;
        }
        self.file.finish()
    }
}
