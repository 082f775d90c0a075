//! The vector filter, and the path of its survivors to hits.
//!
//! Everything here is inlined into one function for each instruction set, which the compiler then
//! vectorises for that set. Whether a position survives cannot be predicted, so no branch asks:
//! each result is written to a queue, whose length grows only if the result is wanted.

use super::block::{Block, PADDING, Packed};
use super::index::{Entry, FLANK, Index, PLANES};
use super::rescore::Rescorer;
use crate::scan::Hit;

const LANES: usize = 64;
/// Vectors that are filtered together, while a pattern's tables are in registers.
const VECTORS: usize = 8;
/// The length of both queues.
const QUEUE: usize = 2048;

/// One pair of bases for each of 64 positions, as numbers below 16.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Plane(pub [u8; LANES]);

/// The look-ups of one instruction set. A value is proof that the processor has it.
pub trait Lanes: Copy {
    /// A bit for each lane whose look-ups, added with saturation, come to at most `limit`.
    fn survivors<const N: usize>(
        self,
        tables: &[[u8; 16]; N],
        planes: &[Plane; N],
        limit: u8,
    ) -> u64;
}

/// The scan of one block.
pub struct Pass<'a> {
    pub index: &'a Index,
    pub rescorer: &'a Rescorer,
    pub classes: &'a [u32],
    pub block: &'a Block,
    /// Hits that start here or later belong to the next block.
    pub starts: usize,
    /// Receives the hits, and ends the pass by returning `false`.
    pub take: &'a mut dyn FnMut(&[Hit]) -> bool,
}

/// A thread's scratch space.
pub struct Filter(Box<Scratch>);

struct Scratch {
    planes: [[Plane; PLANES]; VECTORS],
    positions: [u32; VECTORS * LANES],
    /// The queue of vectors with survivors: their lanes, and `pattern << 16 | first position`.
    masks: [u64; QUEUE],
    tags: [u32; QUEUE],
    /// The queue of hits. Each holds the place of its class, until it is delivered.
    hits: [Hit; 2 * QUEUE],
    hit_count: usize,
}

impl Filter {
    pub fn new() -> Self {
        Self(Box::new(Scratch {
            planes: [[Plane([0; LANES]); PLANES]; VECTORS],
            positions: [0; VECTORS * LANES],
            masks: [0; QUEUE],
            tags: [0; QUEUE],
            hits: [Hit::NONE; 2 * QUEUE],
            hit_count: 0,
        }))
    }

    #[inline(always)]
    pub fn run(&mut self, lanes: impl Lanes, mut pass: Pass) {
        let scratch = &mut *self.0;
        for (bucket, list) in pass.block.buckets().zip(&pass.index.lists) {
            if list.is_empty() {
                continue;
            }
            for positions in bucket.chunks(VECTORS * LANES) {
                let vectors = positions.len().div_ceil(LANES);
                scratch.transpose(positions, pass.block.view(), pass.index.anchor);
                for entries in list.chunks(QUEUE / VECTORS) {
                    let queued =
                        scratch.filter(lanes, entries, &pass.index.tables, positions.len());
                    debug_assert!(queued <= entries.len() * vectors);
                    if !scratch.rescore(queued, &mut pass) {
                        return;
                    }
                }
            }
        }
        scratch.deliver(&mut pass);
    }
}

impl Scratch {
    /// Lays out the flanks of `positions` as planes.
    #[inline(always)]
    fn transpose(&mut self, positions: &[u32], packed: Packed, anchor: usize) {
        self.positions[..positions.len()].copy_from_slice(positions);
        let mut flanks = [[0u32; LANES]; 2];
        for (positions, planes) in positions.chunks(LANES).zip(&mut self.planes) {
            for (lane, &position) in (0..LANES).zip(positions) {
                let bases = packed.bases((position as usize).wrapping_sub(FLANK) as u32 as usize);
                flanks[0][lane] = bases as u32;
                flanks[1][lane] = (bases >> (2 * (FLANK + anchor))) as u32;
            }
            for (flank, planes) in flanks.iter().zip(planes.as_chunks_mut::<{ PLANES / 2 }>().0) {
                for (i, [low, high]) in planes.as_chunks_mut().0.iter_mut().enumerate() {
                    for (lane, bases) in flank.iter().enumerate() {
                        let four = (bases >> (8 * i)) as u8;
                        (low.0[lane], high.0[lane]) = (four & 15, four >> 4);
                    }
                }
            }
        }
    }

