//! The method that sorts nothing: every pattern is tested at every start, 64 starts at a time.
//!
//! It has no fixed cost, and sees all of a pattern's columns. So it serves a few patterns, wide ones,
//! and short inputs.

use super::bytes::{ByteScale, ByteTables, LANES, LookUps, without_lowest_bit};
use super::pass::{Pass, STRETCH};
use crate::dna::UNKNOWN;
use crate::motif::{Library, MAX_COLUMNS, Pattern};
use crate::scan::Hit;
use crate::simd::opaque;

/// Vectors of starts that are tested together, while a table is in a register.
const VECTORS: usize = 2;
const STARTS_AT_ONCE: usize = VECTORS * LANES;

/// The patterns that are swept.
pub struct SweepTables {
    couples: Vec<Couple>,
}

/// Two patterns of about the same length, usually a motif's two strands. They share the loads of the bases.
struct Couple {
    /// Their places in the library's list. The last of an odd number of patterns is alone.
    patterns: [Option<u16>; 2],
    /// For each group of columns, the first pattern's table and then the second's.
    tables: ByteTables,
    credits: [u8; 2],
}

impl SweepTables {
    /// `group` is the number of bases in a look-up.
    pub fn new(library: &Library, mut chosen: Vec<u16>, group: usize) -> Self {
        chosen.sort_by_key(|&index| library.patterns()[usize::from(index)].deficits.len());
        Self { couples: chosen.chunks(2).map(|two| Couple::new(library, two, group)).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.couples.is_empty()
    }
}

impl Couple {
    /// `indices` are one or two places in the library's list, with the longer pattern last.
    fn new(library: &Library, indices: &[u16], group: usize) -> Self {
        let ends = [indices[0], indices[indices.len() - 1]];
        let both = ends.map(|index| &library.patterns()[usize::from(index)]);
        let groups = both[1].deficits.len().div_ceil(group);
        let mut tables = ByteTables::new(2 * groups, group);
        for table in 0..2 * groups {
            let pattern = both[table % 2];
            // Columns past the pattern's end cost nothing.
            let first = table / 2 * group;
            let column = |place| pattern.deficits.get(first + place).copied().unwrap_or_default();
            tables.set(table, column, ByteScale::for_budget(pattern.budget));
        }
        Self {
            patterns: [Some(indices[0]), indices.get(1).copied()],
            tables,
            credits: both
                .map(|pattern| ByteScale::for_budget(pattern.budget).credit(pattern.budget)),
        }
    }
}

/// A thread's scratch space.
pub struct Sweeper {
    /// For each start of a stretch and the bases after it, the group that begins there.
    groups: Box<[u8; STRETCH + MAX_COLUMNS]>,
    survivors: Vec<Survivors>,
    hits: Vec<Hit>,
}

/// The starts of one vector that one pattern's rounded deficits have not ruled out.
#[derive(Clone, Copy, Default)]
struct Survivors {
    lanes: u64,
    first_start: u16,
    /// Which of the couple.
    side: u8,
}

impl Sweeper {
    pub fn new() -> Self {
        Self {
            groups: bytemuck::zeroed_box(),
            survivors: vec![Survivors::default(); 2 * STRETCH / LANES + 1],
            hits: Vec::new(),
        }
    }

    /// Returns whether the pass should go on.
    #[inline(always)]
    pub fn run<L: LookUps>(&mut self, look_ups: L, tables: &SweepTables, pass: &mut Pass) -> bool {
        let first = pass.stretch.start;
        let starts = pass.stretch.len();
        let codes = &pass.codes[first..];
        // An unknown base is read as an A, and only exact scoring refuses it. A gap in an assembly would
        // thus be one long run of A, with survivors at every start.
        if codes[..starts].iter().all(|&code| code == UNKNOWN) {
            return true;
        }
        self.make_groups::<L>(codes);
        for couple in &tables.couples {
            let count = self.filter(look_ups, couple, starts);
            for &Survivors { mut lanes, first_start, side } in &self.survivors[..count] {
                let Some(index) = couple.patterns[usize::from(side)] else { continue };
                let pattern = &pass.library.patterns()[usize::from(index)];
                while lanes != 0 {
                    let start = usize::from(first_start) + lanes.trailing_zeros() as usize;
                    lanes = without_lowest_bit(lanes);
                    if start < starts
                        && let Some(deficit) = exact_deficit(pattern, &codes[start..])
                    {
                        let class_index = pattern.first_class + deficit;
                        self.hits.push(Hit::new(class_index, first + start, pattern.id));
                    }
                }
            }
            if self.hits.len() >= STRETCH && !self.deliver(pass) {
                return false;
            }
        }
        self.hits.is_empty() || self.deliver(pass)
    }

