//! The steps that take one batch from a source to a sink.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::report::timed;
use super::{IdWidth, Job, Listing, Rendered, Renderer, Report, Sink, Task, Tickets, Turns};
use crate::error::Result;
use crate::genome::{Batch, Batcher, Claim, ReadAhead};
use crate::motif::MAX_COLUMNS;
use crate::scan::{Engine, Hit, Scanner, Wanted};
use crate::threads::lock;
use crate::token::resolve::{Chunk, Seam};
use crate::token::{Emitter, HitStretch, Mode, Model, SelectorScratch, Tokens};

/// The most hits that a worker holds. One start never has this many.
const MAX_HITS: usize = 1 << 21;
/// A slice has about so many hits, but whole [groups](Hit::group) of them. With more hits a base than
/// the second figure, one group would be larger than that.
const SLICE_HITS: usize = 1 << 14;
const DENSEST_IN_SLICES: f64 = 2.0;
/// Below this, a batch fills its vectors too thinly to be worth a thread.
const SMALLEST_SHARE: usize = 1 << 15;
/// A job of unknown size begins with batches of this many starts, and none of its batches is cut smaller.
const FIRST_BATCH: usize = 1 << 18;

/// What the workers of one job share.
pub struct Flow<'a> {
    model: &'a Model,
    engine: &'a dyn Engine,
    threads: usize,
    batch_size: Option<usize>,
    task: Task,
    listing: Listing<'a>,
    bases: Option<usize>,
    expected_bases: usize,
    /// The starts of all the batches so far.
    claimed: AtomicUsize,
    renderer: Renderer,
    wanted: Wanted,
    max_hits: usize,
    /// Whether a scan's hits go on to the sink in slices, which stay in cache. A worker keeps its turns
    /// until its last slice, so this is only for a job that has one worker.
    in_slices: bool,
    /// The starts whose hits should fill half the room for them. Where hits are dense, batches shrink
    /// to this, which changes no token.
    affordable: AtomicUsize,
    batcher: Tickets<Batcher<'a>>,
    /// The read-ahead of the file being read, if it has one.
    read_ahead: Mutex<Option<Arc<ReadAhead>>>,
    seam: Turns<Seam>,
    /// In a filtered scan, the hits that wait for the next batch.
    undecided: Turns<Option<HitStretch>>,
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
        let wanted = if job.task == Task::Scan || model.choices.mode == Mode::NonOverlap {
            Wanted::AllHits
        } else if renderer.id_bytes == Some(IdWidth::U16) && !renderer.details {
            Wanted::Ids
        } else {
            Wanted::BestHits
        };
        let in_slices = wanted == Wanted::AllHits
            && engine.workers(threads) == 1
            && model.library.hits_per_base() < DENSEST_IN_SLICES;
        let may_outgrow_rows = job.task == Task::Tokenize || in_slices;
        let flow = Self {
            model,
            engine,
            threads,
            batch_size,
            task: job.task,
            listing: job.listing,
            bases: job.bases,
            expected_bases: job.expected_bases,
            claimed: AtomicUsize::new(0),
            max_hits: if may_outgrow_rows { MAX_HITS } else { MAX_HITS.min(renderer.max_rows) },
            in_slices,
            renderer,
            wanted,
            affordable: AtomicUsize::new(usize::MAX),
            batcher: Tickets::new(batcher),
            read_ahead: Mutex::new(read_ahead),
            seam: Turns::new(Seam::default()),
            undecided: Turns::new(None),
            sink: Turns::new(job.sink),
            progress: job.progress,
        };
        if wanted == Wanted::AllHits {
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
        // A scan's rows are its hits, which have a limit of their own.
        let rows = if self.task == Task::Scan { usize::MAX } else { self.renderer.max_rows };
        wanted.min(rows).min(share.max(SMALLEST_SHARE))
    }

    /// Large batches are faster, but they would leave threads idle in a small job, or at the end of any.
    /// So the expected bases are cut into equal batches, as many for each thread. Beyond those, batches
    /// grow with the work that has been done.
    fn next_batch_size(&self) -> usize {
        let most = self.affordable.load(Ordering::Relaxed).clamp(1, self.largest_batch());
        if self.bases.is_some() || self.batch_size.is_some() {
            return most;
        }
        let share = self.expected_bases.div_ceil(self.threads);
        let equal = share.div_ceil(share.div_ceil(most).max(1));
        let grown = self.claimed.load(Ordering::Relaxed) / (4 * self.threads);
        equal.max(grown).max(FIRST_BATCH).min(most)
    }

    fn emitter(&self) -> Emitter<'a> {
        let Renderer { details, p_values, .. } = self.renderer;
        Emitter { model: self.model, details, p_values }
    }

    fn expect_density(&self, hits_per_base: f64) {
        let starts = (self.max_hits as f64 / 2.0 / hits_per_base) as usize;
        self.affordable.store(starts, Ordering::Relaxed);
    }
}

