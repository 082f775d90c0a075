//! Stopping long work early. It ends with an error, so that it cleans up as after any other.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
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
    static CANCELLED: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

/// Long loops call this often.
pub fn check() -> Result<()> {
    check_asking_after(PERIOD)
}

/// As [`check`], but it asks the caller however lately it did so. Work that could not be stopped calls
/// this before it keeps its result.
#[cfg(feature = "train-bpe")]
pub fn check_now() -> Result<()> {
    check_asking_after(Duration::ZERO)
}

fn check_asking_after(period: Duration) -> Result<()> {
    if is_requested() {
        NOTICED.store(true, Ordering::Relaxed);
        return Err(Error::Interrupted);
    }
    if CANCELLED.with_borrow(|flag| flag.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)))
    {
        return Err(Error::Interrupted);
    }
    if let Some(caller) = CALLER.get().filter(|caller| caller.asked.elapsed() >= period) {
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

/// Does `work`, whose checks on this thread fail once another thread sets `cancelled`.
pub fn cancellable<T>(cancelled: Arc<AtomicBool>, work: impl FnOnce() -> T) -> T {
    let outer = CANCELLED.replace(Some(cancelled));
    let outcome = work();
    CANCELLED.set(outer);
    outcome
}

/// Wraps `work` for another thread, so that it is cancelled when this thread's work is.
pub fn inheriting<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let cancelled = CANCELLED.with_borrow(Clone::clone);
    move || match cancelled {
        Some(cancelled) => cancellable(cancelled, work),
        None => work(),
    }
}

/// Does `work` on another thread, while this one only checks for an interrupt.
///
/// Only this thread can ask its caller. As a worker it might never get to, since it may wait for
/// another worker that reads a silent pipe.
#[cfg(feature = "python")]
pub fn watching<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    use std::sync::mpsc::{self, RecvTimeoutError};
    use std::thread;

    use crate::error::InFile;

    let cancelled = Arc::<AtomicBool>::default();
    // Nothing is sent. The channel closes when the work ends, even by a panic.
    let (working, ended) = mpsc::channel::<()>();
    let work = || {
        let _working = working;
        cancellable(cancelled.clone(), work)
    };
    thread::scope(|scope| {
        let worker =
            thread::Builder::new().spawn_scoped(scope, work).in_file("starting threads")?;
        while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            if check_asking_after(Duration::ZERO).is_err() {
                cancelled.store(true, Ordering::Relaxed);
                break;
            }
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
