//! Flags that several commands share.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::console::Console;
use crate::error::{Error, Result};
use crate::genome::{Files, ReadMeter, Sequences, Windows};
use crate::motif::Threshold;
use crate::run::{Device, EngineChoice, Pipeline, Runtime};
use crate::scan::cuda::Tuning;
use crate::token::{Fallback, Mode, Model, Settings};

#[derive(Args)]
pub struct InputOptions {
    /// FASTA files, plain, gzip or bgzip; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Make every N bases of a record a sequence of their own
    #[arg(long, value_name = "N")]
    pub window: Option<NonZeroU64>,
}

impl InputOptions {
    pub fn open(&self, runtime: &Runtime) -> Result<(Box<dyn Sequences>, ReadMeter)> {
        let files = Box::new(Files::open(&self.inputs, runtime.thread_count())?);
        let meter = files.meter();
        Ok((
            if let Some(size) = self.window { Box::new(Windows::new(files, size)) } else { files },
            meter,
        ))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FallbackKind {
    Nucleotide,
    Kmer,
}

#[derive(Args)]
#[command(next_help_heading = "Tokenizer")]
pub struct TokenizerOptions {
    /// Use a tokenizer that `build` saved, in place of the flags below
    #[arg(long, value_name = "DIR", conflicts_with = "SettingsOptions")]
    tokenizer: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsOptions,
}

#[derive(Args)]
struct SettingsOptions {
    /// A JASPAR file of count matrices; repeat for several [default: JASPAR CORE 2026, vertebrates]
    #[arg(long, value_name = "FILE")]
    motifs: Vec<PathBuf>,
    /// The largest p-value of a hit [default: 1e-4]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    alpha: Option<f64>,
    /// Four numbers for A,C,G,T, or `uniform` [default: 0.295,0.205,0.205,0.295]
    #[arg(long, value_name = "B")]
    background: Option<String>,
    /// How tokens cover a sequence [default: overlap]
    #[arg(long)]
    mode: Option<Mode>,
    /// The tokens for bases that no motif takes [default: kmer]
    #[arg(long)]
    fallback: Option<FallbackKind>,
    /// The length of the k-mers, from 1 to 10 [default: 6]
    #[arg(long)]
    k: Option<usize>,
}

impl SettingsOptions {
    fn settings(&self) -> Result<Settings> {
        let fallback = match (self.fallback.unwrap_or(FallbackKind::Kmer), self.k) {
            (FallbackKind::Kmer, k) => Fallback::Kmer(k.unwrap_or(Settings::K)),
            (FallbackKind::Nucleotide, None) => Fallback::Nucleotide,
            (_, Some(_)) => {
                return Err(Error::Setting("--k goes only with --fallback kmer".into()));
            }
        };
        Ok(Settings {
            motifs: self.motifs.clone(),
            threshold: Threshold::Alpha(self.alpha.unwrap_or(Settings::ALPHA)),
            background: self.background.as_deref().map(str::parse).transpose()?.unwrap_or_default(),
            mode: self.mode.unwrap_or_default(),
            fallback,
        })
    }
}

impl TokenizerOptions {
    pub fn model(&self, runtime: &Runtime) -> Result<Model> {
        runtime.install(|| match &self.tokenizer {
            Some(path) => Model::read(path),
            None => Model::new(&self.settings.settings()?),
        })
    }

    pub fn start(&self, runtime: &Runtime, console: &Console) -> Result<Pipeline> {
        let model = self.model(runtime)?;
        let mut warnings = model.warnings();
        let pipeline = runtime.start(Arc::new(model), &mut warnings)?;
        console.warn(&warnings);
        Ok(pipeline)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running (no token depends on these)")]
pub struct RunOptions {
    /// auto, cpu, cuda (all visible GPUs) or cuda:N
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
    /// Launch shapes for the CUDA engine, such as seed=10,block=512,tile=1984,shared=1
    #[arg(long, value_name = "LIST", hide_short_help = true)]
    cuda_tuning: Option<Tuning>,
}

impl RunOptions {
    pub fn runtime(&self) -> Runtime {
        let Self { device, threads, engine, chunk_size, cuda_tuning } = *self;
        Runtime { device, threads, engine, chunk_size, tuning: cuda_tuning.unwrap_or_default() }
    }
}
