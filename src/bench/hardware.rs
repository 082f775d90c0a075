//! What the machine is, and how much of its memory this process has taken.

use std::{fmt, fs, thread};

use serde::Serialize;

use crate::scan::cuda::device_names;

#[derive(Serialize)]
pub struct Hardware {
    cpu: String,
    cores: usize,
    gpus: Vec<String>,
    /// Whether the driver is the one in kernels/sim, whose times say nothing of any GPU.
    pub simulated: bool,
}

impl Hardware {
    pub fn detect() -> Self {
        let gpus = device_names().unwrap_or_default();
        Self {
            cpu: field("/proc/cpuinfo", "model name")
                .unwrap_or_else(|| std::env::consts::ARCH.into()),
            cores: thread::available_parallelism().map_or(1, usize::from),
            simulated: gpus.iter().any(|name| name.starts_with("Simulated")),
            gpus,
        }
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let gpus = if self.gpus.is_empty() { "none".into() } else { self.gpus.join(", ") };
        write!(formatter, "CPU: {}, {} cores\nGPU: {gpus}", self.cpu, self.cores)
    }
}

/// The value of the first line of the form `name: value` in a file.
fn field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
    Some(value.trim().into())
}

/// Starts the peak afresh. Where the system forbids that, the peak covers the life of the process.
pub fn reset_peak_memory() {
    // To Linux, 5 means "reset the peak resident size".
    let _ = fs::write("/proc/self/clear_refs", "5");
}

pub fn peak_memory_mib() -> Option<u64> {
    let kib: u64 = field("/proc/self/status", "VmHWM")?.strip_suffix(" kB")?.parse().ok()?;
    Some(kib / 1024)
}
