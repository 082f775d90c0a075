//! The kernels' code, as scripts/ptx compiles it.

use std::sync::Arc;

use cudarc::driver::CudaModule;
use cudarc::nvrtc::Ptx;

use super::driver::CudaDevice;
use crate::error::Result;

/// Any driver can compile this for any GPU, in about half a second if its cache is cold.
const PTX: &str = include_str!("../../../kernels/motiftok.ptx");
/// Machine code, by the major version of the compute capabilities that it runs on.
const CUBINS: [(i32, &[u8]); 5] = [
    (7, include_bytes!("../../../kernels/cubins/sm_75.cubin")),
    (8, include_bytes!("../../../kernels/cubins/sm_80.cubin")),
    (9, include_bytes!("../../../kernels/cubins/sm_90.cubin")),
    (10, include_bytes!("../../../kernels/cubins/sm_100.cubin")),
    (12, include_bytes!("../../../kernels/cubins/sm_120.cubin")),
];

/// Loads the device's cubin, or else the PTX: a GPU may be newer than every cubin, or its driver older.
pub fn load(device: &CudaDevice) -> Result<Arc<CudaModule>> {
    let (major, _) = device.capability;
    if let Some((_, cubin)) = CUBINS.iter().find(|(runs_on, _)| *runs_on == major)
        && let Ok(module) = device.context.load_module(Ptx::from_binary(cubin.to_vec()))
    {
        return Ok(module);
    }
    Ok(device.context.load_module(Ptx::from_src(PTX))?)
}
