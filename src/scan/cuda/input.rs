//! What the kernels of one scan read and write on the device.

use super::driver::TransferBuffer;
use crate::dna;

/// The kernels read this many bases past the last start.
const OVERRUN: usize = 128;

/// How the input of a scan lies in a buffer of 64-bit words. First come the bases, at two bits each,
/// and then a bit for each base that tells whether it is unknown.
#[derive(Clone, Copy)]
pub struct InputLayout {
    pub base_words: usize,
}

impl InputLayout {
    pub fn new(bases: usize) -> Self {
        Self { base_words: (bases + OVERRUN).next_multiple_of(64) / 32 }
    }

    /// The words of both parts together.
    pub fn words(self) -> usize {
        self.base_words + self.base_words / 2
    }

    /// The device address of the bits that mark unknown bases.
    pub fn unknown_address(self, input: &TransferBuffer) -> u64 {
        input.address_of(self.base_words)
    }

    /// Packs `codes` into the host's side of `input`, which must have room for them.
    pub fn pack(self, codes: &[u8], input: &mut TransferBuffer) {
        let (bases, unknown) = input.host()[..self.words()].split_at_mut(self.base_words);
        dna::pack(codes, bases, bytemuck::cast_slice_mut(unknown));
    }
}

/// A scan, and where its data lie on the device.
pub struct Scan<'a> {
    pub input: &'a TransferBuffer,
    pub layout: InputLayout,
    pub starts: usize,
    pub best_only: bool,
    /// Its first words take the directory, which kernels/scan.cuh describes.
    pub directory: &'a mut TransferBuffer,
    /// The address of the hits, and how many there is room for.
    pub hits: u64,
    pub capacity: usize,
}
