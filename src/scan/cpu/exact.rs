//! Scoring the filter's survivors exactly.
//!
//! They come in no order, and wait in a bin for each stretch. So a stretch's bases are in cache when its
//! survivors are scored, and its hits need no sorting into place afterwards.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::bins::{Bins, PAGE};
use super::block::{BlockBases, PADDING};
use super::bytes::{LookUps, SLAB, Slab, step};
use super::pass::{Pass, STRETCH};
use super::shape::MAX_STRIDE;
use crate::motif::{MAX_COLUMNS, Pattern};
use crate::scan::Hit;
use crate::simd::{prefetch, prefetch_whole};

/// A pattern at a place. From the lowest bits up it has the pattern's slot in the [`ExactTables`] (16
/// bits), what it *repeats* (2), and its start, which counts from a stretch before the block.
///
/// A window that a phase's second probe has found may have been found by the first too. It then repeats
/// that phase, counted from one. Any other window has zero there.
#[derive(Clone, Copy, Zeroable)]
pub struct Window(u64);

const START_SHIFT: u32 = u16::BITS + 2;
const _: () = assert!(STRETCH <= 1 << (u32::BITS - START_SHIFT) && MAX_STRIDE < 4);

/// The lower half of a [`Window`]. Its bin tells the rest.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Survivor(u32);

impl Window {
    /// The window whose column `offset` lies at position zero.
    #[inline(always)]
    pub fn new(slot: u16, repeats: u8, offset: i8) -> Self {
        let start = (STRETCH - PADDING) as i64 - i64::from(offset);
        Self((start as u64) << START_SHIFT | u64::from(repeats) << u16::BITS | u64::from(slot))
    }

    /// The same, with that column at `position`.
    #[inline(always)]
    pub fn at(position: usize, window: Self) -> Self {
        Self(window.0 + ((position as u64) << START_SHIFT))
    }

    /// Bin 0 takes the windows that begin before the block.
    #[inline(always)]
    pub fn bin(self) -> usize {
        (self.0 >> START_SHIFT) as usize / STRETCH
    }

    #[inline(always)]
    pub fn survivor(self) -> Survivor {
        Survivor(self.0 as u32)
    }
}

impl Survivor {
    /// The bins for a block of so many starts. The last take the windows that begin after it.
    pub fn bins(starts: usize) -> usize {
        starts / STRETCH + 3
    }

    #[inline(always)]
    fn slot(self) -> usize {
        usize::from(self.0 as u16)
    }

    #[inline(always)]
    fn repeats(self) -> usize {
        (self.0 >> u16::BITS) as usize % 4
    }

    /// Within its stretch.
    #[inline(always)]
    fn start(self) -> usize {
        (self.0 >> START_SHIFT) as usize % STRETCH
    }
}

/// The columns that are scored at once.
const SCORED: usize = 2 * SLAB;

/// Two *slots* for each motif, one for each strand, and the longest motifs first.
pub struct ExactTables {
    /// This and the first slabs are padded to a power of two, so that a mask spares the bounds checks.
    slots: Vec<Slot>,
    /// For each place of a slab in a pattern, that slab of the slots which reach so far, and then
    /// one of zeros, which serves for all the others.
    slabs: [Vec<Slab>; MAX_COLUMNS / SLAB],
    /// For each slot and phase.
    pub first_probes: Vec<[FirstProbe; MAX_STRIDE]>,
}

/// It finds the hits whose deficit in these columns is within this budget.
#[derive(Clone, Default)]
pub struct FirstProbe {
    pub columns: Range<u8>,
    pub budget: u32,
}

#[derive(Clone, Copy, Zeroable)]
struct Slot {
    /// The pattern's hit at start zero with no deficit, with its class as an index into the library's
    /// table of classes.
    best_hit: Hit,
    /// A hit's deficit is below this. It is zero for a strand that is not scanned for.
    bound: u32,
}