pub struct Worker {
    /// The batches that have been read and begun, the oldest first.
    in_flight: VecDeque<InFlight>,
    spare_scanners: Vec<Box<dyn Scanner>>,
    spare_batches: Vec<Batch>,
    claim: Claim,
    buffers: Buffers,
}

struct InFlight {
    scanner: Box<dyn Scanner>,
    batch: Batch,
    ticket: u64,
    starts: usize,
}

#[derive(Default)]
struct Buffers {
    hits: Vec<Hit>,
    spare: Vec<Hit>,
    /// The hits of a whole scan, while `hits` has a slice of them.
    unsliced: Vec<Hit>,
    chunk: Chunk,
    selector_scratch: SelectorScratch,
    tokens: Tokens,
    rendered: Rendered,
}

/// The starts of a batch that are being turned into tokens. A batch with too many hits is done in
/// several ranges, and keeps its turns until the last.
struct BatchRange<'a> {
    batch: &'a Batch,
    ticket: u64,
    range: Range<usize>,
    is_last: bool,
}

impl Worker {
    pub fn new(scanner: Box<dyn Scanner>) -> Self {
        Self {
            in_flight: VecDeque::new(),
            spare_scanners: vec![scanner],
            spare_batches: Vec::new(),
            claim: Claim::default(),
            buffers: Buffers::default(),
        }
    }

    /// Takes the next batch from the source to the sink, and tells whether to go on.
    pub fn carry_batch(&mut self, flow: &Flow, report: &mut Report) -> Result<bool> {
        while self.in_flight.len() < flow.engine.batches_in_flight() && self.begin(flow, report)? {}
        let Some(mut oldest) = self.in_flight.pop_front() else { return Ok(false) };
        self.buffers.finish(flow, &mut oldest, report)?;
        self.spare_scanners.push(oldest.scanner);
        self.spare_batches.push(oldest.batch);
        Ok(true)
    }

    /// Reads a batch and lets a scanner begin on it. Returns false if there is none.
    fn begin(&mut self, flow: &Flow, report: &mut Report) -> Result<bool> {
        let Some((ticket, starts)) = self.claim(flow, report)? else { return Ok(false) };
        let mut batch = self.spare_batches.pop().unwrap_or_default();
        timed([&mut report.read], || self.claim.fetch(&mut batch))?;
        let mut scanner = self.spare_scanners.pop().map_or_else(|| flow.engine.scanner(), Ok)?;
        timed([&mut report.scan], || scanner.begin(&batch.codes, starts, flow.wanted))?;
        self.in_flight.push_back(InFlight { scanner, batch, ticket, starts });
        Ok(true)
    }

    /// Claims the bases of a batch, and returns its ticket and the number of its starts.
    fn claim(&mut self, flow: &Flow, report: &mut Report) -> Result<Option<(u64, usize)>> {
        let size = flow.next_batch_size();
        let read_ahead = lock(&flow.read_ahead).clone();
        if let Some(read_ahead) = read_ahead {
            // With a batch in hand for each worker, a turn seldom waits for text being parsed.
            let wanted = size * flow.workers() + size.min(FIRST_BATCH);
            let claiming = timed([&mut report.read], || read_ahead.top_up(wanted));
            report.in_turn.text += claiming;
        }

        let mut starts = 0;
        let claimed = flow.batcher.claim(|batcher| {
            timed([&mut report.read, &mut report.in_turn.batch], || {
                starts = batcher.claim(&mut self.claim, size)?;
                *lock(&flow.read_ahead) = batcher.read_ahead()?;
                Ok(starts > 0)
            })
        });
        let Some((ticket, has_starts)) = claimed else { return Ok(None) };
        flow.claimed.fetch_add(starts, Ordering::Relaxed);
        Ok(has_starts?.then_some((ticket, starts)))
    }
}