    /// Bases past the end of the codes are read as A.
    #[inline(always)]
    fn make_groups<L: LookUps>(&mut self, codes: &[u8]) {
        let length = codes.len().min(self.groups.len());
        let whole_groups = length.min(codes.len().saturating_sub(L::GROUP - 1));
        let base = |start: usize, place: usize| (codes[start + place] % 4) << (2 * place);
        // Slices of one length let the compiler use vectors.
        let places =
            [0, 1, L::GROUP - 1].map(|place| &codes[place.min(codes.len())..][..whole_groups]);
        for (start, group) in self.groups[..whole_groups].iter_mut().enumerate() {
            let third = if L::GROUP == 3 { (places[2][start] % 4) << 4 } else { 0 };
            *group = (places[0][start] % 4) | ((places[1][start] % 4) << 2) | third;
        }
        for start in whole_groups..length {
            self.groups[start] = (0..codes.len() - start).map(|place| base(start, place)).sum();
        }
    }

    /// Fills the list of survivors for the first `starts` starts, and returns its length.
    #[inline(always)]
    fn filter<L: LookUps>(&mut self, look_ups: L, couple: &Couple, starts: usize) -> usize {
        let (tables, _) = couple.tables.all::<L>().as_chunks::<2>();
        let credits = [look_ups.splat(couple.credits[0]), look_ups.splat(couple.credits[1])];
        let mut count = 0;
        for first_start in (0..starts).step_by(STARTS_AT_ONCE) {
            let groups: &[u8; STARTS_AT_ONCE + MAX_COLUMNS] = self.groups[first_start..]
                .first_chunk()
                .expect("the groups reach past the stretch");
            let mut left = [credits; VECTORS];
            for (number, tables) in tables.iter().enumerate() {
                // The remainder changes nothing, but spares a bounds check.
                let column = number * L::GROUP % MAX_COLUMNS;
                for (vector, left) in left.iter_mut().enumerate() {
                    let from = &groups[column + vector * LANES..];
                    let bases = look_ups.load(from.first_chunk().expect("there are enough groups"));
                    for (left, table) in left.iter_mut().zip(tables) {
                        let deficits = look_ups.look_up(look_ups.load_table(table), bases);
                        *left = look_ups.subtract(*left, deficits);
                    }
                }
            }
            let mut lanes = [[0; 2]; VECTORS];
            for (lanes, left) in lanes.iter_mut().zip(left) {
                for side in 0..2 {
                    lanes[side] = look_ups.lanes_not_zero(left[side]);
                }
            }
            // Few vectors have a survivor, so this branch is well predicted.
            if lanes.as_flattened().iter().fold(0, |any, lanes| any | lanes) == 0 {
                continue;
            }
            for (vector, lanes) in lanes.into_iter().enumerate() {
                let first_start = (first_start + vector * LANES) as u16;
                for (side, lanes) in (0..).zip(lanes) {
                    self.survivors[count] = Survivors { lanes, first_start, side };
                    count += usize::from(lanes != 0);
                }
            }
        }
        count
    }

    /// Until now, each hit's class field has held an index into the library's table of classes.
    #[inline(always)]
    fn deliver(&mut self, pass: &mut Pass) -> bool {
        let classes = pass.library.classes();
        let hits = self.hits.drain(..).map(|hit| hit.with_class(classes[hit.class() as usize]));
        pass.collector.take(hits)
    }
}

/// The deficit of the window at the start of `codes`, if that is a hit.
#[inline(always)]
fn exact_deficit(pattern: &Pattern, codes: &[u8]) -> Option<u32> {
    let window = codes.get(..pattern.deficits.len())?;
    let mut deficit = 0;
    let mut all_bits = 0;
    for (column, &code) in pattern.deficits.iter().zip(window) {
        deficit += opaque(column[usize::from(code % 4)].into()) as u32;
        all_bits |= code;
    }
    (deficit <= pattern.budget && all_bits < UNKNOWN).then_some(deficit)
}
