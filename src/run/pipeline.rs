//! Running a job on sequences.

use std::sync::{Arc, Mutex};

use super::worker::{Flow, Worker};
use super::{Job, Report, Sink, StartOthers, Task, run_workers};
use crate::error::Result;
use crate::genome::InMemory;
use crate::interrupt;
use crate::scan::Engine;
use crate::threads::lock;
use crate::token::Model;

/// A model on an engine. It runs any number of jobs, also at once.
pub struct Pipeline {
    pub model: Arc<Model>,
    pub engine: Box<dyn Engine>,
    pub threads: usize,
    /// The most starts in a batch, in place of the engine's choice.
    batch_size: Option<usize>,
    idle: Mutex<Vec<Worker>>,
}

impl Pipeline {
    pub fn new(
        model: Arc<Model>,
        engine: Box<dyn Engine>,
        threads: usize,
        batch_size: Option<usize>,
    ) -> Self {
        Self { model, engine, threads, batch_size, idle: Mutex::default() }
    }

    /// The most starts to give a scanner at a time. It may change when GPUs join the engine.
    pub fn batch_starts(&self) -> usize {
        self.batch_size.unwrap_or_else(|| self.engine.batch_starts())
    }

    pub fn run(&self, job: Job) -> Result<Report> {
        // Made anew, so that its borrows last no longer than this call's.
        let Job { task, listing, sequences, sink, bases, expected_bases, resumed, progress } = job;
        let job = Job { task, listing, sequences, sink, bases, expected_bases, resumed, progress };
        let flow = &Flow::new(&self.model, &*self.engine, self.threads, self.batch_size, job)?;
        let work = |start_others: &mut StartOthers| self.work(flow, start_others);
        let mut total = Report::default();
        for report in run_workers(|| flow.workers(), || flow.cancel(), work)? {
            total += report;
        }
        Ok(total)
    }

    /// Runs a task on sequences of letters.
    pub fn run_in_memory(
        &self,
        task: Task,
        sequences: &[&[u8]],
        sink: &mut dyn Sink,
    ) -> Result<Report> {
        let bases = sequences.iter().map(|sequence| sequence.len() + 1).sum();
        self.engine.expect(bases as u64);
        self.run(Job { bases: Some(bases), ..Job::new(task, &mut InMemory::new(sequences), sink) })
    }

    fn work(&self, flow: &Flow, start_others: &mut StartOthers) -> Result<Report> {
        start_others()?;
        let idle = lock(&self.idle).pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Worker::new(self.engine.scanner()?),
        };
        let mut report = Report::default();
        while worker.carry_batch(flow, &mut report)? {
            interrupt::check()?;
            start_others()?;
        }
        lock(&self.idle).push(worker);
        Ok(report)
    }
}
