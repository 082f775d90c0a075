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
const ALIAS: &CStr = c"libcuda.so";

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
    file.write_all(&alias())?;
    Ok(open(&CString::new(file.path().as_os_str().as_bytes())?))
}

/// The alias, as a 64-bit little-endian ELF file. It has no code, so it also loads from a folder that
/// is mounted `noexec`. The loader of any other kind of machine refuses it.
fn alias() -> Vec<u8> {
    const MACHINE: u16 =
        if cfg!(target_arch = "aarch64") { libc::EM_AARCH64 } else { libc::EM_X86_64 };
    const LARGEST_PAGE: u64 = 1 << 16;
    // The tags of the dynamic section, by their names in the ELF standard.
    const DT_NULL: u64 = 0;
    const DT_NEEDED: u64 = 1;
    const DT_HASH: u64 = 4;
    const DT_STRTAB: u64 = 5;
    const DT_SYMTAB: u64 = 6;
    const DT_STRSZ: u64 = 10;
    const DT_SYMENT: u64 = 11;
    const DT_SONAME: u64 = 14;
    // The sizes of the records, and where each part of the file begins.
    const HEADER_BYTES: u64 = 64;
    const SEGMENT_BYTES: u64 = 56;
    const SYMBOL_BYTES: u64 = 24;
    const DYNAMIC: u64 = HEADER_BYTES + 3 * SEGMENT_BYTES;
    const SYMBOLS: u64 = DYNAMIC + 8 * 16;
    const HASH: u64 = SYMBOLS + SYMBOL_BYTES;
    const STRINGS: u64 = HASH + 16;

    let strings = [b"\0", ALIAS.to_bytes_with_nul(), DRIVER.to_bytes_with_nul()].concat();
    let segments = [
        (libc::PT_LOAD, 0, STRINGS + strings.len() as u64, LARGEST_PAGE),
        (libc::PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
        // Without this, the loader would make the stack of every thread executable.
        (libc::PT_GNU_STACK, 0, 0, 16),
    ];
    let dynamic = [
        [DT_SONAME, 1],
        [DT_NEEDED, 1 + ALIAS.to_bytes_with_nul().len() as u64],
        [DT_HASH, HASH],
        [DT_STRTAB, STRINGS],
        [DT_STRSZ, strings.len() as u64],
        [DT_SYMTAB, SYMBOLS],
        [DT_SYMENT, SYMBOL_BYTES],
        [DT_NULL, 0],
    ];

    // The header has the magic number, the class, the byte order and the version; the kind of file;
    // the version again; no entry point, the place of the segments and no sections; no flags; and
    // the sizes and numbers of the records.
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([libc::ET_DYN, MACHINE].map(u16::to_le_bytes).concat());
    file.extend(libc::EV_CURRENT.to_le_bytes());
    file.extend([0, HEADER_BYTES, 0].map(u64::to_le_bytes).concat());
    file.extend(0u32.to_le_bytes());
    let sizes = [HEADER_BYTES as u16, SEGMENT_BYTES as u16, segments.len() as u16, 0, 0, 0];
    file.extend(sizes.map(u16::to_le_bytes).concat());
    for (kind, start, bytes, alignment) in segments {
        file.extend([kind, libc::PF_R | libc::PF_W].map(u32::to_le_bytes).concat());
        // A segment lies in memory as it does in the file.
        file.extend([start, start, start, bytes, bytes, alignment].map(u64::to_le_bytes).concat());
    }
    file.extend(dynamic.as_flattened().iter().flat_map(|word| word.to_le_bytes()));
    // The only symbol is the null one, and the hash table has one empty bucket and one empty chain.
    file.extend([0; SYMBOL_BYTES as usize]);
    file.extend([1, 1, 0, 0].map(u32::to_le_bytes).concat());
    file.extend(strings);
    file
}
