//! The method for many patterns: positions are sorted by their anchor word, and each vector of them is
//! tested only against the patterns that its word lists.
//!
//! The processor cannot predict which lanes survive, so no step branches on that. The filter writes a
//! mask of them for each vector, the next steps list the masks and then the lanes that are set, and the
//! last scores that list exactly.

use std::hint::select_unpredictable;

use super::block::{BlockBases, PADDING, SortedBlock};
use super::bytes::{LANES, LookUps, step, without_lowest_bit};
use super::index::{AnchorEntry, AnchorIndex, FLANK, MAX_PLANES, Probe, QUAD};
use super::pass::Pass;
use super::planes::{Plane, Vector};
use crate::motif::MAX_COLUMNS;
use crate::scan::Hit;
use crate::simd::{CACHE_LINE, opaque_reference, prefetch, prefetch_whole};

/// Vectors that are filtered together, while a probe's tables are in registers.
const VECTORS: usize = 8;
/// Entries that are filtered before their survivors are scored.
const ENTRIES: usize = 128;
/// A *trial* is one entry against one vector. Its number is `entry * VECTORS + vector`.
const TRIALS: usize = ENTRIES * VECTORS;
const MOST_SURVIVORS: usize = TRIALS * LANES;
/// Hits wait until there are this many, which gives their classes time to reach the cache.
const HITS_PER_DELIVERY: usize = 256;
/// Survivors that are scored before the room for hits is looked at again.
const SCORED_AT_ONCE: usize = 1024 - HITS_PER_DELIVERY;
const HIT_ROOM: usize = HITS_PER_DELIVERY + SCORED_AT_ONCE;

/// For each byte, the numbers of the bits that are set in it.
const SET_BITS: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut rest = byte as u32;
        let mut count = 0;
        while rest != 0 {
            table[byte][count] = rest.trailing_zeros() as u16;
            rest &= rest - 1;
            count += 1;
        }
        byte += 1;
    }
    table
};

/// A thread's scratch space.
pub struct BlockFilter {
    sorted: SortedBlock,
    scratch: Box<Scratch>,
}

#[derive(bytemuck::Zeroable)]
struct Scratch {
    vectors: [Vector; VECTORS],
    /// For each trial, a bit for each lane that survives.
    masks: [Masks; ENTRIES],
    /// The lanes that hold a position. A vector that is not loaded has none.
    valid: Masks,
    /// After the filter, the trials that have survivors. After listing, each is `trial * LANES + lane`.
    survivors: [u16; MOST_SURVIVORS + VECTORS],
    /// Until a hit is delivered, its class field holds an index into the library's table of classes.
    hits: [Hit; HIT_ROOM],
    hit_count: usize,
}

/// For each vector, a bit for each lane.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Masks([u64; VECTORS]);

/// What the steps read.
#[derive(Clone, Copy)]
struct Context<'a, L> {
    look_ups: L,
    index: &'a AnchorIndex,
    bases: &'a BlockBases,
    /// How many of the scratch space's vectors are loaded.
    vectors: usize,
}

impl BlockFilter {
    pub fn new() -> Self {
        Self { sorted: SortedBlock::new(), scratch: bytemuck::zeroed_box() }
    }

    /// Returns whether the pass should go on.
    pub fn run<L: LookUps>(
        &mut self,
        look_ups: L,
        index: &AnchorIndex,
        bases: &BlockBases,
        pass: &mut Pass,
    ) -> bool {
        step!(look_ups, self.sorted.sort(bases, pass.codes.len(), index.anchor));
        let scratch = &mut *self.scratch;
        for (word, [short, middling, long]) in index.lists().enumerate() {
            if short.len() + middling.len() + long.len() == 0 {
                continue;
            }
            let mut pages = self.sorted.pages(word);
            // The pages and the lists do not all fit the second-level cache, so the next word's
            // pages are fetched early.
            self.sorted.prefetch(word + 1, VECTORS);
            loop {
                let mut vectors = 0;
                scratch.valid = Masks([0; VECTORS]);
                for (vector, (page, count)) in scratch.vectors.iter_mut().zip(&mut pages) {
                    step!(look_ups, vector.load::<L>(page, bases, index.anchor));
                    scratch.valid.0[vectors] = Vector::first_lanes(count);
                    vectors += 1;
                }
                if vectors == 0 {
                    break;
                }
                let context = Context { look_ups, index, bases, vectors };
                let goes_on = scratch.test::<1>(context, short, pass)
                    && scratch.test::<2>(context, middling, pass)
                    && scratch.test::<3>(context, long, pass);
                if !goes_on {
                    return false;
                }
            }
        }
        step!(look_ups, scratch.deliver(bases, pass))
    }
}

