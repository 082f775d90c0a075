//! The text of bgzip blocks, kept in a temporary file so that each is inflated only once.
//!
//! Every block has a fixed slot in that file, and slots that are never written take no space. Whoever
//! fills a slot writes the same bytes there, and only then marks it as filled. So threads and forked
//! processes share a cache with no lock.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use super::letters::is_common;
use crate::input::bgzf::MAX_TEXT;
use crate::simd::vectorised;

/// The mark of a slot that has not been filled.
const EMPTY: u8 = 0;
/// The mark of a slot that holds its text as it is.
const PLAIN: u8 = 1;
/// The mark of a slot that holds two bytes of text in each of its own, the first in the low half.
const HALVED: u8 = 2;
/// The byte that each value of [`halve`] stands for.
const UNHALVED: &[u8; 16] = b"?A\nCT\rNG?a?ct?ng";

/// The temporary file that holds the caches of several bgzip files. The system deletes it when the
/// process ends.
#[derive(Default)]
pub struct CacheFile {
    file: Option<Arc<File>>,
    end: u64,
}

impl CacheFile {
    /// There is none if no temporary file can be made.
    pub fn add(&mut self, slots: usize) -> Option<BlockCache> {
        if self.file.is_none() {
            self.file = tempfile::tempfile().ok().map(Arc::new);
        }
        let cache = BlockCache {
            file: self.file.clone()?,
            first_mark: self.end,
            first_slot: self.end + slots.next_multiple_of(MAX_TEXT) as u64,
            known_marks: (0..slots).map(|_| AtomicU8::new(EMPTY)).collect(),
        };
        self.end = cache.offset_of(slots);
        Some(cache)
    }
}

/// The slots of one bgzip file's blocks. In the temporary file, a mark for each comes before them all.
pub struct BlockCache {
    file: Arc<File>,
    first_mark: u64,
    first_slot: u64,
    /// The marks as this process last saw them.
    known_marks: Vec<AtomicU8>,
}

impl BlockCache {
    pub fn holds(&self, slot: usize) -> bool {
        if self.known_marks[slot].load(Ordering::Acquire) != EMPTY {
            return true;
        }
        // Another process may have filled it.
        let mut mark = [EMPTY];
        let outcome = self.file.read_exact_at(&mut mark, self.first_mark + slot as u64);
        if outcome.is_err() || mark == [EMPTY] {
            return false;
        }
        self.known_marks[slot].store(mark[0], Ordering::Release);
        true
    }

    /// Fills a slot with the text of one block. If the disk is full, the slot stays empty.
    pub fn put(&self, slot: usize, text: &[u8]) {
        assert!(text.len() <= MAX_TEXT);
        let halved = halved(text);
        let mark = if halved.is_some() { HALVED } else { PLAIN };
        if self.file.write_all_at(halved.as_deref().unwrap_or(text), self.offset_of(slot)).is_ok()
            && self.file.write_all_at(&[mark], self.first_mark + slot as u64).is_ok()
        {
            self.known_marks[slot].store(mark, Ordering::Release);
        }
    }

    /// Appends a range of the text in a slot that the cache [`holds`](Self::holds).
    pub fn append(&self, slot: usize, range: Range<usize>, text: &mut Vec<u8>) -> io::Result<()> {
        const PAIRS: [[u8; 2]; 256] = {
            let mut pairs = [[0; 2]; 256];
            let mut byte = 0;
            while byte < 256 {
                pairs[byte] = [UNHALVED[byte % 16], UNHALVED[byte / 16]];
                byte += 1;
            }
            pairs
        };
        let offset = self.offset_of(slot);
        if self.known_marks[slot].load(Ordering::Acquire) == PLAIN {
            let before = text.len();
            text.resize(before + range.len(), 0);
            return self.file.read_exact_at(&mut text[before..], offset + range.start as u64);
        }
        let mut bytes = vec![0; range.end.div_ceil(2) - range.start / 2];
        self.file.read_exact_at(&mut bytes, offset + range.start as u64 / 2)?;
        let pairs = Vec::from_iter(bytes.iter().map(|&byte| PAIRS[usize::from(byte)]));
        text.extend_from_slice(&pairs.as_flattened()[range.start % 2..][..range.len()]);
        Ok(())
    }

    fn offset_of(&self, slot: usize) -> u64 {
        self.first_slot + slot as u64 * MAX_TEXT as u64
    }
}

/// The text at half its size, if it holds only line ends and A, C, G, T and N.
fn halved(text: &[u8]) -> Option<Vec<u8>> {
    let (pairs, last) = text.as_chunks::<2>();
    let mut bytes = vec![0; pairs.len()];
    let can_be_halved = vectorised!(|| {
        for (byte, &[first, second]) in bytes.iter_mut().zip(pairs) {
            *byte = halve(first) | halve(second) << 4;
        }
        let mut misfits = 0;
        for &byte in text {
            misfits |= u8::from(!is_common(byte) & (byte != b'\n') & (byte != b'\r'));
        }
        misfits == 0
    });
    bytes.extend(last.iter().copied().map(halve));
    can_be_halved.then_some(bytes)
}

/// In ASCII, the three lowest bits tell the five letters and the two line ends apart. The fourth bit
/// of the result is set for lower case.
#[inline(always)]
fn halve(byte: u8) -> u8 {
    (byte & 0b0111) | (byte >> 2 & 0b1000)
}
