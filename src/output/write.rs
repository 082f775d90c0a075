//! Which writer makes each format of tokens, hits and tables.

use std::sync::Arc;

use super::counts::CountTable;
use super::format::{Form, Format, Output};
use super::megatron::Megatron;
#[cfg(feature = "parquet")]
use super::parquet::{ParquetFile, ParquetIds};
use super::text::TextTable;
use crate::error::{Result, refuse};
use crate::message::{Choice, message};
use crate::run::{FileSink, Sink};
use crate::spelling::spelling;
use crate::table::{Extras, Table, TakePiece, token_table};
use crate::token::vocabulary::FIRST_PIECE;
use crate::token::{Mode, Vocabulary};

/// A file of tokens or hits that is to be written.
pub struct TokenFile<'a> {
    pub output: &'a Output,
    pub format: Format,
    pub vocabulary: Arc<Vocabulary>,
    pub mode: Mode,
    pub extras: Extras,
    /// For compressing it.
    pub threads: usize,
}

impl TokenFile<'_> {
    /// `fill` gives the tokens to the sink. If it fails, no file is left.
    pub fn write<T>(self, fill: impl FnOnce(&mut dyn Sink) -> Result<T>) -> Result<T> {
        let Self { output, format, vocabulary, mode, extras, threads } = self;
        let file = || output.create_file(threads);
        let mut sink: Box<dyn FileSink> = match format {
            _ if format.form() == Form::Lines => {
                Box::new(TextTable::new(file()?, format, vocabulary, extras, output.sorted))
            }
            Format::Counts => Box::new(CountTable::new(file()?, vocabulary, extras)),
            #[cfg(feature = "parquet")]
            Format::ParquetIds => Box::new(ParquetIds::new(file()?, extras)),
            Format::Megatron => {
                if mode == Mode::Overlap && vocabulary.tokens.len() > FIRST_PIECE as usize {
                    return refuse(message!(
                        "{} needs tokens made with {}: in overlap mode each token spells most of \
                         the next, so Megatron's objectives would show a model its answers",
                        Choice("format", "megatron"),
                        Choice("mode", "non-overlap")
                    ));
                }
                let Output { path, force, append_eod, .. } = output;
                Box::new(Megatron::create(path, *force, vocabulary.tokens.len(), *append_eod)?)
            }
            _ => {
                return write_table(output, format, |take_piece| {
                    token_table(&vocabulary, &extras, Some(take_piece), fill)
                });
            }
        };
        let filled = fill(&mut *sink)?;
        sink.finish()?;
        Ok(filled)
    }
}

/// Writes any table by its columns. `make` hands on each piece but the last, which it returns.
#[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
pub fn write_table<T>(
    output: &Output,
    format: Format,
    make: impl FnOnce(&mut TakePiece) -> Result<(Table, T)>,
) -> Result<T> {
    match format {
        #[cfg(feature = "parquet")]
        Format::Parquet => {
            let mut file = ParquetFile::new(output.create_file(1)?);
            let (last, made) = make(&mut |piece| file.add_table(piece))?;
            file.add_table(last)?;
            file.finish().map(|()| made)
        }
        _ => refuse(format!(
            "motiftok was built without the Cargo feature that writes {}",
            spelling(&format)
        )),
    }
}
