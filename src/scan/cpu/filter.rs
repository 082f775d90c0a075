//! The vector filter, and the path of its survivors to hits.
//!
//! Everything here is inlined into one function for each instruction set, which the compiler then
//! vectorises for that set. Whether a position survives cannot be predicted, so no branch asks:
//! each result is written to a queue, whose length grows only if the result is wanted.

use super::block::{Block, PADDING, PAGE, Packed};
use super::index::{Entry, FLANK, Index, PLANES};
use super::rescore::Rescorer;
use crate::motif::Library;
use crate::scan::Hit;
use crate::simd::prefetch;

const LANES: usize = PAGE;
/// Vectors that are filtered together, while a pattern's tables are in registers.
const VECTORS: usize = 8;
/// The length of the queue of survivors. That of hits has twice the room.
const QUEUE: usize = 1024;

/// One pair of bases for each of 64 positions, as numbers below 16.
#[derive(Clone, Copy, bytemuck::Zeroable)]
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
    pub library: &'a Library,
    pub index: &'a Index,
    pub rescorer: &'a Rescorer,
    pub codes: &'a [u8],
    /// Hits that start here or later belong to the next block.
    pub starts: usize,
    /// Receives the hits, and ends the pass by returning `false`.
    pub take: &'a mut dyn FnMut(&[Hit]) -> bool,
}

/// A thread's scratch space.
pub struct Filter {
    block: Block,
    scratch: Box<Scratch>,
}

#[derive(bytemuck::Zeroable)]
struct Scratch {
    planes: [[Plane; PLANES]; VECTORS],
    positions: [[u32; LANES]; VECTORS],
    /// The queue of vectors with survivors: their lanes, and `pattern << 16 | first lane`.
    masks: [u64; QUEUE],
    tags: [u32; QUEUE],
    /// The queue of hits. Each holds the place of its class, until it is delivered.
    hits: [Hit; 2 * QUEUE],
    hit_count: usize,
}

impl Filter {
    pub fn new() -> Self {
        Self { block: Block::new(), scratch: bytemuck::zeroed_box() }
    }

    #[inline(always)]
    pub fn run(&mut self, lanes: impl Lanes, mut pass: Pass) {
        self.block.load(pass.codes, pass.index.anchor);
        let (block, scratch) = (&self.block, &mut *self.scratch);
        for (word, list) in pass.index.lists.iter().enumerate().filter(|(_, list)| !list.is_empty())
        {
            let mut pages = block.pages(word);
            loop {
                let (mut vectors, mut valid) = (0, [0; VECTORS]);
                for (page, count) in pages.by_ref().take(VECTORS) {
                    scratch.positions[vectors] = *page;
                    valid[vectors] = u64::MAX >> (LANES - count);
                    vectors += 1;
                }
                if vectors == 0 {
                    break;
                }
                for vector in 0..vectors {
                    scratch.transpose(vector, &block.packed, pass.index.anchor);
                }
                for entries in list.chunks(QUEUE / vectors) {
                    let queued =
                        scratch.filter(lanes, entries, &pass.index.tables, &valid[..vectors]);
                    if !scratch.rescore(queued, block, &mut pass) {
                        return;
                    }
                }
            }
        }
        scratch.deliver(block, &mut pass);
    }
}