// Several indices below are taken modulo the length of their array. That never changes them, but it
// lets the compiler leave out the bounds check.
impl Scratch {
    /// Tests the loaded vectors against entries whose exact tables fill `QUADS` quads. Returns whether the
    /// pass should go on.
    #[inline(always)]
    fn test<const QUADS: usize>(
        &mut self,
        context: Context<impl LookUps>,
        list: &[AnchorEntry],
        pass: &mut Pass,
    ) -> bool {
        let look_ups = context.look_ups;
        for entries in list.chunks(ENTRIES) {
            let count = step!(look_ups, {
                self.filter::<_, QUADS>(context, entries);
                let trials = self.list_trials::<QUADS>(context, entries);
                self.list_lanes(trials)
            });
            for first in (0..count).step_by(SCORED_AT_ONCE) {
                let end = count.min(first + SCORED_AT_ONCE);
                if pass.wants_all {
                    step!(look_ups, self.score::<QUADS, true>(context, entries, first, end, pass));
                } else {
                    step!(look_ups, self.score::<QUADS, false>(context, entries, first, end, pass));
                }
                if self.hit_count >= HITS_PER_DELIVERY
                    && !step!(look_ups, self.deliver(context.bases, pass))
                {
                    return false;
                }
            }
        }
        true
    }

    /// Fills the masks. The entries are sorted by their number of planes, and each number has a loop that
    /// is compiled for it.
    #[inline(always)]
    fn filter<L: LookUps, const QUADS: usize>(
        &mut self,
        context: Context<L>,
        entries: &[AnchorEntry],
    ) {
        let mut done = 0;
        macro_rules! by_plane_count {
            ($($planes:literal)*) => {$(
                if const { can_have_planes(QUADS, L::GROUP, $planes) } {
                    done = self.filter_with_planes::<L, $planes>(context, entries, done);
                }
            )*};
        }
        by_plane_count!(1 2 3 4 5 6 7 8 9 10 11 12);
        assert_eq!(done, entries.len(), "every entry has a loop");
    }

    /// Takes the entries from `done` on that have `N` planes, and returns where they end.
    #[inline(always)]
    fn filter_with_planes<L: LookUps, const N: usize>(
        &mut self,
        context: Context<L>,
        entries: &[AnchorEntry],
        mut done: usize,
    ) -> usize {
        let Context { look_ups, index, vectors, .. } = context;
        let rounded = index.rounded.all::<L>();
        let vectors = &self.vectors[..vectors];
        while let Some(&AnchorEntry { first_table, limit, first_plane, plane_count, .. }) =
            entries.get(done)
            && usize::from(plane_count) == N
        {
            if let Some(later) = entries.get(done + 3) {
                let tables_in_a_line = CACHE_LINE / size_of::<L::Table>();
                for line in 0..(N + tables_in_a_line - 1).div_ceil(tables_in_a_line) {
                    prefetch(rounded, later.first_table as usize + line * tables_in_a_line);
                }
            }
            let tables: [L::Table; N] =
                *rounded[first_table as usize..].first_chunk().expect("N tables");
            // The minimum, too, only spares a bounds check.
            let first = usize::from(first_plane).min(MAX_PLANES - N);
            for (vector, mask) in vectors.iter().zip(&mut self.masks[done % ENTRIES].0) {
                let planes: &[Plane; N] =
                    opaque_reference(vector.planes[first..].first_chunk().expect("N planes"));
                let mut sum = look_ups.look_up(&tables[0], look_ups.load(&planes[0].0));
                for plane in 1..N {
                    let groups = look_ups.load(&planes[plane].0);
                    sum = look_ups.add(sum, look_ups.look_up(&tables[plane], groups));
                }
                *mask = look_ups.at_most(sum, limit);
            }
            done += 1;
        }
        done
    }

    /// Lists the trials that have survivors, and returns their number.
    #[inline(always)]
    fn list_trials<const QUADS: usize>(
        &mut self,
        context: Context<impl LookUps>,
        entries: &[AnchorEntry],
    ) -> usize {
        let Context { look_ups, index, .. } = context;
        let probes = &index.probes[..];
        let exact = &index.exact[..];
        let mut count = 0;
        for ((masks, entry), first_trial) in
            self.masks.iter_mut().zip(entries).zip((0..).step_by(VECTORS))
        {
            let marks = look_ups.keep_valid(&mut masks.0, &self.valid.0);
            // Only an entry with survivors will be scored. Fetching item 0 otherwise avoids a branch.
            let if_scored = |place: u32| select_unpredictable(marks != 0, place, 0) as usize;
            prefetch(probes, if_scored(entry.probe));
            for quad in 0..QUADS {
                prefetch_whole(exact, if_scored(entry.first_quad) + quad);
            }
            // Eight places are written, of which the next entry overwrites those that are not counted.
            let trials = SET_BITS[usize::from(marks)].map(|vector| first_trial + vector);
            self.survivors[count % TRIALS..][..VECTORS].copy_from_slice(&trials);
            count += marks.count_ones() as usize;
        }
        count
    }

