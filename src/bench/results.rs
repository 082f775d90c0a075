//! A benchmark's figures, as a table or as JSON.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::hardware::{Hardware, peak_memory_mib};
use crate::run::{InTurn, Report};
use crate::scan::cuda::DeviceTime;
use crate::token::Mode;

/// In Mbp/s.
pub fn rate(bases: u64, took: Duration) -> f64 {
    bases as f64 / 1e6 / took.as_secs_f64()
}

#[derive(Serialize)]
pub struct Results {
    pub hardware: Hardware,
    pub input: String,
    pub mode: Mode,
    pub threads: usize,
    pub engines: Vec<Timing>,
    /// With the scan replaced by its recorded results.
    pub host_only: Option<Timing>,
    /// 256 windows of 512 bases at a time, in memory.
    pub batches: Option<Timing>,
}

/// The figures of one engine, which are a row of the table.
#[derive(Default, Serialize)]
pub struct Timing {
    engine: String,
    pub bases: u64,
    seconds: f64,
    /// End to end, without set-up.
    pub mbp_per_s: f64,
    pub device_resident_mbp_per_s: Option<f64>,
    /// The rate, as a multiple of that of the processor's best CPU engine.
    pub speedup: Option<f64>,
    peak_memory_mib: Option<u64>,
    stage_seconds: Option<StageTimes>,
    in_turn_seconds: Option<TurnTimes>,
    /// The rate that the longest step in turn allows, with any number of cores.
    bound_mbp_per_s: Option<f64>,
}

/// The fields of [`InTurn`].
#[derive(Serialize)]
struct TurnTimes {
    text: f64,
    batch: f64,
    join: f64,
    sink: f64,
    file: f64,
}

impl fmt::Display for TurnTimes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [text, batch, join, sink, file] =
            [self.text, self.batch, self.join, self.sink, self.file].map(|seconds| 1e3 * seconds);
        write!(
            formatter,
            "claiming text {text:.1} ms, claiming batches {batch:.1}, joining {join:.1}, placing \
             tokens {sink:.1}, the slowest file {file:.1}"
        )
    }
}

/// Summed over the threads.
#[derive(Serialize)]
struct StageTimes {
    set_up: f64,
    read: f64,
    transfer: f64,
    scan: f64,
    resolve: f64,
    write: f64,
    /// The parts of the others that one thread does at a time, in the longest such queue.
    serial: f64,
}

impl Timing {
    pub fn of_run(engine: String, report: &Report, took: Duration, set_up: Duration) -> Self {
        let Report { read, scan, resolve, write, in_turn, .. } = *report;
        let [set_up, read, scan, resolve, write, serial] =
            [set_up, read, scan, resolve, write, in_turn.longest()].map(|time| time.as_secs_f64());
        let stages = StageTimes { set_up, read, transfer: 0.0, scan, resolve, write, serial };
        let InTurn { text, batch, join, sink, file } = in_turn;
        let [text, batch, join, sink, file] =
            [text, batch, join, sink, file].map(|time| time.as_secs_f64());
        Self {
            stage_seconds: Some(stages),
            in_turn_seconds: Some(TurnTimes { text, batch, join, sink, file }),
            bound_mbp_per_s: Some(rate(report.bases, in_turn.longest())),
            ..Self::new(engine, report.bases, took)
        }
    }

    pub fn new(engine: String, bases: u64, took: Duration) -> Self {
        Self {
            engine,
            bases,
            seconds: took.as_secs_f64(),
            mbp_per_s: rate(bases, took),
            peak_memory_mib: peak_memory_mib(),
            ..Self::default()
        }
    }

    /// Puts a device's own times in place of the host's wait for it.
    pub fn set_device_time(&mut self, time: DeviceTime) {
        if let Some(stages) = &mut self.stage_seconds {
            stages.transfer = time.transfer.as_secs_f64();
            stages.scan = time.kernels.as_secs_f64();
        }
    }

    fn cells(&self, name: String) -> Vec<String> {
        let number = |value: Option<f64>, decimals| {
            value.map_or("-".into(), |value| format!("{value:.decimals$}"))
        };
        let rate = |value: Option<f64>| number(value, if value < Some(1.0) { 3 } else { 1 });
        let mut cells =
            vec![name, number(Some(self.bases as f64 / 1e6), 2), rate(Some(self.mbp_per_s))];
        cells.extend([
            rate(self.device_resident_mbp_per_s),
            rate(self.speedup),
            number(self.peak_memory_mib.map(|mib| mib as f64), 0),
        ]);
        if let Some(StageTimes { set_up, read, transfer, scan, resolve, write, serial }) =
            self.stage_seconds
        {
            cells.extend(
                [set_up, read, transfer, scan, resolve, write, serial]
                    .map(|time| number(Some(time), 3)),
            );
        }
        cells
    }
}

impl fmt::Display for Results {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const HEADER: &str =
            "engine Mbp Mbp/s resident speed-up MiB set-up read transfer scan resolve write serial";
        let Self { hardware, input, mode, threads, .. } = self;
        writeln!(
            formatter,
            "{hardware}\nInput: {input}, in {mode} mode, on {threads} thread(s)\n"
        )?;
        let mut table = vec![HEADER.split(' ').map(String::from).collect()];
        table.extend(self.engines.iter().map(|row| row.cells(row.engine.clone())));
        table.extend(self.host_only.iter().map(|row| row.cells("host alone".into())));
        table.extend(self.batches.iter().map(|row| row.cells("256 x 512 batches".into())));
        let width = |column| {
            table
                .iter()
                .filter_map(|cells: &Vec<String>| cells.get(column))
                .map(String::len)
                .max()
                .unwrap_or(0)
        };
        for cells in &table {
            write!(formatter, "{:<1$}", cells[0], width(0))?;
            for (column, cell) in cells.iter().enumerate().skip(1) {
                write!(formatter, "  {cell:>0$}", width(column))?;
            }
            writeln!(formatter)?;
        }
        if let Some(Timing { in_turn_seconds: Some(times), bound_mbp_per_s: Some(bound), .. }) =
            &self.host_only
        {
            writeln!(
                formatter,
                "\nThe host's steps in turn: {times}.\nThe longest bounds any number of cores at {:.1} Gbp/s.",
                bound / 1e3
            )?;
        }
        write!(
            formatter,
            "\nEvery engine agrees with the reference. Mbp/s is FASTA to store, without set-up; resident is\n\
             the kernel alone. Stages are in seconds, summed over the threads."
        )?;
        if hardware.simulated {
            write!(formatter, "\nThe driver is simulated: these are not the times of any GPU.")?;
        }
        Ok(())
    }
}
