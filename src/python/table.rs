//! Tables as NumPy arrays, which take over the columns without a copy.

use std::sync::Mutex;

use numpy::PyArray1;
use pyo3::prelude::*;

use super::detached;
use super::encoding::Encoding;
use crate::error::Error;
use crate::genome::Place;
use crate::table::{self, Column, Table, TokenColumns, Values};
use crate::tensor::ProcessBound;
use crate::token::TokensOf;

/// A name, an array, any list of texts, and whether a row may have no value. For a column of text, the
/// array has each row's place in the list.
type PyColumn<'py> = (&'static str, Bound<'py, PyAny>, Option<Vec<String>>, bool);

/// The columns, and the warnings.
pub type PyTable<'py> = (Vec<PyColumn<'py>>, Vec<String>);

pub fn to_python(py: Python, table: Table) -> PyTable {
    let convert = |Column { name, values, optional }| {
        let (array, texts) = match values {
            Values::Integers(integers) => (PyArray1::from_vec(py, integers).into_any(), None),
            Values::Floats(floats) => (PyArray1::from_vec(py, floats).into_any(), None),
            Values::Labels(labels) => {
                let (codes, texts) = labels.into_sorted();
                (PyArray1::from_vec(py, codes).into_any(), Some(texts))
            }
        };
        (name, array, texts, optional)
    };
    (table.columns.into_iter().map(convert).collect(), table.warnings)
}

/// The tokens of some sequences as one table, under these names.
#[pyfunction]
pub fn table_of<'py>(
    py: Python<'py>,
    encodings: Vec<Bound<'py, Encoding>>,
    names: Vec<String>,
) -> PyResult<PyTable<'py>> {
    Ok(to_python(py, token_table(py, &encodings, &names)?))
}

pub fn token_table(py: Python, encodings: &[Bound<Encoding>], names: &[String]) -> PyResult<Table> {
    let encodings = Vec::from_iter(encodings.iter().map(|encoding| &encoding.get().0));
    detached(py, || {
        let mut columns = TokenColumns::default();
        columns.reserve(encodings.iter().map(|encoding| encoding.ids().len()).sum())?;
        for (encoding, name) in encodings.iter().zip(names) {
            let part = encoding.part();
            let named = TokensOf { place: Place { name, ..part.place }, ..part };
            columns.add(named, encoding.vocabulary())?;
        }
        Ok(columns.into_table())
    })
}

#[pyclass(frozen, module = "motiftok._native")]
pub struct TablePieces(ProcessBound<Mutex<table::TablePieces>>);

impl TablePieces {
    pub fn new(pieces: table::TablePieces) -> Self {
        Self(ProcessBound::new(Mutex::new(pieces)))
    }
}

#[pymethods]
impl TablePieces {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<PyTable<'py>>> {
        // A forked process lacks the thread that makes the pieces, and would wait for ever.
        let fault = "a table's pieces can be read only in the process that began the job";
        let pieces = self.0.get().ok_or_else(|| Error::setting(fault))?;
        let piece = detached(py, || crate::threads::lock(pieces).next().transpose())?;
        Ok(piece.map(|piece| to_python(py, piece)))
    }
}
