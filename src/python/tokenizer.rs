//! The tokenizer, as Python sees it.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyDict, PyString};

use super::detached;
use super::dlpack::{device_arrays, with_letters};
use super::encoding::Encoding;
use super::engines::{Engines, Started};
use super::keywords::{Keywords, keyword, to_json};
use super::motifs::{PyMatrix, matrices};
use super::padded::{Request, arrays};
use super::torch::{allocate, making_room};
use crate::align::conserved;
use crate::error::{Error, Result};
use crate::job::Recipe;
use crate::run::{Runtime, Task};
use crate::tensor::{LetterRows, TokenRows};
use crate::token::{Mode, Model, Pieces, Strand};
use crate::tokenizer::decode::decode;

enum Letters {
    Text(PyBackedStr),
    Bytes(PyBackedBytes),
}

impl<'py> FromPyObject<'_, 'py> for Letters {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if object.is_instance_of::<PyString>() {
            Self::Text(object.extract()?)
        } else {
            Self::Bytes(object.extract()?)
        })
    }
}

fn slices(sequences: &[Letters]) -> Vec<&[u8]> {
    Vec::from_iter(sequences.iter().map(|letters| match letters {
        Letters::Text(text) => text.as_bytes(),
        Letters::Bytes(bytes) => bytes,
    }))
}

#[pyclass(frozen, module = "motiftok._native")]
pub struct Tokenizer {
    model: Arc<Model>,
    engines: Engines,
}

pub fn runtime(device: &str, threads: Option<i64>) -> Result<Runtime> {
    let count = |threads: i64| {
        usize::try_from(threads)
            .ok()
            .and_then(NonZeroUsize::new)
            .ok_or(Error::setting("threads must be at least 1"))
    };
    Ok(Runtime {
        device: device.parse()?,
        threads: threads.map(count).transpose()?,
        spelling: Some(keyword),
        ..Runtime::default()
    })
}

impl Tokenizer {
    fn start(
        py: Python,
        runtime: Runtime,
        make: impl FnOnce() -> Result<Model> + Send,
    ) -> PyResult<Self> {
        let model = detached(py, || runtime.install(make))?;
        // A fork during a later first use would leave these tables half made for ever.
        match (&model.pieces, model.choices.mode) {
            (Pieces::Bpe(bpe), Mode::Overlap) => _ = bpe.longest(),
            (Pieces::Bpe(bpe), _) => _ = bpe.merger(),
            _ => {}
        }
        let model = Arc::new(model);
        Ok(Self { engines: Engines::new(model.clone(), runtime), model })
    }

    pub fn engine(&self, py: Python) -> PyResult<Arc<Started>> {
        self.engines.get(py, None)
    }
}

#[pymethods]
impl Tokenizer {
    #[new]
    fn new(
        py: Python,
        given: Vec<PyMatrix>,
        device: &str,
        threads: Option<i64>,
        keywords: Keywords,
    ) -> PyResult<Self> {
        let recipe = Recipe { matrices: matrices(given), ..keywords.options()? };
        let runtime = runtime(device, threads)?;
        // Counting a genome's bases is long, and only on this thread can a signal stop it.
        let settings = detached(py, || recipe.settings(&runtime))?;
        Self::start(py, runtime, || Model::new(&settings))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf, device: &str, threads: Option<i64>) -> PyResult<Self> {
        Self::start(py, runtime(device, threads)?, || Model::load(&path))
    }

    #[staticmethod]
    #[pyo3(signature = (bytes, device, threads, files = Vec::new()))]
    fn from_bytes(
        py: Python,
        bytes: &[u8],
        device: &str,
        threads: Option<i64>,
        files: Vec<PathBuf>,
    ) -> PyResult<Self> {
        let make = || Ok(Model::from_bytes(bytes).map_err(Error::damaged)?.made_from(files));
        Self::start(py, runtime(device, threads)?, make)
    }

    /// Those that it was made from. A pickle keeps them, so that its copy protects them too.
    fn files(&self) -> Vec<&OsStr> {
        self.model.files.iter().map(|file| file.as_os_str()).collect()
    }

    fn on(&self, device: &str, threads: Option<i64>) -> Result<Self> {
        Ok(Self { model: self.model.clone(), engines: self.engines.on(runtime(device, threads)?) })
    }

    fn start_without_cuda(&self, py: Python) -> PyResult<()> {
        self.engines.start_without_cuda(py)
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.model.to_bytes()
    }

    fn save(&self, py: Python, path: PathBuf, replace: bool) -> PyResult<()> {
        detached(py, || self.model.save(&path, replace))
    }

    fn vocabulary(&self) -> (&[String], u32) {
        (&self.model.vocabulary.tokens, self.model.vocabulary.first_motif)
    }

    fn describe(&self) -> String {
        to_json(&self.model.describe())
    }

    fn hash(&self) -> String {
        self.model.hash()
    }

    fn engine_name(&self, py: Python) -> PyResult<String> {
        Ok(self.engine(py)?.tokenizer.engine())
    }

    fn motif_warnings(&self) -> Vec<String> {
        self.model.warnings(keyword)
    }

