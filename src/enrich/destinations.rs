//! The files that one call of the command, or of Python, asks for.

use std::path::{Path, PathBuf};

use super::plot::check_top;
use super::{Controls, Enrichment};
use crate::error::{Result, refuse};
use crate::genome::Source;
use crate::message::{Named, message};
use crate::output::{Format, Output};
use crate::tokenizer::Tokenizer;

pub struct Destinations {
    pub table: Option<Output>,
    pub plot: Option<Output>,
    /// How many matrices to draw.
    pub top: usize,
}

impl Destinations {
    pub const TOP: usize = 10;

    /// Finds a missing input, or an output that would be refused, without reading or writing either.
    pub fn check(&self, source: &Source, controls: &Controls) -> Result<()> {
        self.check_outputs(&controls.files(source))?;
        controls.choose(source).map(drop)
    }

    /// Both outputs are checked before the scan, so that neither is written if the other is refused.
    pub fn fill(
        self,
        tokenizer: &Tokenizer,
        source: Source,
        controls: &Controls,
    ) -> Result<Enrichment> {
        self.check_outputs(&[&controls.files(&source)[..], &tokenizer.model().files].concat())?;
        let enrichment = tokenizer.enrich(source, controls)?;
        // The plot is first, since a reader such as `head` may end the command during the table.
        if let Some(plot) = self.plot {
            enrichment.plot(self.top, plot)?;
        }
        if let Some(table) = self.table {
            enrichment.write(table)?;
        }
        Ok(enrichment)
    }

    fn check_outputs(&self, inputs: &[PathBuf]) -> Result<()> {
        check_top(self.top)?;
        if let Some((table, plot)) = self.table.as_ref().zip(self.plot.as_ref())
            && resolved(&table.path) == resolved(&plot.path)
        {
            return refuse(message!(
                "{} and {} name the same file",
                Named("plot"),
                Named("output")
            ));
        }
        if let Some(table) = &self.table {
            table.choose(Format::OF_ENRICHMENT, inputs)?;
        }
        self.plot.iter().try_for_each(|plot| plot.choose(Format::OF_PICTURES, inputs).map(drop))
    }
}

/// A path with its links followed, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let from = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(from).unwrap_or_else(|| path.clone())
}
