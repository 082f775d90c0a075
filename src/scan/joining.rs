//! An engine that begins on the CPU, and moves to a faster one once that has started.
//!
//! Starting CUDA takes about as long as all the cores need for hundreds of megabases. Every engine
//! gives the same hits, so the CPU takes batches meanwhile, and a small job never starts CUDA.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use super::{Engine, Hit, Ids, Scanner, Wanted};
use crate::error::Result;
use crate::threads::lock;

/// Starts the faster engine. If that fails, it warns the user itself and returns `None`.
pub type Start = Box<dyn FnOnce() -> Option<Box<dyn Engine>> + Send>;
pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// The start-ups that are under way in this process.
static STARTING: AtomicUsize = AtomicUsize::new(0);
/// A driver may crash if the process runs its exit handlers while the driver is starting. So by
/// default an engine that is dropped waits for its start-up.
static WAITS_FOR_START_UPS: AtomicBool = AtomicBool::new(true);

/// From now on, no engine waits for its start-up. If one [is starting](is_starting) when the process
/// is done, the caller must end the process without running its exit handlers.
#[cfg(feature = "cli")]
pub fn stop_waiting_for_start_ups() {
    WAITS_FOR_START_UPS.store(false, Ordering::Relaxed);
}

#[cfg(feature = "cli")]
pub fn is_starting() -> bool {
    STARTING.load(Ordering::Acquire) > 0
}

pub struct Joining {
    cpu: Box<dyn Engine>,
    faster: Arc<OnceLock<Box<dyn Engine>>>,
    /// It is taken by the first job that is large enough to repay starting the faster engine.
    deferred: Mutex<Option<Start>>,
    starting: Mutex<Option<JoinHandle<()>>>,
    /// The fewest bases still to scan that repay starting the faster engine.
    worthwhile: u64,
    warn: Warn,
}

impl Joining {
    pub fn new(cpu: Box<dyn Engine>, start: Start, worthwhile: u64, warn: Warn) -> Self {
        let deferred = Mutex::new(Some(start));
        Self { cpu, faster: Arc::default(), deferred, starting: Mutex::default(), worthwhile, warn }
    }

    fn current(&self) -> &dyn Engine {
        self.faster.get().unwrap_or(&self.cpu).as_ref()
    }
}

impl Drop for Joining {
    fn drop(&mut self) {
        if WAITS_FOR_START_UPS.load(Ordering::Relaxed) {
            // A panic there has been printed, and the CPU has done the work.
            let _ = lock(&self.starting).take().map(JoinHandle::join);
        }
    }
}

impl Engine for Joining {
    fn describe(&self) -> String {
        match self.faster.get() {
            Some(faster) => format!("{}, then {}", self.cpu.describe(), faster.describe()),
            None => self.cpu.describe(),
        }
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        let mut scanner = JoiningScanner {
            current: self.cpu.scanner()?,
            awaited: Some(self.faster.clone()),
            warn: self.warn.clone(),
        };
        scanner.move_if_ready();
        Ok(Box::new(scanner))
    }

    fn batch_starts(&self) -> usize {
        self.current().batch_starts()
    }

    fn workers(&self, threads: usize) -> usize {
        self.current().workers(threads)
    }

    fn batches_in_flight(&self) -> usize {
        self.current().batches_in_flight()
    }

    fn expect(&self, bases: u64) {
        if bases < self.worthwhile {
            return;
        }
        let Some(start) = lock(&self.deferred).take() else { return };
        let faster = self.faster.clone();
        let work = move || {
            if let Some(engine) = start() {
                faster.get_or_init(|| engine);
            }
            // If the job is over, this frees the engine, which is the last use of the driver.
            drop(faster);
            STARTING.fetch_sub(1, Ordering::Release);
        };
        STARTING.fetch_add(1, Ordering::Relaxed);
        match thread::Builder::new().spawn(work) {
            Ok(thread) => *lock(&self.starting) = Some(thread),
            Err(why) => (self.warn)(&format!("scanning on the CPU: {why}")),
        }
    }
}

struct JoiningScanner {
    current: Box<dyn Scanner>,
    /// The faster engine, until this scanner has tried it.
    awaited: Option<Arc<OnceLock<Box<dyn Engine>>>>,
    warn: Warn,
}

impl JoiningScanner {
    /// Changes to the faster engine, if that has started. This comes after a scan and not before it,
    /// because a batch that was sized for the CPU may be too large for the faster engine.
    fn move_if_ready(&mut self) {
        let Some(faster) = self.awaited.take_if(|faster| faster.get().is_some()) else { return };
        match faster.wait().scanner() {
            Ok(scanner) => self.current = scanner,
            Err(why) => (self.warn)(&format!("a thread stays on the CPU: {why}")),
        }
    }
}

impl Scanner for JoiningScanner {
    fn begin(&mut self, codes: &[u8], starts: usize, wanted: Wanted) -> Result<()> {
        self.current.begin(codes, starts, wanted)
    }

    fn ids(&mut self, codes: &[u8], starts: usize) -> Result<Option<Ids<'_>>> {
        self.current.ids(codes, starts)
    }

    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        self.current.best_hits(codes, starts, hits)?;
        self.move_if_ready();
        Ok(())
    }

    fn all_hits(
        &mut self,
        codes: &[u8],
        starts: usize,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) -> Result<bool> {
        let complete = self.current.all_hits(codes, starts, limit, hits)?;
        self.move_if_ready();
        Ok(complete)
    }
}
