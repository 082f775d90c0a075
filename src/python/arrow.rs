//! Columns as an Arrow C stream, which is how polars, pyarrow and DuckDB take a table.

use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    RecordBatchIterator, StringArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::table::Labels;

#[derive(FromPyObject)]
pub enum PyValues<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Floats(PyReadonlyArray1<'py, f64>),
    Labels(PyReadonlyArray1<'py, i32>, Vec<String>),
}

#[pyfunction]
pub fn arrow_stream<'py>(
    py: Python<'py>,
    columns: Vec<(String, PyValues<'py>)>,
) -> PyResult<Bound<'py, PyCapsule>> {
    // Every column may have nulls, so that the pieces of a table have one schema.
    let convert = |(name, values)| Ok((name, to_arrow(values)?, true));
    let arrays: Vec<_> = columns.into_iter().map(convert).collect::<PyResult<_>>()?;
    let batch = RecordBatch::try_from_iter_with_nullable(arrays).map_err(value_error)?;
    let schema = batch.schema();
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

fn to_arrow(values: PyValues) -> PyResult<ArrayRef> {
    Ok(match values {
        PyValues::Integers(integers) => Arc::new(Int64Array::from(integers.as_slice()?.to_vec())),
        PyValues::Floats(floats) => {
            let (floats, nulls) = with_nulls(&floats, |float| !float.is_nan())?;
            Arc::new(Float64Array::new(floats.into(), nulls))
        }
        PyValues::Labels(codes, texts) => {
            let (codes, nulls) = with_nulls(&codes, |code| code != Labels::MISSING)?;
            let codes = Int32Array::new(codes.into(), nulls);
            let texts = Arc::new(StringArray::from(texts));
            Arc::new(DictionaryArray::try_new(codes, texts).map_err(value_error)?)
        }
    })
}

/// A copy of the array, and which of its rows have a value, unless all have.
fn with_nulls<T: Element + Copy>(
    array: &PyReadonlyArray1<T>,
    is_value: impl Fn(T) -> bool,
) -> PyResult<(Vec<T>, Option<NullBuffer>)> {
    let values = array.as_slice()?;
    let valid = BooleanBuffer::collect_bool(values.len(), |row| is_value(values[row]));
    let nulls = Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0);
    Ok((values.to_vec(), nulls))
}

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}
