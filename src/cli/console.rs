//! What the user sees: warnings, progress and the closing line on standard error, reports on
//! standard output.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::error::{InFile, Result};
use crate::genome::ReadMeter;
use crate::run::{Job, Pipeline, Report};
use crate::scan::Warn;
use crate::threads::lock;

/// Writes a line to standard error. A closed one is no reason to stop.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes a line to standard output.
pub fn print(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").in_file("standard output")
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value).expect("plain data always encodes"))
}

#[derive(Args)]
pub struct Console {
    /// Print nothing but errors to standard error
    #[arg(short, long)]
    quiet: bool,
    #[arg(skip = Instant::now())]
    began: Instant,
    /// The warnings that were given.
    #[arg(skip)]
    said: Arc<Mutex<HashSet<String>>>,
}

impl Console {
    pub fn note(&self, line: impl Display) {
        if !self.quiet {
            say(line);
        }
    }

    pub fn warn(&self, warnings: &[String]) {
        let warn = self.warner();
        warnings.iter().for_each(|warning| warn(warning));
    }

    /// Lets other threads warn. Each warning is given once.
    pub fn warner(&self) -> Warn {
        let quiet = self.quiet;
        let said = self.said.clone();
        Arc::new(move |warning| {
            if !quiet && lock(&said).insert(warning.to_string()) {
                say(format_args!("warning: {warning}"));
            }
        })
    }

    /// Runs a job. If that takes long, `visible` holds and standard error is a terminal, it shows a bar.
    pub fn run(
        &self,
        pipeline: &Pipeline,
        job: Job,
        meter: ReadMeter,
        visible: bool,
    ) -> Result<Report> {
        const PATIENCE: Duration = Duration::from_millis(500);
        let template = match meter.total {
            Some(_) => "{bar:30} {percent:>3}%  {msg}, {eta} left",
            None => "{spinner} {msg}",
        };
        let bar = match visible && !self.quiet {
            true => ProgressBar::new(meter.total.unwrap_or(u64::MAX)),
            false => ProgressBar::hidden(),
        };
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
        let (began, total) = (Instant::now(), AtomicU64::new(0));
        pipeline.engine.expect(meter.bases_left(0));
        let progress = |bases| {
            let done = total.fetch_add(bases, Ordering::Relaxed) + bases;
            pipeline.engine.expect(meter.bases_left(done));
            let mbp = done as f64 / 1e6;
            if !bar.is_hidden() && began.elapsed() > PATIENCE {
                bar.set_message(format!(
                    "{mbp:.0} Mbp at {:.1} Mbp/s",
                    mbp / began.elapsed().as_secs_f64()
                ));
                bar.set_position(meter.taken());
            }
        };
        let Job { task, source, sink, bases, resumed, .. } = job;
        let report = pipeline.run(Job { task, source, sink, bases, resumed, progress: &progress });
        bar.finish_and_clear();
        self.warn(meter.warning().filter(|_| report.is_ok()).as_slice());
        report
    }

    /// The closing line. Its rate is for the whole process.
    pub fn summary(&self, pipeline: &Pipeline, report: &Report, noun: &str) {
        let (seconds, threads) = (self.began.elapsed().as_secs_f64(), pipeline.threads);
        self.note(format_args!(
            "{}, {threads} thread{}: {} bases, {} {noun} in {seconds:.2} s, {:.2} Mbp/s",
            pipeline.engine.describe(),
            if threads == 1 { "" } else { "s" },
            report.bases,
            report.tokens,
            report.bases as f64 / 1e6 / seconds,
        ));
    }
}
