//! `motiftok export`, `merge` and `verify`

use std::path::{Path, PathBuf};

use clap::Args;

use super::console::{Console, print};
use super::tables::{EodOption, OutputOptions, formats};
use crate::align::{Alignment, holds_alignment};
use crate::error::Result;
use crate::output::Format::{self, Bed, Counts, Megatron, Parquet, ParquetIds, Tsv};
use crate::store::{Store, merge};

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

/// Check token stores and alignment stores against their checksums
#[derive(Args)]
#[command(after_help = "Example:
  motiftok verify corpus/train corpus/validation corpus/test msa.zarr.zip")]
pub struct Verify {
    #[arg(required = true, value_name = "STORE")]
    stores: Vec<PathBuf>,
}

impl Verify {
    pub fn run(&self) -> Result<()> {
        self.stores.iter().try_for_each(|path| {
            if holds_alignment(path) {
                return verify_alignment(path);
            }
            let store = Store::open(path)?;
            store.verify()?;
            print(format_args!("{}: ok, {} tokens", path.display(), store.manifest.tokens))
        })
    }
}

fn verify_alignment(path: &Path) -> Result<()> {
    let alignment = Alignment::open(path)?;
    let chunks = alignment.verify()?;
    let label = path.display();
    match alignment.has_checksums() {
        true => print(format_args!("{label}: ok, {chunks} chunks")),
        false => print(format_args!(
            "{label}: ok, {chunks} chunks decode; the store has no checksums, so a lost chunk would go unseen"
        )),
    }
}