    /// Those about the motifs, and then those about the engine.
    fn warnings(&self, py: Python) -> PyResult<Vec<String>> {
        Ok(self.engine(py)?.tokenizer.warnings().into())
    }

    fn run(&self, py: Python, sequences: Vec<Letters>, scan: bool) -> PyResult<Vec<Encoding>> {
        let engine = self.engine(py)?;
        let task = if scan { Task::Scan } else { Task::Tokenize };
        let run = || detached(py, || engine.tokenizer.run(task, &slices(&sequences)));
        Ok(making_room(py, run)?.into_iter().map(Encoding).collect())
    }

    /// With `reverse`, which says of each id whether it matched the reverse strand, a motif token
    /// may be read as its consensus.
    fn decode(
        &self,
        ids: PyReadonlyArray1<u32>,
        reverse: Option<PyReadonlyArray1<bool>>,
    ) -> PyResult<String> {
        let strands: Option<Vec<Strand>> =
            reverse.map(|reverse| reverse.as_array().iter().copied().map(Strand::new).collect());
        Ok(decode(&self.model, ids.as_slice()?, strands.as_deref())?)
    }

    /// Gives NumPy arrays, unless a GPU was asked for. There it gives `DeviceArray`s, or else
    /// PyTorch's own tensors.
    fn padded<'py>(
        &self,
        py: Python<'py>,
        sequences: Vec<Letters>,
        request: Request,
        for_torch: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let engine = self.engine(py)?;
        let pipeline = &engine.tokenizer.pipeline;
        let with_spans = request.spans;
        let padding = request.padding(&self.model)?;
        let on_device = self.engines.gives_device_tensors(for_torch);
        let tensor_maker =
            || if on_device { detached(py, || engine.tensor_maker()) } else { Ok(None) };
        let sequences = slices(&sequences);
        let windows = LetterRows::Host(&sequences);
        making_room(py, || match tensor_maker()? {
            None => arrays(
                py,
                detached(py, || {
                    TokenRows::tokenize(pipeline, &sequences, &padding)?
                        .pad_with(&padding, with_spans)
                })?,
            ),
            Some(tensor_maker) if for_torch => {
                let batch = PyDict::new(py).unbind();
                let place = |shape| {
                    Python::attach(|py| allocate(batch.bind(py), tensor_maker.ordinal(), shape))
                };
                detached(py, || Ok(tensor_maker.write(pipeline, &windows, &padding, place)))??;
                Ok(batch.into_bound(py))
            }
            Some(tensor_maker) => {
                device_arrays(py, detached(py, || tensor_maker.run(pipeline, &windows, &padding))?)
            }
        })
    }

    fn padded_from_device<'py>(
        &self,
        py: Python<'py>,
        tensor: &Bound<'py, PyAny>,
        ordinal: usize,
        request: Request,
    ) -> PyResult<Bound<'py, PyDict>> {
        let engine = self.engines.get(py, Some(ordinal))?;
        let pipeline = &engine.tokenizer.pipeline;
        let padding = request.padding(&self.model)?;
        let elsewhere = || {
            let engine = engine.tokenizer.engine();
            Error::Device(format!(
                "the windows are on cuda:{ordinal}, but the tokenizer runs on {engine}"
            ))
        };
        making_room(py, || {
            let tensor_maker = detached(py, || engine.tensor_maker())?;
            let tensor_maker = tensor_maker
                .filter(|tensor_maker| tensor_maker.ordinal() == ordinal)
                .ok_or_else(elsewhere)?;
            let run = |letters| {
                detached(py, || tensor_maker.run(pipeline, &LetterRows::Device(letters), &padding))
            };
            device_arrays(py, with_letters(tensor, tensor_maker.stream(), run)?)
        })
    }

    /// For each token of an alignment's first column, and each later column: whether that has its site.
    fn conserved<'py>(
        &self,
        py: Python<'py>,
        matrices: Vec<PyReadonlyArray2<'py, u8>>,
    ) -> PyResult<Vec<Bound<'py, PyArray2<bool>>>> {
        let cells: Vec<(&[u8], usize)> = matrices
            .iter()
            .map(|matrix| Ok((matrix.as_slice()?, matrix.shape()[1].max(1))))
            .collect::<PyResult<_>>()?;
        let references = Vec::from_iter(
            cells
                .iter()
                .map(|&(cells, columns)| Vec::from_iter(cells.iter().step_by(columns).copied())),
        );
        let engine = self.engine(py)?;
        let encodings = detached(py, || engine.tokenizer.encode_batch(&references))?;
        let library = &self.model.library;
        let sites = encodings.iter().zip(cells).map(|(encoding, (cells, columns))| {
            let mut found = Vec::new();
            for token in encoding.tokens() {
                let rows = &cells[token.start as usize * columns..];
                match token.hit {
                    Some(hit) => found.extend(conserved(library, hit, rows, columns).skip(1)),
                    None => found.resize(found.len() + columns - 1, false),
                }
            }
            PyArray1::from_vec(py, found).reshape([encoding.ids().len(), columns - 1])
        });
        sites.collect()
    }
}
