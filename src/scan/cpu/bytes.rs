//! The few operations on 64 bytes that differ between instruction sets, and tables for them.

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

    /// Looks up the group in each lane.
    fn look_up(self, table: &Self::Table, groups: Self::Bytes) -> Self::Bytes;

    /// Adds lane by lane. A sum stops at 255.
    fn add(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;

    /// A bit for each lane that is at most `limit`.
    fn at_most(self, bytes: Self::Bytes, limit: u8) -> u64;

    /// Clears the bits of each mask that are not `valid`, and gives a bit for each that keeps any.
    #[inline(always)]
    fn keep_valid(self, masks: &mut [u64; 8], valid: &[u64; 8]) -> u8 {
        let mut not_zero = 0;
        for (number, (mask, valid)) in masks.iter_mut().zip(valid).enumerate() {
            *mask &= valid;
            not_zero |= u8::from(*mask != 0) << number;
        }
        not_zero
    }
}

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
#[derive(Clone, Copy)]
pub struct ByteScale {
    /// With 16 bits of fraction.
    factor: u64,
}

impl ByteScale {
    /// The budget becomes at most 254, which puts a sum that has stopped at 255 over every limit.
    pub fn for_budget(budget: u32) -> Self {
        Self { factor: (254 << 16) / u64::from(budget.max(1)) }
    }

    pub fn apply(self, deficit: u32) -> u8 {
        ((u64::from(deficit) * self.factor) >> 16).min(255) as u8
    }
}

/// The deficit of each group of bases, in as many columns as the group has bases.
pub fn group_deficits(columns: impl Iterator<Item = [u32; 4]>) -> Vec<u32> {
    let mut deficits = vec![0];
    for column in columns {
        let longer = column.iter().flat_map(|added| deficits.iter().map(move |sum| sum + added));
        deficits = longer.collect();
    }
    deficits
}

/// Tables for groups of one size, end to end. None lies across two cache lines.
#[derive(Default)]
pub struct ByteTables {
    lines: Vec<CacheLine>,
    count: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl ByteTables {
    pub fn count(&self) -> usize {
        self.count
    }

    /// Adds the table for these columns, which are as many as a group has bases.
    pub fn push(&mut self, columns: impl Iterator<Item = [u32; 4]>, scale: ByteScale) {
        let deficits = group_deficits(columns);
        let first_byte = self.count * deficits.len();
        self.count += 1;
        let bytes = self.count * deficits.len();
        self.lines.resize(bytes.div_ceil(size_of::<CacheLine>()), CacheLine::zeroed());
        let table = &mut bytemuck::cast_slice_mut::<_, u8>(&mut self.lines)[first_byte..];
        for (byte, deficit) in table.iter_mut().zip(deficits) {
            *byte = scale.apply(deficit);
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
