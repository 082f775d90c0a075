//! Ctrl-C and its like. A command cleans up, and then dies of the signal, as a shell expects.

use std::sync::atomic::{AtomicI32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::disk::remove_partial_files;
use crate::error::{InFile, Result};
use crate::interrupt;

/// How long work has to notice an interrupt, and then to clean up.
const TO_NOTICE: Duration = Duration::from_millis(500);
const TO_CLEAN_UP: Duration = Duration::from_secs(10);

static RECEIVED: AtomicI32 = AtomicI32::new(0);

pub fn watch() -> Result<()> {
    let wanted = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(wanted).in_file("watching for signals")?;
    let watch = move || {
        let Some(signal) = signals.forever().next() else { return };
        RECEIVED.store(signal, Ordering::SeqCst);
        interrupt::request();
        let began = Instant::now();
        let patience = || if interrupt::was_noticed() { TO_CLEAN_UP } else { TO_NOTICE };
        while began.elapsed() < patience() {
            thread::sleep(Duration::from_millis(10));
        }
        die_if_received();
    };
    thread::Builder::new().spawn(watch).map(drop).in_file("starting threads")
}

pub fn die_if_received() {
    let signal = RECEIVED.load(Ordering::SeqCst);
    if signal != 0 {
        let _no_new_ones = remove_partial_files();
        // It fails only for a signal that it does not know.
        let _ = emulate_default_handler(signal);
    }
}

/// `nohup`, and a script's `&`, start a command with signals ignored, and they must stay so.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
