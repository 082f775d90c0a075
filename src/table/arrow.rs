//! Columns as Arrow arrays, which Parquet files and Python's data frames are made from.

use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::{Column, Labels, Values};
use crate::error::{Error, Result};

impl Values {
    /// The array takes over the values without a copy. Text becomes a dictionary.
    pub fn into_arrow(self, optional: bool) -> Result<ArrayRef> {
        Ok(match self {
            Self::Integers(integers) => {
                let nulls = nulls(&integers, |integer| optional && integer == Column::NO_INTEGER);
                Arc::new(Int64Array::new(integers.into(), nulls))
            }
            Self::Floats(floats) => {
                let nulls = nulls(&floats, |float| optional && float.is_nan());
                Arc::new(Float64Array::new(floats.into(), nulls))
            }
            Self::Labels(labels) => {
                let (codes, texts) = labels.into_sorted();
                let nulls = nulls(&codes, |code| code == Labels::MISSING);
                let codes = Int32Array::new(codes.into(), nulls);
                let array = DictionaryArray::try_new(codes, Arc::new(StringArray::from(texts)));
                Arc::new(array.map_err(|error| Error::Input(error.to_string().into()))?)
            }
        })
    }
}

/// Which rows have a value, unless all have.
fn nulls<T: Copy>(values: &[T], is_missing: impl Fn(T) -> bool) -> Option<NullBuffer> {
    // A search that never stops early can use vectors, so it is much quicker than making the bits.
    let any_missing = values.iter().fold(false, |found, &value| found | is_missing(value));
    let has_value = |row: usize| !is_missing(values[row]);
    any_missing.then(|| NullBuffer::new(BooleanBuffer::collect_bool(values.len(), has_value)))
}
