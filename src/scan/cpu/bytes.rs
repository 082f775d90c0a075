//! The few operations on 64 bytes that differ between instruction sets, and tables for them.

use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

/// The bytes that one operation handles. Each is a *lane*, and stands for one position.
pub const LANES: usize = 64;

/// One instruction set. A value of such a type is made only if the processor has the set.
///
/// A look-up takes a *group* of neighbouring bases: two, or three where a table may have 64 entries. A
/// group's first base is in its lowest bits.
pub trait LookUps: Copy {
    /// The bases in a group.
    const GROUP: usize;
    /// A byte for each group.
    type Table: Pod;
    /// A byte for each lane, in registers.
    type Bytes: Copy;

    /// Runs `work` as a function of its own, compiled for this set. That applies only to what is
    /// inlined into it, so mark the closure `#[inline(always)]`.
    #[inline(never)]
    fn compiled<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    fn load(self, bytes: &[u8; LANES]) -> Self::Bytes;

    /// The same byte in every lane.
    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Bytes {
        self.load(&[byte; LANES])
    }

    /// A table, repeated to fill the lanes.
    fn load_table(self, table: &Self::Table) -> Self::Bytes;

    /// Looks up the group in each lane, in a table that has been loaded.
    fn look_up(self, table: Self::Bytes, groups: Self::Bytes) -> Self::Bytes;

    /// Subtracts lane by lane. A difference stops at zero.
    fn subtract(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;

    /// A bit for each lane that is not zero.
    fn lanes_not_zero(self, bytes: Self::Bytes) -> u64;

    /// A bit for each mask that is not zero.
    #[inline(always)]
    fn masks_not_zero(self, masks: &[u64; 8]) -> u8 {
        masks.iter().rev().fold(0, |bits, &mask| bits << 1 | u8::from(mask != 0))
    }

    /// The exact deficits of four windows, which `window` gives by their numbers. An unknown base is
    /// read as an A.
    #[inline(always)]
    fn deficits<'a>(self, window: impl Fn(usize) -> SlabWindow<'a>) -> [u32; 4] {
        let mut sums = [0; 4];
        for (number, sum) in sums.iter_mut().enumerate() {
            let (codes, slabs) = window(number);
            for (codes, Slab([a, c, g, t])) in codes.as_chunks::<SLAB>().0.iter().zip(slabs) {
                for column in 0..SLAB {
                    let is_c_or_t = codes[column] & 1 != 0;
                    let a_or_c = select_unpredictable(is_c_or_t, c[column], a[column]);
                    let g_or_t = select_unpredictable(is_c_or_t, t[column], g[column]);
                    *sum += u32::from(select_unpredictable(codes[column] & 2 != 0, g_or_t, a_or_c));
                }
            }
        }
        sums
    }
}

/// Codes, and the two slabs that lie over them.
pub type SlabWindow<'a> = (&'a [u8; 2 * SLAB], [&'a Slab; 2]);

/// The columns of a [`Slab`].
pub const SLAB: usize = 16;

/// For each base, its exact deficit in sixteen columns. The limit on weights keeps one below 2^14.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Slab(pub [[u16; SLAB]; 4]);

/// Runs one step as a function of its own, so that it has all the registers to itself.
macro_rules! step {
    ($look_ups:expr, $work:expr) => {
        $look_ups.compiled(
            #[inline(always)]
            || $work,
        )
    };
}
pub(super) use step;

/// Turns a pattern's deficits into bytes. They are rounded down, so a sum of them loses no hit.
///
/// A lane begins with a *credit* of one more than the deficit that it can afford, and each look-up is
/// taken from that. So the lanes that are within budget at the end are those that are not zero.
#[derive(Clone, Copy)]
pub struct ByteScale {
    /// With 16 bits of fraction.
    factor: u64,
}

impl ByteScale {
    /// The budget becomes at most 254.
    pub fn for_budget(budget: u32) -> Self {
        Self { factor: (254 << 16) / u64::from(budget.max(1)) }
    }

    pub fn apply(self, deficit: u32) -> u8 {
        ((u64::from(deficit) * self.factor) >> 16).min(255) as u8
    }

    /// `affordable` is at most the budget.
    pub fn credit(self, affordable: u32) -> u8 {
        1 + self.apply(affordable)
    }
}

/// Tables for groups of one size, end to end. None lies across two cache lines.
pub struct ByteTables {
    lines: Vec<CacheLine>,
    count: usize,
    table_bytes: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl ByteTables {
    /// So many tables of zeros, for groups of so many bases.
    pub fn new(count: usize, group: usize) -> Self {
        let table_bytes = 1 << (2 * group);
        let lines = (count * table_bytes).div_ceil(size_of::<CacheLine>());
        Self { lines: bytemuck::zeroed_vec(lines), count, table_bytes }
    }

    pub fn bytes_mut(&mut self, table: usize) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[table * self.table_bytes..]
            [..self.table_bytes]
    }

    /// Fills a table from the deficits that `column` gives for each place in a group.
    pub fn set(&mut self, table: usize, column: impl Fn(usize) -> [u32; 4], scale: ByteScale) {
        let bytes = self.bytes_mut(table);
        let places = bytes.len().ilog(4) as usize;
        let columns: [_; 3] =
            std::array::from_fn(|at| if at < places { column(at) } else { [0; 4] });
        for (group, byte) in bytes.iter_mut().enumerate() {
            *byte = scale.apply((0..3).map(|place| columns[place][group >> (2 * place) & 3]).sum());
        }
    }

    /// The tables must have been made for the groups of `L`.
    #[inline(always)]
    pub fn all<L: LookUps>(&self) -> &[L::Table] {
        &bytemuck::cast_slice(&self.lines)[..self.count]
    }
}

#[inline(always)]
pub fn without_lowest_bit(bits: u64) -> u64 {
    bits & bits.wrapping_sub(1)
}
