//! An engine that scans a batch once, and then answers from memory. Like the CUDA engine, it packs
//! the bases and copies the hits, so what is left to time is all that a GPU's host does.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::hint::black_box;
use std::sync::{Arc, Mutex};

use crate::dna;
use crate::error::Result;
use crate::motif::Library;
use crate::scan::{Cpu, Engine, Hit, Isa, Scanner, cuda};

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
        let (cpu, recordings) = (self.cpu.scanner()?, self.recordings.clone());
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

impl Scanner for Player {
    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        self.bases.resize(codes.len().div_ceil(32), 0);
        self.unknown.resize(self.bases.len(), 0);
        dna::pack(codes, &mut self.bases, black_box(&mut self.unknown));
        let mut key = DefaultHasher::new();
        key.write_usize(starts);
        key.write_u64(xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&self.bases)));
        key.write_u64(xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&self.unknown)));

        let recordings = || self.recordings.lock().expect("no holder panics");
        let recorded = recordings().get(&key.finish()).cloned();
        match recorded {
            Some(recorded) => recorded[..].clone_into(hits),
            None => {
                self.cpu.best_hits(codes, starts, hits)?;
                recordings().insert(key.finish(), hits[..].into());
            }
        }
        Ok(())
    }

    /// Not recorded: where a run cuts its batches of all hits depends on timing.
    fn all_hits(
        &mut self,
        codes: &[u8],
        starts: usize,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) -> Result<bool> {
        self.cpu.all_hits(codes, starts, limit, hits)
    }
}
