//! An engine that scans a batch once, and then answers from memory. Like the CUDA engine, it packs
//! the bases and gives hits or ids, so what is left to time is all that a GPU's host does.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::{Arc, Mutex};

use bytemuck::cast_slice;
use xxhash_rust::xxh3::xxh3_64;

use crate::dna;
use crate::error::Result;
use crate::motif::MAX_COLUMNS;
use crate::scan::{Cpu, Engine, Hit, Ids, Isa, OwnedIds, Scanner, cuda};
use crate::threads::lock;
use crate::token::Model;

/// What tells calls apart: the starts, whether only the best hits are wanted, and hashes of the bases.
type Call = (usize, bool, [u64; 2]);

#[derive(Default)]
struct Recordings {
    hits: HashMap<Call, Arc<[Hit]>>,
    ids: HashMap<Call, Arc<OwnedIds>>,
}

pub struct Recorded {
    model: Arc<Model>,
    cpu: Cpu,
    recordings: Arc<Mutex<Recordings>>,
}

impl Recorded {
    pub fn new(model: Arc<Model>) -> Result<Self> {
        let cpu = Cpu::new(model.library.clone(), Isa::best())?;
        Ok(Self { model, cpu, recordings: Arc::default() })
    }
}

impl Engine for Recorded {
    fn describe(&self) -> String {
        "recorded hits".into()
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        Ok(Box::new(ReplayScanner {
            model: self.model.clone(),
            cpu: self.cpu.scanner()?,
            recordings: self.recordings.clone(),
            bases: Vec::new(),
            unknown: Vec::new(),
            last_ids: None,
        }))
    }

    fn batch_starts(&self) -> usize {
        cuda::LARGEST_BATCH
    }
}

struct ReplayScanner {
    model: Arc<Model>,
    cpu: Box<dyn Scanner>,
    recordings: Arc<Mutex<Recordings>>,
    bases: Vec<u64>,
    unknown: Vec<u32>,
    last_ids: Option<Arc<OwnedIds>>,
}

impl ReplayScanner {
    /// Packs the bases, and identifies this call.
    fn key(&mut self, codes: &[u8], starts: usize, best_only: bool) -> Call {
        self.bases.resize(codes.len().div_ceil(32), 0);
        self.unknown.resize(self.bases.len(), 0);
        dna::pack(codes, &mut self.bases, black_box(&mut self.unknown));
        let packed = [cast_slice(&self.bases), cast_slice(&self.unknown)];
        (starts, best_only, packed.map(xxh3_64))
    }

    /// Copies the recorded hits, and returns whether there was a recording.
    fn replay(&self, key: Call, hits: &mut Vec<Hit>) -> bool {
        let Some(recorded) = lock(&self.recordings).hits.get(&key).cloned() else { return false };
        recorded[..].clone_into(hits);
        true
    }

    fn record(&self, key: Call, hits: &[Hit]) {
        lock(&self.recordings).hits.insert(key, hits.into());
    }
}

impl Scanner for ReplayScanner {
    /// The recorded ids are in none of the core's own caches, and nor are those that a GPU has sent.
    fn ids(&mut self, codes: &[u8], starts: usize) -> Result<Option<Ids<'_>>> {
        let model = self.model.clone();
        let Some(maker) = model.id_maker() else { return Ok(None) };
        let key = self.key(codes, starts, true);
        self.last_ids = lock(&self.recordings).ids.get(&key).cloned();
        if self.last_ids.is_none() {
            let mut best = Vec::new();
            let reached = &codes[..codes.len().min(starts + MAX_COLUMNS)];
            self.cpu.best_hits(reached, starts, &mut best)?;
            let made = self.last_ids.insert(Arc::new(maker.on_host(codes, starts, &best)));
            lock(&self.recordings).ids.insert(key, made.clone());
        }
        Ok(self.last_ids.as_deref().map(OwnedIds::view))
    }

    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        let key = self.key(codes, starts, true);
        if !self.replay(key, hits) {
            self.cpu.best_hits(codes, starts, hits)?;
            self.record(key, hits);
        }
        Ok(())
    }

    /// Where hits are very dense, the cuts between batches depend on timing. A batch that was not
    /// recorded is scanned, which can only make the host look slower than it is.
    fn all_hits(
        &mut self,
        codes: &[u8],
        starts: usize,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) -> Result<bool> {
        let key = self.key(codes, starts, false);
        if self.replay(key, hits) {
            return Ok(hits.len() <= limit);
        }
        let complete = self.cpu.all_hits(codes, starts, limit, hits)?;
        if complete {
            self.record(key, hits);
        }
        Ok(complete)
    }
}
