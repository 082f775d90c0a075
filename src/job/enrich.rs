//! The motifs that are enriched, as a table and a plot.

use std::path::{Path, PathBuf};

use super::{Delivery, Done, RowJob, formats};
use crate::enrich::{ALPHAS, check_top};
use crate::error::refuse;
use crate::message::{Named, message};
use crate::token::Model;
use crate::{Controls, Format, Output, Result, Source, Tokenizer};

const TOP: usize = 10;

#[derive(clap::Args, serde::Deserialize)]
pub struct Enrich {
    #[command(flatten)]
    #[serde(flatten)]
    source: Source,
    #[command(flatten)]
    #[serde(flatten)]
    controls: Controls,
    #[command(flatten)]
    #[serde(flatten)]
    output: Output,
    /// [default: by the extension of -o, or else tsv]
    #[arg(long, value_parser = formats(Format::OF_ENRICHMENT))]
    format: Option<Format>,
    /// Also draw the best matrix of the most enriched clusters, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// How many clusters to draw [default: 10]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

impl RowJob for Enrich {
    fn model_to_run(given: Model) -> Result<Model> {
        Ok(given.loosened(ALPHAS[0])?.unwrap_or(given))
    }

    fn output(&self) -> Output {
        Output { format: self.format, ..self.output.clone() }
    }

    fn check(&self) -> Result<()> {
        self.check_outputs(Delivery::Written, &[])?;
        self.controls.choose(&self.source).map(drop)
    }

    fn seed(&mut self) -> Option<&mut u64> {
        Some(&mut self.controls.seed)
    }

    fn run(self, tokenizer: &Tokenizer, delivery: Delivery) -> Result<Done> {
        // Both outputs are checked before the scan, so that neither is written if the other is refused.
        self.check_outputs(delivery, &tokenizer.model().files)?;
        let enrichment = tokenizer.enrich(self.source.clone(), &self.controls)?;
        // The plot is first, since a reader such as `head` may end the command during the table.
        if let Some(plot) = self.plot() {
            enrichment.plot(self.top.unwrap_or(TOP), plot)?;
        }
        if delivery == Delivery::Written {
            enrichment.write(self.output())?;
        }
        Ok(Done::Enrichment(enrichment))
    }
}

impl Enrich {
    fn plot(&self) -> Option<Output> {
        Some(Output { force: self.output.force, ..self.plot.as_ref()?.into() })
    }

    fn check_outputs(&self, delivery: Delivery, tokenizer_files: &[PathBuf]) -> Result<()> {
        if self.top.is_some() && self.plot.is_none() {
            return refuse(message!("{} needs {}", Named("top"), Named("plot")));
        }
        check_top(self.top.unwrap_or(TOP))?;
        let inputs = [&self.controls.files(&self.source), tokenizer_files].concat();
        if delivery == Delivery::Written {
            if self.plot.as_deref().map(resolved) == Some(resolved(&self.output.path)) {
                return refuse(message!(
                    "{} and {} name the same file",
                    Named("plot"),
                    Named("output")
                ));
            }
            self.output().choose(Format::OF_ENRICHMENT, &inputs)?;
        }
        self.plot().iter().try_for_each(|plot| plot.choose(Format::OF_PICTURES, &inputs).map(drop))
    }
}

/// A path with its links followed, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let from = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(from).unwrap_or_else(|| path.clone())
}
