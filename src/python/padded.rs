//! Padded tensors to and from Python.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::detached;
use crate::error::Result;
use crate::memory;
use crate::tensor::{Field, Padded, Padding, TokenRows};
use crate::token::Masking;

#[derive(FromPyObject)]
pub struct MaskingFields {
    tile: u32,
    probability: f64,
    keep: f64,
    randomize: f64,
    seed: u64,
}

impl From<MaskingFields> for Masking {
    fn from(MaskingFields { tile, probability, keep, randomize, seed }: MaskingFields) -> Self {
        Self { tile, probability, keep, randomize, seed }
    }
}

/// How to pad and mask. It mirrors `_Request` in python/motiftok/_tokenizer.py.
#[derive(FromPyObject)]
pub struct Request {
    max_length: Option<usize>,
    truncation: bool,
    pad_to_max_length: bool,
    special_tokens: bool,
    masking: Option<MaskingFields>,
    epoch: u64,
    indices: Vec<u64>,
}

impl Request {
    pub fn padding(self, vocabulary: usize) -> Result<Padding> {
        let rule = self
            .masking
            .map(|masking| Masking::from(masking).rule(self.epoch, vocabulary))
            .transpose()?;
        let masking = rule.map(|rule| (rule, self.indices));
        Ok(Padding {
            max_length: self.max_length,
            truncate: self.truncation,
            full: self.pad_to_max_length,
            specials: self.special_tokens,
            masking,
        })
    }
}

pub fn field_name(field: Field) -> &'static str {
    match field {
        Field::InputIds => "input_ids",
        Field::AttentionMask => "attention_mask",
        Field::Labels => "labels",
        Field::Spans => "spans",
    }
}

pub fn arrays(py: Python, padded: Padded) -> PyResult<Bound<PyDict>> {
    let Padded { rows, width, input_ids, attention_mask, spans, labels } = padded;
    let tensors = PyDict::new(py);
    for (name, values) in [
        ("input_ids", Some(input_ids)),
        ("attention_mask", Some(attention_mask)),
        ("labels", labels),
    ] {
        if let Some(values) = values {
            tensors.set_item(name, PyArray1::from_vec(py, values).reshape([rows, width])?)?;
        }
    }
    tensors.set_item("spans", PyArray1::from_vec(py, spans).reshape([rows, width, 2])?)?;
    Ok(tensors)
}

/// Pads tokens that exist already. Each is an id, a start and an end.
#[pyfunction]
pub fn pad<'py>(
    py: Python<'py>,
    tokens: Vec<PyReadonlyArray2<'py, u32>>,
    vocabulary: usize,
    request: Request,
) -> PyResult<Bound<'py, PyDict>> {
    let count: usize = tokens.iter().map(|row| row.shape()[0]).sum();
    // The vector of tokens doubles as it grows.
    memory::check_room(2 * count * size_of::<u64>())?;
    let mut rows = TokenRows::default();
    for row in &tokens {
        rows.begin_row();
        for &[id, start, end] in row.as_slice()?.as_chunks().0 {
            rows.push(id, start.into(), end.into())?;
        }
    }
    arrays(py, detached(py, || rows.pad(&request.padding(vocabulary)?))?)
}

/// For each base of one sequence, whether masking chooses it.
#[pyfunction]
pub fn chosen(
    py: Python,
    masking: MaskingFields,
    bases: u32,
    epoch: u64,
    index: u64,
) -> PyResult<Bound<PyArray1<bool>>> {
    memory::check_room(bases as usize)?;
    Ok(PyArray1::from_vec(py, Masking::from(masking).chosen(epoch, index, bases.into())?))
}
