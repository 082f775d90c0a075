//! Columns as an Arrow C stream, which is how polars, pyarrow and DuckDB take a table.

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator};
use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::encoding::Encoding;
use super::table::token_table;
use crate::table::{Column, Labels, Values};

/// A `Column` of `_table.py`.
#[derive(FromPyObject)]
pub enum PyValues<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Floats(PyReadonlyArray1<'py, f64>),
    Labels(PyReadonlyArray1<'py, i32>, Vec<String>),
    OptionalIntegers { values: PyReadonlyArray1<'py, i64> },
}

/// The stream holds copies, so that it does not depend on Python's arrays.
#[pyfunction]
pub fn arrow_stream<'py>(
    py: Python<'py>,
    columns: Vec<(String, PyValues<'py>)>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let copy = |(name, values)| {
        let optional = !matches!(values, PyValues::Integers(_));
        let values = match values {
            PyValues::Integers(values) | PyValues::OptionalIntegers { values } => {
                Values::Integers(values.to_vec()?)
            }
            PyValues::Floats(floats) => Values::Floats(floats.to_vec()?),
            PyValues::Labels(codes, texts) => {
                Values::Labels(Labels::from_codes(codes.to_vec()?, texts))
            }
        };
        Ok((name, values.into_arrow(optional)?))
    };
    stream(py, columns.into_iter().map(copy))
}

/// The token table of an encoding, less its first column. The stream takes over the new columns
/// without a copy.
#[pyfunction]
pub fn arrow_stream_of(encoding: Bound<Encoding>) -> PyResult<Bound<PyCapsule>> {
    let py = encoding.py();
    let table = token_table(py, &[encoding], &[String::new()])?;
    let convert =
        |Column { name, values, optional }| Ok((name.into(), values.into_arrow(optional)?));
    stream(py, table.columns.into_iter().skip(1).map(convert))
}

fn stream(
    py: Python,
    arrays: impl Iterator<Item = PyResult<(String, ArrayRef)>>,
) -> PyResult<Bound<PyCapsule>> {
    let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
    // Every column may have nulls, so that the pieces of a table have one schema.
    let nullable = arrays.into_iter().map(|(name, array)| (name, array, true));
    let batch = RecordBatch::try_from_iter_with_nullable(nullable)
        .map_err(|error| PyValueError::new_err(error.to_string()))?;
    let schema = batch.schema();
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}
