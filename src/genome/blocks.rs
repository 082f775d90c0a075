//! The blocks of a FASTA file, which any thread can read and parse ahead of their use.
//!
//! A block is a fixed amount of the file's text, so it may begin and end anywhere, even within a
//! header. A thread therefore parses only the block's *body*, which leaves out the first line and
//! anything unfinished at the end. The reader, [`Fasta`](super::fasta::Fasta), takes the blocks in
//! order, and parses the few bytes between one body and the next.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use memchr::memchr2;

use super::parse::{Cut, Parsed};
use crate::input::{Bytes, PORTION, Portion};
use crate::threads::{Threads, lock};

/// The buffers of dropped blocks, kept for the next ones.
type SpareBuffers = Arc<Mutex<Vec<(Vec<u8>, Parsed)>>>;

#[derive(Default)]
pub struct FastaBlock {
    pub text: Vec<u8>,
    /// The part of the text that `parsed` holds.
    pub body: Range<usize>,
    /// Whether the first line was so long that the body begins within it. The line was then assumed
    /// to hold bases, and the reader must check that it is not a header.
    pub assumed_bases: bool,
    /// Whether the body ends within a line of bases.
    pub ends_mid_line: bool,
    pub parsed: Parsed,
    /// Where the buffers go when the block is dropped. Fresh ones would cost a page fault for each page.
    spares: Option<SpareBuffers>,
}

impl FastaBlock {
    fn parse_body(&mut self) {
        const LONG_LINE: usize = 1024;
        let text = &self.text[..];
        let head = &text[..text.len().min(LONG_LINE)];
        let line_end = memchr2(b'\n', b'\r', head);
        let start = match line_end {
            Some(at) if text[at..].starts_with(b"\r\n") => at + 2,
            Some(at) => at + 1,
            None => head.len(),
        };
        self.assumed_bases = line_end.is_none();
        let cut = Cut::near_end(&text[start..], self.assumed_bases);
        self.body = start..start + cut.length;
        self.ends_mid_line = cut.mid_line;
        self.parsed.parse(&text[self.body.clone()], self.assumed_bases);
    }
}

impl Drop for FastaBlock {
    fn drop(&mut self) {
        if let Some(spares) = &self.spares {
            lock(spares).push((std::mem::take(&mut self.text), std::mem::take(&mut self.parsed)));
        }
    }
}

/// Delivers a block once some thread has parsed it, or `None` if the file has ended.
type PendingBlock = Receiver<io::Result<Option<FastaBlock>>>;

/// The part of the file that no thread has claimed.
struct Unclaimed {
    bytes: Bytes,
    promises: Sender<PendingBlock>,
}

/// Lets any thread parse the next blocks of a file.
pub struct ReadAhead {
    /// `None` once the file has ended, or reading it has failed.
    unclaimed: Mutex<Option<Unclaimed>>,
    /// The number of blocks that are claimed, and that the reader has not taken.
    waiting: AtomicUsize,
    /// Whether a block has a syntax fault. Reading ahead then stops, because waiting for more of a
    /// slow pipe would delay the error message.
    met_fault: AtomicBool,
    spares: SpareBuffers,
    skip_masked: bool,
}

impl ReadAhead {
    /// Parses blocks until about this many `bases` are ready for the reader. Returns the time spent
    /// on claiming blocks, which only one thread can do at a time.
    pub fn top_up(&self, bases: usize) -> Duration {
        let mut claiming = Duration::ZERO;
        // If the lock is taken, another thread is reading ahead already. That thread may be slow,
        // as when it inflates gzip, so this one gives up and does not wait.
        while self.waiting.load(Ordering::Relaxed) * PORTION < bases
            && !self.met_fault.load(Ordering::Relaxed)
            && let Ok(unclaimed) = self.unclaimed.try_lock()
            && let Some(took) = self.parse_next(unclaimed)
        {
            claiming += took;
        }
        claiming
    }

    /// Claims a block, releases the lock, and parses the block. Returns the time that the claim
    /// took, or `None` if there is nothing left to claim.
    fn parse_next(&self, mut guard: MutexGuard<Option<Unclaimed>>) -> Option<Duration> {
        let began = Instant::now();
        let unclaimed = guard.as_mut()?;
        let mut block = FastaBlock::default();
        (block.text, block.parsed) = lock(&self.spares).pop().unwrap_or_default();
        block.parsed.skip_masked = self.skip_masked;
        block.spares = Some(self.spares.clone());

        let (fulfil, promise) = sync_channel(1);
        self.waiting.fetch_add(1, Ordering::Relaxed);
        unclaimed.promises.send(promise).ok()?;
        let claim = unclaimed.bytes.claim(&mut block.text);
        if !matches!(claim, Ok(Some(_))) {
            *guard = None;
        }
        drop(guard);
        let took = began.elapsed();

        let finish = |portion: Option<Portion>| {
            let Some(portion) = portion else { return Ok(None) };
            portion.load(&mut block.text)?;
            block.parse_body();
            if block.parsed.fault.is_some() && !block.assumed_bases {
                self.met_fault.store(true, Ordering::Relaxed);
            }
            Ok(Some(block))
        };
        // Sending fails only if the reader has stopped early, and then the block is not needed.
        let _ = fulfil.send(claim.and_then(finish));
        Some(took)
    }
}

/// Gives a file's blocks in order.
pub struct FastaBlocks {
    pub ahead: Arc<ReadAhead>,
    promises: Receiver<PendingBlock>,
    threads: Arc<Threads>,
    /// How many blocks to parse at once when no worker has read ahead. It starts at one and
    /// doubles, so that a small file does not pay for waking threads.
    blocks_at_once: usize,
}

impl FastaBlocks {
    pub fn new(bytes: Bytes, threads: Arc<Threads>, skip_masked: bool) -> Self {
        let (sender, promises) = channel();
        let ahead = ReadAhead {
            unclaimed: Mutex::new(Some(Unclaimed { bytes, promises: sender })),
            waiting: AtomicUsize::new(0),
            met_fault: AtomicBool::new(false),
            spares: SpareBuffers::default(),
            skip_masked,
        };
        Self { ahead: ahead.into(), promises, threads, blocks_at_once: 1 }
    }

    /// Parses all of `text`. The reader uses this for the text between two bodies.
    pub fn parse_whole(&self, text: &[u8], mid_line: bool) -> FastaBlock {
        let mut block = FastaBlock::default();
        block.parsed.skip_masked = self.ahead.skip_masked;
        block.parsed.parse(text, mid_line);
        block
    }

    pub fn next(&mut self) -> io::Result<Option<FastaBlock>> {
        let ahead = &*self.ahead;
        if ahead.waiting.load(Ordering::Relaxed) == 0 {
            self.threads
                .map(vec![(); self.blocks_at_once], |()| ahead.parse_next(lock(&ahead.unclaimed)));
            // With several threads, each gets two blocks, to make up for the time that waking it
            // takes.
            let largest = if self.threads.count() == 1 { 1 } else { 2 * self.threads.count() };
            self.blocks_at_once = (2 * self.blocks_at_once).min(largest).min(64);
        }
        let stopped = |_| io::Error::other("reading has stopped");
        let promise = self.promises.recv().map_err(stopped)?;
        ahead.waiting.fetch_sub(1, Ordering::Relaxed);
        promise.recv().map_err(stopped)?
    }
}
