//! The method for many patterns: a block's samples are sorted by their anchor word, and each vector of
//! them is tested only against the probes that its word lists.
//!
//! The processor cannot predict which lanes survive, so no step branches on that. The filter writes a
//! mask of them for each vector, the next step lists the masks that are not zero, and the last deals
//! out their lanes, to be [scored exactly](super::exact).

use super::bins::Bins;
use super::block::BlockBases;
use super::bytes::{LANES, LookUps, step, without_lowest_bit};
use super::exact::{Survivor, Window};
use super::index::{AnchorIndex, Entry, PROBE_TABLES, ProbeHeader};
use super::pass::Pass;
use super::planes::{VECTORS, Vectors};
use super::samples::{self, Sample};
use super::shape::Shape;
use crate::simd::{CACHE_LINE, opaque_reference, prefetch, prefetch_whole};

/// A *trial* is one entry against one vector. So many are made before their survivors are dealt out.
const TRIALS: usize = 1024;
const MOST_SURVIVORS: usize = TRIALS * LANES;
/// A block has room for about so many survivors, and for at most so many a start. One that has more is
/// given up, which bounds the memory.
const SURVIVORS_IN_A_BLOCK: usize = 8_000_000;
const SURVIVORS_PER_START: usize = 16;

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
    samples: Bins<Sample>,
    pub survivors: Bins<Survivor>,
    scratch: Box<Scratch>,
}

#[derive(bytemuck::Zeroable)]
struct Scratch {
    vectors: Vectors,
    /// For each trial, a bit for each lane that survives. Trials are numbered entry by entry.
    masks: [u64; TRIALS + VECTORS],
    /// For each entry, the window of a sample at position zero, as it is and flipped.
    windows_of: [[Window; 2]; TRIALS],
    windows: [Window; 256],
    /// First the trials that have survivors. Then each survivor, as `trial * LANES + lane`.
    queue: [u16; MOST_SURVIVORS + 8],
}

impl BlockFilter {
    pub fn new() -> Self {
        Self { samples: Bins::new(), survivors: Bins::new(), scratch: bytemuck::zeroed_box() }
    }

    /// Finds the survivors of a block. Returns false if there are too many.
    pub fn run<L: LookUps>(
        &mut self,
        look_ups: L,
        index: &AnchorIndex,
        bases: &BlockBases,
        pass: &Pass,
    ) -> bool {
        let Self { samples, survivors, scratch } = self;
        // This is the index's own shape, but the compiler now knows its group.
        let shape = || Shape { group: L::GROUP, ..index.shape };
        step!(look_ups, samples::sort(samples, bases, pass.codes.len(), shape()));
        survivors.reset(
            Survivor::bins(pass.starts),
            SURVIVORS_IN_A_BLOCK.min(SURVIVORS_PER_START * pass.starts),
        );
        let mut words =
            (0..index.shape.words()).filter(|&word| !index.list(word).is_empty()).peekable();
        while let Some(word) = words.next() {
            let mut pages = samples.pages(word).peekable();
            // The samples do not fit the second-level cache, so those of the next word are fetched early.
            let mut next_pages = words.peek().into_iter().flat_map(|&next| samples.pages(next));
            while pages.peek().is_some() {
                scratch.vectors.count = 0;
                for (page, count) in pages.by_ref().take(VECTORS) {
                    if let Some((page, _)) = next_pages.next() {
                        prefetch_whole(std::slice::from_ref(page), 0);
                    }
                    step!(look_ups, scratch.vectors.push::<L>(page, count));
                }
                for entries in index.list(word).chunks(TRIALS / scratch.vectors.count) {
                    step!(look_ups, scratch.filter(look_ups, index, entries));
                    let count = step!(look_ups, {
                        let trials = scratch.list_trials(look_ups, entries.len());
                        scratch.list_lanes(trials)
                    });
                    if !survivors.has_room_for(count) {
                        return false;
                    }
                    step!(look_ups, scratch.deal(count, survivors));
                }
            }
        }
        true
    }
}

/// The tables of each probe.
#[inline(always)]
fn probes<L: LookUps>(index: &AnchorIndex) -> &[[L::Table; PROBE_TABLES]] {
    index.tables.all::<L>().as_chunks().0
}

#[inline(always)]
fn header<L: LookUps>(probe: &[L::Table; PROBE_TABLES]) -> &ProbeHeader {
    bytemuck::from_bytes(&bytemuck::bytes_of(&probe[0])[..size_of::<ProbeHeader>()])
}

// Several indices below are taken modulo the length of their array. That never changes them, but it
// lets the compiler leave out the bounds check.
impl Scratch {
    /// Fills the masks. The entries are sorted by their number of look-ups, and each number has a loop
    /// that is compiled for it.
    #[inline(always)]
    fn filter<L: LookUps>(&mut self, look_ups: L, index: &AnchorIndex, entries: &[Entry]) {
        let mut done = 0;
        macro_rules! by_look_ups {
            ($($count:literal)*) => {$(
                done = self.filter_with::<L, $count>(look_ups, probes::<L>(index), entries, done);
            )*};
        }
        by_look_ups!(1 2 3 4 5 6 7 8 9 10);
        assert_eq!(done, entries.len(), "every entry has a loop");
    }

