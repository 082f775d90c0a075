//! A call's keywords, which fill the library's structs of options.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use pythonize::{PythonizeError, depythonize};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, refuse};
use crate::message::{Choice, Named, Setting, Switch};

/// Whether the process is a command that is written in Python, whose users type flags.
static SPELLS_FLAGS: AtomicBool = AtomicBool::new(false);

#[pyfunction]
pub fn spell_as_flags(as_flags: bool) {
    SPELLS_FLAGS.store(as_flags, Ordering::Relaxed);
}

#[pyfunction]
pub fn spells_flags() -> bool {
    SPELLS_FLAGS.load(Ordering::Relaxed)
}

/// How Python spells a setting.
pub fn keyword(setting: Setting) -> String {
    match setting {
        _ if spells_flags() => crate::cli::flag(setting),
        Named(name) => format!("{name}="),
        Switch(name) => format!("{name}=True"),
        Choice(name, value) if value.parse::<f64>().is_ok() => format!("{name}={value}"),
        Choice(name, value) => format!("{name}=\"{value}\""),
    }
}

/// The Python side has already refused any keyword that the call does not have.
#[derive(FromPyObject)]
pub struct Keywords<'py>(Bound<'py, PyDict>);

impl Keywords<'_> {
    /// The options that these keywords give. Keywords that are no field of theirs are passed over.
    pub fn options<Options: DeserializeOwned>(&self) -> PyResult<Options> {
        let error = match read(&self.0) {
            Ok(options) => return Ok(options),
            Err(error) => error,
        };
        // serde does not say which keyword it was, so each is read alone.
        for (name, value) in &self.0 {
            if let Err(error) = read::<Options>(&[(&name, value)].into_py_dict(self.0.py())?) {
                refuse(format!("{name}: {}", in_words(&error)))?;
            }
        }
        Err(Error::setting(in_words(&error)).into())
    }
}

/// A flattened struct gets each value with its Python type. Otherwise anything, even the text
/// "False", would pass for a boolean.
fn read<Options: DeserializeOwned>(keywords: &Bound<PyDict>) -> Result<Options, PythonizeError> {
    #[derive(Deserialize)]
    struct Flattened<Options> {
        #[serde(flatten)]
        options: Options,
    }
    depythonize(keywords).map(|Flattened { options }| options)
}

/// serde says which Rust type it expected, which means nothing to a caller in Python.
fn in_words(error: &PythonizeError) -> String {
    let message = error.to_string();
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message };
    let expected = match expected {
        "a nonzero u64" | "a nonzero usize" => "a whole number of at least 1",
        "u64" | "usize" => "a whole number from 0 to 2^64 - 1",
        "u32" => "a whole number from 0 to 2^32 - 1",
        "f64" => "a number",
        // An integer of more than 64 bits is refused before its field is known.
        "any value" => "a number of at most 64 bits",
        "struct Shard" | "struct Shard with 2 elements" => "(I, N) or \"I/N\"",
        other => other,
    };
    format!("{found}, expected {expected}")
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always encodes")
}
