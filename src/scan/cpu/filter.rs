//! The vector filter, and the exact scoring of the lanes that survive it.
//!
//! The steps are plain Rust, which is compiled once for each instruction set. The processor cannot
//! predict whether a vector has survivors, so the filter does not branch on that. It records a bit, and
//! a later step visits the bits that are set.

use std::hint::select_unpredictable;

use super::block::{PADDING, PAGE, SortedBlock};
use super::index::{AnchorEntry, AnchorIndex, FLANK, PLANES, Probe};
use super::planes::{Plane, Vector};
use super::without_lowest_bit;
use crate::motif::{Library, MAX_COLUMNS};
use crate::scan::Hit;
use crate::simd::{prefetch, prefetch_whole};

/// Vectors that are filtered together, while a probe's tables are in registers.
const VECTORS: usize = 8;
/// Entries that are filtered before their survivors are rescored.
const ENTRIES: usize = 128;
/// Hits wait until there are this many, which gives their classes time to reach the cache.
const HITS_PER_DELIVERY: usize = 128;
/// Entries that are rescored together. Their marks, a byte each, are read as one number.
const GROUP: usize = size_of::<u64>();
/// The most hits that one group of entries can give.
const HIT_ROOM: usize = GROUP * VECTORS * PAGE;
/// A bit that puts any deficit over every budget.
const OVER_BUDGET: u32 = 1 << 31;

/// The look-ups of one instruction set. A value of such a type is made only if the processor has it.
pub trait LookUps: Copy {
    /// Runs `work` as a function of its own, compiled for this set. That applies only to what is
    /// inlined into it, so mark the closure `#[inline(always)]`.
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
    /// For each entry and vector, a bit for each lane that survives.
    masks: [[u64; VECTORS]; ENTRIES],
    /// For each entry, a bit for each vector that has a survivor.
    marks: [u8; ENTRIES],
    /// Until a hit is delivered, its class field holds an index into the library's table of classes.
    hits: [Hit; 2 * HIT_ROOM],
    hit_count: usize,
}

impl BlockFilter {
    pub fn new() -> Self {
        Self { block: SortedBlock::new(), scratch: bytemuck::zeroed_box() }
    }

    pub fn run(&mut self, look_ups: impl LookUps, mut pass: Pass) {
        // Each step is compiled as a function of its own, so that it has all the registers to itself.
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
        let block = &self.block;
        let scratch = &mut *self.scratch;
        for (word, list) in lists.iter().enumerate().filter(|(_, list)| !list.is_empty()) {
            let mut pages = block.pages(word);
            // The pages and the lists do not all fit the second-level cache, so the next word's
            // pages are fetched early.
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
                        if scratch.hit_count >= HITS_PER_DELIVERY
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

// Several indices below are taken modulo the length of their array. That never changes them, but it
// lets the compiler leave out the bounds check.
impl Scratch {
    /// Fills the masks and marks for the first `vectors` vectors. The entries are sorted by their
    /// number of planes, and each number has a loop that is compiled for it.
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
                $(done = self.filter_with_planes::<$n>(look_ups, entries, done, index, vectors);)*
            };
        }
        by_plane_count!(1 2 3 4 5 6 7 8 9 10 11 12);
        debug_assert_eq!(done, entries.len());
    }

