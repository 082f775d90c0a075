//! Where a dataset's windows lie in one epoch.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::files::Span;
use crate::random::SplitMix64;

// Which draws of a window's random key decide what. Masking takes the others.
const SHIFT_DRAW: u64 = 3;
const STRAND_DRAW: u64 = 4;

/// How a window varies from one epoch to the next. It mirrors the class of this name in
/// python/motiftok/torch/_datasets.py.
#[derive(FromPyObject)]
pub struct Augmentation {
    shift: u64,
    #[pyo3(from_py_with = is_true)]
    reverse_complement: bool,
    seed: u64,
}

fn is_true(value: &Bound<PyAny>) -> PyResult<bool> {
    value.is_truthy()
}

/// The spans of the items with these indices, moved and turned as the epoch has them.
///
/// Each has a row of `spans`, with its window's record, start and end, and 1 on the minus strand. Its row of
/// `bounds` has the start and the end that it must stay within.
#[pyfunction]
pub fn place_windows(
    spans: PyReadonlyArray2<i64>,
    bounds: PyReadonlyArray2<i64>,
    indices: Vec<usize>,
    epoch: u64,
    augmentation: Augmentation,
) -> Vec<Span> {
    let spans = spans.as_array();
    let bounds = bounds.as_array();
    let epochs_key = SplitMix64::draw(augmentation.seed, epoch);
    let shift = i128::from(augmentation.shift);
    let place = |(row, index): (usize, usize)| {
        let [record, start, end, reverse] = [0, 1, 2, 3].map(|column| spans[[row, column]]);
        let [lowest, highest] = [0, 1].map(|column| bounds[[row, column]]);
        let key = SplitMix64::draw(epochs_key, index as u64);
        let drawn = i128::from(SplitMix64::draw(key, SHIFT_DRAW)) % (2 * shift + 1) - shift;
        let moved = drawn.clamp((lowest - start).into(), (highest - end).into()) as i64;
        // The top bit of a draw is set half of the time.
        let turned =
            augmentation.reverse_complement && SplitMix64::draw(key, STRAND_DRAW) >> 63 == 1;
        (record as usize, (start + moved) as u64, (end + moved) as u64, (reverse == 1) != turned)
    };
    indices.into_iter().enumerate().map(place).collect()
}
