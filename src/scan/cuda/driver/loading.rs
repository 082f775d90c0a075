//! Loads the driver's library, `libcuda.so.1`, and makes cudarc use that one.
//!
//! cudarc asks for `libcuda.so` first, and has no setting for another name. Where a CUDA toolkit's
//! stubs folder is on the library path, that file is a stub whose every call fails. But the dynamic
//! loader searches no path for a name that a loaded library already has. So an *alias* is loaded
//! first: an empty library that is named `libcuda.so` and depends on `libcuda.so.1`. A symbol that is
//! looked up in the alias is then found in the driver.

use std::ffi::{CStr, CString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use cudarc::driver::sys;
use nix::libc;

const DRIVER: &CStr = c"libcuda.so.1";
/// `scripts/libcuda-alias` links it. It has no code, so it also loads from a folder that is mounted
/// `noexec`. The loader of any other kind of machine refuses it.
const ALIAS: &[u8] = if cfg!(target_arch = "aarch64") {
    include_bytes!("../../../../kernels/libcuda-alias/aarch64.elf")
} else {
    include_bytes!("../../../../kernels/libcuda-alias/x86_64.elf")
};

/// What cudarc's calls reach.
#[derive(Clone, Copy, PartialEq)]
pub enum Loaded {
    Nothing,
    Stub,
    Driver,
}

/// Must come before any call to cudarc.
pub fn load() -> Loaded {
    static LOADED: OnceLock<Loaded> = OnceLock::new();
    *LOADED.get_or_init(|| {
        if !open(DRIVER) {
            return Loaded::Nothing;
        }
        // Without the alias, cudarc's own search still finds the driver unless a stub is in the way.
        let _ = open_alias();
        let mut version = 0;
        // SAFETY: the call writes one integer, and is allowed before the driver is started.
        match unsafe { sys::cuDriverGetVersion(&mut version) } {
            sys::CUresult::CUDA_ERROR_STUB_LIBRARY => Loaded::Stub,
            _ => Loaded::Driver,
        }
    })
}

/// Returns whether the library loads. It then stays until the process ends.
fn open(name: &CStr) -> bool {
    // SAFETY: the alias has no initialisers, and those of NVIDIA's library may run on any thread.
    !unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL) }.is_null()
}

fn open_alias() -> io::Result<bool> {
    let mut file = tempfile::Builder::new().prefix("motiftok-libcuda-").tempfile()?;
    file.write_all(ALIAS)?;
    Ok(open(&CString::new(file.path().as_os_str().as_bytes())?))
}
