//! Matrices to Python, and from it.

use std::path::PathBuf;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::keywords::Keywords;
use crate::job::MotifRecipe;
use crate::motif::Matrix;

/// An accession, a name, and an array with four columns. Without an accession, the array may hold
/// probabilities.
pub type PyMatrix<'py> = (Option<String>, String, PyReadonlyArray2<'py, f64>);

pub fn matrices(given: Vec<PyMatrix>) -> Vec<Matrix> {
    let convert = |(accession, name, array): PyMatrix| {
        let values = Vec::from_iter(array.as_array().iter().copied());
        let (rows, _) = values.as_chunks();
        match accession {
            Some(accession) => Matrix::of_counts(accession, name, rows.into()),
            None => Matrix::new(&name, rows),
        }
    };
    given.into_iter().map(convert).collect()
}

type NamedCounts<'py> = (String, String, Bound<'py, PyArray2<f64>>);

/// Without a path, the built-in matrices.
#[pyfunction]
pub fn read_motifs<'py>(
    py: Python<'py>,
    path: Option<PathBuf>,
    keywords: Keywords,
) -> PyResult<Vec<NamedCounts<'py>>> {
    let rows = keywords.options::<MotifRecipe>()?.matrix_rows;
    let matrices = match path {
        Some(path) => Matrix::read(path, rows)?,
        None => Matrix::built_in(),
    };
    let convert = |Matrix { accession, name, columns, .. }| {
        let counts =
            PyArray1::from_slice(py, columns.as_flattened()).reshape([columns.len(), 4])?;
        Ok((accession, name, counts))
    };
    matrices.into_iter().map(convert).collect()
}
