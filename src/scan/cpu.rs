//! The tuned CPU engine.
//!
//! 1. [`index`] gives each pattern one or two *anchors* of a few columns, and lists for each word of
//!    that length the patterns that it leaves within budget.
//! 2. [`block`] sorts the positions of a block by the word that starts there, and [`planes`] lays
//!    out the bases around 64 of them.
//! 3. [`filter`] tests those against one listed pattern at a time, by byte look-ups. It rounds
//!    deficits down, so it loses no hit, and it scores the few survivors exactly.
//!
//! Only the look-ups of step 3 differ between instruction sets.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod block;
mod filter;
mod index;
#[cfg(target_arch = "aarch64")]
mod neon;
mod planes;
mod portable;

use std::sync::{Arc, OnceLock};

use self::block::BLOCK_STARTS;
use self::filter::{BlockFilter, Pass};
use self::index::{AnchorIndex, MAX_ANCHOR};
use super::{Engine, Hit, Scanner};
use crate::error::{Error, Result};
use crate::motif::{Library, MAX_COLUMNS};
use crate::simd::{prefetch, vectorised};

/// An instruction set that the filter is written for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isa {
    Avx512,
    Avx2,
    Neon,
    Portable,
}

/// [`BlockFilter::run`] with the look-ups of one instruction set.
type RunPass = fn(&mut BlockFilter, Pass);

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
            Self::Avx512 => avx512::detect(),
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
    /// The index for anchors of `n` bases is at `n - 1`. Each is built when it is first needed.
    indexes: [OnceLock<AnchorIndex>; MAX_ANCHOR],
}

impl Cpu {
    pub fn new(library: Arc<Library>, isa: Isa) -> Result<Self> {
        let run = isa.detect()?;
        Ok(Self(Arc::new(Shared { library, isa, run, indexes: Default::default() })))
    }
}

impl Engine for Cpu {
    fn describe(&self) -> String {
        format!("cpu-{}", self.0.isa.name())
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        let blocks = BlockScanner { shared: self.0.clone(), filter: BlockFilter::new() };
        Ok(Box::new(CpuScanner { blocks, stretches: Vec::new(), best: vec![Hit::NONE; STRETCH] }))
    }

    fn batch_starts(&self) -> usize {
        BLOCK_STARTS
    }
}

/// Scans one block at a time.
struct BlockScanner {
    shared: Arc<Shared>,
    filter: BlockFilter,
}

impl BlockScanner {
    /// Scans the block of `codes` that begins at `first`, and hands its hits to `take` until that
    /// returns `false`. The block ends after [`BLOCK_STARTS`] starts, or at `starts` if that comes
    /// sooner. A hit's start is counted from `first`. Unless `distinct` is set, a hit may come twice.
    fn scan(
        &mut self,
        codes: &[u8],
        first: usize,
        starts: usize,
        distinct: bool,
        take: &mut dyn FnMut(&[Hit]) -> bool,
    ) {
        let Shared { library, run, indexes, .. } = &*self.shared;
        if library.patterns().is_empty() {
            return;
        }
        let starts = BLOCK_STARTS.min(starts - first);
        let codes = &codes[first..codes.len().min(first + starts + MAX_COLUMNS - 1)];
        let anchor = anchor_length(codes.len());
        let index = indexes[anchor - 1].get_or_init(|| AnchorIndex::new(library, anchor));
        run(&mut self.filter, Pass { library, index, codes, starts, distinct, take });
    }
}

/// The anchor length for a block of so many bases. A longer anchor lists fewer patterns, but it
/// spreads the positions over more words, and a word with few positions leaves its vectors half empty.
fn anchor_length(bases: usize) -> usize {
    const FEWEST_POSITIONS_PER_WORD: usize = 24;
    let words = (bases / FEWEST_POSITIONS_PER_WORD).max(4);
    (words.ilog(4) as usize).min(MAX_ANCHOR)
}

/// The starts in a *stretch*. The filter gives hits in no order, so the best of each start is picked
/// a stretch at a time, in a table that fits the first-level cache.
const STRETCH: usize = 2048;

struct CpuScanner {
    blocks: BlockScanner,
    /// A block's hits, by the stretch that they start in.
    stretches: Vec<Vec<Hit>>,
    /// The best hit of each start in a stretch. All are `Hit::NONE` between stretches.
    best: Vec<Hit>,
}

/// Empties `stretch`, and appends the best hit of each of its starts to `hits`, in the order of the
/// starts. It adds `distance` to each start.
#[inline(always)]
fn take_best(stretch: &mut Vec<Hit>, best: &mut [Hit], distance: usize, hits: &mut Vec<Hit>) {
    let best = &mut best[..STRETCH];
    // A bit for each start that has a hit.
    let mut taken = [0u64; STRETCH / 64];
    for hit in stretch.drain(..) {
        let start = hit.start() % STRETCH;
        best[start] = best[start].min(hit);
        taken[start / 64] |= 1 << (start % 64);
    }
    for (best, mut bits) in best.as_chunks_mut::<64>().0.iter_mut().zip(taken) {
        hits.extend((0..bits.count_ones()).map(|_| {
            let slot = &mut best[bits.trailing_zeros() as usize % 64];
            bits = without_lowest_bit(bits);
            std::mem::replace(slot, Hit::NONE).moved(distance)
        }));
    }
}

#[inline(always)]
fn without_lowest_bit(bits: u64) -> u64 {
    bits & bits.wrapping_sub(1)
}

impl Scanner for CpuScanner {
    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        hits.clear();
        let Self { blocks, stretches, best } = self;
        stretches.resize(BLOCK_STARTS.div_ceil(STRETCH), Vec::new());
        for first in (0..starts).step_by(BLOCK_STARTS) {
            blocks.scan(codes, first, starts, false, &mut |found| {
                for &hit in found {
                    let stretch = &mut stretches[hit.start() / STRETCH];
                    prefetch(stretch, stretch.len() + 8);
                    stretch.push(hit);
                    // A loose threshold gives many hits at each start. To bound the memory, a long
                    // list is cut down to its best hits, with the end of `hits` as scratch space.
                    if stretch.len() == 4 * STRETCH {
                        let before = hits.len();
                        take_best(stretch, best, 0, hits);
                        stretch.extend(hits.drain(before..));
                    }
                }
                true
            });
            for stretch in stretches.iter_mut().filter(|stretch| !stretch.is_empty()) {
                vectorised(
                    #[inline(always)]
                    || take_best(stretch, best, first, hits),
                );
            }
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
            self.blocks.scan(codes, first, starts, true, &mut |found| {
                hits.extend(found.iter().map(|hit| hit.moved(first)));
                hits.len() <= limit
            });
            if hits.len() > limit {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
