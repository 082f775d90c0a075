//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgGroup, Args};

use super::console::{Console, flag};
use crate::error::refuse;
use crate::job::Recipe;
use crate::run::{EngineChoice, Listener};
use crate::scan::cuda::Tuning;
use crate::token::Model;
use crate::{Device, Result, Runtime, Tokenizer};

/// The flags of every command that scans. `R` is the part of a recipe that affects the command.
#[derive(Args)]
pub struct Setup<R: Args> {
    #[command(flatten)]
    pub console: Console,
    #[command(flatten)]
    pub tokenizer: TokenizerOptions<R>,
    #[command(flatten)]
    pub running: RunOptions,
}

impl<R: Args> Setup<R> {
    pub fn runtime(&self) -> Runtime {
        self.running.runtime(self.console.listener())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Tokenizer")]
pub struct TokenizerOptions<R: Args> {
    /// Use a tokenizer that `build` saved, in place of the flags below
    #[arg(long = "tokenizer", value_name = "DIR", conflicts_with = "MotifRecipe")]
    pub saved: Option<PathBuf>,
    #[command(flatten)]
    pub recipe: R,
}

/// A saved tokenizer excludes the flags that would make one, but a job may have its own use for the seed.
pub fn without_seed(recipe: ArgGroup) -> ArgGroup {
    let others = recipe.get_args().filter(|&flag| flag != "seed").cloned();
    ArgGroup::new(recipe.get_id()).multiple(true).args(others)
}

impl<R: Args + Into<Recipe>> TokenizerOptions<R> {
    /// Gives any `--seed` to a job that makes draws of its own.
    pub fn sharing_seed(self, of_job: Option<&mut u64>) -> Result<TokenizerOptions<Recipe>> {
        let recipe: Recipe = self.recipe.into();
        match (recipe.motifs.seed, of_job) {
            (Some(given), Some(seed)) => *seed = given,
            (Some(_), None) if self.saved.is_some() => {
                return refuse("--seed decides nothing here, since a saved tokenizer has its own");
            }
            _ => {}
        }
        Ok(TokenizerOptions { saved: self.saved, recipe })
    }

    /// The tokenizer without an engine, for a command that scans nothing.
    pub fn model(self, runtime: &Runtime) -> Result<Model> {
        match self.saved {
            Some(saved) => runtime.install(|| Model::load(&saved)),
            None => {
                let settings = self.recipe.into().settings(runtime)?;
                runtime.install(|| Model::new(&settings))
            }
        }
    }

    pub fn start(self, runtime: &Runtime) -> Result<Tokenizer> {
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
