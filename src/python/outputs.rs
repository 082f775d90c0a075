//! Tables and pictures whose bytes are made in Python. They follow the rules of every other output.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::detached;
use crate::error::Result;
use crate::output::{Format, Output};
use crate::spelling::spelling;

/// Gives the format of a picture or of a table of text. It refuses a name that misleads, and a path at
/// which something is in the way.
#[pyfunction]
pub fn check_output(
    path: PathBuf,
    is_picture: bool,
    inputs: Vec<PathBuf>,
    force: bool,
) -> Result<String> {
    let formats = if is_picture { Format::OF_PICTURES } else { &[Format::Tsv] };
    Ok(spelling(&Output { force, ..path.into() }.choose(formats, &inputs)?))
}

#[pyfunction]
pub fn write_output(py: Python, path: PathBuf, content: &[u8], force: bool) -> PyResult<()> {
    detached(py, || Output { force, ..path.into() }.write_whole(content))
}
