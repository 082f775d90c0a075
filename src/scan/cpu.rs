//! The tuned CPU engine. It scans a block at a time, and [`methods`] gives each pattern to one of three
//! methods:
//!
//! - [`words`] looks up the hits of short patterns in a table.
//! - [`filter`] serves many longer patterns. [`samples`] sorts every few positions by the *anchor*, the
//!   word of a few bases that begins there. [`probes`] chooses where in each pattern an anchor is to lie,
//!   and [`index`] lists for each word the patterns that it leaves within budget. [`planes`] lays out the
//!   bases around 64 samples, and [`exact`] scores the survivors.
//! - [`sweep`] tests the remaining patterns at every start.
//!
//! The last two subtract deficits as [`bytes`], and score the few survivors exactly. Only those operations
//! on bytes differ between instruction sets.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bins;
mod block;
mod bytes;
mod exact;
mod filter;
mod index;
mod methods;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pass;
mod planes;
mod portable;
mod probes;
mod samples;
mod shape;
mod sweep;
mod words;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use self::block::{BLOCK_STARTS, BlockBases};
use self::bytes::{LookUps, step};
use self::exact::Scorer;
use self::filter::BlockFilter;
use self::methods::{BLOCK_SIZES, BlockSize, Methods, ShortPatterns};
use self::pass::{BestHits, Collector, Pass, STRETCH};
use self::portable::Portable;
use self::sweep::Sweeper;
use self::words::WordScanner;
use super::{Engine, Hit, Scanner};
use crate::error::{Error, Result};
use crate::motif::{Library, MAX_COLUMNS};
use crate::spelling::spelling;

/// An instruction set that the filter is written for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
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

    /// Fails, with the reason, if this processor lacks the instructions.
    pub fn check(self) -> Result<()> {
        self.detect().map(drop)
    }

    fn detect(self) -> Result<RunPass> {
        let run: Option<RunPass> = match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512::detect_vbmi().or_else(avx512::detect),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => avx2::detect(),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => Some(|scanner, pass| scanner.run(neon::Neon, pass)),
            Self::Portable => Some(|scanner, pass| scanner.run(Portable::<16>, pass)),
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
    /// These two are built when they are first needed, so an engine that leaves the work to a GPU costs nothing.
    short: OnceLock<ShortPatterns>,
    methods: [OnceLock<Methods>; BLOCK_SIZES.len()],
    /// For each size, whether a block has had it.
    sizes_met: [AtomicBool; BLOCK_SIZES.len()],
}

impl Shared {
    /// The last block of an input is usually smaller than the others, and would not repay planning. So
    /// the first block of a size makes do with the methods of a larger one, if those are ready.
    fn methods(&self, starts: usize, group: usize) -> &Methods {
        let size = BlockSize::of(starts);
        let was_met = &self.sizes_met[size];
        if !was_met.load(Ordering::Relaxed)
            && !was_met.swap(true, Ordering::Relaxed)
            && let Some(ready) = self.methods[size..].iter().find_map(OnceLock::get)
        {
            return ready;
        }
        let plan = || Methods::new(&self.library, &self.short, BLOCK_SIZES[size], group);
        self.methods[size].get_or_init(plan)
    }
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

    /// Look-ups of three bases, as AVX-512 with VBMI has them, so that tests on any processor cover those.
    #[cfg(test)]
    pub fn with_triples(library: Arc<Library>) -> Self {
        Self::with(library, Isa::Portable, |scanner, pass| scanner.run(Portable::<64>, pass))
    }

    fn with(library: Arc<Library>, isa: Isa, run: RunPass) -> Self {
        Self(Arc::new(Shared {
            library,
            isa,
            run,
            short: OnceLock::new(),
            methods: Default::default(),
            sizes_met: Default::default(),
        }))
    }
}

impl Engine for Cpu {
    fn describe(&self) -> String {
        format!("cpu-{}", spelling(&self.0.isa))
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        let blocks = BlockScanner {
            shared: self.0.clone(),
            most_starts: BLOCK_STARTS,
            bases: BlockBases::new(),
            words: bytemuck::zeroed_box(),
            filter: BlockFilter::new(),
            scorer: bytemuck::zeroed_box(),
            sweeper: Sweeper::new(),
        };
        Ok(Box::new(CpuScanner { blocks, best: BestHits::new() }))
    }