impl ExactTables {
    /// Takes one or both strands of each motif, the longest motif first.
    pub fn new(motifs: &[&[&Pattern]]) -> Self {
        let padded = (2 * motifs.len()).next_power_of_two();
        let mut slots: Vec<Slot> = bytemuck::zeroed_vec(padded);
        let mut slabs: [Vec<Slab>; _] = std::array::from_fn(|place| {
            let reaching =
                motifs.partition_point(|strands| strands[0].deficits.len() > place * SLAB);
            bytemuck::zeroed_vec(if place == 0 { padded } else { 2 * reaching + 1 })
        });
        for (motif, strands) in motifs.iter().enumerate() {
            for (slot, pattern) in (2 * motif..).zip(*strands) {
                let best_hit = Hit::new(pattern.first_class, 0, pattern.id);
                slots[slot] = Slot { best_hit, bound: pattern.budget + 1 };
                for (column, deficits) in pattern.deficits.iter().enumerate() {
                    for (row, &deficit) in slabs[column / SLAB][slot].0.iter_mut().zip(deficits) {
                        row[column % SLAB] = deficit as u16;
                    }
                }
            }
        }
        Self { slots, slabs, first_probes: vec![Default::default(); padded] }
    }
}

/// A thread's scratch space.
#[derive(Zeroable)]
pub struct Scorer {
    /// The codes of a stretch and of the bases after it.
    codes: [u8; STRETCH + MAX_COLUMNS],
    /// For each survivor of a page.
    deficits: [u32; PAGE],
    /// Until a hit is delivered, its class field holds an index into the library's table of classes.
    hits: [Hit; HITS_PER_DELIVERY + PAGE],
    hit_count: usize,
}

/// Hits wait until there are this many, which gives their classes time to reach the cache.
const HITS_PER_DELIVERY: usize = 1024 - PAGE;

// Each step is a short loop of its own, so that the processor has many survivors in hand at once.
impl Scorer {
    /// Scores the survivors of the pass's stretch. Returns whether the pass should go on.
    #[inline(always)]
    pub fn run(
        &mut self,
        look_ups: impl LookUps,
        tables: &ExactTables,
        survivors: &Bins<Survivor>,
        bases: &BlockBases,
        pass: &mut Pass,
    ) -> bool {
        let codes = &pass.codes[pass.stretch.start..];
        let codes = &codes[..codes.len().min(self.codes.len())];
        self.codes[..codes.len()].copy_from_slice(codes);
        let bin = 1 + pass.stretch.start / STRETCH;
        let mut next_pages = survivors.pages(bin + 1);
        for (page, count) in survivors.pages(bin) {
            if let Some((page, _)) = next_pages.next() {
                prefetch_whole(std::slice::from_ref(page), 0);
            }
            step!(look_ups, self.score(look_ups, tables, &page[..count.next_multiple_of(4)]));
            let page = &page[..count];
            if tables.slabs[2].len() > 1 {
                step!(look_ups, self.add_last_slabs(look_ups, tables, page));
            }
            if pass.collector.wants_all() {
                step!(look_ups, self.drop_repeats(tables, page));
            }
            step!(look_ups, self.keep_hits(tables, page, pass));
            if self.hit_count >= HITS_PER_DELIVERY && !step!(look_ups, self.deliver(bases, pass)) {
                return false;
            }
        }
        step!(look_ups, self.deliver(bases, pass))
    }

    /// Sets the deficits of the first two slabs. The last few survivors may be stale.
    #[inline(always)]
    fn score(&mut self, look_ups: impl LookUps, tables: &ExactTables, survivors: &[Survivor]) {
        let [first, second, ..] = &tables.slabs;
        let (mask, zeros) = (first.len() - 1, second.len() - 1);
        let (first, second) = (&first[..=mask], &second[..=zeros]);
        let codes = &self.codes;
        let fours = self.deficits.as_chunks_mut().0.iter_mut().zip(survivors.as_chunks::<4>().0);
        for (deficits, survivors) in fours {
            *deficits = look_ups.deficits(
                #[inline(always)]
                |index| {
                    let survivor = survivors[index];
                    let slot = survivor.slot() & mask;
                    (window(codes, survivor.start()), [&first[slot], &second[slot.min(zeros)]])
                },
            );
        }
    }

