//! The jobs that read and write files. Each takes its options as keywords, and most return the bases,
//! rows and warnings of an [`Outcome`].

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::prelude::*;
use serde::Deserialize;

use super::detached;
use super::keywords::Keywords;
use super::motifs::{PyMatrix, matrices};
use super::table::{PyTable, TablePieces, to_python};
use super::tokenizer::{Tokenizer, runtime};
use crate::interrupt::watching;
use crate::recipe::Recipe;
use crate::{
    BpeTraining, Conversion, Corpus, FileJob, Outcome, Output, Result, Source, Store, View,
};

type PyOutcome = (u64, u64, Vec<String>);

fn outcome(py: Python, work: impl FnOnce() -> Result<Outcome> + Send) -> PyResult<PyOutcome> {
    let Outcome { bases, rows, warnings } = detached(py, work)?;
    Ok((bases, rows, warnings))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    alignment: Option<PathBuf>,
}

fn file_job(
    py: Python,
    tokenizer: &Tokenizer,
    scan: bool,
    keywords: &Keywords,
) -> PyResult<FileJob> {
    let tokenizer = &tokenizer.engine(py)?.tokenizer;
    let source: Source = keywords.options()?;
    let job = if scan { tokenizer.scan_file(source) } else { tokenizer.tokenize_file(source) };
    let job = job.with_filter(keywords.options()?);
    Ok(match keywords.options::<Annotations>()?.alignment {
        Some(store) => job.with_alignment(store),
        None => job,
    })
}

#[pyfunction]
pub fn write_tokens(
    py: Python,
    tokenizer: &Tokenizer,
    scan: bool,
    keywords: &str,
) -> PyResult<PyOutcome> {
    let keywords = Keywords::parse(keywords)?;
    let output: Output = keywords.options()?;
    let job = file_job(py, tokenizer, scan, &keywords)?;
    outcome(py, || watching(|| job.write(output)))
}

#[pyfunction]
pub fn token_table<'py>(
    py: Python<'py>,
    tokenizer: &Tokenizer,
    scan: bool,
    keywords: &str,
) -> PyResult<PyTable<'py>> {
    let job = file_job(py, tokenizer, scan, &Keywords::parse(keywords)?)?;
    Ok(to_python(py, detached(py, || watching(|| job.table()))?))
}

#[pyfunction]
pub fn token_pieces(
    py: Python,
    tokenizer: &Tokenizer,
    scan: bool,
    keywords: &str,
) -> PyResult<TablePieces> {
    let job = file_job(py, tokenizer, scan, &Keywords::parse(keywords)?)?;
    detached(py, || job.pieces()).map(TablePieces::new)
}

/// The starts of the rows, each cell's column, each cell's value, and the tables of rows and columns.
type PyHitMatrix<'py> = (
    Bound<'py, PyArray1<u64>>,
    Bound<'py, PyArray1<u32>>,
    Bound<'py, PyArray1<f64>>,
    PyTable<'py>,
    PyTable<'py>,
);

#[pyfunction]
pub fn hit_matrix<'py>(
    py: Python<'py>,
    tokenizer: &Tokenizer,
    keywords: &str,
) -> PyResult<PyHitMatrix<'py>> {
    let keywords = Keywords::parse(keywords)?;
    let Output { by, value, .. } = keywords.options()?;
    let job = file_job(py, tokenizer, true, &keywords)?;
    let work = || job.matrix(by.unwrap_or_default(), value.unwrap_or_default());
    let matrix = detached(py, || watching(work))?;
    Ok((
        PyArray1::from_vec(py, matrix.row_starts),
        PyArray1::from_vec(py, matrix.column_indices),
        PyArray1::from_vec(py, matrix.values),
        to_python(py, matrix.rows),
        to_python(py, matrix.columns),
    ))
}

#[pyfunction]
pub fn plot(py: Python, tokenizer: &Tokenizer, keywords: &str) -> PyResult<()> {
    let keywords = Keywords::parse(keywords)?;
    let view: View = keywords.options()?;
    let output: Output = keywords.options()?;
    let engine = tokenizer.engine(py)?;
    detached(py, || engine.tokenizer.plot(view, output))
}

#[pyfunction]
pub fn make_corpus(py: Python, tokenizer: &Tokenizer, keywords: &str) -> PyResult<PyOutcome> {
    let corpus: Corpus = Keywords::parse(keywords)?.options()?;
    let engine = tokenizer.engine(py)?;
    outcome(py, || corpus.make(&engine.tokenizer))
}

#[pyfunction]
pub fn fit_and_make_corpus(
    py: Python,
    given: Vec<PyMatrix>,
    device: &str,
    threads: Option<i64>,
    keywords: &str,
) -> PyResult<PyOutcome> {
    let keywords = Keywords::parse(keywords)?;
    let corpus: Corpus = keywords.options()?;
    let recipe: Recipe = keywords.options()?;
    let runtime = runtime(device, threads)?;
    let given = matrices(given);
    outcome(py, || {
        corpus.check()?;
        let (mut settings, fitting) = recipe.for_corpus(&corpus, keywords.options()?, &runtime)?;
        settings.matrices.extend(given);
        corpus.fit_and_make(&settings, &fitting, &runtime)
    })
}

#[pyfunction]
pub fn convert_alignment(py: Python, threads: Option<i64>, keywords: &str) -> PyResult<PyOutcome> {
    let keywords = Keywords::parse(keywords)?;
    let conversion: Conversion = keywords.options()?;
    let output: Output = keywords.options()?;
    outcome(py, || conversion.write(output, &runtime("cpu", threads)?))
}

#[pyfunction]
pub fn train_bpe(py: Python, threads: Option<i64>, keywords: &str) -> PyResult<PyOutcome> {
    let keywords = Keywords::parse(keywords)?;
    let training: BpeTraining = keywords.options()?;
    let source: Source = keywords.options()?;
    let output: Output = keywords.options()?;
    outcome(py, || training.write(source, output, &runtime("cpu", threads)?))
}

#[pyfunction]
pub fn merge(py: Python, shards: Vec<PathBuf>, keywords: &str) -> PyResult<PyOutcome> {
    let output: Output = Keywords::parse(keywords)?.options()?;
    outcome(py, || Store::merge(&shards, output))
}
