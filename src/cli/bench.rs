//! `motiftok bench`

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::console::{print, print_json};
use super::options::Setup;
use crate::bench;
use crate::error::Result;
use crate::job::Recipe;

/// Check that the engines agree, and time each
#[derive(Args)]
#[command(after_help = "Example:
  motiftok bench chr20.fa --threads 1")]
pub struct BenchCommand {
    /// The sequences to time [default: a bundled slice of hg38]
    fasta: Option<PathBuf>,
    /// About how long an engine may run; a slow one reads only part of the input
    #[arg(long, value_name = "S", default_value = "4", value_parser = seconds)]
    seconds: Duration,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    setup: Setup<Recipe>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("not a number of seconds")
}

impl BenchCommand {
    pub fn run(self) -> Result<()> {
        let runtime = self.setup.runtime();
        let make_model = || self.setup.tokenizer.model(&runtime);
        let begin = |engine: &str| self.setup.console.note(&format!("timing {engine}"));
        let results = bench::run(make_model, &runtime, self.fasta.as_deref(), self.seconds, begin)?;
        if self.json { print_json(&results) } else { print(results) }
    }
}
