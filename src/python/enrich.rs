//! `Tokenizer.enrich`

use std::path::PathBuf;

use pyo3::prelude::*;
use serde::Deserialize;

use super::detached;
use super::keywords::Keywords;
use super::table::{PyTable, to_python};
use super::tokenizer::Tokenizer;
use crate::enrich::Destinations;
use crate::interrupt::watching;
use crate::{Controls, Output, Source};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    output: Option<PathBuf>,
    plot: Option<PathBuf>,
    top: Option<usize>,
}

/// The table, and the shares of G and C in the sequences and in the controls.
#[pyfunction]
pub fn enrich<'py>(
    py: Python<'py>,
    tokenizer: &Tokenizer,
    keywords: &str,
) -> PyResult<(PyTable<'py>, f64, f64)> {
    let keywords = Keywords::parse(keywords)?;
    let source: Source = keywords.options()?;
    let controls: Controls = keywords.options()?;
    let output: Output = keywords.options()?;
    let wanted: Wanted = keywords.options()?;
    let destinations = Destinations {
        plot: wanted.plot.map(|path| Output { path, format: None, ..output.clone() }),
        table: wanted.output.map(|_| output),
        top: wanted.top.unwrap_or(Destinations::TOP),
    };
    let tokenizer = &tokenizer.engine(py)?.tokenizer;
    let enrichment = detached(py, || watching(|| destinations.fill(tokenizer, source, &controls)))?;
    Ok((to_python(py, enrichment.table()), enrichment.gc(), enrichment.control_gc()))
}