impl Buffers {
    /// Takes a batch that has been begun to the sink.
    fn finish(&mut self, flow: &Flow, begun: &mut InFlight, report: &mut Report) -> Result<()> {
        let InFlight { ref mut scanner, ref batch, ticket, starts } = *begun;
        if flow.wanted == Wanted::Ids
            && let Some(made) = timed([&mut report.scan], || scanner.ids(&batch.codes, starts))?
        {
            let Self { tokens, rendered, .. } = self;
            let emit = || flow.emitter().ready_made(batch, made, tokens, &mut rendered.bytes);
            timed([&mut report.resolve], emit);
            let whole = BatchRange { batch, ticket, range: 0..starts, is_last: true };
            return self.write(flow, &whole, report);
        }
        let mut done = 0;
        while done < starts {
            let scan = || self.scan(flow, &mut **scanner, batch, done..starts);
            let range = timed([&mut report.scan], scan)?;
            done = range.end;
            let current = BatchRange { batch, ticket, range, is_last: done == starts };
            if flow.in_slices && self.hits.len() > SLICE_HITS {
                self.deliver_in_slices(flow, &current, report)?;
            } else {
                self.deliver(flow, &current, report)?;
            }
        }
        Ok(())
    }

    /// Takes the hits of a range to the sink.
    fn deliver(&mut self, flow: &Flow, current: &BatchRange, report: &mut Report) -> Result<()> {
        self.make_tokens(flow, current, report)?;
        self.write(flow, current, report)
    }

    fn deliver_in_slices(
        &mut self,
        flow: &Flow,
        whole: &BatchRange,
        report: &mut Report,
    ) -> Result<()> {
        timed([&mut report.resolve], || Hit::sort_by_group(&mut self.hits, &mut self.spare));
        std::mem::swap(&mut self.hits, &mut self.unsliced);
        let mut first_hit = 0;
        let mut first = 0;
        while first < whole.range.len() {
            let rest = &self.unsliced[first_hit..];
            let count = rest
                .get(SLICE_HITS)
                .map_or(rest.len(), |last| rest.partition_point(|hit| hit.group() <= last.group()));
            let end = rest.get(count).map_or(whole.range.len(), Hit::group);
            self.hits.clear();
            self.hits.extend(rest[..count].iter().map(|hit| hit.moved_back(first)));
            let range = whole.range.start + first..whole.range.start + end;
            let is_last = whole.is_last && end == whole.range.len();
            self.deliver(flow, &BatchRange { range, is_last, ..*whole }, report)?;
            first_hit += count;
            first = end;
        }
        // The larger buffer takes the next scan.
        std::mem::swap(&mut self.hits, &mut self.unsliced);
        Ok(())
    }

    /// Finds the hits of as much of `range` as there is room for, and returns that range.
    fn scan(
        &mut self,
        flow: &Flow,
        scanner: &mut dyn Scanner,
        batch: &Batch,
        range: Range<usize>,
    ) -> Result<Range<usize>> {
        let hits = &mut self.hits;
        let codes = |starts| {
            &batch.codes[range.start..batch.codes.len().min(range.start + starts + MAX_COLUMNS - 1)]
        };
        if flow.wanted != Wanted::AllHits {
            scanner.best_hits(codes(range.len()), range.len(), hits)?;
            return Ok(range);
        }
        let mut starts = range.len();
        if range.start > 0 {
            starts = starts.min(flow.next_batch_size());
        }
        while !scanner.all_hits(codes(starts), starts, flow.max_hits, hits)? {
            starts = starts.div_ceil(4);
        }
        flow.expect_density(hits.len() as f64 / starts as f64);
        Ok(range.start..range.start + starts)
    }

