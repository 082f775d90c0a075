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
    hardware: Hardware,
    input: String,
    mode: Mode,
    threads: usize,
    engines: Vec<Timing>,
    #[serde(skip)]
    baseline_mbp_per_s: Option<f64>,
    /// With the scan replaced by its recorded results.
    pub host_only: Option<Timing>,
    /// 256 windows of 512 bases at a time, in memory.
    pub batches: Option<Timing>,
}

/// The figures of one engine, which are a row of the table.
#[derive(Serialize)]
pub struct Timing {
    engine: String,
    pub bases: u64,
    seconds: f64,
    /// End to end, without set-up.
    mbp_per_s: f64,
    pub device_resident_mbp_per_s: Option<f64>,
    /// The rate, as a multiple of that of the processor's best CPU engine.
    speedup: Option<f64>,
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

impl TurnTimes {
    fn new(times: &InTurn) -> Self {
        Self {
            text: times.text.as_secs_f64(),
            batch: times.batch.as_secs_f64(),
            join: times.join.as_secs_f64(),
            sink: times.sink.as_secs_f64(),
            file: times.file.as_secs_f64(),
        }
    }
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

impl StageTimes {
    fn new(set_up: Duration, report: &Report) -> Self {
        Self {
            set_up: set_up.as_secs_f64(),
            read: report.read.as_secs_f64(),
            transfer: 0.0,
            scan: report.scan.as_secs_f64(),
            resolve: report.resolve.as_secs_f64(),
            write: report.write.as_secs_f64(),
            serial: report.in_turn.longest().as_secs_f64(),
        }
    }
}

impl Timing {
    pub fn of_run(engine: String, report: &Report, took: Duration, set_up: Duration) -> Self {
        Self {
            stage_seconds: Some(StageTimes::new(set_up, report)),
            in_turn_seconds: Some(TurnTimes::new(&report.in_turn)),
            bound_mbp_per_s: Some(rate(report.bases, report.in_turn.longest())),
            ..Self::new(engine, report.bases, took)
        }
    }

    pub fn new(engine: String, bases: u64, took: Duration) -> Self {
        Self {
            engine,
            bases,
            seconds: took.as_secs_f64(),
            mbp_per_s: rate(bases, took),
            device_resident_mbp_per_s: None,
            speedup: None,
            peak_memory_mib: peak_memory_mib(),
            stage_seconds: None,
            in_turn_seconds: None,
            bound_mbp_per_s: None,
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

impl Results {
    pub fn new(hardware: Hardware, input: &str, mode: Mode, threads: usize) -> Self {
        Self {
            hardware,
            input: input.into(),
            mode,
            threads,
            engines: Vec::new(),
            baseline_mbp_per_s: None,
            host_only: None,
            batches: None,
        }
    }

    /// Speed-ups are relative to the `baseline`, which comes before any GPU.
    pub fn add(&mut self, row: Timing, baseline: bool) {
        if baseline {
            self.baseline_mbp_per_s = Some(row.mbp_per_s);
        }
        self.engines.push(row);
        for row in &mut self.engines {
            row.speedup = self.baseline_mbp_per_s.map(|baseline| row.mbp_per_s / baseline);
        }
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
