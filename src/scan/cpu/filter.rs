//! The vector filter, and the path of its survivors to hits.
//!
//! The steps are plain Rust, which is compiled once for each instruction set. Whether a vector has
//! survivors cannot be predicted, so no branch asks: a bit records it, and rescoring follows the bits.

use std::hint::select_unpredictable;

use super::block::{PADDING, PAGE, SortedBlock};
use super::index::{AnchorEntry, AnchorIndex, FLANK, PLANES, Probe};
use super::planes::{Plane, Vector};
use crate::motif::{Library, MAX_COLUMNS};
use crate::scan::Hit;
use crate::simd::{prefetch, prefetch_whole};

/// Vectors that are filtered together, while a probe's tables are in registers.
const VECTORS: usize = 8;
/// Entries that are filtered before their survivors are rescored.
const ENTRIES: usize = 128;
/// Hits wait until there are this many, which gives their classes time to reach the cache.
const DELIVERY: usize = 128;
/// Eight entries cannot give more hits.
const ROOM: usize = 8 * VECTORS * PAGE;

/// The look-ups of one instruction set. A value is proof that the processor has it.
pub trait LookUps: Copy {
    /// Runs `work` as a function of its own, compiled for this set. Only what is inlined into it
    /// gains, so mark the closure `#[inline(always)]`.
    #[inline(never)]
    fn compiled<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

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
    pub index: &'a AnchorIndex,
    pub codes: &'a [u8],
    /// Hits that start here or later belong to the next block.
    pub starts: usize,
    /// Whether a hit that two seeds find must come only once.
    pub distinct: bool,
    /// Receives the hits, and ends the pass by returning `false`.
    pub take: &'a mut dyn FnMut(&[Hit]) -> bool,
}

/// A thread's scratch space.
pub struct BlockFilter {
    block: SortedBlock,
    scratch: Box<Scratch>,
}

#[derive(bytemuck::Zeroable)]
struct Scratch {
    vectors: [Vector; VECTORS],
    /// For each entry and vector, the lanes that survive, and a bit that tells whether any do.
    masks: [[u64; VECTORS]; ENTRIES],
    marks: [u8; ENTRIES],
    /// Each hit holds the place of its class, until it is delivered.
    hits: [Hit; 2 * ROOM],
    hit_count: usize,
}

impl BlockFilter {
    pub fn new() -> Self {
        Self { block: SortedBlock::new(), scratch: bytemuck::zeroed_box() }
    }

    pub fn run(&mut self, look_ups: impl LookUps, mut pass: Pass) {
        // Steps that shared a function would also share its registers.
        macro_rules! step {
            ($work:expr) => {
                look_ups.compiled(
                    #[inline(always)]
                    || $work,
                )
            };
        }
        let AnchorIndex { anchor, lists, .. } = pass.index;
        step!(self.block.load(pass.codes, *anchor));
        let (block, scratch) = (&self.block, &mut *self.scratch);
        for (word, list) in lists.iter().enumerate().filter(|(_, list)| !list.is_empty()) {
            let mut pages = block.pages(word);
            // A block's pages and the lists together overflow the second-level cache.
            block.prefetch(word + 1, VECTORS);
            loop {
                let mut vectors = 0;
                for (vector, (page, count)) in scratch.vectors.iter_mut().zip(&mut pages) {
                    step!(vector.load(page, count, &block.packed, *anchor));
                    vectors += 1;
                }
                if vectors == 0 {
                    break;
                }
                for entries in list.chunks(ENTRIES) {
                    step!(scratch.filter(look_ups, entries, pass.index, vectors));
                    let mut done = 0;
                    while done < entries.len() {
                        done = step!(scratch.rescore(entries, done, block, &pass));
                        if scratch.hit_count >= DELIVERY
                            && !step!(scratch.deliver(block, &mut pass))
                        {
                            return;
                        }
                    }
                }
            }
        }
        scratch.deliver(block, &mut pass);
    }
}

impl Scratch {
    #[inline(always)]
    fn filter(
        &mut self,
        look_ups: impl LookUps,
        entries: &[AnchorEntry],
        index: &AnchorIndex,
        vectors: usize,
    ) {
        self.marks.fill(0);
        let mut done = 0;
        macro_rules! by_plane_count {
            ($($n:literal)*) => {
                $(done = self.filter_run::<$n>(look_ups, entries, done, index, vectors);)*
            };
        }
        by_plane_count!(1 2 3 4 5 6 7 8 9 10 11 12);
        debug_assert_eq!(done, entries.len());
    }

