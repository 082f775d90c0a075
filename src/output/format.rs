//! The formats that tokens are written in.

use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;

use super::counts::CountTable;
use super::megatron::Megatron;
use super::parquet::{ParquetIds, ParquetTable};
use super::table::{Table, TableFormat};
use super::{OutputFile, is_stream};
use crate::align::Conservation;
use crate::error::{Error, Result};
use crate::run::Sink;
use crate::token::Vocabulary;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    /// The token table
    Tsv,
    /// BED6, named by token
    Bed,
    /// The ten columns of FIMO's --text
    Fimo,
    /// A row for each sequence, and a count for each TF
    Counts,
    /// A folder of NumPy files
    Store,
    /// The token table, typed and compressed
    Parquet,
    /// Parquet with a row for each sequence, and its ids as a list
    ParquetIds,
    /// PATH.bin and PATH.idx, with a document for each sequence
    Megatron,
}

/// A sink whose files get their names when it is finished.
pub trait Output: Sink {
    fn finish(self: Box<Self>) -> Result<()>;
}

impl Format {
    /// The format `asked` for, or the one that the path's extension names, or else `other`.
    pub fn choose(asked: Option<Self>, path: &Path, other: Self) -> Result<Self> {
        let extension =
            path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let named = match extension.as_deref() {
            Some("tsv") => Some(Self::Tsv),
            Some("bed") => Some(Self::Bed),
            Some("parquet") => Some(Self::Parquet),
            _ => None,
        };
        match (asked.or(named), is_stream(path)) {
            (Some(Self::Store | Self::Megatron), true) => {
                Err(Error::Setting("this format is several files: give -o PATH".into()))
            }
            (Some(format), _) => Ok(format),
            (None, true) => Ok(Self::Tsv),
            (None, false) => Ok(other),
        }
    }

    /// Lets `fill` write an output in any format but a store.
    pub fn write<T>(
        self,
        path: &Path,
        replace: bool,
        vocabulary: &Arc<Vocabulary>,
        conservation: Option<Conservation>,
        fill: impl FnOnce(&mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        let file = || OutputFile::create(path, replace);
        let table = |format| {
            Ok::<_, Error>(Box::new(Table::new(
                file()?,
                format,
                vocabulary.clone(),
                conservation.clone(),
            )))
        };
        let mut output: Box<dyn Output> = match self {
            Self::Tsv => table(TableFormat::Tsv)?,
            Self::Bed => table(TableFormat::Bed)?,
            Self::Fimo => table(TableFormat::Fimo)?,
            Self::Counts => Box::new(CountTable::new(file()?, vocabulary.clone())),
            Self::Parquet => {
                Box::new(ParquetTable::new(file()?, vocabulary.clone(), conservation)?)
            }
            Self::ParquetIds => Box::new(ParquetIds::new(file()?)?),
            Self::Megatron => Box::new(Megatron::create(path, replace, vocabulary.tokens.len())?),
            Self::Store => return Err(Error::Setting("only `tokenize` writes a store".into())),
        };
        let outcome = fill(&mut *output)?;
        output.finish().map(|()| outcome)
    }
}
