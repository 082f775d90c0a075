//! Where a batch's letters come from, and where its tensors go.
#![allow(unsafe_code)]

use super::Field;

/// Rows of letters in a GPU's memory, which zeros may pad.
pub struct DeviceLetters {
    pub(super) address: u64,
    pub(super) rows: usize,
    pub(super) width: usize,
    pub(super) pitch: usize,
}

impl DeviceLetters {
    /// # Safety
    /// Until the tensors are made, the maker's GPU must hold `width` bytes every `pitch` from `address`
    /// on, `rows` times. They must be ready for the maker's stream.
    pub unsafe fn new(address: u64, rows: usize, width: usize, pitch: usize) -> Self {
        Self { address, rows, width, pitch }
    }
}

/// Where the tensors go, and the stream in whose order they are written.
pub struct Destination {
    /// By `Field`, and zero for those that the shape lacks.
    pub(super) addresses: [u64; Field::COUNT],
    pub(super) stream: usize,
}

impl Destination {
    /// # Safety
    /// `stream` must be the handle of a live stream in the primary context of the maker's GPU. Each
    /// field that the tensors' [`Shape`] has must have room there at its address, which the next
    /// work on that stream may write. The addresses of the other fields must be zero.
    pub unsafe fn new(addresses: [u64; Field::COUNT], stream: usize) -> Self {
        Self { addresses, stream }
    }
}

/// The sequences to tokenize, in the host's memory or in the GPU's.
pub enum LetterRows<'a> {
    Host(&'a [&'a [u8]]),
    Device(DeviceLetters),
}

impl LetterRows<'_> {
    pub(super) fn count(&self) -> usize {
        match self {
            Self::Host(sequences) => sequences.len(),
            Self::Device(letters) => letters.rows,
        }
    }

    /// No row has more letters than this.
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Host(sequences) => sequences.iter().map(|row| row.len()).max().unwrap_or(0),
            Self::Device(letters) => letters.width,
        }
    }
}