    fn make_tokens(
        &mut self,
        flow: &Flow,
        current: &BatchRange,
        report: &mut Report,
    ) -> Result<()> {
        if flow.task == Task::Scan {
            return self.list_hits(flow, current, report);
        }
        let Self { hits, chunk, tokens, rendered, .. } = self;
        let batch = current.batch;
        let model = flow.model;
        let emitter = flow.emitter();
        let range = || current.range.clone();
        if flow.wanted == Wanted::Ids {
            let bytes = &mut rendered.bytes;
            let emit = || emitter.every_base_as_bytes(batch, range().end, hits, tokens, bytes);
            timed([&mut report.resolve], emit);
        } else if model.choices.mode == Mode::Overlap {
            timed([&mut report.resolve], || emitter.every_base(batch, range().end, hits, tokens));
        } else {
            timed([&mut report.resolve], || chunk.resolve(&model.library, hits, range().len()));
            let ready = flow.seam.take(current.ticket, current.is_last, |seam| {
                let join = || seam.join(model, batch, range(), chunk);
                Ok(timed([&mut report.resolve, &mut report.in_turn.join], join))
            })?;
            timed([&mut report.resolve], || {
                chunk.assemble(batch, range());
                emitter.tiled(&chunk.bases, ready, &chunk.sites, tokens);
            });
        }
        Ok(())
    }

    fn list_hits(&mut self, flow: &Flow, current: &BatchRange, report: &mut Report) -> Result<()> {
        let Self { hits, spare, selector_scratch, tokens, .. } = self;
        let batch = current.batch;
        let matched = flow.renderer.matched;
        let emitter = flow.emitter();
        let range = || current.range.clone();
        let codes = &batch.codes[range().start..];
        timed([&mut report.resolve], || {
            match flow.listing {
                Listing::All => {}
                Listing::Filtered(selector) => selector.drop_insignificant(hits),
                Listing::Handed(take) => {
                    take(batch, range(), hits);
                    hits.clear();
                }
                Listing::Counted(hit_counts) => {
                    hit_counts.add_windows(codes, range().len());
                    hit_counts.add_hits(hits.drain(..).map(|hit| (hit.class(), hit.pattern())));
                }
            }
            Hit::sort_by_start(hits, spare);
        });
        if let Listing::Filtered(selector) = flow.listing
            && selector.compares_hits()
        {
            let select = || selector.stretches(batch, range(), hits, matched, selector_scratch);
            let mut stretches = timed([&mut report.resolve], select);
            flow.undecided.take(current.ticket, current.is_last, |undecided| {
                let join = || selector.join(undecided, &mut stretches, selector_scratch);
                timed([&mut report.resolve, &mut report.in_turn.join], join);
                Ok(())
            })?;
            timed([&mut report.resolve], || emitter.filtered(&stretches, matched, tokens));
        } else {
            timed([&mut report.resolve], || {
                emitter.listed(batch, range(), hits, tokens);
                if matched {
                    emitter.add_matched(codes, hits, tokens);
                }
            });
        }
        Ok(())
    }

    fn write(&mut self, flow: &Flow, current: &BatchRange, report: &mut Report) -> Result<()> {
        let Self { tokens, rendered, .. } = self;
        timed([&mut report.write], || flow.renderer.render_all(tokens, rendered))?;
        flow.sink.take(current.ticket, current.is_last, |sink| {
            timed([&mut report.write, &mut report.in_turn.sink], || sink.write(tokens, rendered))
        })?;
        if let Some(flush) = &flow.renderer.flush {
            let flushed = timed([&mut report.write], || flush.flush(flow.workers()))?;
            report.in_turn.sink += flushed.waited;
            report.in_turn.file = flushed.slowest_file;
        }

        let bases = match flow.task {
            Task::Tokenize => tokens.parts().map(|part| part.bases).sum(),
            // A selector may hold back a whole sequence, which must not stall the progress.
            Task::Scan => {
                let segments = current.batch.segments(current.range.clone());
                segments.map(|segment| segment.span.len() as u64).sum()
            }
        };
        (flow.progress)(bases);
        report.bases += bases;
        report.tokens += tokens.count() as u64;
        Ok(())
    }
}
