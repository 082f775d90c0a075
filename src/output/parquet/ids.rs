//! Parquet with a row for each sequence, and its ids as a list.

use parquet::data_type::{ByteArray, ByteArrayType, Int32Type, Int64Type};

use super::file::{Levels, ParquetFile};
use crate::disk::OutputFile;
use crate::error::{Error, Result};
use crate::message::{Named, message};
use crate::output::FileSink;
use crate::run::{Rendered, Renderer, Sink};
use crate::token::Tokens;

/// About the ids in a row group.
const GROUP_IDS: usize = 1 << 22;
/// A row's name and span take about the memory of so many ids.
const IDS_PER_ROW: usize = 16;
/// A row is held in memory whole, also by those who read it.
const MAX_LIST: usize = 1 << 24;

const FIELDS: &str = "required binary sequence (STRING); required int64 start; required int64 end; \
    required group input_ids (LIST) { repeated group list { required int32 element; } }";

pub struct ParquetIds {
    file: ParquetFile,
    /// The sequences of the next row group, with their parts joined.
    waiting: Tokens,
    waiting_rows: usize,
    /// The ids of the last sequence so far.
    list_length: usize,
    region_names: bool,
}

impl ParquetIds {
    pub fn new(file: OutputFile, region_names: bool) -> Result<Self> {
        let last_field = if region_names { "required binary region (STRING);" } else { "" };
        let file = ParquetFile::new(file, &format!("{FIELDS} {last_field}"))?;
        Ok(Self { file, waiting: Tokens::default(), waiting_rows: 0, list_length: 0, region_names })
    }

    fn flush(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        self.waiting_rows = 0;
        let mut names = Vec::new();
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        let mut defined = Vec::new();
        let mut repeated = Vec::new();
        for part in waiting.parts() {
            let span = part.place.position.span(0..part.bases);
            names.push(ByteArray::from(part.place.name));
            starts.push(span.start as i64);
            ends.push(span.end as i64);
            // An empty list is one level that defines nothing.
            defined.resize(defined.len() + part.ids.len().max(1), i16::from(!part.ids.is_empty()));
            repeated.push(0);
            repeated.resize(defined.len(), 1);
        }
        let lists = Levels { definition: Some(&defined), repetition: Some(&repeated) };
        self.file.add_group(|group| {
            group.put::<ByteArrayType>(&names, Levels::default())?;
            group.put::<Int64Type>(&starts, Levels::default())?;
            group.put::<Int64Type>(&ends, Levels::default())?;
            group.put::<Int32Type>(bytemuck::cast_slice(&waiting.ids), lists)?;
            if self.region_names {
                let names =
                    Vec::from_iter(waiting.parts().map(|part| part.place.region_name.into()));
                group.put::<ByteArrayType>(&names, Levels::default())?;
            }
            Ok(())
        })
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
        if self.waiting_rows > 0 {
            self.flush()?;
        }
        self.file.finish()
    }
}
