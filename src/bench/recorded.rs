//! An engine that scans a batch once, and then answers from memory. Like the CUDA engine, it packs
//! the bases and copies the hits, so what is left to time is all that a GPU's host does.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::hint::black_box;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::xxh3_64;

use crate::dna;
use crate::error::Result;
use crate::motif::Library;
use crate::scan::{Cpu, Engine, Hit, Isa, Scanner, cuda};
use crate::threads::lock;

type Recordings = Arc<Mutex<HashMap<u64, Arc<[Hit]>>>>;

pub struct Recorded {
    cpu: Cpu,
    recordings: Recordings,
}

impl Recorded {
    pub fn new(library: Arc<Library>) -> Result<Self> {
        Ok(Self { cpu: Cpu::new(library, Isa::best())?, recordings: Recordings::default() })
    }
}

impl Engine for Recorded {
    fn describe(&self) -> String {
        "recorded hits".into()
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        let cpu = self.cpu.scanner()?;
        let recordings = self.recordings.clone();
        Ok(Box::new(Player { cpu, recordings, bases: Vec::new(), unknown: Vec::new() }))
    }

    fn batch_starts(&self) -> usize {
        cuda::LARGEST_BATCH
    }
}

struct Player {
    cpu: Box<dyn Scanner>,
    recordings: Recordings,
    bases: Vec<u64>,
    unknown: Vec<u32>,
}

impl Player {
    /// Packs the bases, and returns a hash that identifies this call.
    fn key(&mut self, codes: &[u8], starts: usize, best_only: bool) -> u64 {
        self.bases.resize(codes.len().div_ceil(32), 0);
        self.unknown.resize(self.bases.len(), 0);
        dna::pack(codes, &mut self.bases, black_box(&mut self.unknown));
        let mut key = DefaultHasher::new();
        key.write_usize(starts);
        key.write_u8(best_only.into());
        key.write_u64(xxh3_64(bytemuck::cast_slice(&self.bases)));
        key.write_u64(xxh3_64(bytemuck::cast_slice(&self.unknown)));
        key.finish()
    }

    /// Copies the recorded hits, and returns whether there was a recording.
    fn replay(&self, key: u64, hits: &mut Vec<Hit>) -> bool {
        let Some(recorded) = lock(&self.recordings).get(&key).cloned() else { return false };
        recorded[..].clone_into(hits);
        true
    }

    fn record(&self, key: u64, hits: &[Hit]) {
        lock(&self.recordings).insert(key, hits.into());
    }
}

impl Scanner for Player {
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
