//! The output flags of the commands that write tokens.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use crate::output::Format;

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
    /// Whether rows will be printed where a progress bar would be drawn.
    pub fn is_terminal(&self) -> bool {
        self.path == Path::new("-") && io::stdout().is_terminal()
    }
}
