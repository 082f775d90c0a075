//! The workers and their steps.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use super::report::timed;
use super::turns::{Turns, lock};
use super::{Encoded, Encoder, Report, Sink};
use crate::error::{InFile, Result};
use crate::genome::{Batch, Batcher, InMemory, Sequences};
use crate::motif::MAX_COLUMNS;
use crate::scan::{Engine, Hit, Scanner};
use crate::token::resolve::{Chunk, Seam};
use crate::token::{Emitter, Mode, Model, Tokens};

/// The most hits that a worker holds. One start never has this many.
const MAX_HITS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Tokenize,
    /// List every hit.
    Scan,
}

pub struct Job<'a> {
    pub task: Task,
    pub source: &'a mut dyn Sequences,
    pub sink: &'a mut dyn Sink,
    /// The number of bases, if it is known. A small job then starts fewer threads.
    pub bases: Option<usize>,
    /// Whether the source stands within a sequence whose first tokens the sink has already.
    pub resumed: bool,
    /// Told the number of bases of each write.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

impl<'a> Job<'a> {
    pub fn new(task: Task, source: &'a mut dyn Sequences, sink: &'a mut dyn Sink) -> Self {
        Self { task, source, sink, bases: None, resumed: false, progress: &|_| () }
    }
}

/// A model on an engine. It runs any number of jobs, also at once.
pub struct Pipeline {
    pub model: Arc<Model>,
    pub engine: Box<dyn Engine>,
    pub threads: usize,
    /// The most starts in a batch, in place of the engine's choice.
    chunk_size: Option<usize>,
    idle: Mutex<Vec<Worker>>,
}

impl Pipeline {
    pub fn new(
        model: Arc<Model>,
        engine: Box<dyn Engine>,
        threads: usize,
        chunk_size: Option<usize>,
    ) -> Self {
        Self { model, engine, threads, chunk_size, idle: Mutex::default() }
    }

    pub fn run(&self, job: Job) -> Result<Report> {
        // Below this, a batch fills its vectors too thinly to be worth a thread.
        const SMALLEST_SHARE: usize = 1 << 15;
        let encoder = job.sink.encoder();
        let mut workers = self.engine.workers(self.threads);
        let mut largest =
            self.chunk_size.unwrap_or(self.engine.batch_starts()).min(encoder.max_rows);
        if let Some(bases) = job.bases {
            largest = largest.min(bases.div_ceil(self.threads).max(SMALLEST_SHARE));
            workers = workers.min(bases.div_ceil(largest)).max(1);
        }
        let max_hits =
            if job.task == Task::Scan { MAX_HITS.min(encoder.max_rows) } else { MAX_HITS };
        let flow = Flow {
            model: &self.model,
            task: job.task,
            encoder,
            largest,
            max_hits,
            size: AtomicUsize::new(largest),
            reader: Mutex::new((
                Batcher::new(job.source, self.model.lookahead(), job.resumed),
                Some(0),
            )),
            seam: Turns::new(Seam::default()),
            sink: Turns::new(job.sink),
            progress: job.progress,
        };
        if flow.needs_all_hits() {
            flow.expect_density(self.model.library.hits_per_base());
        }
        thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || self.work(&flow));
            let others: std::io::Result<Vec<_>> = (1..workers).map(spawn).collect();
            let others = others.inspect_err(|_| flow.cancel()).in_file("starting threads")?;
            let mut total = self.work(&flow)?;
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
        let bases = Some(sequences.iter().map(|sequence| sequence.len() + 1).sum());
        self.run(Job { bases, ..Job::new(task, &mut InMemory::new(sequences), sink) })
    }

    fn work(&self, flow: &Flow) -> Result<Report> {
        /// A worker that fails or panics never takes its turn, so it must release the others.
        struct CancelOnDrop<'a, 'b>(&'a Flow<'b>);
        impl Drop for CancelOnDrop<'_, '_> {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        let guard = CancelOnDrop(flow);
        let idle = lock(&self.idle).pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Worker { scanner: self.engine.scanner()?, buffers: Buffers::default() },
        };
        let mut report = Report::default();
        while worker.carry_batch(flow, &mut report)? {}
        std::mem::forget(guard);
        let device = worker.scanner.take_device_time();
        lock(&self.idle).push(worker);
        Ok(Report { transfer: device.transfer, kernels: device.kernels, ..report })
    }
}

/// What the workers of one job share.
struct Flow<'a> {
    model: &'a Model,
    task: Task,
    encoder: Encoder,
    largest: usize,
    max_hits: usize,
    /// The size of the next batch. It shrinks where hits are dense, which changes no token.
    size: AtomicUsize,
    /// With the next ticket; none after a failure.
    reader: Mutex<(Batcher<'a>, Option<u64>)>,
    seam: Turns<Seam>,
    sink: Turns<&'a mut dyn Sink>,
    progress: &'a (dyn Fn(u64) + Sync),
}

