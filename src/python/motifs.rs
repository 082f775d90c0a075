//! Matrices to Python, and from it.

use std::path::PathBuf;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::keywords::Keywords;
use crate::job::MotifRecipe;
use crate::motif::Matrix;

/// An accession, a name, an array with four columns, and whether the matrix is for one strand. Without
/// an accession, the array may hold probabilities.
pub type PyMatrix<'py> = (Option<String>, String, PyReadonlyArray2<'py, f64>, bool);

pub fn matrices(given: Vec<PyMatrix>) -> Vec<Matrix> {
    let convert = |(accession, name, array, one_strand): PyMatrix| {
        let values = Vec::from_iter(array.as_array().iter().copied());
        let (rows, _) = values.as_chunks();
        let mut matrix = match accession {
            Some(accession) => Matrix::of_counts(accession, name, rows.into()),
            None => Matrix::new(&name, rows),
        };
        matrix.hints.one_strand = one_strand;
        matrix
    };
    given.into_iter().map(convert).collect()
}

type NamedCounts<'py> = (String, String, Bound<'py, PyArray2<f64>>, bool);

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
    let convert = |Matrix { accession, name, columns, hints }| {
        let counts =
            PyArray1::from_slice(py, columns.as_flattened()).reshape([columns.len(), 4])?;
        Ok((accession, name, counts, hints.one_strand))
    };
    matrices.into_iter().map(convert).collect()
}
