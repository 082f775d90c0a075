//! The extension's allocator: the system's, but with large pages for large blocks, as NumPy has them.
//!
//! Results are handed to Python in fresh memory. With small pages, filling a table's columns takes
//! longer for the page faults than for the values.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use nix::libc::{MADV_HUGEPAGE, madvise};

/// A block of this size holds at least one whole large page, wherever it begins.
const LARGE_BLOCK: usize = 4 << 20;
/// Where pages are larger than this, the advice may be refused, which does no harm.
const SMALL_PAGE: usize = 4096;

#[global_allocator]
static ALLOCATOR: LargePages = LargePages;

struct LargePages;

// SAFETY: each call goes to the system's allocator with the caller's own arguments, and returns
// that allocator's block.
unsafe impl GlobalAlloc for LargePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    /// Gives no advice, since a zeroed block may count on its untouched pages taking no memory.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advised(unsafe { System.realloc(block, layout, new_size) }, new_size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Asks for large pages if the block is large, and returns it.
#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE_BLOCK && !block.is_null() {
        // The advice covers every page that the block touches. Advice on a part would split the
        // block's mapping, which could then no longer grow without a copy.
        let lead = block.addr() % SMALL_PAGE;
        // SAFETY: this advice changes no byte and no permission. If it is refused, nothing happens.
        unsafe { madvise(block.wrapping_sub(lead).cast(), lead + size, MADV_HUGEPAGE) };
    }
    block
}
