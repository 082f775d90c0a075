//! Device tensors to and from other libraries, by DLPack, with no copy.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict, PyTuple};

use super::detached;
use super::padded::field_name;
use crate::error::{Error, Result};
use crate::tensor::{DeviceLetters, DeviceTensors, Field, ProcessBound};

/// The name of a capsule that no consumer has taken.
const UNUSED: &CStr = c"dltensor";
const CUDA: i32 = 2;
/// A code, bits and lanes.
const INT64: (u8, u8, u16) = (0, 64, 1);
const LEGACY_STREAM: usize = 1;

/// `DLManagedTensor`, which every version of DLPack reads.
#[repr(C)]
struct Managed {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
}

/// What a consumer owns. It begins with what the consumer sees.
#[repr(C)]
struct Loan {
    managed: Managed,
    shape: [i64; 3],
    strides: [i64; 3],
    _batch: Arc<ProcessBound<DeviceTensors>>,
}

unsafe extern "C" fn end_loan(managed: *mut Managed) {
    // SAFETY: `managed` begins a boxed `Loan`, and DLPack calls a deleter once.
    drop(unsafe { Box::from_raw(managed.cast::<Loan>()) });
}

unsafe extern "C" fn drop_capsule(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes a live capsule. A consumer renames it, and then ends the loan itself.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            end_loan(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

/// An int64 tensor in GPU memory. `torch.from_dlpack` takes it with no copy.
#[pyclass(frozen, module = "motiftok")]
pub struct DeviceArray {
    batch: Arc<ProcessBound<DeviceTensors>>,
    field: Field,
}

pub fn device_arrays(py: Python, batch: DeviceTensors) -> PyResult<Bound<PyDict>> {
    let shape = batch.shape;
    let batch = Arc::new(ProcessBound::new(batch));
    let fields = Field::ALL.into_iter().filter(|&field| shape.has(field));
    fields
        .map(|field| (field_name(field), DeviceArray { batch: batch.clone(), field }))
        .into_py_dict(py)
}

impl DeviceArray {
    fn batch(&self) -> Result<&DeviceTensors> {
        self.batch
            .get()
            .ok_or(Error::Device("a forked process cannot use its parent's GPU tensors".into()))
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
    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDyn<i64>>> {
        PyArray1::from_vec(py, detached(py, || self.batch()?.read(self.field))?)
            .reshape(self.sizes()?)
    }

    fn __dlpack_device__(&self) -> Result<(i32, i32)> {
        Ok((CUDA, self.batch()?.ordinal() as i32))
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (_, batch, device) = (max_version, self.batch()?, self.__dlpack_device__()?);
        if copy == Some(true) || dl_device.is_some_and(|asked| asked != device) {
            return Err(PyBufferError::new_err(
                "this tensor is lent where it lies; .numpy() copies it to the host",
            ));
        }
        if stream != Some(-1) {
            let stream = stream.map_or(LEGACY_STREAM, |stream| stream as usize);
            // SAFETY: by the protocol, the consumer passes a live stream.
            detached(py, || unsafe { batch.order_before(stream) })?;
        }
        let (last, (code, bits, lanes)) = (if self.field == Field::Spans { 2 } else { 1 }, INT64);
        let loan = Box::into_raw(Box::new(Loan {
            managed: Managed {
                data: batch.lend(self.field) as *mut c_void,
                device_type: device.0,
                device_id: device.1,
                dimensions: 1 + last as i32,
                code,
                bits,
                lanes,
                shape: std::ptr::null(),
                strides: std::ptr::null(),
                byte_offset: 0,
                context: std::ptr::null_mut(),
                deleter: Some(end_loan),
            },
            shape: [batch.shape.rows as i64, batch.shape.width as i64, last],
            strides: [batch.shape.width as i64 * last, last, 1],
            _batch: self.batch.clone(),
        }));
        // SAFETY: the loan is live and stays in its place until the capsule or its consumer ends it.
        unsafe {
            (*loan).managed.shape = (&raw const (*loan).shape).cast();
            (*loan).managed.strides = (&raw const (*loan).strides).cast();
            PyCapsule::new_with_pointer_and_destructor(
                py,
                NonNull::new_unchecked(loan).cast(),
                UNUSED,
                Some(drop_capsule),
            )
        }
    }
}

/// Lets `read` use another library's tensor of letters, once that is ready for `stream`.
pub fn with_letters<T>(
    tensor: &Bound<PyAny>,
    stream: usize,
    read: impl FnOnce(DeviceLetters) -> PyResult<T>,
) -> PyResult<T> {
    // The capsule is left unused, so it keeps the tensor alive, and frees it when it is dropped.
    let capsule = tensor
        .call_method("__dlpack__", (), Some(&[("stream", stream)].into_py_dict(tensor.py())?))?
        .cast_into::<PyCapsule>()?;
    // SAFETY: a capsule of this name holds a `DLManagedTensor`.
    let managed = unsafe { capsule.pointer_checked(Some(UNUSED))?.cast::<Managed>().as_ref() };
    let refuse = || {
        Err(Error::Input(
            "windows on a GPU must be a uint8 tensor of rows of letters, each row contiguous"
                .into(),
        )
        .into())
    };
    if managed.device_type != CUDA
        || managed.dimensions != 2
        || managed.bits != 8
        || managed.code > 1
        || managed.lanes != 1
    {
        return refuse();
    }
    // SAFETY: the shape, and the strides if there are any, have a number for each dimension.
    let ([rows, width], strides) = unsafe {
        (managed.shape.cast::<[i64; 2]>().read(), managed.strides.cast::<[i64; 2]>().as_ref())
    };
    let [pitch, step] = strides.copied().unwrap_or([width, 1]);
    if pitch < 0 || (step != 1 && width > 1) {
        return refuse();
    }
    // SAFETY: the producer holds these bytes while the capsule lives, and has ordered our stream after them.
    read(unsafe {
        DeviceLetters::new(
            managed.data as u64 + managed.byte_offset,
            rows as usize,
            width as usize,
            pitch as usize,
        )
    })
}