    /// Takes the entries from `done` on that have `N` look-ups, and returns where they end.
    #[inline(always)]
    fn filter_with<L: LookUps, const N: usize>(
        &mut self,
        look_ups: L,
        probes: &[[L::Table; PROBE_TABLES]],
        entries: &[Entry],
        mut done: usize,
    ) -> usize {
        let vectors = self.vectors.count.clamp(1, VECTORS);
        while let Some(&entry) = entries.get(done)
            && entry.look_ups() == N
        {
            if let Some(later) = entries.get(done + 3) {
                for table in (0..=N).step_by(CACHE_LINE / size_of::<L::Table>()) {
                    prefetch(probes.as_flattened(), later.probe() * PROBE_TABLES + table);
                }
            }
            let probe = &probes[entry.probe()];
            let mut tables = [look_ups.splat(0); N];
            let mut planes = [self.vectors.plane(0); N];
            for rank in 0..N {
                tables[rank] = look_ups.load_table(&probe[1 + rank]);
                planes[rank] =
                    opaque_reference(self.vectors.plane(header::<L>(probe).planes[rank]));
            }
            self.windows_of[done % TRIALS] = header::<L>(probe).windows();
            // The first look-up then gives what is left of the credit, which saves a subtraction.
            tables[0] = look_ups.subtract(look_ups.splat(entry.credit()), tables[0]);
            let masks: &mut [u64; VECTORS] =
                self.masks[done * vectors % TRIALS..].first_chunk_mut().expect("there is room");
            let mut mask = 0;
            for vector in 0..vectors {
                let mut left = look_ups.look_up(tables[0], look_ups.load(&planes[0][vector].0));
                for rank in 1..N {
                    let groups = look_ups.load(&planes[rank][vector].0);
                    left = look_ups.subtract(left, look_ups.look_up(tables[rank], groups));
                }
                mask = look_ups.lanes_not_zero(left);
                masks[vector] = mask;
            }
            masks[vectors - 1] = mask & self.vectors.last_lanes;
            done += 1;
        }
        done
    }

    /// Lists the trials of so many entries that have survivors, and returns their number.
    #[inline(always)]
    fn list_trials(&mut self, look_ups: impl LookUps, entries: usize) -> usize {
        let trials = entries * self.vectors.count;
        self.masks[trials..trials + 8].fill(0);
        let mut count = 0;
        let (eights, _) = self.masks[..trials.next_multiple_of(8)].as_chunks::<8>();
        let mut first_trial = [0; 8];
        for masks in eights {
            let marks = look_ups.masks_not_zero(masks);
            // Eight places are written, of which the next step overwrites those that are not counted.
            let trials: [u16; 8] =
                std::array::from_fn(|at| first_trial[at] + SET_BITS[usize::from(marks)][at]);
            self.queue[count % TRIALS..][..8].copy_from_slice(&trials);
            count += marks.count_ones() as usize;
            first_trial = first_trial.map(|trial| trial + 8);
        }
        count
    }

    /// Turns the first `count` trials into a list of their surviving lanes, and returns its length. A
    /// trial that has more lanes joins the end of the list again.
    #[inline(always)]
    fn list_lanes(&mut self, mut count: usize) -> usize {
        let mut done = 0;
        while done < count {
            let trial = self.queue[done % MOST_SURVIVORS];
            let mask = &mut self.masks[usize::from(trial) % TRIALS];
            self.queue[done % MOST_SURVIVORS] = trial * LANES as u16 + mask.trailing_zeros() as u16;
            *mask = without_lowest_bit(*mask);
            self.queue[count] = trial;
            count += usize::from(*mask != 0);
            done += 1;
        }
        count
    }

    /// Deals the first `count` lanes of the list into their stretches' bins. One loop could do that, but
    /// each look-up of a bin would then wait for all the work on the lane before.
    #[inline(always)]
    fn deal(&mut self, count: usize, survivors: &mut Bins<Survivor>) {
        let vectors = self.vectors.count;
        // Multiplying by this, and dropping 20 bits, divides a trial's number by `vectors`.
        let reciprocal = (1 << 20) / vectors + 1;
        let mut dealer = survivors.dealer();
        for lanes in self.queue[..count].chunks(self.windows.len()) {
            for (window, &lane) in self.windows.iter_mut().zip(lanes) {
                let trial = usize::from(lane) / LANES;
                let entry = (trial * reciprocal) >> 20;
                let place = self.vectors.place(trial - entry * vectors, usize::from(lane) % LANES);
                *window = Window::at(place / 2, self.windows_of[entry % TRIALS][place % 2]);
            }
            for window in &self.windows[..lanes.len()] {
                dealer.add(window.bin(), window.survivor());
            }
        }
    }
}
