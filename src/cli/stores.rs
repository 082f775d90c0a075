//! `motiftok export`, `merge` and `verify`

use std::path::PathBuf;

use clap::Args;

use super::console::{Console, print};
use super::tables::{EodOption, OutputOptions, formats};
use crate::error::Result;
use crate::output::Format::{self, Bed, Counts, Megatron, Parquet, ParquetIds, Tsv};
use crate::output::store::{Store, merge};

/// Write a store's tokens as a table, as Parquet, or for Megatron
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok export corpus/train --format parquet-ids -o train.parquet
  motiftok export corpus/train --format megatron -o train")]
pub struct Export {
    store: PathBuf,
    #[command(flatten)]
    output: OutputOptions,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(&[Tsv, Bed, Parquet, ParquetIds, Megatron, Counts]))]
    format: Option<Format>,
    #[command(flatten)]
    eod: EodOption,
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let OutputOptions { ref path, force } = self.output;
        let format = self.output.format(self.format, Tsv, std::slice::from_ref(&self.store))?;
        let format = self.eod.apply(format)?;
        let store = Store::open(&self.store)?;
        store.check_sums()?;
        format.write(path, force, &store.vocabulary, None, |sink| store.feed(sink))
    }
}

/// Join the stores that `tokenize --shard` made
#[derive(Args)]
#[command(after_help = "Example:
  motiftok merge part-* -o genome.store")]
pub struct Merge {
    /// Every shard of one job, in any order
    #[arg(required = true, value_name = "STORE")]
    shards: Vec<PathBuf>,
    /// The store to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace an existing store
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    console: Console,
}

impl Merge {
    pub fn run(&self) -> Result<()> {
        let whole = merge(&self.shards, &self.output, self.force)?;
        self.console.note(format_args!(
            "merged {} shards: {} bases, {} tokens",
            self.shards.len(),
            whole.bases,
            whole.tokens
        ));
        Ok(())
    }
}

/// Check stores against their checksums
#[derive(Args)]
#[command(after_help = "Example:
  motiftok verify corpus/train corpus/validation corpus/test")]
pub struct Verify {
    #[arg(required = true, value_name = "STORE")]
    stores: Vec<PathBuf>,
}

impl Verify {
    pub fn run(&self) -> Result<()> {
        self.stores.iter().try_for_each(|path| {
            let store = Store::open(path)?;
            store.verify()?;
            print(format_args!("{}: ok, {} tokens", path.display(), store.manifest.tokens))
        })
    }
}
