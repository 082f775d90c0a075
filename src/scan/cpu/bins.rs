//! Dealing items into thousands of bins, with no pass that counts them first.

use std::marker::PhantomData;

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::simd::{CACHE_LINE, prefetch};

/// The items in a page. A bin is a chain of pages, and takes them as it needs them.
pub const PAGE: usize = 64;
/// The most bins.
pub const BINS: usize = 1 << 12;
/// Below this, a huge page would mostly be waste.
#[cfg(target_os = "linux")]
const FEWEST_BYTES_IN_HUGE_PAGES: usize = 4 << 20;

pub struct Bins<T> {
    /// The pages. Bin `b` begins with page `b`.
    memory: Option<MmapMut>,
    /// For each page, the next of the same bin.
    next: Vec<u32>,
    /// For each bin, the place in the pages for its next item.
    cursors: Box<[u32; BINS]>,
    bins: usize,
    pages_used: usize,
    items: PhantomData<T>,
}

/// Adds items to bins. It holds all that it needs by value, so that that stays in registers.
pub struct Dealer<'a, T> {
    places: &'a mut [T],
    next: &'a mut [u32],
    cursors: &'a mut [u32; BINS],
    pages_used: &'a mut usize,
}

impl<T: Pod> Bins<T> {
    pub fn new() -> Self {
        let cursors = bytemuck::zeroed_box();
        Self { memory: None, next: Vec::new(), cursors, bins: 0, pages_used: 0, items: PhantomData }
    }

    /// Leaves so many empty `bins`, with room for so many `items`. Room takes memory only once it is used.
    pub fn reset(&mut self, bins: usize, items: usize) {
        let pages = bins + Self::most_new_pages(bins, items);
        if pages > self.next.len() {
            // Sizes double, so a run whose blocks vary soon stops allocating.
            self.next = vec![0; pages.next_power_of_two()];
            let bytes = self.next.len() * PAGE * size_of::<T>();
            let memory = MmapMut::map_anon(bytes);
            let memory = self.memory.insert(memory.expect("memory has run out"));
            // Items are written all over, so with small pages most writes would miss the TLB.
            #[cfg(target_os = "linux")]
            if bytes > FEWEST_BYTES_IN_HUGE_PAGES {
                let _ = memory.advise(memmap2::Advice::HugePage);
            }
        }
        for (cursor, place) in self.cursors[..bins].iter_mut().zip((0..).step_by(PAGE)) {
            *cursor = place;
        }
        self.bins = bins;
        self.pages_used = bins;
    }

    /// About how many items there is room for.
    pub fn capacity(&self) -> usize {
        self.next.len() * PAGE
    }

    /// About how many items there are.
    pub fn rough_count(&self) -> usize {
        (self.pages_used - self.bins) * PAGE
    }

    /// Whether so many more items are sure to fit.
    pub fn has_room_for(&self, items: usize) -> bool {
        self.pages_used + Self::most_new_pages(self.bins, items) <= self.next.len()
    }

    /// The last page of every bin may be all but full.
    fn most_new_pages(bins: usize, items: usize) -> usize {
        bins + items / PAGE
    }

    #[inline(always)]
    pub fn dealer(&mut self) -> Dealer<'_, T> {
        let places = bytemuck::cast_slice_mut(self.memory.as_deref_mut().unwrap_or_default());
        let Self { next, cursors, pages_used, .. } = self;
        Dealer { places, next, cursors, pages_used }
    }

    /// The pages of a bin, each with the number of its items, which is never zero.
    #[inline(always)]
    pub fn pages(&self, bin: usize) -> impl Iterator<Item = (&[T; PAGE], usize)> {
        let (pages, _) =
            bytemuck::cast_slice(self.memory.as_deref().unwrap_or_default()).as_chunks();
        let end = self.cursors[bin] as usize;
        let chain = std::iter::successors(Some(bin), move |&page| {
            (page != end / PAGE).then(|| self.next[page] as usize)
        });
        chain
            .map(move |page| (&pages[page], PAGE.min(end - page * PAGE)))
            .filter(|&(_, count)| count > 0)
    }
}

impl<T> Dealer<'_, T> {
    #[inline(always)]
    pub fn add(&mut self, bin: usize, item: T) {
        // The remainder changes nothing, but spares a bounds check.
        let cursor = &mut self.cursors[bin % BINS];
        let place = *cursor as usize;
        // Stores wait for their cache lines one by one, but prefetches overlap.
        prefetch(self.places, place + 1);
        self.places[place] = item;
        *cursor = place as u32 + 1;
        if (place + 1).is_multiple_of(PAGE) {
            // The page is full, so the bin takes the next free one.
            let page = *self.pages_used;
            self.next[place / PAGE] = page as u32;
            *cursor = (page * PAGE) as u32;
            *self.pages_used += 1;
            for line in (0..PAGE).step_by(CACHE_LINE / size_of::<T>()) {
                prefetch(self.places, (page + 1) * PAGE + line);
            }
        }
    }
}
