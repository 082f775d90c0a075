//! Sharing a GPU with PyTorch: tensors that it allocates for us, and the memory in its cache.
#![allow(unsafe_code)]

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::DeviceFullError;
use super::padded::field_name;
use crate::tensor::{Destination, Field, Number, Shape};

/// Fills the dict with empty tensors. It must keep them until the kernel that writes them is queued.
///
/// They belong to PyTorch's current stream on that GPU. So a kernel on that stream may write them at
/// once, even if their memory was last used by work that is still queued there.
pub fn allocate(tensors: &Bound<PyDict>, gpu: usize, shape: Shape) -> PyResult<Destination> {
    let torch = tensors.py().import("torch")?;
    let device = format!("cuda:{gpu}");
    let options = PyDict::new(tensors.py());
    options.set_item("device", &device)?;
    let mut addresses = [0; Field::COUNT];
    for field in shape.fields() {
        let dtype = match field.number() {
            Number::Int8 => "int8",
            Number::Int64 => "int64",
            Number::Float32 => "float32",
        };
        options.set_item("dtype", torch.getattr(dtype)?)?;
        let tensor = torch.call_method("empty", (shape.sizes(field),), Some(&options))?;
        addresses[field as usize] = tensor.call_method0("data_ptr")?.extract()?;
        tensors.set_item(field_name(field), tensor)?;
    }
    let stream = torch.getattr("cuda")?.call_method1("current_stream", (&device,))?;
    let stream = stream.getattr("cuda_stream")?.extract()?;
    // SAFETY: the tensors are contiguous, of this shape, and used again only in the stream's order.
    // PyTorch works in the GPU's primary context as we do, and never destroys a stream.
    Ok(unsafe { Destination::new(addresses, stream) })
}

/// Does `work`, and does it again if it lacked device memory that PyTorch's cache may have held.
pub fn making_room<T>(py: Python, work: impl Fn() -> PyResult<T>) -> PyResult<T> {
    match work() {
        Err(error) if error.is_instance_of::<DeviceFullError>(py) && empty_cache(py)? => work(),
        outcome => outcome,
    }
}

/// Returns whether there was a cache. This never imports PyTorch, nor starts its CUDA side.
pub fn empty_cache(py: Python) -> PyResult<bool> {
    let cuda = py.import("sys")?.getattr("modules")?.call_method1("get", ("torch.cuda",))?;
    let in_use = !cuda.is_none() && cuda.call_method0("is_initialized")?.is_truthy()?;
    if in_use {
        cuda.call_method0("empty_cache")?;
    }
    Ok(in_use)
}