    /// Queues the survivors among the first `filled` lanes, and returns the queue's length.
    #[inline(always)]
    fn filter(
        &mut self,
        lanes: impl Lanes,
        mut entries: &[Entry],
        tables: &[[u8; 16]],
        filled: usize,
    ) -> usize {
        let mut valid = [u64::MAX; VECTORS];
        let vectors = filled.div_ceil(LANES);
        valid[vectors - 1] >>= vectors * LANES - filled;
        let (valid, mut queued) = (&valid[..vectors], 0);
        macro_rules! by_plane_count {
            ($($n:literal)*) => {
                $(queued = self.filter_run::<$n>(lanes, &mut entries, tables, valid, queued);)*
            };
        }
        by_plane_count!(1 2 3 4 5 6 7 8 9 10 11 12);
        debug_assert!(entries.is_empty());
        queued
    }

    /// Takes the leading entries that have `N` planes.
    #[inline(always)]
    fn filter_run<const N: usize>(
        &mut self,
        lanes: impl Lanes,
        entries: &mut &[Entry],
        tables: &[[u8; 16]],
        valid: &[u64],
        mut queued: usize,
    ) -> usize {
        while let [entry, rest @ ..] = *entries
            && entry.plane_count() == N
        {
            *entries = rest;
            let first = entry.first_table as usize;
            let tables: [[u8; 16]; N] = tables[first..first + N].try_into().expect("N tables");
            let first = entry.first_plane().min(PLANES - N);
            let mut tag = u32::from(entry.pattern) << 16;
            for (planes, valid) in self.planes.iter().zip(valid) {
                let planes = planes[first..first + N].try_into().expect("N planes");
                let mask = lanes.survivors(&tables, planes, entry.limit) & valid;
                (self.masks[queued % QUEUE], self.tags[queued % QUEUE]) = (mask, tag);
                queued += usize::from(mask != 0);
                tag += LANES as u32;
            }
        }
        queued
    }

    /// Empties the queue of survivors, one lane of each vector a round. Tells whether to go on.
    #[inline(always)]
    fn rescore(&mut self, mut queued: usize, pass: &mut Pass) -> bool {
        let (packed, rescorer, offsets) =
            (pass.block.view(), pass.rescorer, &pass.index.offsets[..]);
        while queued > 0 {
            let (mut kept, mut hit_count) = (0, self.hit_count);
            for i in 0..queued.min(QUEUE) {
                let (mask, tag) = (self.masks[i], self.tags[i] as usize);
                let rest = mask & mask.wrapping_sub(1);
                (self.masks[kept % QUEUE], self.tags[kept % QUEUE]) = (rest, tag as u32);
                kept += usize::from(rest != 0);

                let position =
                    self.positions[(tag + mask.trailing_zeros() as usize) % (VECTORS * LANES)];
                let window = position.wrapping_sub(offsets[tag >> 16].into()) as usize;
                let pattern = &rescorer.patterns[tag >> 16];
                let deficit = rescorer.deficit(pattern, packed, window);
                let start = window.wrapping_sub(PADDING);
                self.hits[hit_count % (2 * QUEUE)] =
                    Hit::new(pattern.first_class + deficit, start, pattern.id);
                let known = packed.unknown(window) & pattern.columns == 0;
                hit_count +=
                    usize::from((deficit <= pattern.budget) & known & (start < pass.starts));
            }
            (queued, self.hit_count) = (kept, hit_count);
            if hit_count >= QUEUE && !self.deliver(pass) {
                return false;
            }
        }
        true
    }

    /// Looks up the classes in a loop of its own, where the cache misses overlap.
    fn deliver(&mut self, pass: &mut Pass) -> bool {
        let hits = &mut self.hits[..std::mem::take(&mut self.hit_count)];
        for hit in &mut *hits {
            *hit = hit.with_class(pass.classes[hit.class() as usize]);
        }
        (pass.take)(hits)
    }
}
