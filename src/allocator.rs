//! The allocator of the command and of the Python extension: the system's, but with large pages for
//! large blocks, as NumPy has them.
//!
//! With small pages, filling a batch's buffers or a table's columns takes longer for the page faults
//! than for the values, and most look-ups in a library's tables miss the TLB.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;

use nix::libc;

/// A block of this size holds at least one whole large page, wherever it begins.
const LARGE_BLOCK: usize = 4 << 20;
/// Where pages are larger than this, the advice may be refused, which does no harm.
const SMALL_PAGE: usize = 4096;

/// What to do when the system refuses a block, in place of Rust's abort. It must not allocate. Only the
/// command sets it, since a Python program goes on after a `MemoryError`.
pub static WHEN_REFUSED: OnceLock<fn() -> !> = OnceLock::new();

/// The command installs it for itself. The library leaves that choice to the program that uses it.
pub struct LargePages;

#[cfg(feature = "python")]
#[global_allocator]
static ALLOCATOR: LargePages = LargePages;

// SAFETY: each call goes to the system's allocator with the caller's own arguments, and returns
// that allocator's block.
unsafe impl GlobalAlloc for LargePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(granted(unsafe { System.alloc(layout) }), layout.size())
    }

    /// Gives no advice, since a zeroed block may count on its untouched pages taking no memory.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(granted(unsafe { System.realloc(block, layout, new_size) }), new_size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null()
        && let Some(give_up) = WHEN_REFUSED.get()
    {
        give_up();
    }
    block
}

/// Asks for large pages if the block is large, and returns it.
#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE_BLOCK && !block.is_null() {
        // The advice covers every page that the block touches. Advice on a part would split the
        // block's mapping, which could then no longer grow without a copy.
        let lead = block.addr() % SMALL_PAGE;
        // SAFETY: this advice changes no byte and no permission. If it is refused, nothing happens.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(block.wrapping_sub(lead).cast(), lead + size, libc::MADV_HUGEPAGE)
        };
    }
    block
}
