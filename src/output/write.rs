//! Writing tokens in any format but a store.

use std::sync::Arc;

use super::counts::CountTable;
use super::megatron::Megatron;
#[cfg(feature = "parquet")]
use super::parquet::{self, ParquetIds};
use super::text::{TextFormat, TextTable};
use super::{Format, Output};
use crate::error::Result;
use crate::run::Sink;
use crate::table::Extras;
use crate::token::Vocabulary;

/// A sink whose files get their names when it is finished.
pub trait FileSink: Sink {
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A file of tokens or hits that is to be written.
pub struct TokenFile<'a> {
    pub output: &'a Output,
    pub format: Format,
    pub vocabulary: Arc<Vocabulary>,
    pub extras: Extras,
    /// For compressing it.
    pub threads: usize,
}

impl TokenFile<'_> {
    /// `fill` gives the tokens to the sink. If it fails, no file is left.
    pub fn write<T>(self, fill: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<T> {
        let Self { output, format, vocabulary, extras, threads } = self;
        let text = |format| -> Result<Box<dyn FileSink>> {
            let file = output.create_file_on(threads)?;
            Ok(Box::new(TextTable::new(
                file,
                format,
                vocabulary.clone(),
                extras.clone(),
                output.sorted,
            )))
        };
        let mut sink: Box<dyn FileSink> = match format {
            Format::Tsv => text(TextFormat::Tsv)?,
            Format::Bed => text(TextFormat::Bed)?,
            Format::Fimo => text(TextFormat::Fimo)?,
            Format::Gff => text(TextFormat::Gff)?,
            Format::Counts => Box::new(CountTable::new(
                output.create_file_on(threads)?,
                vocabulary,
                extras.region_names,
            )),
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                let file = output.create_file()?;
                return parquet::write_token_table(file, vocabulary, extras, fill);
            }
            #[cfg(feature = "parquet")]
            Format::ParquetIds => {
                Box::new(ParquetIds::new(output.create_file()?, extras.region_names)?)
            }
            Format::Megatron => {
                let Output { path, force, append_eod, .. } = output;
                Box::new(Megatron::create(path, *force, vocabulary.tokens.len(), *append_eod)?)
            }
            _ => return Err(format.not_built()),
        };
        let filled = fill(&mut *sink)?;
        sink.finish()?;
        Ok(filled)
    }
}
