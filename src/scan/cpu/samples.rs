//! The *samples* of a block: every few positions, the anchor that begins there and the bases around it.
//!
//! A motif's two strands are mirror images. So a sample can be *flipped* to its reverse complement,
//! and then stands for the same windows with the strands exchanged. It is flipped if that makes its
//! anchor the smaller word. The samples then fall into half as many bins, and fill twice the vectors.

use std::hint::{black_box, select_unpredictable};

use bytemuck::{Pod, Zeroable};

use super::bins::{Bins, PAGE};
use super::block::{BlockBases, PADDING};
use super::shape::{MAX_FLANK, MAX_STRIDE, Shape};
use crate::simd::opaque;

/// From the lowest bits up: the left flank, the right flank, and at [`PLACE_SHIFT`] the *place*. That is
/// twice the anchor's position, plus one if the sample is flipped.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Sample(pub u64);

pub const PLACE_SHIFT: usize = 4 * MAX_FLANK;
/// The first sample's left flank begins here. That puts its anchor before any that touches the block.
const FIRST_FLANK: usize = PADDING - 16;

/// The reverse complement of 32 packed bases.
#[inline(always)]
pub fn reverse_complement(bases: u64) -> u64 {
    const NIBBLES: u64 = u64::from_le_bytes([0x0F; 8]);
    const BASES: u64 = u64::from_le_bytes([0x33; 8]);
    let bases = bases.swap_bytes();
    let bases = (bases & NIBBLES) << 4 | (bases >> 4) & NIBBLES;
    !((bases & BASES) << 2 | (bases >> 2) & BASES)
}

/// Sorts the samples of a block of `length` bases into a bin for each anchor word.
///
/// It takes a group of samples at a time, in three loops: one loads their bases, one makes the samples,
/// and one deals them. `black_box` keeps the compiler from merging the loops, so the second uses vectors.
#[inline(always)]
pub fn sort(bins: &mut Bins<Sample>, packed: &BlockBases, length: usize, shape: Shape) {
    let Shape { anchor, stride, .. } = shape;
    let flank = shape.flank();
    let span = PAGE * stride;
    bins.reset(shape.words(), length / stride + 2 * PAGE);
    let mut dealer = bins.dealer();
    let distances: [u64; PAGE] = std::array::from_fn(|sample| (sample * stride) as u64);
    let word_mask = shape.words() as u64 - 1;
    let flank_mask = (1 << (2 * flank)) - 1;
    let all_unknown = (1 << anchor) - 1;
    let mut samples = [0; PAGE];
    let mut words = [0; PAGE];
    for first in (FIRST_FLANK..PADDING + length - flank).step_by(span) {
        let first_anchor = first + flank;
        let unknown = (0..stride).map(|part| packed.unknown(first_anchor + PAGE * part));
        let any_unknown = unknown.fold(0, |any, bits| any | bits) != 0;

        let bytes = packed.bytes::<{ PAGE * MAX_STRIDE / 4 + 8 }>(first);
        // Four samples on is a whole number of bytes.
        for (four, from) in samples.as_chunks_mut::<4>().0.iter_mut().zip((0..).step_by(stride)) {
            let from: &[u8; 8 + MAX_STRIDE] = bytes[from..].first_chunk().expect("enough bytes");
            *four = std::array::from_fn(|sample| {
                let byte = (sample * stride / 4).min(MAX_STRIDE);
                opaque(u64::from_le_bytes(*from[byte..].first_chunk().expect("enough bytes")))
            });
        }
        black_box(&mut samples);

        for ((sample, word), distance) in samples.iter_mut().zip(&mut words).zip(&distances) {
            let forward = *sample >> (distance % 4 * 2);
            let reverse = reverse_complement(forward) >> (64 - 2 * (anchor + 2 * flank));
            let word_of = |bases: u64| (bases >> (2 * flank) & word_mask) as i64;
            let flips = word_of(reverse) < word_of(forward);
            let bases = select_unpredictable(flips, reverse, forward);
            *word = word_of(bases) as usize;
            let right = bases >> (2 * anchor) & flank_mask << (2 * flank);
            let place = 2 * (first_anchor as u64 + distance) + u64::from(flips);
            *sample = bases & flank_mask | right | place << PLACE_SHIFT;
        }
        black_box((&mut samples, &mut words));

        if any_unknown {
            // A hit needs only one known base in its anchor, which may overhang the pattern's end.
            for (index, position) in (0..PAGE).zip((first_anchor..).step_by(stride)) {
                if packed.unknown(position) & all_unknown != all_unknown {
                    dealer.add(words[index], Sample(samples[index]));
                }
            }
        } else {
            for (words, samples) in words.as_chunks::<4>().0.iter().zip(samples.as_chunks::<4>().0)
            {
                for index in 0..4 {
                    dealer.add(words[index], Sample(samples[index]));
                }
            }
        }
    }
}
