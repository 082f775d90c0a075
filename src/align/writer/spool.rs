//! A scratch file in which chunks wait until the last block is read, since until then any may change.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

/// Large enough to spare most calls to the system.
const BUFFER: usize = 1 << 15;

/// What is remembered of a chunk in the spool. A genome has millions, so it is small.
#[derive(Clone, Copy)]
pub struct Receipt {
    offset: u64,
    length: u32,
    crc32: u32,
}

pub struct ChunkSpool {
    /// Its cursor is at the end.
    file: BufWriter<File>,
    end: u64,
    /// The size of each place that has room to grow, by its offset.
    roomy: FxHashMap<u64, usize>,
}

impl ChunkSpool {
    /// `file` is empty.
    pub fn new(file: File) -> Self {
        Self { file: BufWriter::with_capacity(BUFFER, file), end: 0, roomy: FxHashMap::default() }
    }

    /// A chunk that outgrows its `earlier` place gets twice what it needs, so however often blocks come
    /// back to it, it takes at most four times its size.
    pub fn write(&mut self, encoded: &[u8], earlier: Option<Receipt>) -> io::Result<Receipt> {
        let crc32 = crc32fast::hash(encoded);
        let receipt = Receipt { offset: self.end, length: encoded.len() as u32, crc32 };
        let mut room = encoded.len();
        if let Some(Receipt { offset, length, .. }) = earlier {
            if encoded.len() <= self.roomy.get(&offset).copied().unwrap_or(length as usize) {
                self.file.flush()?;
                self.file.get_ref().write_all_at(encoded, offset)?;
                return Ok(Receipt { offset, ..receipt });
            }
            room *= 2;
            self.roomy.remove(&offset);
            self.roomy.insert(receipt.offset, room);
        }
        self.file.write_all(encoded)?;
        self.file.write_all(&vec![0; room - encoded.len()])?;
        self.end += room as u64;
        Ok(receipt)
    }

    pub fn read(&mut self, receipt: Receipt) -> io::Result<Vec<u8>> {
        let mut encoded = vec![0; receipt.length as usize];
        self.file.flush()?;
        self.file.get_ref().read_exact_at(&mut encoded, receipt.offset)?;
        if crc32fast::hash(&encoded) != receipt.crc32 {
            return Err(io::Error::other("a chunk has changed since it was written"));
        }
        Ok(encoded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_that_keep_growing_stay_apart_and_take_at_most_four_times_their_size() {
        let mut spool = ChunkSpool::new(tempfile::tempfile().unwrap());
        let mut receipts = [None; 2];
        for length in 1..=1000 {
            for (receipt, letter) in receipts.iter_mut().zip(*b"AC") {
                *receipt = Some(spool.write(&vec![letter; length], *receipt).unwrap());
            }
            assert!(spool.end <= 2 * 4 * length as u64);
            assert_eq!(spool.read(receipts[0].unwrap()).unwrap(), vec![b'A'; length]);
        }
        assert_eq!(spool.read(receipts[1].unwrap()).unwrap(), [b'C'; 1000]);
        assert_eq!(spool.read(receipts[0].unwrap()).unwrap(), [b'A'; 1000]);
    }
}
