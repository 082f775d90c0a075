//! Turns a result that is too large for memory into an error.
//!
//! Rust aborts the process when an allocation fails, which would take a Python program with it. So
//! code that makes a result of the caller's size first asks here whether there is room.

use std::hint::black_box;
use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{InFile, Result};

/// Left for the buffers of other threads, and for the results made before the next trial.
const HEADROOM: usize = 64 << 20;
/// A trial costs system calls, so small results share one for this many bytes.
const BETWEEN_TRIALS: usize = 8 << 20;

static SINCE_TRIAL: AtomicUsize = AtomicUsize::new(0);

/// Checks that a new result of so many bytes can be allocated.
pub fn check_room(bytes: usize) -> Result<()> {
    check_growth(0, bytes)
}

/// Checks that a result can grow by `added` bytes, for which its vectors may have to double.
pub fn check_growth(held: usize, added: usize) -> Result<()> {
    let counted = added.min(BETWEEN_TRIALS);
    if SINCE_TRIAL.fetch_add(counted, Ordering::Relaxed) + counted < BETWEEN_TRIALS {
        return Ok(());
    }
    // Also after a refusal: the result that was refused is freed, and the next may be tiny.
    SINCE_TRIAL.store(0, Ordering::Relaxed);
    let wanted = held.saturating_add(added).saturating_add(HEADROOM);
    // The trial's pages are never touched, so it takes no real memory.
    let mut trial = Vec::<u8>::new();
    if trial.try_reserve_exact(wanted).is_err() {
        let why = format!("too large for memory, which has no room for {} MiB more", wanted >> 20);
        return Err(io::Error::new(ErrorKind::OutOfMemory, why)).in_file("the result");
    }
    black_box(trial);
    Ok(())
}
