//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::console::Console;
use crate::error::Result;
use crate::recipe::Recipe;
use crate::run::{Device, EngineChoice, Pipeline, Runtime};
use crate::scan::cuda::Tuning;
use crate::token::Model;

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
    pub fn files(&self) -> Vec<PathBuf> {
        self.recipe.files().into_iter().chain(self.tokenizer.clone()).collect()
    }

    pub fn model(&self, runtime: &Runtime) -> Result<Model> {
        runtime.install(|| match &self.tokenizer {
            Some(path) => Model::read(path),
            None => Model::new(&self.recipe.settings(runtime.thread_count())?),
        })
    }

    pub fn start(&self, runtime: &Runtime, console: &Console) -> Result<Pipeline> {
        start(self.model(runtime)?, runtime, console)
    }
}

pub fn start(model: Model, runtime: &Runtime, console: &Console) -> Result<Pipeline> {
    let warnings = model.warnings();
    let pipeline = runtime.start_at_once(Arc::new(model), console.warner())?;
    console.warn(&warnings);
    Ok(pipeline)
}

#[derive(Args)]
#[command(next_help_heading = "Running (no token depends on these)")]
pub struct RunOptions {
    /// auto (the CPU, and for a large input the GPUs once they are ready), cpu, cuda (all visible GPUs) or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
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
    pub fn runtime(&self) -> Runtime {
        let Self { device, threads, engine, chunk_size, cuda_tuning } = *self;
        let tuning = cuda_tuning.unwrap_or_default();
        Runtime { device, threads, engine, chunk_size, tuning, ..Runtime::default() }
    }
}
