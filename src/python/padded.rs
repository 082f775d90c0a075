//! Padded tensors to and from Python.

use std::mem::take;

use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use super::detached;
use crate::error::{Result, refuse};
use crate::memory;
use crate::tensor::{Field, Padded, Padding, TokenRows};
use crate::token::{Masking, Mode, Model, Predict};

#[derive(FromPyObject)]
pub struct MaskingFields {
    tile: Option<u32>,
    probability: f64,
    keep: f64,
    randomize: f64,
    seed: u64,
    predict: String,
}

impl MaskingFields {
    fn masking(self) -> Result<Masking> {
        let Self { tile, probability, keep, randomize, seed, predict } = self;
        let predict = match &*predict {
            "tokens" => Predict::Tokens,
            "bases" => Predict::Bases,
            _ => {
                let why = format!(r#"predict= is "tokens" or "bases", not {predict:?}"#);
                return refuse(why);
            }
        };
        if tile == Some(0) {
            return refuse("masking needs a tile of at least one base");
        }
        Ok(Masking { tile: tile.unwrap_or(0), probability, keep, randomize, seed, predict })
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
    pad_to_multiple_of: Option<usize>,
    /// A byte for each base, which is not zero if it is hidden.
    hidden: Option<Vec<PyBackedBytes>>,
    details: bool,
    repeat_weight: Option<f32>,
    /// Whether `repeat_weight` is the chance that a label is kept.
    drops_labels: bool,
    /// Without this, the host makes no spans. A GPU makes them all the same.
    pub spans: bool,
}

impl Request {
    /// The padding of a model's own tokens.
    pub fn padding(self, model: &Model) -> Result<Padding> {
        let base_ids = self.details && model.choices.mode == Mode::Overlap;
        Ok(Padding { base_ids, ..self.padding_of_ids(model.vocabulary.tokens.len())? })
    }

    fn padding_of_ids(self, vocabulary: usize) -> Result<Padding> {
        let rule = self
            .masking
            .map(|fields| fields.masking()?.rule(self.epoch, vocabulary))
            .transpose()?;
        let rule = match self.repeat_weight.filter(|_| self.drops_labels) {
            Some(weight) => rule.map(|rule| rule.dropping_labels(weight)),
            None => rule,
        };
        let booleans = |row: &PyBackedBytes| row.iter().map(|&byte| byte != 0).collect();
        Ok(Padding {
            max_length: self.max_length,
            truncate: self.truncation,
            full: self.pad_to_max_length,
            multiple: self.pad_to_multiple_of,
            specials: self.special_tokens,
            masking: rule.map(|rule| (rule, self.indices)),
            hidden: self.hidden.map(|rows| rows.iter().map(booleans).collect()),
            details: self.details,
            base_ids: false,
            repeat_weight: self.repeat_weight,
        })
    }
}

pub fn field_name(field: Field) -> &'static str {
    match field {
        Field::InputIds => "input_ids",
        Field::AttentionMask => "attention_mask",
        Field::Labels => "labels",
        Field::Spans => "spans",
        Field::Strands => "strands",
        Field::Scores => "scores",
        Field::BaseIds => "base_ids",
        Field::LossWeight => "loss_weight",
    }
}

/// A NumPy array of these sizes, with no copy.
pub fn array<T: Element>(py: Python, values: Vec<T>, sizes: Vec<usize>) -> PyResult<Bound<PyAny>> {
    Ok(PyArray1::from_vec(py, values).reshape(sizes)?.into_any())
}

pub fn arrays(py: Python, mut padded: Padded) -> PyResult<Bound<PyDict>> {
    let tensors = PyDict::new(py);
    for field in padded.shape.fields() {
        let sizes = padded.shape.sizes(field);
        let tensor = match field {
            Field::InputIds => array(py, take(&mut padded.input_ids), sizes),
            Field::AttentionMask => array(py, take(&mut padded.attention_mask), sizes),
            Field::Labels => array(py, take(&mut padded.labels), sizes),
            Field::Spans => array(py, take(&mut padded.spans), sizes),
            Field::Strands => array(py, take(&mut padded.strands), sizes),
            Field::Scores => array(py, take(&mut padded.scores), sizes),
            Field::BaseIds => array(py, take(&mut padded.base_ids), sizes),
            Field::LossWeight => array(py, take(&mut padded.loss_weight), sizes),
        };
        tensors.set_item(field_name(field), tensor?)?;
    }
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
    let with_spans = request.spans;
    let padding = request.padding_of_ids(vocabulary)?;
    arrays(py, detached(py, || rows.pad_with(&padding, with_spans))?)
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
    Ok(PyArray1::from_vec(py, masking.masking()?.chosen(epoch, index, bases.into())?))
}
