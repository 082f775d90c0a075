//! The flanks of samples, laid out so that one instruction looks up a group of bases for 64 of them.

use super::bins::PAGE;
use super::bytes::LookUps;
use super::samples::{PLACE_SHIFT, Sample};
use super::shape::{MAX_FLANK, MAX_PLANES};

/// A *vector* is a page of samples, each in a *lane*. So many are filtered together, while a probe's
/// tables are in registers.
pub const VECTORS: usize = 16;

/// One group of bases for each lane of a vector.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
pub struct Plane(pub [u8; PAGE]);

/// Vectors of samples that have the same anchor word.
#[derive(bytemuck::Zeroable)]
pub struct Vectors {
    /// Those past the last plane are never used. They only spare a bounds check.
    planes: [[Plane; VECTORS]; MAX_PLANES.next_power_of_two()],
    /// The samples' places, in the order of their pages.
    places: [[u32; PAGE]; VECTORS],
    pub count: usize,
    /// The lanes of the last vector that hold a sample.
    pub last_lanes: u64,
}

/// Turns an index in a page into its lane, or a lane into its index. The two differ because
/// [`Vectors::push`] transposes the page as a square of eight by eight.
const fn transposed(index: usize) -> usize {
    index % 8 * 8 + index / 8
}

/// For each number of samples in a page, a bit for each of their lanes.
const FIRST_LANES: [u64; PAGE + 1] = {
    let mut lanes = [0; PAGE + 1];
    let mut count = 0;
    while count < PAGE {
        lanes[count + 1] = lanes[count] | 1 << transposed(count);
        count += 1;
    }
    lanes
};

impl Vectors {
    /// Adds the first `samples` of a page. Only the last vector may be short of a whole page.
    #[inline(always)]
    pub fn push<L: LookUps>(&mut self, page: &[Sample; PAGE], samples: usize) {
        let vector = self.count;
        self.count += 1;
        self.last_lanes = FIRST_LANES[samples];
        for (place, sample) in self.places[vector].iter_mut().zip(page) {
            *place = (sample.0 >> PLACE_SHIFT) as u32;
        }
        // Three rounds of swaps transpose the bytes, so that row `i` holds byte `i` of every sample.
        let mut rows: [[u64; 8]; 8] = bytemuck::must_cast(*page);
        let [a, b, c, d, e, f, g, h] = &mut rows;
        swap::<4>([(a, e), (b, f), (c, g), (d, h)], 0x0000_0000_FFFF_FFFF);
        swap::<2>([(a, c), (b, d), (e, g), (f, h)], 0x0000_FFFF_0000_FFFF);
        swap::<1>([(a, b), (c, d), (e, f), (g, h)], 0x00FF_00FF_00FF_00FF);
        // Each lane's bytes, read across the rows, are one string of bits. It is cut into groups.
        let bits = 2 * L::GROUP;
        let in_each_byte = |mask: u64| u64::from_le_bytes([mask as u8; 8]);
        for (number, plane) in self.planes[..2 * (MAX_FLANK / L::GROUP)].iter_mut().enumerate() {
            let row = number * bits / 8;
            let shift = number * bits % 8;
            let bits_in_row = bits.min(8 - shift);
            let from_row = in_each_byte((1 << bits_in_row) - 1);
            let from_next_row = in_each_byte((1 << bits) - 1) & !from_row;
            let mut groups = [0; 8];
            for (at, groups) in groups.iter_mut().enumerate() {
                let first_bits = (rows[row][at] >> shift) & from_row;
                *groups = first_bits | ((rows[row + 1][at] << bits_in_row) & from_next_row);
            }
            plane[vector] = Plane(bytemuck::must_cast(groups));
        }
    }

    /// One plane of every vector.
    #[inline(always)]
    pub fn plane(&self, number: u8) -> &[Plane; VECTORS] {
        &self.planes[usize::from(number) % self.planes.len()]
    }

    /// The place of a [`Sample`].
    #[inline(always)]
    pub fn place(&self, vector: usize, lane: usize) -> usize {
        self.places[vector % VECTORS][transposed(lane) % PAGE] as usize
    }
}

/// One round of a transposition. In each pair of rows, the bytes of the upper row that `mask` leaves
/// out change places with the bytes of the lower row that it covers.
#[inline(always)]
fn swap<const BYTES: usize>(pairs: [(&mut [u64; 8], &mut [u64; 8]); 4], mask: u64) {
    #[inline(always)]
    fn one(upper: &mut [u64; 8], lower: &mut [u64; 8], shift: usize, mask: u64) {
        for (upper, lower) in upper.iter_mut().zip(lower) {
            let new_upper = (*upper & mask) | ((*lower << shift) & !mask);
            let new_lower = ((*upper >> shift) & mask) | (*lower & !mask);
            *upper = new_upper;
            *lower = new_lower;
        }
    }
    let [a, b, c, d] = pairs;
    one(a.0, a.1, 8 * BYTES, mask);
    one(b.0, b.1, 8 * BYTES, mask);
    one(c.0, c.1, 8 * BYTES, mask);
    one(d.0, d.1, 8 * BYTES, mask);
}
