//! The effects of variants, as a file, a table or pieces of one.

use pyo3::prelude::*;

use super::detached;
use super::keywords::Keywords;
use super::table::{PyTable, TablePieces, to_python};
use super::tokenizer::Tokenizer;
use crate::interrupt::watching;
use crate::{EffectJob, Outcome, Output, Source, Variants};

fn job(py: Python, tokenizer: &Tokenizer, keywords: &Keywords) -> PyResult<EffectJob> {
    let genome: Source = keywords.options()?;
    let variants: Variants = keywords.options()?;
    Ok(tokenizer.engine(py)?.tokenizer.effects(genome, variants))
}

#[pyfunction]
pub fn write_effects(
    py: Python,
    tokenizer: &Tokenizer,
    keywords: &str,
) -> PyResult<(u64, u64, Vec<String>)> {
    let keywords = Keywords::parse(keywords)?;
    let output: Output = keywords.options()?;
    let job = job(py, tokenizer, &keywords)?;
    let Outcome { bases, rows, warnings } = detached(py, || watching(|| job.write(output)))?;
    Ok((bases, rows, warnings))
}

#[pyfunction]
pub fn effect_table<'py>(
    py: Python<'py>,
    tokenizer: &Tokenizer,
    keywords: &str,
) -> PyResult<PyTable<'py>> {
    let job = job(py, tokenizer, &Keywords::parse(keywords)?)?;
    Ok(to_python(py, detached(py, || watching(|| job.table()))?))
}

#[pyfunction]
pub fn effect_pieces(py: Python, tokenizer: &Tokenizer, keywords: &str) -> PyResult<TablePieces> {
    let job = job(py, tokenizer, &Keywords::parse(keywords)?)?;
    detached(py, || job.pieces()).map(TablePieces::new)
}
