//! Device tensors to and from other libraries, by DLPack, with no copy.
//!
//! dlpark makes and reads the capsules. Both ways use the unversioned kind, which every version of
//! DLPack knows.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use dlpark::TensorRef;
use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType, DLManagedTensor};
use dlpark::metadata::Dynamic;
use dlpark::python::from_dlpack;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

use super::detached;
use super::padded::{array, field_name};
use crate::error::{Error, Result};
use crate::tensor::{DeviceLetters, DeviceTensors, Field, Number, ProcessBound};

/// DLPack's number for CUDA's legacy default stream, which a consumer means if it names none.
const LEGACY_STREAM: usize = 1;
/// What a consumer passes as its stream if it wants no synchronization.
const NO_STREAM: isize = -1;

/// A tensor in GPU memory. `torch.from_dlpack` takes it with no copy.
#[pyclass(frozen, module = "motiftok")]
pub struct DeviceArray {
    batch: Arc<ProcessBound<DeviceTensors>>,
    field: Field,
}

pub fn device_arrays(py: Python, batch: DeviceTensors) -> PyResult<Bound<PyDict>> {
    let shape = batch.shape;
    let batch = Arc::new(ProcessBound::new(batch));
    shape
        .fields()
        .map(|field| (field_name(field), DeviceArray { batch: batch.clone(), field }))
        .into_py_dict(py)
}

fn values_are_on_the_gpu() -> PyErr {
    PyTypeError::new_err(
        "a DeviceArray's values are on the GPU; take them with torch.from_dlpack, or copy them with .numpy()",
    )
}

impl DeviceArray {
    fn batch(&self) -> Result<&DeviceTensors> {
        self.batch
            .get()
            .ok_or(Error::Device("a forked process cannot use its parent's GPU tensors".into()))
    }

    fn device(&self) -> Result<DLDevice> {
        Ok(DLDevice::cuda(self.batch()?.ordinal() as i32))
    }

    fn sizes(&self) -> Result<Vec<usize>> {
        Ok(self.batch()?.shape.sizes(self.field))
    }
}

#[pymethods]
impl DeviceArray {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.sizes()?)
    }

    /// A copy on the host.
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let batch = self.batch()?;
        let sizes = self.sizes()?;
        match self.field.number() {
            Number::Int8 => array(py, detached(py, || batch.read::<i8>(self.field))?, sizes),
            Number::Int64 => array(py, detached(py, || batch.read::<i64>(self.field))?, sizes),
            Number::Float32 => array(py, detached(py, || batch.read::<f32>(self.field))?, sizes),
        }
    }

    /// By default, `==` would give `False` whatever the values.
    fn __richcmp__(&self, _other: &Bound<PyAny>, _operation: CompareOp) -> PyResult<bool> {
        Err(values_are_on_the_gpu())
    }

    /// By default, NumPy would make an array that holds this object.
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn __array__(
        &self,
        _arguments: &Bound<PyTuple>,
        _keywords: Option<&Bound<PyDict>>,
    ) -> PyResult<()> {
        Err(values_are_on_the_gpu())
    }

    fn __dlpack_device__(&self) -> Result<(u32, i32)> {
        Ok(self.device()?.into())
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // A consumer of any version takes an unversioned capsule.
        let _ = max_version;
        let batch = self.batch()?;
        let device = self.device()?;
        if copy == Some(true) || dl_device.is_some_and(|asked| asked != device.into()) {
            return Err(PyBufferError::new_err(
                "this tensor is lent where it lies; .numpy() copies it to the host",
            ));
        }
        if stream != Some(NO_STREAM) {
            let stream = stream.map_or(LEGACY_STREAM, |stream| stream as usize);
            // SAFETY: by the protocol, the consumer passes a live stream.
            detached(py, || unsafe { batch.order_before(stream) })?;
        }
        // The consumer's tensor holds a share of the batch, which keeps its memory from being reused.
        let mut tensor = Dynamic::compact(self.sizes()?)
            .initialize_as::<DLManagedTensor>(self.batch.clone())
            .map_err(|error| PyBufferError::new_err(error.to_string()))?;
        tensor.set_data(batch.lend(self.field) as *mut c_void).set_device(device).set_dtype(
            match self.field.number() {
                Number::Int8 => DLDataType::I8,
                Number::Int64 => DLDataType::I64,
                Number::Float32 => DLDataType::F32,
            },
        );
        // SAFETY: the field is a compact array of this type and size, and lives as long as the batch.
        unsafe { tensor.finish() }.into_pyobject(py)
    }
}

/// Lets `read` use another library's tensor of letters, once that is ready for `stream`.
pub fn with_letters<T>(
    tensor: &Bound<PyAny>,
    stream: usize,
    read: impl FnOnce(DeviceLetters) -> PyResult<T>,
) -> PyResult<T> {
    // dlpark would pass `max_version` too, which older producers refuse.
    let keywords = [("stream", stream)].into_py_dict(tensor.py())?;
    let capsule = tensor.call_method("__dlpack__", (), Some(&keywords))?;
    // The producer keeps the tensor's memory until this is dropped.
    let imported = from_dlpack(capsule.as_borrowed(), None, None)?;
    let refusal = || {
        Error::input(
            "windows on a GPU must be a uint8 tensor of rows of letters, each row contiguous",
        )
    };
    let tensor = imported.validate().map_err(|_| refusal())?;
    let [rows, width, pitch] = rows_of_letters(&tensor).ok_or_else(refusal)?;
    let address = tensor.data_ptr() as u64 + tensor.byte_offset();
    // SAFETY: the producer holds these bytes while `imported` lives, and has ordered our stream after them.
    read(unsafe { DeviceLetters::new(address, rows, width, pitch) })
}

/// The number of rows, their width, and the bytes from one row to the next. There are none unless the
/// tensor is a matrix of bytes on a GPU, with each row contiguous.
fn rows_of_letters(tensor: &TensorRef) -> Option<[usize; 3]> {
    let has_bytes = tensor.dtype().is::<u8>() || tensor.dtype().is::<i8>();
    if tensor.device().device_type != DLDeviceType::CUDA || !has_bytes {
        return None;
    }
    let &[rows, width] = tensor.shape() else { return None };
    let &[pitch, step] = tensor.strides().unwrap_or(&[width, 1]) else { return None };
    let is_contiguous = step == 1 || width <= 1;
    (is_contiguous && pitch >= 0).then_some([rows as usize, width as usize, pitch as usize])
}
