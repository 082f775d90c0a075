//! Ctrl-C and its like. A command cleans up, and then dies of the signal, as a shell expects.
//! It also cleans up if it runs out of memory.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, exit};

use crate::allocator::WHEN_REFUSED;
use crate::disk::{remove_partial_files, try_to_remove_partial_files};
use crate::error::{InFile, Result};
use crate::interrupt;

/// How long work has to notice an interrupt, and then to clean up.
const TO_NOTICE: Duration = Duration::from_millis(500);
const TO_CLEAN_UP: Duration = Duration::from_secs(10);

/// Those by which a user, a limit or a scheduler such as Slurm ends a job.
const ENDING: [i32; 8] = [SIGHUP, SIGINT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];

/// The handler sets it, so that it is known by the time that a write fails with SIGXFSZ.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub fn watch() -> Result<()> {
    WHEN_REFUSED.get_or_init(|| exit_for_lack_of_memory);
    let wanted = Vec::from_iter(ENDING.into_iter().filter(|&signal| !is_ignored(signal)));
    let mut signals = Signals::new(&wanted).in_file("watching for signals")?;
    for signal in wanted {
        signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)
            .in_file("watching for signals")?;
    }
    let watch = move || {
        signals.forever().next();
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
    let signal = RECEIVED.load(Ordering::SeqCst) as i32;
    if signal != 0 {
        let _no_new_ones = remove_partial_files();
        // It fails only for a signal that it does not know.
        let _ = emulate_default_handler(signal);
    }
}

/// The allocator calls this, so it can neither allocate nor unwind.
fn exit_for_lack_of_memory() -> ! {
    const MESSAGE: &[u8] =
        b"error: out of memory; raise the limit, such as `ulimit -v`, or give fewer --threads\n";
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if IS_EXITING.swap(true, Ordering::SeqCst) {
        // Another thread is cleaning up, and will end the process.
        thread::sleep(TO_NOTICE);
        exit(1);
    }
    // With nowhere to print, the status is all that can be given.
    let _ = nix::unistd::write(io::stderr(), MESSAGE);
    let _no_new_ones = try_to_remove_partial_files();
    exit(1)
}

/// `nohup`, and a script's `&`, start a command with signals ignored, and they must stay so.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