    /// Turns the first `count` trials into a list of their surviving lanes, and returns its length. A
    /// trial that has more lanes joins the end of the list again.
    #[inline(always)]
    fn list_lanes(&mut self, mut count: usize) -> usize {
        let masks = bytemuck::must_cast_slice_mut::<_, u64>(&mut self.masks);
        let mut done = 0;
        while done < count {
            let trial = self.survivors[done % MOST_SURVIVORS];
            let mask = &mut masks[usize::from(trial) % TRIALS];
            self.survivors[done % MOST_SURVIVORS] =
                trial * LANES as u16 + mask.trailing_zeros() as u16;
            *mask = without_lowest_bit(*mask);
            self.survivors[count] = trial;
            count += usize::from(*mask != 0);
            done += 1;
        }
        count
    }

    /// Scores the survivors from `first` to `end` exactly. With `ONCE`, a hit that both seeds of its
    /// pattern find is kept only for the first.
    #[inline(always)]
    fn score<const QUADS: usize, const ONCE: bool>(
        &mut self,
        context: Context<impl LookUps>,
        entries: &[AnchorEntry],
        first: usize,
        end: usize,
        pass: &Pass,
    ) {
        let Context { index, bases, .. } = context;
        let probes = &index.probes[..];
        let exact = &index.exact[..];
        let classes = pass.library.classes();
        let starts = pass.starts;
        let mut count = self.hit_count;
        for &survivor in &self.survivors[first..end] {
            let lane = usize::from(survivor) % LANES;
            let trial = usize::from(survivor) / LANES;
            let entry = &entries[trial / VECTORS];
            let vector = &self.vectors[trial % VECTORS];
            let probe = &probes[entry.probe as usize];
            let quads = &exact[entry.first_quad as usize..][..QUADS];
            let mut deficit = entry.deficit + vector.deficit(lane, probe.first_pair, quads);
            // A start before the block wraps round, and so fails the test against `starts`.
            let start = vector.position(lane).wrapping_sub(PADDING + usize::from(probe.offset));
            if QUADS > 1
                && let Some(pattern) = probe.overhanging
            {
                deficit += unseen_deficit(pattern, probe, start, context.index.anchor, bases, pass);
            }
            let mut is_hit = (deficit <= probe.budget) & (start < starts);
            if ONCE {
                is_hit &= !first_seed_finds(probe, start, index, bases);
            }
            let class = probe.first_class + deficit.min(probe.budget);
            prefetch(classes, class as usize);
            // Every survivor is written, but only a hit is counted.
            self.hits[count % HIT_ROOM] = Hit::new(class, start, probe.id);
            count += usize::from(is_hit);
        }
        self.hit_count = count;
    }

    /// Gives the hits their classes, drops those that reach an unknown base or the end of the codes,
    /// and hands over the rest. Returns whether the pass should go on.
    #[inline(always)]
    fn deliver(&mut self, bases: &BlockBases, pass: &mut Pass) -> bool {
        let hits = &mut self.hits[..std::mem::take(&mut self.hit_count)];
        let library = pass.library;
        // A hit that starts before this lies on known bases, however long it is.
        let safe_starts =
            if bases.has_unknown { 0 } else { pass.codes.len().saturating_sub(MAX_COLUMNS) };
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
                count +=
                    usize::from(bases.known_from(hit.start()) >= library.length(hit.pattern()));
            }
        }
        pass.collector.take(&hits[..count])
    }
}

/// Whether a probe whose pairs fill so many quads can have so many planes of `group` bases.
const fn can_have_planes(quads: usize, group: usize, planes: usize) -> bool {
    let most_columns = 2 * QUAD * quads;
    // Each flank may leave a pair or a plane half empty.
    let fewest_columns = (most_columns - 2 * QUAD).saturating_sub(1);
    let most_planes = (most_columns + 2 * (group - 1)) / group;
    planes * group <= 2 * FLANK && fewest_columns <= planes * group && planes <= most_planes
}

/// The deficit of the columns beyond the flanks, for the pattern at this place in the library's list.
#[inline(always)]
fn unseen_deficit(
    pattern: u16,
    probe: &Probe,
    start: usize,
    anchor: usize,
    bases: &BlockBases,
    pass: &Pass,
) -> u32 {
    let columns = &pass.library.patterns()[usize::from(pattern)].deficits;
    let offset = usize::from(probe.offset);
    let unseen = (0..offset.saturating_sub(FLANK)).chain(offset + anchor + FLANK..columns.len());
    let base = |column: usize| bases.bases(start.wrapping_add(PADDING + column)) as usize % 4;
    unseen.map(|column| columns[column][base(column)]).sum()
}

/// Whether the probe is a second seed, and its pattern's first seed lists the window at `start` too.
#[inline(always)]
fn first_seed_finds(probe: &Probe, start: usize, index: &AnchorIndex, bases: &BlockBases) -> bool {
    let position = start.wrapping_add(PADDING + usize::from(probe.first_seed_offset));
    let word = bases.bases(position) as usize & (index.words() - 1);
    let listed_words = &index.first_seeds[usize::from(probe.first_seed)];
    (listed_words[word / 64 % listed_words.len()] >> (word % 64)) & 1 != 0
}
