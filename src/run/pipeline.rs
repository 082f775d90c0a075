//! Starting the workers of a job.

use std::sync::{Arc, Mutex};
use std::thread;

use super::worker::{Flow, Worker};
use super::{Job, Report, Sink, Task};
use crate::error::{InFile, Result};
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
        thread::scope(|scope| {
            let mut others = Vec::new();
            // An engine asks for more workers when GPUs join it, so this is done before each batch.
            let mut start_others = || {
                while 1 + others.len() < flow.workers() {
                    let work = interrupt::inheriting(move || self.work(flow, &mut || Ok(())));
                    let other = thread::Builder::new().spawn_scoped(scope, work);
                    others.push(other.in_file("starting threads")?);
                }
                Ok(())
            };
            let mut total = self.work(flow, &mut start_others)?;
            for other in others {
                total += other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            Ok(total)
        })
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

    fn work(&self, flow: &Flow, before_batch: &mut dyn FnMut() -> Result<()>) -> Result<Report> {
        /// A worker that fails or panics never takes its turn, so it must release the others.
        struct CancelOnDrop<'a, 'b>(&'a Flow<'b>);
        impl Drop for CancelOnDrop<'_, '_> {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        let guard = CancelOnDrop(flow);
        before_batch()?;
        let idle = lock(&self.idle).pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Worker::new(self.engine.scanner()?),
        };
        let mut report = Report::default();
        while worker.carry_batch(flow, &mut report)? {
            interrupt::check()?;
            before_batch()?;
        }
        std::mem::forget(guard);
        lock(&self.idle).push(worker);
        Ok(report)
    }
}
