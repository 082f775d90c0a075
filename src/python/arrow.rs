//! Columns as an Arrow C stream, which is how polars, pyarrow and DuckDB take a table.

use std::sync::Arc;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch,
    RecordBatchIterator, StringArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::encoding::Encoding;
use super::table::token_table;
use crate::table::{Column, Labels, Values};

#[derive(FromPyObject)]
pub enum PyValues<'py> {
    Integers(PyReadonlyArray1<'py, i64>),
    Floats(PyReadonlyArray1<'py, f64>),
    Labels(PyReadonlyArray1<'py, i32>, Vec<String>),
    /// With the value that stands for none.
    OptionalIntegers(PyReadonlyArray1<'py, i64>, i64),
}

/// The stream holds copies, so that it does not depend on Python's arrays.
#[pyfunction]
pub fn arrow_stream<'py>(
    py: Python<'py>,
    columns: Vec<(String, PyValues<'py>)>,
) -> PyResult<Bound<'py, PyCapsule>> {
    let convert = |(name, values)| {
        let array = match values {
            PyValues::Integers(integers) => integer_array(integers.as_slice()?.to_vec()),
            PyValues::Floats(floats) => float_array(floats.as_slice()?.to_vec()),
            PyValues::Labels(codes, texts) => label_array(codes.as_slice()?.to_vec(), texts)?,
            PyValues::OptionalIntegers(integers, missing) => {
                let integers = integers.as_slice()?.to_vec();
                let nulls = nulls(&integers, |integer| integer == missing);
                Arc::new(Int64Array::new(integers.into(), nulls))
            }
        };
        Ok((name, array))
    };
    stream(py, columns.into_iter().map(convert).collect::<PyResult<_>>()?)
}

/// The token table of an encoding, less its first column. The stream takes over the new columns
/// without a copy.
#[pyfunction]
pub fn arrow_stream_of(encoding: Bound<Encoding>) -> PyResult<Bound<PyCapsule>> {
    let py = encoding.py();
    let table = token_table(py, &[encoding], &[String::new()])?;
    let convert = |Column { name, values, .. }| {
        let array = match values {
            Values::Integers(integers) => integer_array(integers),
            Values::Floats(floats) => float_array(floats),
            Values::Labels(labels) => {
                let (codes, texts) = labels.into_sorted();
                label_array(codes, texts)?
            }
        };
        Ok((name.into(), array))
    };
    stream(py, table.columns.into_iter().skip(1).map(convert).collect::<PyResult<_>>()?)
}

fn stream(py: Python, arrays: Vec<(String, ArrayRef)>) -> PyResult<Bound<PyCapsule>> {
    // Every column may have nulls, so that the pieces of a table have one schema.
    let nullable = arrays.into_iter().map(|(name, array)| (name, array, true));
    let batch = RecordBatch::try_from_iter_with_nullable(nullable).map_err(value_error)?;
    let schema = batch.schema();
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

fn integer_array(integers: Vec<i64>) -> ArrayRef {
    Arc::new(Int64Array::from(integers))
}

fn float_array(floats: Vec<f64>) -> ArrayRef {
    let nulls = nulls(&floats, f64::is_nan);
    Arc::new(Float64Array::new(floats.into(), nulls))
}

fn label_array(codes: Vec<i32>, texts: Vec<String>) -> PyResult<ArrayRef> {
    let nulls = nulls(&codes, |code| code == Labels::MISSING);
    let codes = Int32Array::new(codes.into(), nulls);
    let texts = Arc::new(StringArray::from(texts));
    Ok(Arc::new(DictionaryArray::try_new(codes, texts).map_err(value_error)?))
}

/// Which rows have a value, unless all have.
fn nulls<T: Copy>(values: &[T], is_missing: impl Fn(T) -> bool) -> Option<NullBuffer> {
    // A search that never stops early can use vectors, so it is much quicker than making the bits.
    let any_missing = values.iter().fold(false, |found, &value| found | is_missing(value));
    let has_value = |row: usize| !is_missing(values[row]);
    any_missing.then(|| NullBuffer::new(BooleanBuffer::collect_bool(values.len(), has_value)))
}

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}