impl Flow<'_> {
    fn needs_all_hits(&self) -> bool {
        self.task == Task::Scan || self.model.choices.mode == Mode::NonOverlap
    }

    /// Sizes batches to fill half the room for hits.
    fn expect_density(&self, hits_per_base: f64) {
        let size = (self.max_hits as f64 / 2.0 / hits_per_base) as usize;
        self.size.store(size.clamp(1, self.largest), Ordering::Relaxed);
    }

    fn cancel(&self) {
        self.seam.cancel();
        self.sink.cancel();
    }
}

struct Worker {
    scanner: Box<dyn Scanner>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    batch: Batch,
    hits: Vec<Hit>,
    spare: Vec<Hit>,
    chunk: Chunk,
    tokens: Tokens,
    encoded: Encoded,
}

impl Worker {
    /// Takes the next batch from the source to the sink, and tells whether to go on.
    fn carry_batch(&mut self, flow: &Flow, report: &mut Report) -> Result<bool> {
        let Some((ticket, starts)) = self.read(flow, report)? else { return Ok(false) };
        let emitter = Emitter { model: flow.model, details: flow.encoder.details };
        // A batch with too many hits is done in several ranges, and keeps its turns until the last.
        let mut done = 0;
        while done < starts {
            let range = timed([&mut report.scan], || self.scan(flow, done..starts))?;
            let Buffers { batch, hits, spare, chunk, tokens, encoded } = &mut self.buffers;
            done = range.end;
            if flow.task == Task::Scan {
                timed([&mut report.resolve], || {
                    Hit::sort_by_start(hits, spare);
                    emitter.listed(batch, range.clone(), hits, tokens);
                    if flow.encoder.matched {
                        emitter.add_matched(&batch.codes[range.start..], hits, tokens);
                    }
                });
            } else if flow.model.choices.mode == Mode::Overlap {
                timed([&mut report.resolve], || emitter.every_base(batch, starts, hits, tokens));
            } else {
                timed([&mut report.resolve], || {
                    chunk.resolve(&flow.model.library, hits, range.len())
                });
                let Some(mut seam) = flow.seam.wait(ticket) else { return Ok(false) };
                let join = || seam.join(flow.model, batch, range, chunk);
                let ready = timed([&mut report.resolve, &mut report.join], join);
                drop(seam);
                if done == starts {
                    flow.seam.pass();
                }
                timed([&mut report.resolve], || {
                    emitter.tiled(&chunk.bases, ready, &chunk.sites, tokens)
                });
            }

            timed([&mut report.write], || (flow.encoder.encode)(tokens, encoded))?;
            let Some(mut sink) = flow.sink.wait(ticket) else { return Ok(false) };
            timed([&mut report.write, &mut report.commit], || sink.write(tokens, encoded))?;
            drop(sink);
            if done == starts {
                flow.sink.pass();
            }
            let bases = tokens.parts().map(|part| part.bases).sum();
            (flow.progress)(bases);
            report.bases += bases;
            report.tokens += tokens.ids.len() as u64;
        }
        Ok(true)
    }

    /// Fills the batch, and returns its ticket and the number of its starts.
    fn read(&mut self, flow: &Flow, report: &mut Report) -> Result<Option<(u64, usize)>> {
        let (batcher, next) = &mut *lock(&flow.reader);
        let Some(ticket) = next.take() else { return Ok(None) };
        let size = flow.size.load(Ordering::Relaxed);
        let starts = timed([&mut report.read], || batcher.fill(&mut self.buffers.batch, size))?;
        *next = (starts > 0).then_some(ticket + 1);
        Ok(next.map(|_| (ticket, starts)))
    }

    /// Finds the hits of as much of `range` as there is room for, and returns that part.
    fn scan(&mut self, flow: &Flow, range: Range<usize>) -> Result<Range<usize>> {
        let Buffers { batch, hits, .. } = &mut self.buffers;
        let codes = |starts| {
            &batch.codes[range.start..batch.codes.len().min(range.start + starts + MAX_COLUMNS - 1)]
        };
        if !flow.needs_all_hits() {
            self.scanner.best_hits(codes(range.len()), range.len(), hits)?;
            return Ok(range);
        }
        let mut starts = range.len();
        if range.start > 0 {
            starts = starts.min(flow.size.load(Ordering::Relaxed));
        }
        while !self.scanner.all_hits(codes(starts), starts, flow.max_hits, hits)? {
            starts = starts.div_ceil(4);
        }
        flow.expect_density(hits.len() as f64 / starts as f64);
        Ok(range.start..range.start + starts)
    }
}