    /// Takes the entries from `done` on that have `N` planes, and returns where they end.
    #[inline(always)]
    fn filter_run<const N: usize>(
        &mut self,
        look_ups: impl LookUps,
        entries: &[AnchorEntry],
        mut done: usize,
        index: &AnchorIndex,
        vectors: usize,
    ) -> usize {
        let (tables, probes) = (&index.rounded[..], &index.probes[..]);
        while let Some(&AnchorEntry { probe, first_table, limit, first_plane, plane_count, .. }) =
            entries.get(done)
            && usize::from(plane_count) == N
        {
            if let Some(later) = entries.get(done + 4) {
                prefetch(tables, later.first_table as usize);
                prefetch(tables, later.first_table as usize + N - 1);
            }
            let tables: [[u8; 16]; N] =
                *tables[first_table as usize..].first_chunk().expect("N tables");
            let (first, mut marks) = (usize::from(first_plane).min(PLANES - N), 0u8);
            for (vector, mask) in
                self.vectors[..vectors].iter().zip(&mut self.masks[done % ENTRIES]).rev()
            {
                *mask = look_ups.survivors(
                    &tables,
                    vector.planes[first..].first_chunk().expect("N planes"),
                    limit,
                );
                marks = marks.wrapping_mul(2) + u8::from(*mask != 0);
            }
            self.marks[done % ENTRIES] = marks;
            prefetch_whole(probes, select_unpredictable(marks != 0, probe, 0) as usize);
            done += 1;
        }
        done
    }

    /// Scores the survivors of the entries from `done` on exactly, until the room for hits runs
    /// short. Returns where it stopped.
    #[inline(always)]
    fn rescore(
        &mut self,
        entries: &[AnchorEntry],
        mut done: usize,
        block: &SortedBlock,
        pass: &Pass,
    ) -> usize {
        let (probes, quads) = (&pass.index.probes[..], &pass.index.quads[..]);
        let (classes, starts, mut count) = (pass.library.classes(), pass.starts, self.hit_count);
        while done < entries.len() && count <= ROOM {
            let mut marks = u64::from_le_bytes(self.marks.as_chunks().0[done / 8]);
            while marks != 0 {
                let place = done * VECTORS + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                let (entry, vector) = (&entries[place / VECTORS], &self.vectors[place % VECTORS]);
                let probe = &probes[entry.probe as usize];
                let first = usize::from(entry.first_plane);
                let unusual =
                    probe.overhanging.is_some() | (pass.distinct & probe.first_seed.is_some());
                let mut mask =
                    self.masks.as_flattened()[place % (ENTRIES * VECTORS)] & vector.valid;
                while mask != 0 {
                    let lane = mask.trailing_zeros() as usize;
                    mask &= mask - 1;
                    let start =
                        vector.position(lane).wrapping_sub(PADDING + usize::from(probe.offset));
                    let mut deficit = entry.deficit + vector.deficit(lane, first, &probe.quad);
                    if !probe.more.is_empty() {
                        deficit +=
                            vector.deficit(lane, first + 4, &quads[probe.more.start as usize]);
                        if probe.more.len() > 1 {
                            deficit += vector.deficit(
                                lane,
                                first + 8,
                                &quads[probe.more.start as usize + 1],
                            );
                        }
                    }
                    if unusual && start < starts {
                        deficit = reconsider(probe, start, deficit, block, pass);
                    }
                    let class = probe.first_class.wrapping_add(deficit);
                    prefetch(classes, class as usize);
                    self.hits[count % (2 * ROOM)] = Hit::new(class, start, probe.id);
                    count += usize::from((deficit <= probe.budget) & (start < starts));
                }
            }
            done += 8;
        }
        self.hit_count = count;
        done
    }

    /// Gives the hits their classes, and drops those on unknown bases or past the end.
    #[inline(always)]
    fn deliver(&mut self, block: &SortedBlock, pass: &mut Pass) -> bool {
        let (hits, library) = (&mut self.hits[..std::mem::take(&mut self.hit_count)], pass.library);
        let clear =
            if block.has_unknown { 0 } else { pass.codes.len().saturating_sub(MAX_COLUMNS) };
        let (classes, mut count, mut doubtful) = (library.classes(), hits.len(), false);
        for hit in &mut *hits {
            *hit = hit.with_class(classes[hit.class() as usize]);
            doubtful |= hit.start() >= clear;
        }
        if doubtful {
            count = 0;
            for i in 0..hits.len() {
                let hit = hits[i];
                hits[count] = hit;
                let known = block.packed.unknown(PADDING + hit.start()).trailing_zeros() as usize;
                count += usize::from(known >= library.length(hit.pattern()));
            }
        }
        (pass.take)(&hits[..count])
    }
}

/// The deficit of a window that the planes do not decide. It is over the budget if the hit is the
/// first seed's to report.
#[inline(always)]
fn reconsider(
    probe: &Probe,
    start: usize,
    mut deficit: u32,
    block: &SortedBlock,
    pass: &Pass,
) -> u32 {
    let mut reported = false;
    if let Some((column, seed)) = probe.first_seed {
        let word = block.packed.bases(PADDING + start + usize::from(column)) as usize
            & (pass.index.lists.len() - 1);
        reported = pass.index.first_seeds[usize::from(seed)][word / 64] >> (word % 64) & 1 != 0;
    }
    if let Some(pattern) = probe.overhanging {
        let (columns, offset) =
            (&pass.library.patterns()[usize::from(pattern)].deficits, usize::from(probe.offset));
        let unseen = (0..offset.saturating_sub(FLANK))
            .chain(offset + pass.index.anchor + FLANK..columns.len());
        for column in unseen {
            deficit += columns[column][block.packed.bases(PADDING + start + column) as usize & 3];
        }
    }
    deficit | u32::from(reported) << 31
}
