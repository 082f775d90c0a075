//! Alignments, as a store or as FASTA.

use super::formats;
use crate::{Conversion, Format, Outcome, Output, Result, Runtime};

#[derive(clap::Args, serde::Deserialize)]
pub struct ConvertAlignment {
    #[command(flatten)]
    #[serde(flatten)]
    conversion: Conversion,
    #[command(flatten)]
    #[serde(flatten)]
    output: Output,
    /// [default: fasta with --regions, or else zarr]
    #[arg(long, value_parser = formats(Format::OF_ALIGNMENTS))]
    format: Option<Format>,
}

impl ConvertAlignment {
    pub fn run(self, runtime: &Runtime) -> Result<Outcome> {
        self.conversion.write(Output { format: self.format, ..self.output }, runtime)
    }
}