    /// A large batch fills the filter's vectors well, and a small one keeps the other steps in cache.
    /// The more patterns there are, the more of the time is the filter's.
    fn batch_starts(&self) -> usize {
        match self.0.library.patterns().len() {
            ..600 => 1 << 18,
            600..2000 => 3 << 20,
            _ => BLOCK_STARTS,
        }
    }
}

/// Scans one block at a time. It holds the scratch space of each method.
pub struct BlockScanner {
    shared: Arc<Shared>,
    /// The most starts in the next block. It falls where survivors are dense.
    most_starts: usize,
    bases: BlockBases,
    words: Box<WordScanner>,
    filter: BlockFilter,
    scorer: Box<Scorer>,
    sweeper: Sweeper,
}

impl BlockScanner {
    fn scan(&mut self, codes: &[u8], starts: usize, collector: Collector) {
        let shared = self.shared.clone();
        let library = &shared.library;
        let pass = Pass { library, codes, starts, stretch: 0..0, is_clean: false, collector };
        (shared.run)(self, pass);
    }

    /// Takes a pass of any length, and scans it in blocks.
    fn run<L: LookUps>(&mut self, look_ups: L, mut pass: Pass) {
        let (codes, starts) = (pass.codes, pass.starts);
        let mut first = 0;
        while first < starts && pass.collector.hits.len() <= pass.collector.limit {
            pass.starts = self.most_starts.min(starts - first);
            pass.codes = &codes[first..codes.len().min(first + pass.starts + MAX_COLUMNS - 1)];
            pass.collector.first = first;
            let Some(survivors) = self.run_block(look_ups, &mut pass) else {
                self.most_starts = pass.starts.div_ceil(4);
                continue;
            };
            first += pass.starts;
            // Twice as long a block should fit, with some room to spare.
            if 3 * survivors <= self.filter.survivors.capacity() {
                self.most_starts = BLOCK_STARTS.min(2 * self.most_starts);
            }
        }
    }

    /// Returns about how many survivors the block had. If it has too many, it returns `None` and gives
    /// no hit. The smallest blocks are swept, and so have none.
    fn run_block<L: LookUps>(&mut self, look_ups: L, pass: &mut Pass) -> Option<usize> {
        let methods = self.shared.methods(pass.starts, L::GROUP);
        let table =
            self.shared.short.get().filter(|_| methods.uses_table).map(|short| &short.table);
        let is_packed = table.is_some() || methods.anchors.is_some();
        if is_packed {
            step!(look_ups, self.bases.pack(pass.codes));
        }
        if let Some(index) = &methods.anchors
            && !self.filter.run(look_ups, index, &self.bases, pass)
        {
            return None;
        }
        if let Some(table) = table {
            step!(look_ups, self.words.mark(look_ups, table, &self.bases, pass));
        }
        for first in (0..pass.starts).step_by(STRETCH) {
            pass.stretch = first..pass.starts.min(first + STRETCH);
            pass.is_clean = is_packed
                && pass.stretch.len() == STRETCH
                && self.bases.are_known(first..first + STRETCH + MAX_COLUMNS);
            let survivors = &self.filter.survivors;
            let goes_on = table
                .is_none_or(|table| self.words.run(look_ups, table, &self.bases, pass))
                && methods.anchors.as_ref().is_none_or(|index| {
                    self.scorer.run(look_ups, &index.exact, survivors, &self.bases, pass)
                })
                && (methods.swept.is_empty()
                    || step!(look_ups, self.sweeper.run(look_ups, &methods.swept, pass)));
            if !goes_on {
                break;
            }
            step!(look_ups, pass.collector.end_stretch(pass.stretch.len()));
        }
        Some(methods.anchors.as_ref().map_or(0, |_| self.filter.survivors.rough_count()))
    }
}

struct CpuScanner {
    blocks: BlockScanner,
    best: Box<BestHits>,
}

impl Scanner for CpuScanner {
    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        hits.clear();
        let best = Some(&mut *self.best);
        self.blocks.scan(codes, starts, Collector { hits, first: 0, limit: usize::MAX, best });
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
        self.blocks.scan(codes, starts, Collector { hits, first: 0, limit, best: None });
        Ok(hits.len() <= limit)
    }
}