    #[inline(always)]
    fn add_last_slabs(
        &mut self,
        look_ups: impl LookUps,
        tables: &ExactTables,
        survivors: &[Survivor],
    ) {
        let [.., third, fourth] = &tables.slabs;
        for (deficit, survivor) in self.deficits.iter_mut().zip(survivors) {
            let slot = survivor.slot();
            if slot < third.len() - 1 {
                let codes = window(&self.codes, survivor.start() + SCORED);
                let slabs = [&third[slot], &fourth[slot.min(fourth.len() - 1)]];
                *deficit += look_ups.deficits(|_| (codes, slabs))[0];
            }
        }
    }

    /// Puts over budget each hit of a second probe that the first probe has found too.
    #[inline(always)]
    fn drop_repeats(&mut self, tables: &ExactTables, survivors: &[Survivor]) {
        let mut doubtful = [0u8; PAGE];
        let mut count = 0;
        for ((&deficit, survivor), index) in self.deficits.iter().zip(survivors).zip(0..) {
            doubtful[count % PAGE] = index;
            let is_hit = deficit < tables.slots[survivor.slot()].bound;
            count += usize::from(is_hit & (survivor.repeats() != 0));
        }
        for index in doubtful[..count].iter().map(|&index| usize::from(index) % PAGE) {
            let survivor = survivors[index];
            let first = &tables.first_probes[survivor.slot()][survivor.repeats() - 1];
            let cell = |column: usize| {
                let base = usize::from(self.codes[survivor.start() + column] % 4);
                u32::from(tables.slabs[column / SLAB][survivor.slot()].0[base][column % SLAB])
            };
            let in_first: u32 = first.columns.clone().map(usize::from).map(cell).sum();
            let deficit = &mut self.deficits[index];
            *deficit = select_unpredictable(in_first <= first.budget, u32::MAX, *deficit);
        }
    }

    #[inline(always)]
    fn keep_hits(&mut self, tables: &ExactTables, survivors: &[Survivor], pass: &Pass) {
        let mask = tables.slots.len() - 1;
        let slots = &tables.slots[..=mask];
        let classes = pass.library.classes();
        let first = pass.stretch.start;
        let mut count = self.hit_count;
        for (survivor, &deficit) in survivors.iter().zip(&self.deficits) {
            let Slot { best_hit, bound } = slots[survivor.slot() & mask];
            let hit = best_hit.worse_by(deficit.min(bound)).moved(first + survivor.start());
            prefetch(classes, hit.class() as usize);
            // Every survivor is written, but only a hit is counted.
            self.hits[count % self.hits.len()] = hit;
            count += usize::from(deficit < bound);
        }
        self.hit_count = count;
    }

    /// Gives the hits their classes, and hands them over. Unless the stretch is clean, it first drops
    /// those that begin after it, or reach an unknown base. Returns whether the pass should go on.
    #[inline(always)]
    fn deliver(&mut self, bases: &BlockBases, pass: &mut Pass) -> bool {
        let hits = &mut self.hits[..std::mem::take(&mut self.hit_count)];
        let library = pass.library;
        let mut count = hits.len();
        if !pass.is_clean {
            count = 0;
            for i in 0..hits.len() {
                let hit = hits[i];
                hits[count] = hit;
                let fits = bases.known_from(hit.start()) >= library.length(hit.pattern());
                count += usize::from(fits & (hit.start() < pass.stretch.end));
            }
        }
        let classes = library.classes();
        pass.collector
            .take(hits[..count].iter().map(|hit| hit.with_class(classes[hit.class() as usize])))
    }
}

#[inline(always)]
fn window(codes: &[u8], start: usize) -> &[u8; SCORED] {
    codes[start..].first_chunk().expect("the codes reach past the stretch")
}