    /// Takes the entries from `done` on that have `N` planes, and returns where they end.
    #[inline(always)]
    fn filter_with_planes<const N: usize>(
        &mut self,
        look_ups: impl LookUps,
        entries: &[AnchorEntry],
        mut done: usize,
        index: &AnchorIndex,
        vectors: usize,
    ) -> usize {
        let tables = &index.rounded[..];
        let probes = &index.probes[..];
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
            // The minimum, too, only spares a bounds check.
            let first = usize::from(first_plane).min(PLANES - N);
            let mut marks = 0u8;
            for (vector, mask) in
                self.vectors[..vectors].iter().zip(&mut self.masks[done % ENTRIES]).rev()
            {
                *mask = look_ups.survivors(
                    &tables,
                    vector.planes[first..].first_chunk().expect("N planes"),
                    limit,
                );
                // The vectors come last to first, so the first one's mark ends up in the lowest bit.
                marks = (marks << 1) + u8::from(*mask != 0);
            }
            self.marks[done % ENTRIES] = marks;
            // Only a probe with survivors will be read. Fetching probe 0 otherwise avoids a branch.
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
        let probes = &pass.index.probes[..];
        let quads = &pass.index.quads[..];
        let classes = pass.library.classes();
        let starts = pass.starts;
        let mut count = self.hit_count;
        while done < entries.len() && count <= HIT_ROOM {
            let mut marks = u64::from_le_bytes(self.marks.as_chunks().0[done / GROUP]);
            while marks != 0 {
                let place = done * VECTORS + marks.trailing_zeros() as usize;
                marks = without_lowest_bit(marks);
                let entry = &entries[place / VECTORS];
                let vector = &self.vectors[place % VECTORS];
                let probe = &probes[entry.probe as usize];
                let first = usize::from(entry.first_plane);
                let needs_second_look =
                    probe.overhanging.is_some() | (pass.distinct & probe.first_seed.is_some());
                let mut mask =
                    self.masks.as_flattened()[place % (ENTRIES * VECTORS)] & vector.valid;
                while mask != 0 {
                    let lane = mask.trailing_zeros() as usize;
                    mask = without_lowest_bit(mask);
                    // A start before the block wraps round, and so fails the test against `starts`.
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
                    if needs_second_look && start < starts {
                        deficit = reconsider(probe, start, deficit, block, pass);
                    }
                    let class = probe.first_class.wrapping_add(deficit);
                    prefetch(classes, class as usize);
                    // To avoid a branch, every survivor is written, but only a hit is counted.
                    self.hits[count % (2 * HIT_ROOM)] = Hit::new(class, start, probe.id);
                    count += usize::from((deficit <= probe.budget) & (start < starts));
                }
            }
            done += GROUP;
        }
        self.hit_count = count;
        done
    }

    /// Gives the hits their classes, drops those that reach an unknown base or the end of the codes,
    /// and hands over the rest. Returns whether the pass should go on.
    #[inline(always)]
    fn deliver(&mut self, block: &SortedBlock, pass: &mut Pass) -> bool {
        let hits = &mut self.hits[..std::mem::take(&mut self.hit_count)];
        let library = pass.library;
        // A hit that starts before this lies on known bases, however long it is.
        let safe_starts =
            if block.has_unknown { 0 } else { pass.codes.len().saturating_sub(MAX_COLUMNS) };
        let classes = library.classes();
        let mut count = hits.len();
        let mut needs_check = false;
        for hit in &mut *hits {
            *hit = hit.with_class(classes[hit.class() as usize]);
            needs_check |= hit.start() >= safe_starts;
        }
        if needs_check {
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

/// Completes a deficit with the columns that lie beyond the planes. If the probe is a second seed and
/// the first seed finds this window too, the result is over the budget, so that the hit comes once.
#[inline(always)]
fn reconsider(
    probe: &Probe,
    start: usize,
    mut deficit: u32,
    block: &SortedBlock,
    pass: &Pass,
) -> u32 {
    let mut first_seed_finds_it = false;
    if let Some((column, seed)) = probe.first_seed {
        let word_mask = pass.index.lists.len() - 1;
        let word = block.packed.bases(PADDING + start + usize::from(column)) as usize & word_mask;
        let listed_words = &pass.index.first_seeds[usize::from(seed)];
        first_seed_finds_it = (listed_words[word / 64] >> (word % 64)) & 1 != 0;
    }
    if let Some(pattern) = probe.overhanging {
        let columns = &pass.library.patterns()[usize::from(pattern)].deficits;
        let offset = usize::from(probe.offset);
        let unseen = (0..offset.saturating_sub(FLANK))
            .chain(offset + pass.index.anchor + FLANK..columns.len());
        for column in unseen {
            deficit += columns[column][block.packed.bases(PADDING + start + column) as usize & 3];
        }
    }
    deficit | if first_seed_finds_it { OVER_BUDGET } else { 0 }
}
