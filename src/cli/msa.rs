//! `motiftok msa`

use clap::Args;

use super::console::Console;
use super::options::{ThreadsOption, formats};
use crate::{Conversion, Format, Output, Result};

/// Turn MAF alignments into a store with a row for each base and a column for each species
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok msa chr*.maf.gz --reference hg38 --exclude-closest 10 --genome hg38.2bit -o msa.zarr.zip
  motiftok msa msa.zarr.zip --species mm10,rn6 --regions sites.bed --format fasta")]
pub struct MsaCommand {
    #[command(flatten)]
    conversion: Conversion,
    #[command(flatten)]
    output: Output,
    /// [default: fasta with --regions, or else zarr]
    #[arg(long, value_parser = formats(Format::OF_ALIGNMENTS))]
    format: Option<Format>,
    #[command(flatten)]
    threads: ThreadsOption,
    #[command(flatten)]
    console: Console,
}

impl MsaCommand {
    pub fn run(self) -> Result<()> {
        let output = Output { format: self.format, ..self.output };
        self.conversion.write(output, &self.threads.runtime(self.console.listener())).map(drop)
    }
}