impl Scratch {
    /// Lays out the flanks of a vector's positions as planes.
    #[inline(always)]
    fn transpose(&mut self, vector: usize, packed: &Packed, anchor: usize) {
        const LEFT: u64 = (1 << (2 * FLANK)) - 1;
        let mut rows = [[0u64; 8]; 8];
        for (column, eight) in self.positions[vector].as_chunks::<8>().0.iter().enumerate() {
            for (row, &position) in rows.iter_mut().zip(eight) {
                // Kept from becoming a gather, which many processors' microcode has made slow.
                row[column] = packed.bases((position as usize).wrapping_sub(FLANK));
            }
        }
        let mut rows = *std::hint::black_box(&rows);
        for bases in rows.as_flattened_mut() {
            *bases = *bases & LEFT | *bases >> (2 * anchor) & !LEFT;
        }
        // Three rounds of swaps exchange each byte's row with its place in the word.
        for (distance, mask) in
            [(4, 0x0000_0000_FFFF_FFFF), (2, 0x0000_FFFF_0000_FFFF), (1, 0x00FF_00FF_00FF_00FF)]
        {
            for pair in 0..4 {
                let row = pair / distance * 2 * distance + pair % distance;
                let (upper, lower) = (rows[row], rows[row + distance]);
                for column in 0..8 {
                    let swapped = (upper[column] >> (8 * distance) ^ lower[column]) & mask;
                    rows[row][column] ^= swapped << (8 * distance);
                    rows[row + distance][column] ^= swapped;
                }
            }
        }
        for ([low, high], fours) in self.planes[vector].as_chunks_mut().0.iter_mut().zip(rows) {
            for (lane, four) in bytemuck::must_cast::<_, [u8; LANES]>(fours).into_iter().enumerate()
            {
                (low.0[lane], high.0[lane]) = (four & 15, four >> 4);
            }
        }
    }

    /// Queues the survivors among the `valid` lanes, and returns the queue's length.
    #[inline(always)]
    fn filter(
        &mut self,
        lanes: impl Lanes,
        mut entries: &[Entry],
        tables: &[[u8; 16]],
        valid: &[u64],
    ) -> usize {
        let mut queued = 0;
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
            if let Some(later) = rest.get(3) {
                prefetch(tables, later.first_table as usize);
                prefetch(tables, later.first_table as usize + N - 1);
            }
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
    fn rescore(&mut self, mut queued: usize, block: &Block, pass: &mut Pass) -> bool {
        let (rescorer, offsets, classes) =
            (pass.rescorer, &pass.index.offsets[..], pass.library.classes());
        while queued > 0 {
            // Loops of their own keep each step short, so that many cache misses overlap.
            let (mut kept, survivors) = (0, &mut self.hits[self.hit_count..][..queued]);
            for (i, survivor) in (0..QUEUE).zip(&mut *survivors) {
                let (mask, tag) = (self.masks[i], self.tags[i] as usize);
                let rest = mask & mask.wrapping_sub(1);
                (self.masks[kept % QUEUE], self.tags[kept % QUEUE]) = (rest, tag as u32);
                kept += usize::from(rest != 0);
                let position = self.positions.as_flattened()
                    [(tag + mask.trailing_zeros() as usize) % (VECTORS * LANES)];
                *survivor = Hit::new(
                    0,
                    position as usize - usize::from(offsets[tag >> 16]),
                    (tag >> 16) as u16,
                );
                rescorer.prefetch(tag >> 16);
            }
            let mut count = 0;
            for i in 0..survivors.len() {
                let (window, pattern) =
                    (survivors[i].start(), &rescorer.patterns[usize::from(survivors[i].pattern())]);
                let deficit = rescorer.deficit(pattern, &block.packed, window);
                let start = window.wrapping_sub(PADDING);
                prefetch(classes, (pattern.first_class + deficit) as usize);
                survivors[count] = Hit::new(pattern.first_class + deficit, start, pattern.id);
                count += usize::from((deficit <= pattern.budget) & (start < pass.starts));
            }
            (queued, self.hit_count) = (kept, self.hit_count + count);
            if self.hit_count >= QUEUE / 8 && !self.deliver(block, pass) {
                return false;
            }
        }
        true
    }

    /// Gives the hits their classes, and drops those on unknown bases or past the end.
    #[inline(always)]
    fn deliver(&mut self, block: &Block, pass: &mut Pass) -> bool {
        let (hits, library, mut count) =
            (&mut self.hits[..std::mem::take(&mut self.hit_count)], pass.library, 0);
        let clear = if block.has_unknown { 0 } else { pass.codes.len().saturating_sub(PADDING) };
        for i in 0..hits.len() {
            let hit = hits[i].with_class(library.classes()[hits[i].class() as usize]);
            let known = || block.packed.unknown(PADDING + hit.start()).trailing_zeros() as usize;
            hits[count] = hit;
            count += usize::from(hit.start() < clear || known() >= library.length(hit.pattern()));
        }
        (pass.take)(&hits[..count])
    }
}
