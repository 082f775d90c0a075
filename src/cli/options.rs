//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::console::flag;
use crate::error::InFile;
use crate::recipe::Recipe;
use crate::run::{EngineChoice, Listener};
use crate::scan::cuda::Tuning;
use crate::token::Model;
use crate::{Device, FileJob, Format, Result, Runtime, Tokenizer};

/// A parser of the formats that one command writes.
pub fn formats(written: &[Format]) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(written.iter().filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, false))
}

#[derive(Args)]
pub struct EodOption {
    /// With --format megatron: end each document with [SEP], whose id is 3
    #[arg(long)]
    pub append_eod: bool,
}

#[derive(Args)]
pub struct RegionNamesOption {
    /// Add a last column with each region's name, or else its place as record:start-end
    #[arg(long)]
    pub region_names: bool,
}

#[derive(Args)]
pub struct AlignmentOption {
    /// A store that `msa` made: say in which of its species each motif's site is conserved
    #[arg(long, value_name = "STORE")]
    alignment: Option<PathBuf>,
}

impl AlignmentOption {
    /// Refuses a store that is missing.
    pub fn check(&self) -> Result<()> {
        self.alignment
            .iter()
            .try_for_each(|store| store.metadata().map(drop).in_file(store.display()))
    }

    pub fn apply(&self, job: FileJob) -> FileJob {
        match &self.alignment {
            Some(store) => job.with_alignment(store),
            None => job,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Tokenizer")]
pub struct TokenizerOptions {
    /// Use a tokenizer that `build` saved, in place of the flags below
    #[arg(long, value_name = "DIR", conflicts_with = "Recipe")]
    pub tokenizer: Option<PathBuf>,
    #[command(flatten)]
    pub recipe: Recipe,
}

impl TokenizerOptions {
    /// The tokenizer without an engine, for a command that scans nothing.
    pub fn model(&self, runtime: &Runtime) -> Result<Model> {
        match &self.tokenizer {
            Some(saved) => runtime.install(|| Model::load(saved)),
            None => {
                let settings = self.recipe.settings(runtime)?;
                runtime.install(|| Model::new(&settings))
            }
        }
    }

    pub fn start(&self, runtime: &Runtime) -> Result<Tokenizer> {
        Tokenizer::start_at_once(self.model(runtime)?.into(), runtime)
    }
}

#[derive(Args)]
pub struct ThreadsOption {
    /// The number of threads, which changes no result; one far above the cores is lowered to them
    /// [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl ThreadsOption {
    pub fn runtime(&self, listener: Arc<dyn Listener>) -> Runtime {
        Runtime {
            threads: self.threads,
            listener: Some(listener),
            spelling: Some(flag),
            ..Runtime::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running (no token depends on these)")]
pub struct RunOptions {
    /// auto (the CPU, and for a large input the freest GPU once it is ready), cpu, cuda (all visible GPUs) or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
    #[command(flatten)]
    threads: ThreadsOption,
    /// Use this engine, in place of the fastest
    #[arg(long, hide_short_help = true)]
    engine: Option<EngineChoice>,
    /// The most bases in a batch [default: the engine's choice]
    #[arg(long, value_name = "N", hide_short_help = true)]
    chunk_size: Option<NonZeroUsize>,
    /// Launch shapes for the CUDA engine, such as seed=10,block=512,tile=1984,shared=1,filter=pairs
    #[arg(long, value_name = "LIST", hide_short_help = true)]
    cuda_tuning: Option<Tuning>,
}

impl RunOptions {
    pub fn runtime(&self, listener: Arc<dyn Listener>) -> Runtime {
        Runtime {
            device: self.device,
            engine: self.engine,
            batch_size: self.chunk_size,
            tuning: self.cuda_tuning.unwrap_or_default(),
            ..self.threads.runtime(listener)
        }
    }
}
