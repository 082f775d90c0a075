//! Stopping long work early. It ends with an error, so that it cleans up as after any other.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

static REQUESTED: AtomicBool = AtomicBool::new(false);
static NOTICED: AtomicBool = AtomicBool::new(false);

/// How often a caller is asked whether to stop.
const PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
struct Caller {
    wants_to_stop: fn() -> bool,
    asked: Instant,
}

thread_local! {
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
}

/// Long loops call this often.
pub fn check() -> Result<()> {
    if is_requested() {
        NOTICED.store(true, Ordering::Relaxed);
        return Err(Error::Interrupted);
    }
    if let Some(caller) = CALLER.get().filter(|caller| caller.asked.elapsed() >= PERIOD) {
        if (caller.wants_to_stop)() {
            return Err(Error::Interrupted);
        }
        CALLER.set(Some(Caller { asked: Instant::now(), ..caller }));
    }
    Ok(())
}

/// Stops all work in this process, for good.
pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}

pub fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// For work that is better finished than stopped: an interrupt then waits for it as for cleaning up.
pub fn ask_for_time() {
    NOTICED.fetch_or(is_requested(), Ordering::Relaxed);
}

/// Whether any work has begun to stop.
pub fn was_noticed() -> bool {
    NOTICED.load(Ordering::Relaxed)
}

/// Does `work`, which asks `wants_to_stop` now and then, on this thread alone.
#[cfg_attr(not(feature = "python"), allow(dead_code))]
pub fn asking<T>(wants_to_stop: fn() -> bool, work: impl FnOnce() -> T) -> T {
    let outer = CALLER.replace(Some(Caller { wants_to_stop, asked: Instant::now() }));
    let outcome = work();
    CALLER.set(outer);
    outcome
}
