//! For each anchor word, the patterns that are still possible, and their byte tables.

use std::ops::Range;

use crate::motif::{Library, Pattern};

/// The longest anchor. With a flank on either side it fills the 57 bits that one load of packed
/// bases is sure to give.
pub const MAX_ANCHOR: usize = 5;
/// The bases that the filter sees on either side of the anchor.
pub const FLANK: usize = 12;
/// A plane is a pair of bases in the flanks. They are numbered from the left.
pub const PLANES: usize = FLANK;

/// A pattern that an anchor word leaves within budget.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// Where the pattern's tables begin in [`Index::tables`].
    pub first_table: u32,
    /// The pattern's place in the library's list.
    pub pattern: u16,
    /// The rest of the budget, on the scale of the tables.
    pub limit: u8,
    /// The first plane in the low four bits, and the number of planes in the high four.
    planes: u8,
}

impl Entry {
    pub fn first_plane(self) -> usize {
        usize::from(self.planes & 15)
    }

    pub fn plane_count(self) -> usize {
        usize::from(self.planes >> 4)
    }
}

pub struct Index {
    pub anchor: usize,
    /// For each pattern and plane, the scaled deficit of each pair of bases.
    pub tables: Vec<[u8; 16]>,
    /// For each pattern, the column where its anchor begins.
    pub offsets: Vec<u8>,
    /// For each word, its entries in the order of their plane counts.
    pub lists: Vec<Vec<Entry>>,
}

impl Index {
    pub fn new(library: &Library, anchor: usize) -> Self {
        let mut words = Vec::new();
        let place = |pattern| Placement::cheapest(pattern, anchor, &mut words);
        let placements: Vec<Placement> = library.patterns().iter().map(place).collect();
        let mut order: Vec<usize> = (0..placements.len()).collect();
        order.sort_by_key(|&pattern| placements[pattern].planes().len());

        let (mut tables, mut lists) = (Vec::new(), vec![Vec::new(); 1 << (2 * anchor)]);
        for pattern in order {
            let placement = &placements[pattern];
            let (planes, budget) = (placement.planes(), placement.pattern.budget);
            // Rounding down keeps every hit. A saturated sum, 255, is over every limit.
            let factor = (254 << 16) / u64::from(budget.max(1));
            let scale = |deficit: u32| ((u64::from(deficit) * factor) >> 16).min(255) as u8;
            let entry = Entry {
                first_table: tables.len() as u32,
                pattern: pattern as u16,
                limit: 0,
                planes: (planes.len() << 4 | planes.start) as u8,
            };
            tables.extend(planes.map(|plane| placement.pair_deficits(plane).map(scale)));
            placement.word_deficits(&mut words);
            for (list, &deficit) in lists.iter_mut().zip(&words).filter(|(_, d)| **d <= budget) {
                list.push(Entry { limit: scale(budget - deficit), ..entry });
            }
        }
        let offsets = placements.iter().map(|placement| placement.offset as u8).collect();
        Self { anchor, tables, offsets, lists }
    }
}

/// A pattern with its anchor at one column.
struct Placement<'a> {
    pattern: &'a Pattern,
    anchor: usize,
    offset: usize,
}

impl<'a> Placement<'a> {
    /// The placement that takes the fewest look-ups, among those that show the filter the most
    /// columns: a column that it cannot see costs many false survivors.
    fn cheapest(pattern: &'a Pattern, anchor: usize, words: &mut Vec<u32>) -> Self {
        let last = pattern.deficits.len().saturating_sub(anchor);
        let (left_seen, right_seen) = (last.min(FLANK), last.saturating_sub(FLANK));
        (left_seen.min(right_seen)..=left_seen.max(right_seen))
            .map(|offset| Self { pattern, anchor, offset })
            .min_by_key(|placement| {
                placement.word_deficits(words);
                let passing: u32 = words.iter().map(|&d| u32::from(d <= pattern.budget)).sum();
                // Comparing and recording cost about as much as three planes.
                passing as usize * (placement.planes().len() + 3)
            })
            .expect("the range holds both its ends")
    }

    /// The planes that hold columns of the pattern; one that holds none, if the anchor covers it.
    fn planes(&self) -> Range<usize> {
        let right = self.pattern.deficits.len().saturating_sub(self.offset + self.anchor);
        let first = PLANES / 2 - self.offset.min(FLANK).div_ceil(2);
        first..(PLANES / 2 + right.min(FLANK).div_ceil(2)).max(first + 1)
    }

    /// The deficits at `distance` from the anchor's first column; zeros outside the pattern.
    fn column(&self, distance: isize) -> [u32; 4] {
        let column = self.offset.checked_add_signed(distance);
        column.and_then(|column| self.pattern.deficits.get(column)).copied().unwrap_or_default()
    }

    fn pair_deficits(&self, plane: usize) -> [u32; 16] {
        let skipped = if plane < PLANES / 2 { 0 } else { self.anchor };
        let distance = (2 * plane + skipped) as isize - FLANK as isize;
        let (first, second) = (self.column(distance), self.column(distance + 1));
        std::array::from_fn(|pair| first[pair & 3] + second[pair >> 2])
    }

    /// The deficit of every anchor word, whose first base is in its lowest bits.
    fn word_deficits(&self, words: &mut Vec<u32>) {
        words.resize(1 << (2 * self.anchor), 0);
        words[0] = 0;
        for distance in 0..self.anchor {
            let [a, others @ ..] = self.column(distance as isize);
            let (shorter, rest) = words.split_at_mut(1 << (2 * distance));
            for (longer, deficit) in rest.chunks_mut(shorter.len()).zip(others) {
                longer.iter_mut().zip(&*shorter).for_each(|(word, sum)| *word = sum + deficit);
            }
            shorter.iter_mut().for_each(|word| *word += a);
        }
    }
}
