//! The jobs that read and write files. Each takes its options as keywords.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde::Deserialize;

use super::detached;
use super::keywords::Keywords;
use super::motifs::{PyMatrix, matrices};
use super::table::{TablePieces, to_python};
use super::tokenizer::{Tokenizer, runtime};
use crate::error::refuse;
use crate::interrupt::watching;
use crate::job::{
    ConvertAlignment, Delivery, Done, Effects, Enrich, MakeCorpus, Recipe, RowJob, Scan, Tokenize,
};
use crate::{BpeTraining, Outcome, Output, Result, Source, Store, View};

/// The bases, the rows and the warnings.
type PyOutcome = (u64, u64, Vec<String>);

fn outcome(py: Python, work: impl FnOnce() -> Result<Outcome> + Send) -> PyResult<PyOutcome> {
    let Outcome { bases, rows, warnings } = detached(py, work)?;
    Ok((bases, rows, warnings))
}

#[derive(Deserialize)]
struct Asked {
    output: Option<PathBuf>,
    pieces: Option<bool>,
}

fn run<J>(py: Python, tokenizer: &Tokenizer, keywords: Keywords) -> PyResult<Done>
where
    J: RowJob + Send + serde::de::DeserializeOwned,
{
    let job: J = keywords.options()?;
    let delivery = match keywords.options()? {
        Asked { output: Some(_), pieces: Some(true) } => {
            refuse("give an output or pieces=True, not both")?
        }
        Asked { output: Some(_), .. } => Delivery::Written,
        Asked { pieces: Some(true), .. } => Delivery::Pieces,
        _ => Delivery::Whole,
    };
    let tokenizer = &tokenizer.engine(py)?.tokenizer;
    detached(py, || watching(|| job.run(tokenizer, delivery)))
}

/// Runs the job that a command of this name runs.
#[pyfunction]
pub fn run_job(
    py: Python,
    name: &str,
    tokenizer: &Tokenizer,
    keywords: Keywords,
) -> PyResult<Py<PyAny>> {
    let run = match name {
        "tokenize" => run::<Tokenize>,
        "scan" => run::<Scan>,
        "effects" => run::<Effects>,
        "enrich" => run::<Enrich>,
        _ => refuse(format!("there is no job {name}"))?,
    };
    match run(py, tokenizer, keywords)? {
        Done::Written(Outcome { bases, rows, warnings }) => (bases, rows, warnings).into_py_any(py),
        Done::Table(table) => to_python(py, table).into_py_any(py),
        Done::Pieces(pieces) => TablePieces::new(pieces).into_py_any(py),
        Done::Matrix(matrix) => {
            let cells = (
                PyArray1::from_vec(py, matrix.row_starts),
                PyArray1::from_vec(py, matrix.column_indices),
                PyArray1::from_vec(py, matrix.values),
            );
            (cells, to_python(py, matrix.rows), to_python(py, matrix.columns)).into_py_any(py)
        }
        Done::Enrichment(found) => {
            (to_python(py, found.table()), found.gc(), found.control_gc()).into_py_any(py)
        }
    }
}

#[pyfunction]
pub fn plot(py: Python, tokenizer: &Tokenizer, keywords: Keywords) -> PyResult<Vec<String>> {
    let view: View = keywords.options()?;
    let output: Output = keywords.options()?;
    let engine = tokenizer.engine(py)?;
    detached(py, || engine.tokenizer.plot_with_warnings(&view, &output))
}

#[pyfunction]
pub fn make_corpus(py: Python, tokenizer: &Tokenizer, keywords: Keywords) -> PyResult<PyOutcome> {
    let job: MakeCorpus = keywords.options()?;
    let engine = tokenizer.engine(py)?;
    outcome(py, || job.corpus.make(&engine.tokenizer))
}

#[pyfunction]
pub fn fit_and_make_corpus(
    py: Python,
    given: Vec<PyMatrix>,
    device: &str,
    threads: Option<i64>,
    keywords: Keywords,
) -> PyResult<PyOutcome> {
    let job: MakeCorpus = keywords.options()?;
    let recipe = Recipe { matrices: matrices(given), ..keywords.options()? };
    outcome(py, || job.run(recipe, &runtime(device, threads)?))
}

#[pyfunction]
pub fn convert_alignment(
    py: Python,
    threads: Option<i64>,
    keywords: Keywords,
) -> PyResult<PyOutcome> {
    let job: ConvertAlignment = keywords.options()?;
    outcome(py, || job.run(&runtime("cpu", threads)?))
}

#[pyfunction]
pub fn train_bpe(py: Python, threads: Option<i64>, keywords: Keywords) -> PyResult<PyOutcome> {
    let training: BpeTraining = keywords.options()?;
    let source: Source = keywords.options()?;
    let output: Output = keywords.options()?;
    outcome(py, || training.write(source, output, &runtime("cpu", threads)?))
}

#[pyfunction]
pub fn merge(py: Python, shards: Vec<PathBuf>, keywords: Keywords) -> PyResult<PyOutcome> {
    let output: Output = keywords.options()?;
    outcome(py, || Store::merge(&shards, output))
}
