//! The tokens of one sequence, as NumPy arrays that are made when they are asked for.

use numpy::{Element, PyArray1};
use pyo3::prelude::*;

use crate::token::{self, Strand, Token};

/// What `Encoding` in python/motiftok/_encoding.py takes its columns from.
#[pyclass(frozen, eq, module = "motiftok._native")]
#[derive(PartialEq)]
pub struct Encoding(pub token::Encoding);

impl Encoding {
    fn column<'py, T: Element>(
        &self,
        py: Python<'py>,
        value: impl Fn(Token) -> T,
    ) -> Bound<'py, PyArray1<T>> {
        PyArray1::from_iter(py, self.0.tokens().map(value))
    }
}

#[pymethods]
impl Encoding {
    #[getter]
    fn ids<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_iter(py, self.0.ids().iter().map(|&id| id.into()))
    }

    #[getter]
    fn starts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        self.column(py, |token| token.start as i64)
    }

    #[getter]
    fn ends<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        self.column(py, |token| token.end as i64)
    }

    /// 1 or -1 for a motif token, and 0 for the others.
    #[getter]
    fn strands<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i8>> {
        self.column(py, |token| {
            token.hit.map_or(0, |hit| if hit.strand == Strand::Forward { 1 } else { -1 })
        })
    }

    /// In bits, and NaN for a token that is no motif's.
    #[getter]
    fn scores<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.column(py, |token| token.hit.map_or(f64::NAN, |hit| f64::from(hit.score) / 100.0))
    }

    /// NaN for a token that is no motif's.
    #[getter]
    fn p_values<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.column(py, |token| token.hit.map_or(f64::NAN, |hit| hit.p_value))
    }

    #[getter]
    fn tokens(&self) -> Vec<&str> {
        self.0.tokens().map(|token| token.text).collect()
    }

    /// None for a token that is no motif's.
    #[getter]
    fn accessions(&self) -> Vec<Option<&str>> {
        self.0.tokens().map(|token| token.hit.map(|hit| hit.accession)).collect()
    }

    fn __len__(&self) -> usize {
        self.0.ids().len()
    }

    /// The first few tokens, without a list of them all.
    fn first_tokens(&self, count: usize) -> Vec<&str> {
        self.0.tokens().take(count).map(|token| token.text).collect()
    }
}
