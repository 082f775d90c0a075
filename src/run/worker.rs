//! The steps that take one batch from a source to a sink.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::report::timed;
use super::turns::Turns;
use super::{Job, Listing, Rendered, Renderer, Report, Sink, Task};
use crate::error::Result;
use crate::genome::{Batch, Batcher, Claim, ReadAhead};
use crate::motif::MAX_COLUMNS;
use crate::scan::{Engine, Hit, Scanner};
use crate::threads::lock;
use crate::token::resolve::{Chunk, Seam};
use crate::token::{Emitter, Mode, Model, Run, Sifting, Tokens};

/// The most hits that a worker holds. One start never has this many.
const MAX_HITS: usize = 1 << 20;
/// Below this, a batch fills its vectors too thinly to be worth a thread.
const SMALLEST_SHARE: usize = 1 << 15;

/// What the workers of one job share.
pub struct Flow<'a> {
    model: &'a Model,
    engine: &'a dyn Engine,
    threads: usize,
    batch_size: Option<usize>,
    task: Task,
    listing: Listing<'a>,
    bases: Option<usize>,
    renderer: Renderer,
    max_hits: usize,
    /// The starts whose hits should fill half the room for them. Where hits are dense, batches shrink
    /// to this, which changes no token.
    affordable: AtomicUsize,
    /// The batcher, and the ticket for the next batch. There is no ticket once the input has ended
    /// or a claim has failed, so that no later batch is read.
    reader: Mutex<(Batcher<'a>, Option<u64>)>,
    /// The read-ahead of the file being read, if it has one.
    read_ahead: Mutex<Option<Arc<ReadAhead>>>,
    seam: Turns<Seam>,
    /// In a sifted scan, the hits that wait for the next batch.
    undecided: Turns<Option<Run>>,
    sink: Turns<&'a mut dyn Sink>,
    progress: &'a (dyn Fn(u64) + Sync),
}

impl<'a> Flow<'a> {
    pub fn new(
        model: &'a Model,
        engine: &'a dyn Engine,
        threads: usize,
        batch_size: Option<usize>,
        job: Job<'a>,
    ) -> Result<Self> {
        let renderer = job.sink.renderer();
        let read_ahead = job.sequences.read_ahead()?;
        let batcher = Batcher::new(job.sequences, model.lookahead(), job.resumed);
        let flow = Self {
            model,
            engine,
            threads,
            batch_size,
            task: job.task,
            listing: job.listing,
            bases: job.bases,
            max_hits: if job.task == Task::Scan {
                MAX_HITS.min(renderer.max_rows)
            } else {
                MAX_HITS
            },
            renderer,
            affordable: AtomicUsize::new(usize::MAX),
            reader: Mutex::new((batcher, Some(0))),
            read_ahead: Mutex::new(read_ahead),
            seam: Turns::new(Seam::default()),
            undecided: Turns::new(None),
            sink: Turns::new(job.sink),
            progress: job.progress,
        };
        if flow.needs_all_hits() {
            flow.expect_density(model.library.hits_per_base());
        }
        Ok(flow)
    }

    /// How many workers the job can use now.
    pub fn workers(&self) -> usize {
        let batches = self.bases.map_or(usize::MAX, |bases| bases.div_ceil(self.largest_batch()));
        self.engine.workers(self.threads).min(batches).max(1)
    }

    pub fn cancel(&self) {
        self.seam.cancel();
        self.undecided.cancel();
        self.sink.cancel();
    }

    fn largest_batch(&self) -> usize {
        let share = self.bases.map_or(usize::MAX, |bases| bases.div_ceil(self.threads));
        let wanted = self.batch_size.unwrap_or_else(|| self.engine.batch_starts());
        wanted.min(self.renderer.max_rows).min(share.max(SMALLEST_SHARE))
    }

    fn next_batch_size(&self) -> usize {
        self.affordable.load(Ordering::Relaxed).clamp(1, self.largest_batch())
    }

    fn needs_all_hits(&self) -> bool {
        self.task == Task::Scan || self.model.choices.mode == Mode::NonOverlap
    }

    fn expect_density(&self, hits_per_base: f64) {
        let starts = (self.max_hits as f64 / 2.0 / hits_per_base) as usize;
        self.affordable.store(starts, Ordering::Relaxed);
    }
}

pub struct Worker {
    scanner: Box<dyn Scanner>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    claim: Claim,
    batch: Batch,
    hits: Vec<Hit>,
    spare: Vec<Hit>,
    chunk: Chunk,
    sifting: Sifting,
    tokens: Tokens,
    rendered: Rendered,
}

/// The starts of a batch that are being turned into tokens. A batch with too many hits is done in
/// several ranges, and keeps its turns until the last.
struct BatchRange {
    ticket: u64,
    range: Range<usize>,
    is_last: bool,
}

impl Worker {
    pub fn new(scanner: Box<dyn Scanner>) -> Self {
        Self { scanner, buffers: Buffers::default() }
    }

