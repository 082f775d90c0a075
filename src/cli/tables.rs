//! The output flags of the commands that write tokens.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::align::{Alignment, Conservation};
use crate::disk::protect_inputs;
use crate::error::{Error, Result};
use crate::output::Format;
use crate::token::Model;

/// A parser of the formats that one command writes.
pub fn formats(written: &[Format]) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(written.iter().filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, false))
}

#[derive(Args)]
pub struct OutputOptions {
    /// Where to write [default: standard output]
    #[arg(
        short = 'o',
        long = "output",
        value_name = "PATH",
        default_value = "-",
        hide_default_value = true
    )]
    pub path: PathBuf,
    /// Replace an existing output
    #[arg(long)]
    pub force: bool,
}

impl OutputOptions {
    /// Refuses to write over an input, also with `--force`, or under a name that promises compression.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        protect_inputs(&self.path, inputs)?;
        let label = self.path.display();
        match self
            .path
            .extension()
            .is_some_and(|extension| ["gz", "bgz", "zst"].iter().any(|packed| extension == *packed))
        {
            true => Err(Error::Setting(format!(
                "{label}: text is not written compressed; pipe it through gzip, or write .parquet"
            ))),
            false => Ok(()),
        }
    }

    /// The format that was `asked` for or that the path names, or else `other`, once all the files of
    /// that format have passed [`check`](Self::check).
    pub fn format(
        &self,
        asked: Option<Format>,
        other: Format,
        inputs: &[PathBuf],
    ) -> Result<Format> {
        if asked != Some(Format::Megatron) {
            self.check(inputs)?;
        }
        let format = Format::choose(asked, &self.path, other)?;
        format.paths(&self.path).iter().try_for_each(|path| protect_inputs(path, inputs))?;
        Ok(format)
    }

    /// Whether rows will be printed where a progress bar would be drawn.
    pub fn is_terminal(&self) -> bool {
        self.path == Path::new("-") && io::stdout().is_terminal()
    }
}

#[derive(Args)]
pub struct EodOption {
    /// With --format megatron: end each document with [SEP], whose id is 3
    #[arg(long)]
    append_eod: bool,
}

impl EodOption {
    pub fn apply(&self, format: Format) -> Result<Format> {
        match (self.append_eod, format) {
            (false, _) => Ok(format),
            (true, Format::Megatron) => Ok(Format::MegatronWithEod),
            (true, _) => {
                Err(Error::Setting("--append-eod goes only with --format megatron".into()))
            }
        }
    }
}

#[derive(Args)]
pub struct AlignmentOption {
    /// A store that `msa` made: say in which of its species each motif's site is conserved
    #[arg(long, value_name = "STORE")]
    alignment: Option<PathBuf>,
}

impl AlignmentOption {
    pub fn files(&self) -> Vec<PathBuf> {
        Vec::from_iter(self.alignment.clone())
    }

    pub fn open(&self) -> Result<Option<Alignment>> {
        self.alignment.as_deref().map(Alignment::open).transpose()
    }

    pub fn conservation(&self, format: Format, model: &Model) -> Result<Option<Conservation>> {
        if self.alignment.is_some() && ![Format::Tsv, Format::Parquet].contains(&format) {
            return Err(Error::Setting(
                "--alignment goes only with the token table, as tsv or parquet".into(),
            ));
        }
        Ok(self.open()?.map(|alignment| Conservation {
            alignment: alignment.into(),
            library: model.library.clone(),
            unaligned: Default::default(),
        }))
    }
}
