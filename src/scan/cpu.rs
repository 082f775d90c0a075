//! The tuned CPU engine. It scans a block at a time, and [`methods`] gives each pattern to one of three
//! methods:
//!
//! - [`words`] looks up the hits of short patterns in a table.
//! - [`filter`] serves many longer patterns. [`index`] gives each one or two *anchors* of a few columns,
//!   and lists for each word of that length the patterns that it leaves within budget. [`block`] sorts
//!   the positions by their words, and [`planes`] lays out the bases around 64 of them.
//! - [`sweep`] tests the remaining patterns at every start.
//!
//! The last two add up deficits as [`bytes`], and score the few survivors exactly. Only those operations
//! on bytes differ between instruction sets.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod block;
mod bytes;
mod collect;
mod filter;
mod index;
mod methods;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pass;
mod planes;
mod portable;
mod sweep;
mod words;

use std::sync::{Arc, OnceLock};

use self::block::{BLOCK_STARTS, BlockBases};
use self::bytes::{LookUps, step};
use self::collect::{AllHits, BestHits};
use self::filter::BlockFilter;
use self::index::{MAX_ANCHOR, Shape};
use self::methods::{Methods, ShortPatterns, anchor_length};
use self::pass::{Collector, Pass};
use self::sweep::Sweeper;
use self::words::WordScanner;
use super::{Engine, Hit, Scanner};
use crate::error::{Error, Result};
use crate::motif::{Library, MAX_COLUMNS};

/// An instruction set that the filter is written for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isa {
    Avx512,
    Avx2,
    Neon,
    Portable,
}

/// [`BlockScanner::run`] with the look-ups of one instruction set.
type RunPass = fn(&mut BlockScanner, Pass);

impl Isa {
    /// Fastest first.
    pub const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];

    pub fn best() -> Self {
        Self::ALL.into_iter().find(|isa| isa.check().is_ok()).unwrap_or(Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
            Self::Portable => "portable",
        }
    }

    /// Fails, with the reason, if this processor lacks the instructions.
    pub fn check(self) -> Result<()> {
        self.detect().map(drop)
    }

    fn detect(self) -> Result<RunPass> {
        let run = match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512::detect_vbmi().or_else(avx512::detect),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::detect(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => Some(neon::run as RunPass),
            Self::Portable => Some(portable::run as RunPass),
            _ => None,
        };
        let needs = match self {
            Self::Avx512 => "AVX-512 F, BW and VL",
            Self::Avx2 => "AVX2 and BMI2",
            Self::Neon | Self::Portable => "64-bit Arm's NEON",
        };
        run.ok_or_else(|| Error::Device(format!("this processor lacks {needs}")))
    }
}

pub struct Cpu(Arc<Shared>);

/// What all the scanners of one engine read.
struct Shared {
    library: Arc<Library>,
    isa: Isa,
    run: RunPass,
    /// These are built when they are first needed, so an engine that leaves the work to a GPU costs nothing.
    short: OnceLock<ShortPatterns>,
    /// By the length of the anchor that a block's size allows.
    methods: [OnceLock<Methods>; MAX_ANCHOR + 1],
}

impl Cpu {
    pub fn new(library: Arc<Library>, isa: Isa) -> Result<Self> {
        Ok(Self::with(library, isa, isa.detect()?))
    }

    /// AVX-512 as older processors run it, so that tests on newer ones cover that too.
    #[cfg(all(test, target_arch = "x86_64"))]
    pub fn without_vbmi(library: Arc<Library>) -> Option<Self> {
        Some(Self::with(library, Isa::Avx512, avx512::detect()?))
    }

    fn with(library: Arc<Library>, isa: Isa, run: RunPass) -> Self {
        Self(Arc::new(Shared {
            library,
            isa,
            run,
            short: OnceLock::new(),
            methods: Default::default(),
        }))
    }
}

impl Engine for Cpu {
    fn describe(&self) -> String {
        format!("cpu-{}", self.0.isa.name())
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        let blocks = BlockScanner {
            shared: self.0.clone(),
            bases: BlockBases::new(),
            words: bytemuck::zeroed_box(),
            filter: BlockFilter::new(),
            sweeper: Sweeper::new(),
        };
        Ok(Box::new(CpuScanner { blocks, best: BestHits::new() }))
    }

    fn batch_starts(&self) -> usize {
        BLOCK_STARTS
    }
}

/// Scans one block at a time. It holds the scratch space of each method.
pub struct BlockScanner {
    shared: Arc<Shared>,
    bases: BlockBases,
    words: Box<WordScanner>,
    filter: BlockFilter,
    sweeper: Sweeper,
}

impl BlockScanner {
    /// Scans the first `starts` of `codes`, which are at most [`BLOCK_STARTS`].
    fn scan(
        &mut self,
        codes: &[u8],
        starts: usize,
        wants_all: bool,
        collector: &mut dyn Collector,
    ) {
        let shared = self.shared.clone();
        let codes = &codes[..codes.len().min(starts + MAX_COLUMNS - 1)];
        (shared.run)(self, Pass { library: &shared.library, codes, starts, wants_all, collector });
    }

    fn run<L: LookUps>(&mut self, look_ups: L, mut pass: Pass) {
        let Shared { library, short, methods, .. } = &*self.shared;
        let anchor = anchor_length(pass.starts);
        let methods = methods[anchor]
            .get_or_init(|| Methods::new(library, short, Shape { anchor, group: L::GROUP }));
        if methods.uses_table || methods.anchors.is_some() {
            step!(look_ups, self.bases.pack(pass.codes));
        }
        if let Some(index) = &methods.anchors
            && !self.filter.run(look_ups, index, &self.bases, &mut pass)
        {
            return;
        }
        if let Some(ShortPatterns { table, .. }) = short.get().filter(|_| methods.uses_table)
            && !self.words.run(look_ups, table, &self.bases, &mut pass)
        {
            return;
        }
        if !methods.swept.is_empty() {
            self.sweeper.run(look_ups, &methods.swept, &mut pass);
        }
    }
}

struct CpuScanner {
    blocks: BlockScanner,
    best: BestHits,
}

impl Scanner for CpuScanner {
    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        hits.clear();
        for first in (0..starts).step_by(BLOCK_STARTS) {
            let block_starts = BLOCK_STARTS.min(starts - first);
            self.best.begin_block(block_starts);
            self.blocks.scan(&codes[first..], block_starts, false, &mut self.best);
            self.best.end_block(first, hits);
        }
        Ok(())
    }

    fn all_hits(
        &mut self,
        codes: &[u8],
        starts: usize,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) -> Result<bool> {
        hits.clear();
        for first in (0..starts).step_by(BLOCK_STARTS) {
            let block_starts = BLOCK_STARTS.min(starts - first);
            self.blocks.scan(
                &codes[first..],
                block_starts,
                true,
                &mut AllHits { hits, first, limit },
            );
            if hits.len() > limit {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
