//! The bases around 64 positions, laid out so that one instruction looks up a group of each.

use super::block::{BlockBases, PAGE};
use super::bytes::LookUps;
use super::index::{ExactQuad, FLANK, MAX_PLANES};
use crate::simd::opaque;

/// One group of bases for each lane.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
pub struct Plane(pub [u8; PAGE]);

/// Up to 64 positions that have the same anchor word. Each is a *lane* of the planes.
#[derive(bytemuck::Zeroable)]
pub struct Vector {
    pub planes: [Plane; MAX_PLANES],
    /// The bases of both flanks, for each position in the order of the page.
    flanks: [[u64; 8]; 8],
    positions: [u32; PAGE],
}

/// Turns an index in a page into its lane, or a lane into its index. The two differ because
/// [`Vector::load`] transposes the page as a square of eight by eight.
const fn transposed(index: usize) -> usize {
    index % 8 * 8 + index / 8
}

impl Vector {
    /// A bit for the lane of each of the first `count` positions of a page.
    #[inline(always)]
    pub fn first_lanes(count: usize) -> u64 {
        const VALID: [u64; PAGE + 1] = {
            let mut valid = [0; PAGE + 1];
            let mut count = 0;
            while count < PAGE {
                valid[count + 1] = valid[count] | 1 << transposed(count);
                count += 1;
            }
            valid
        };
        VALID[count]
    }

    /// Takes the positions of a page, where anchors of `anchor` bases begin.
    #[inline(always)]
    pub fn load<L: LookUps>(&mut self, page: &[u32; PAGE], packed: &BlockBases, anchor: usize) {
        const LEFT_FLANK: u64 = (1 << (2 * FLANK)) - 1;
        self.positions = *page;
        let mut rows = [[0; 8]; 8];
        packed.gather(page, FLANK, rows.as_flattened_mut());
        for bases in rows.as_flattened_mut() {
            // The anchor is the same in every lane, so it is cut out, and the flanks meet.
            let left = *bases & LEFT_FLANK;
            let right = (*bases >> (2 * anchor)) & !LEFT_FLANK;
            *bases = left | right;
        }
        self.flanks = rows;
        // Three rounds of swaps transpose the bytes, so that row `i` holds byte `i` of every position.
        let [a, b, c, d, e, f, g, h] = &mut rows;
        swap::<4>([(a, e), (b, f), (c, g), (d, h)], 0x0000_0000_FFFF_FFFF);
        swap::<2>([(a, c), (b, d), (e, g), (f, h)], 0x0000_FFFF_0000_FFFF);
        swap::<1>([(a, b), (c, d), (e, f), (g, h)], 0x00FF_00FF_00FF_00FF);
        // Each lane's bytes, read across the rows, are one string of bits. It is cut into groups.
        let bits = 2 * L::GROUP;
        let in_each_byte = |mask: u64| u64::from_le_bytes([mask as u8; 8]);
        for (number, plane) in self.planes[..2 * FLANK / L::GROUP].iter_mut().enumerate() {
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
            *plane = Plane(bytemuck::must_cast(groups));
        }
    }

    #[inline(always)]
    pub fn position(&self, lane: usize) -> usize {
        self.positions[transposed(lane) % PAGE] as usize
    }

    /// The exact deficit of a lane's pairs of bases from `first_pair` on.
    #[inline(always)]
    pub fn deficit(&self, lane: usize, first_pair: u8, quads: &[ExactQuad]) -> u32 {
        let mut pairs = self.flanks.as_flattened()[transposed(lane) % PAGE] >> (4 * first_pair);
        let mut deficit = 0;
        for quad in quads {
            for table in &quad.0 {
                deficit += opaque(table[pairs as usize % 16].into()) as u32;
                pairs >>= 4;
            }
        }
        deficit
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