    /// Takes the next batch from the source to the sink, and tells whether to go on.
    pub fn carry_batch(&mut self, flow: &Flow, report: &mut Report) -> Result<bool> {
        let Some((ticket, starts)) = self.read(flow, report)? else { return Ok(false) };
        let mut done = 0;
        while done < starts {
            let range = timed([&mut report.scan], || self.scan(flow, done..starts))?;
            done = range.end;
            let current = BatchRange { ticket, range, is_last: done == starts };
            if !self.make_tokens(flow, &current, report) || !self.write(flow, &current, report)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fills the batch, and returns its ticket and the number of its starts.
    fn read(&mut self, flow: &Flow, report: &mut Report) -> Result<Option<(u64, usize)>> {
        let Buffers { claim, batch, .. } = &mut self.buffers;
        let size = flow.next_batch_size();
        let read_ahead = lock(&flow.read_ahead).clone();
        if let Some(read_ahead) = read_ahead {
            // With a batch in hand for each worker, a turn seldom waits for text being parsed.
            let wanted = size * (flow.workers() + 1);
            let claiming = timed([&mut report.read], || read_ahead.top_up(wanted));
            report.in_turn.text += claiming;
        }

        let mut reader = lock(&flow.reader);
        let (batcher, next_ticket) = &mut *reader;
        let Some(ticket) = next_ticket.take() else { return Ok(None) };
        let starts = timed([&mut report.read, &mut report.in_turn.batch], || {
            let starts = batcher.claim(claim, size)?;
            *lock(&flow.read_ahead) = batcher.read_ahead()?;
            Result::<_>::Ok(starts)
        })?;
        if starts == 0 {
            return Ok(None);
        }
        *next_ticket = Some(ticket + 1);
        drop(reader);

        timed([&mut report.read], || claim.fetch(batch))?;
        Ok(Some((ticket, starts)))
    }

    /// Finds the hits of as much of `range` as there is room for, and returns that range.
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
            starts = starts.min(flow.next_batch_size());
        }
        while !self.scanner.all_hits(codes(starts), starts, flow.max_hits, hits)? {
            starts = starts.div_ceil(4);
        }
        flow.expect_density(hits.len() as f64 / starts as f64);
        Ok(range.start..range.start + starts)
    }

    /// Returns false if the job was cancelled.
    fn make_tokens(&mut self, flow: &Flow, current: &BatchRange, report: &mut Report) -> bool {
        if flow.task == Task::Scan {
            return self.list_hits(flow, current, report);
        }
        let Buffers { batch, hits, chunk, tokens, .. } = &mut self.buffers;
        let model = flow.model;
        let Renderer { details, p_values, .. } = flow.renderer;
        let emitter = Emitter { model, details, p_values };
        let range = || current.range.clone();
        if model.choices.mode == Mode::Overlap {
            timed([&mut report.resolve], || emitter.every_base(batch, range().end, hits, tokens));
        } else {
            timed([&mut report.resolve], || chunk.resolve(&model.library, hits, range().len()));
            let Some(mut seam) = flow.seam.wait(current.ticket) else { return false };
            let join = || seam.join(model, batch, range(), chunk);
            let ready = timed([&mut report.resolve, &mut report.in_turn.join], join);
            drop(seam);
            if current.is_last {
                flow.seam.pass();
            }
            timed([&mut report.resolve], || {
                chunk.assemble(batch, range());
                emitter.tiled(&chunk.bases, ready, &chunk.sites, tokens);
            });
        }
        true
    }

    /// Returns false if the job was cancelled.
    fn list_hits(&mut self, flow: &Flow, current: &BatchRange, report: &mut Report) -> bool {
        let Buffers { batch, hits, spare, sifting, tokens, .. } = &mut self.buffers;
        let Renderer { details, p_values, matched, .. } = flow.renderer;
        let emitter = Emitter { model: flow.model, details, p_values };
        let range = || current.range.clone();
        let codes = &batch.codes[range().start..];
        timed([&mut report.resolve], || {
            match flow.listing {
                Listing::All => {}
                Listing::Sifted(sieve) => sieve.drop_insignificant(hits),
                Listing::Counted(census) => {
                    census.add_windows(codes, range().len());
                    census.add_hits(hits.drain(..).map(|hit| (hit.class(), hit.pattern())));
                }
            }
            Hit::sort_by_start(hits, spare);
        });
        if let Listing::Sifted(sieve) = flow.listing
            && sieve.compares_hits()
        {
            let sift = || sieve.runs(batch, range(), hits, matched, sifting);
            let mut runs = timed([&mut report.resolve], sift);
            let Some(mut undecided) = flow.undecided.wait(current.ticket) else { return false };
            let join = || sieve.join(&mut undecided, &mut runs, sifting);
            timed([&mut report.resolve, &mut report.in_turn.join], join);
            drop(undecided);
            if current.is_last {
                flow.undecided.pass();
            }
            timed([&mut report.resolve], || emitter.sifted(&runs, matched, tokens));
        } else {
            timed([&mut report.resolve], || {
                emitter.listed(batch, range(), hits, tokens);
                if matched {
                    emitter.add_matched(codes, hits, tokens);
                }
            });
        }
        true
    }

    /// Returns false if the job was cancelled.
    fn write(&mut self, flow: &Flow, current: &BatchRange, report: &mut Report) -> Result<bool> {
        let Buffers { batch, tokens, rendered, .. } = &mut self.buffers;
        timed([&mut report.write], || (flow.renderer.render)(tokens, rendered))?;
        let Some(mut sink) = flow.sink.wait(current.ticket) else { return Ok(false) };
        timed([&mut report.write, &mut report.in_turn.sink], || sink.write(tokens, rendered))?;
        drop(sink);
        if current.is_last {
            flow.sink.pass();
        }
        if let Some(flush) = &flow.renderer.flush {
            let flushed = timed([&mut report.write], || flush.flush(flow.workers()))?;
            report.in_turn.sink += flushed.waited;
            report.in_turn.file = flushed.slowest_file;
        }

        let bases = match flow.task {
            Task::Tokenize => tokens.parts().map(|part| part.bases).sum(),
            // A sieve may hold back a whole sequence, which must not stall the progress.
            Task::Scan => {
                batch.segments(current.range.clone()).map(|segment| segment.span.len() as u64).sum()
            }
        };
        (flow.progress)(bases);
        report.bases += bases;
        report.tokens += tokens.ids.len() as u64;
        Ok(true)
    }
}
