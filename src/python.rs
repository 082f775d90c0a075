//! The extension module `motiftok._native`: conversions and exceptions. python/motiftok has the interface.

mod alleles;
mod arrow;
mod cohort;
mod dlpack;
mod encoding;
mod engines;
mod files;
mod jobs;
mod keywords;
mod motifs;
mod outputs;
mod padded;
mod table;
mod tokenizer;
mod torch;
mod windows;

use std::cell::Cell;
use std::ffi::OsString;

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::interrupt;
use crate::scan::cuda::driver::{self, CallersContext};

pyo3::import_exception!(motiftok._errors, InputError);
pyo3::import_exception!(motiftok._errors, SettingError);
pyo3::import_exception!(motiftok._errors, DamagedError);
pyo3::import_exception!(motiftok._errors, DeviceError);
pyo3::import_exception!(motiftok._errors, DeviceFullError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let why = error.message().spelled(keywords::keyword);
        match error {
            Error::Io { ref path, ref source } => match source.raw_os_error() {
                // Python picks the subclass from the number.
                Some(number) => {
                    PyOSError::new_err((number, source.kind().to_string(), path.clone()))
                }
                None => std::io::Error::new(source.kind(), why).into(),
            },
            Error::Input(_) => InputError::new_err(why),
            Error::Setting(_) => SettingError::new_err(why),
            Error::Damaged(_) => DamagedError::new_err(why),
            Error::Device(_) => DeviceError::new_err(why),
            Error::DeviceFull(_) => DeviceFullError::new_err(why),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

thread_local! {
    /// What a signal's handler raised while this thread worked without the GIL.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

fn a_signal_raises() -> bool {
    let raised = Python::attach(|py| py.check_signals().err());
    raised.map(|error| RAISED.set(Some(error))).is_some()
}

/// Does work without the GIL, until it is done or a signal's handler raises. It leaves the thread on
/// the GPU that it had.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let outcome = py.detach(|| {
        let _context = CallersContext::save();
        interrupt::asking(a_signal_raises, work)
    });
    match RAISED.take() {
        Some(error) => Err(error),
        None => Ok(outcome?),
    }
}

#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::main(arguments))
}

/// For a loader's thread, on which PyTorch's own allocations and copies must not ruin a capture either.
#[pyfunction]
fn allow_calls_during_capture() {
    driver::allow_calls_during_capture();
}

#[pyfunction]
fn check_room(bytes: usize) -> Result<()> {
    crate::memory::check_room(bytes)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        alleles::read_alleles,
        allow_calls_during_capture,
        arrow::{arrow_stream, arrow_stream_of},
        check_room,
        cohort::Cohort,
        dlpack::DeviceArray,
        encoding::Encoding,
        engines::set_loaders_gpu,
        files::{Alignment, Genome, Store, read_text},
        jobs::{
            convert_alignment, fit_and_make_corpus, make_corpus, merge, plot, run_job, train_bpe,
        },
        keywords::{spell_as_flags, spells_flags},
        main,
        motifs::read_motifs,
        outputs::{check_output, write_output},
        padded::{chosen, pad},
        table::{TablePieces, table_of},
        tokenizer::Tokenizer,
        windows::place_windows,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
