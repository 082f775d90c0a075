//! The formats that tokens are written in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;

use super::counts::CountTable;
use super::megatron::Megatron;
use super::parquet::{ParquetIds, ParquetTable};
use super::table::{Table, TableFormat};
use crate::align::Conservation;
use crate::disk::{OutputFile, is_stream};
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
    /// The same, with `[SEP]` after each document.
    #[value(skip)]
    MegatronWithEod,
}

/// The extensions of formats that users might hope for, and that are not written.
const OTHER_FORMATS: [&str; 21] = [
    "arrow", "bam", "bb", "bigbed", "bigwig", "bw", "csv", "feather", "gff", "gff3", "gtf", "h5",
    "h5ad", "json", "mtx", "npy", "npz", "vcf", "xls", "xlsx", "zip",
];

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
        let chosen = asked.or(named).unwrap_or(other);
        let is_parquet = |format| matches!(format, Self::Parquet | Self::ParquetIds);
        let misleads = match (named, extension.as_deref()) {
            (Some(named), _) => is_parquet(named) != is_parquet(chosen),
            (None, _) if asked.is_some() => false,
            (None, extension) => {
                extension.is_some_and(|extension| OTHER_FORMATS.contains(&extension))
            }
        };
        // A store is a folder, and Megatron's files get extensions of their own.
        if misleads && !matches!(chosen, Self::Store | Self::Megatron) && !is_stream(path) {
            let chosen = chosen.to_possible_value().expect("a user chose it");
            return Err(Error::Setting(format!(
                "{}: the name promises a format that this output, which is {}, does not have",
                path.display(),
                chosen.get_name()
            )));
        }
        match (asked.or(named), is_stream(path)) {
            (Some(Self::Store | Self::Megatron), true) => {
                Err(Error::Setting("this format is several files: give -o PATH".into()))
            }
            (Some(format), _) => Ok(format),
            (None, true) => Ok(Self::Tsv),
            (None, false) => Ok(other),
        }
    }

    /// The files or the folder that an output at `path` consists of.
    pub fn paths(self, path: &Path) -> Vec<PathBuf> {
        if self == Self::Megatron { Megatron::files(path).into() } else { vec![path.into()] }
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
            Self::Megatron | Self::MegatronWithEod => {
                let append_eod = self == Self::MegatronWithEod;
                Box::new(Megatron::create(path, replace, vocabulary.tokens.len(), append_eod)?)
            }
            Self::Store => return Err(Error::Setting("only `tokenize` writes a store".into())),
        };
        let outcome = fill(&mut *output)?;
        output.finish().map(|()| outcome)
    }
}
