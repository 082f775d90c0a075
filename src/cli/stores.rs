//! `motiftok export`, `merge` and `verify`

use std::path::PathBuf;

use clap::Args;

use super::console::{Console, print};
use crate::job::formats;
use crate::{Format, Output, Result, Store, verify};

/// Write a store's tokens as a table, as Parquet, or for Megatron
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok export corpus/train --format parquet-ids -o train.parquet
  motiftok export corpus/train --format megatron -o train")]
pub struct ExportCommand {
    /// A token store
    store: PathBuf,
    #[command(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(Format::OF_EXPORTS))]
    format: Option<Format>,
    /// With --format megatron: end each document with [SEP], whose id is 3
    #[arg(long)]
    append_eod: bool,
}

impl ExportCommand {
    pub fn run(self) -> Result<()> {
        let output = Output { format: self.format, append_eod: self.append_eod, ..self.output };
        // An output that would replace the input is refused as that, even if the input is no store.
        output.choose(Format::OF_EXPORTS, std::slice::from_ref(&self.store))?;
        Store::open(&self.store)?.export(output)
    }
}

/// Join the stores that `tokenize --shard` made
#[derive(Args)]
#[command(after_help = "Example:
  motiftok merge part-* -o genome.store")]
pub struct MergeCommand {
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

impl MergeCommand {
    pub fn run(self) -> Result<()> {
        let output = Output { force: self.force, ..self.output.into() };
        let whole = Store::merge(&self.shards, output)?;
        let shards = self.shards.len();
        let line = format!("merged {shards} shards: {} bases, {} tokens", whole.bases, whole.rows);
        self.console.note(&line);
        Ok(())
    }
}

/// Check token stores and alignment stores against their checksums
#[derive(Args)]
#[command(after_help = "Example:
  motiftok verify corpus/train corpus/validation corpus/test msa.zarr.zip")]
pub struct VerifyCommand {
    /// Token stores or alignment stores
    #[arg(required = true, value_name = "STORE")]
    stores: Vec<PathBuf>,
}

impl VerifyCommand {
    pub fn run(self) -> Result<()> {
        for store in &self.stores {
            let checked = verify(store)?;
            print(format_args!("{}: ok, {checked}", store.display()))?;
        }
        Ok(())
    }
}
