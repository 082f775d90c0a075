//! The output flags of the commands that write tokens.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::error::{Error, Result};
use crate::output::{OutputFile, Table, TableFormat, is_stream};
use crate::run::Sink;
use crate::token::Vocabulary;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// The token table
    Tsv,
    /// BED6, named by token
    Bed,
    /// A folder of NumPy files
    Store,
}

/// A parser of the formats that one command writes.
pub fn formats_except(unwritten: &[Format]) -> impl TypedValueParser<Value = Format> {
    let written = Format::value_variants().iter().filter(|format| !unwritten.contains(format));
    PossibleValuesParser::new(written.filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, false))
}

#[derive(Args)]
pub struct OutputOptions {
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "PATH", default_value = "-", hide_default_value = true)]
    pub output: PathBuf,
    /// Replace an existing output
    #[arg(long)]
    pub force: bool,
}

impl OutputOptions {
    /// The format `asked` for, or the one that the path's extension names, or else `other`.
    pub fn format(&self, asked: Option<Format>, other: Format) -> Result<Format> {
        let extension = self.output.extension().and_then(|extension| extension.to_str());
        let named = extension.and_then(|extension| Format::from_str(extension, true).ok());
        match (asked.or(named), is_stream(&self.output)) {
            (Some(Format::Store), true) => {
                Err(Error::Setting("a store needs a folder: give -o PATH".into()))
            }
            (Some(format), _) => Ok(format),
            (None, true) => Ok(Format::Tsv),
            (None, false) => Ok(other),
        }
    }

    /// Whether rows will be printed where a progress bar would be drawn.
    pub fn is_terminal(&self) -> bool {
        self.output == Path::new("-") && io::stdout().is_terminal()
    }

    /// Lets `fill` write a table in any format but a store.
    pub fn write_table<T>(
        &self,
        format: Format,
        vocabulary: &Arc<Vocabulary>,
        fill: impl FnOnce(&mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        let format = match format {
            Format::Tsv => TableFormat::Tsv,
            Format::Bed => TableFormat::Bed,
            Format::Store => return Err(Error::Setting("only `tokenize` writes a store".into())),
        };
        let mut table =
            Table::new(OutputFile::create(&self.output, self.force)?, format, vocabulary.clone());
        let outcome = fill(&mut table)?;
        table.finish().map(|()| outcome)
    }
}
