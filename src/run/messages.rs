//! What a job tells its caller, while it runs and when it is done.

use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::{Job, Pipeline, Report};
use crate::error::Result;
use crate::genome::ReadMeter;
use crate::message::{Message, Spelling};
use crate::threads::lock;

/// Hears from a job at once, on any thread. The command shows this on the terminal.
pub trait Listener: Send + Sync + RefUnwindSafe {
    fn warn(&self, warning: &str);

    /// A line that says what was done.
    fn note(&self, line: &str);

    /// A pass over the input has dealt with so many bases.
    fn progress(&self, bases: u64, meter: &ReadMeter);

    /// That pass is over.
    fn end_progress(&self);
}

/// What a job that wrote files has done.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The bases that it dealt with.
    pub bases: u64,
    /// The tokens, hits or other rows that it made.
    pub rows: u64,
    /// What a user should be told, such as that two records have one name.
    pub warnings: Vec<String>,
}

/// Keeps one job's warnings for its outcome, and passes everything on to any listener.
pub struct Messages {
    listener: Option<Arc<dyn Listener>>,
    pub spelling: Spelling,
    warnings: Mutex<Vec<String>>,
    /// The warnings of the job's engine, which go to the next job that ends.
    of_engine: Option<Arc<Self>>,
}

impl Messages {
    pub fn new(listener: Option<Arc<dyn Listener>>, spelling: Spelling) -> Self {
        Self { listener, spelling, warnings: Mutex::default(), of_engine: None }
    }

    /// The messages of a job on the engine whose messages these are.
    pub fn for_job(self: &Arc<Self>) -> Self {
        Self { of_engine: Some(self.clone()), ..Self::new(self.listener.clone(), self.spelling) }
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item: Into<Message>>) {
        let mut given = lock(&self.warnings);
        for warning in warnings {
            let warning = warning.into().spelled(self.spelling);
            if given.contains(&warning) {
                continue;
            }
            if let Some(listener) = &self.listener {
                listener.warn(&warning);
            }
            given.push(warning);
        }
    }

    pub fn note(&self, line: &str) {
        if let Some(listener) = &self.listener {
            listener.note(line);
        }
    }

    /// A pass over the input that `meter` measures has dealt with so many bases.
    pub fn progress(&self, bases: u64, meter: &ReadMeter) {
        if let Some(listener) = &self.listener {
            listener.progress(bases, meter);
        }
    }

    pub fn end_progress(&self) {
        if let Some(listener) = &self.listener {
            listener.end_progress();
        }
    }

    /// Runs a job on the sequences that `meter` measures, and tells of its progress.
    pub fn run(&self, pipeline: &Pipeline, job: Job, meter: &ReadMeter) -> Result<Report> {
        let bases_done = AtomicU64::new(0);
        let progress = |bases| {
            let done = bases_done.fetch_add(bases, Ordering::Relaxed) + bases;
            pipeline.engine.expect(meter.bases_left(done));
            self.progress(done, meter);
        };
        pipeline.engine.expect(meter.bases_left(0));
        let Job { task, listing, sequences, sink, bases, resumed, .. } = job;
        let progress = &progress;
        let expected_bases = meter.expected_bases;
        let job = Job { task, listing, sequences, sink, bases, expected_bases, resumed, progress };
        let report = pipeline.run(job);
        self.end_progress();
        let report = report?;
        self.warn(meter.warnings());
        Ok(report)
    }

    pub fn into_outcome(self, bases: u64, rows: u64) -> Outcome {
        let mut warnings = std::mem::take(&mut *lock(&self.warnings));
        if let Some(of_engine) = &self.of_engine {
            warnings.append(&mut lock(&of_engine.warnings));
        }
        Outcome { bases, rows, warnings }
    }
}
