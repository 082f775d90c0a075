//! The bases around 64 positions, laid out so that one instruction looks up a pair of each.

use super::block::{BlockBases, PAGE};
use super::index::{FLANK, PLANES, PlaneQuad};

/// One pair of bases for each lane, as numbers below 16.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
pub struct Plane(pub [u8; PAGE]);

/// Up to 64 positions that have the same anchor word. Each is a *lane* of the planes.
#[derive(bytemuck::Zeroable)]
pub struct Vector {
    /// Four spare planes follow the real ones, because a probe's last [`PlaneQuad`] may reach past
    /// those. Its tables hold zeros there.
    pub planes: [Plane; PLANES + 4],
    positions: [u32; PAGE],
    /// A bit for each lane that holds a position.
    pub valid: u64,
}

/// Turns an index in a page into its lane, or a lane into its index. The two differ because
/// [`Vector::load`] transposes the page as a square of eight by eight.
const fn transposed(index: usize) -> usize {
    index % 8 * 8 + index / 8
}

impl Vector {
    /// Takes the first `count` positions of a page, where anchors of `anchor` bases begin.
    #[inline(always)]
    pub fn load(&mut self, page: &[u32; PAGE], count: usize, packed: &BlockBases, anchor: usize) {
        /// For each count, a bit for the lane of each of that many first positions.
        const VALID: [u64; PAGE + 1] = {
            let mut valid = [0; PAGE + 1];
            let mut count = 0;
            while count < PAGE {
                valid[count + 1] = valid[count] | 1 << transposed(count);
                count += 1;
            }
            valid
        };
        const LEFT_FLANK: u64 = (1 << (2 * FLANK)) - 1;
        self.positions = *page;
        self.valid = VALID[count];
        let mut rows = [[0; 8]; 8];
        packed.gather(page, FLANK, rows.as_flattened_mut());
        for bases in rows.as_flattened_mut() {
            // The anchor is the same in every lane, so it is cut out, and the flanks meet.
            let left = *bases & LEFT_FLANK;
            let right = (*bases >> (2 * anchor)) & !LEFT_FLANK;
            *bases = left | right;
        }
        // Three rounds of swaps transpose the bytes, so that row `i` holds byte `i` of every position.
        let [a, b, c, d, e, f, g, h] = &mut rows;
        swap::<4>([(a, e), (b, f), (c, g), (d, h)], 0x0000_0000_FFFF_FFFF);
        swap::<2>([(a, c), (b, d), (e, g), (f, h)], 0x0000_FFFF_0000_FFFF);
        swap::<1>([(a, b), (c, d), (e, f), (g, h)], 0x00FF_00FF_00FF_00FF);
        // A byte holds four bases, and so each row gives two planes.
        const NIBBLES: u64 = u64::from_le_bytes([15; 8]);
        for (pair, row) in self.planes[..PLANES].as_chunks_mut().0.iter_mut().zip(&rows) {
            let mut low = *row;
            let mut high = *row;
            low.iter_mut().for_each(|bytes| *bytes &= NIBBLES);
            high.iter_mut().for_each(|bytes| *bytes = (*bytes >> 4) & NIBBLES);
            *pair = [Plane(bytemuck::must_cast(low)), Plane(bytemuck::must_cast(high))];
        }
    }

    #[inline(always)]
    pub fn position(&self, lane: usize) -> usize {
        self.positions[transposed(lane) % PAGE] as usize
    }

    /// The exact deficit of a lane's four planes from `first` on.
    #[inline(always)]
    pub fn deficit(&self, lane: usize, first: usize, quad: &PlaneQuad) -> u32 {
        let planes: &[Plane; 4] = self.planes[first..].first_chunk().expect("there are spares");
        let look_up = |i: usize| u32::from(quad.0[i][usize::from(planes[i].0[lane] & 15)]);
        look_up(0) + look_up(1) + look_up(2) + look_up(3)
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
