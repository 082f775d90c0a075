//! A scratch file in which chunks wait, and may be replaced, until a zip takes them.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

use super::target::Receipt;

/// Large enough to spare most calls to the system, and small enough to refill after every jump.
const BUFFER: usize = 1 << 15;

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

    /// Returns the chunk's offset. One that outgrows its `earlier` place gets twice what it needs, so
    /// however often blocks come back to it, it takes at most four times its size.
    pub fn write(&mut self, encoded: &[u8], earlier: Option<Receipt>) -> io::Result<u64> {
        let offset = self.end;
        let mut room = encoded.len();
        if let Some(earlier) = earlier {
            let earlier_room = self.roomy.get(&earlier.offset).copied();
            if encoded.len() <= earlier_room.unwrap_or(earlier.length as usize) {
                self.file.flush()?;
                self.file.get_ref().write_all_at(encoded, earlier.offset)?;
                return Ok(earlier.offset);
            }
            room *= 2;
            self.roomy.remove(&earlier.offset);
            self.roomy.insert(offset, room);
        }
        self.file.write_all(encoded)?;
        self.file.write_all(&vec![0; room - encoded.len()])?;
        self.end += room as u64;
        Ok(offset)
    }

    pub fn read(&mut self, receipt: Receipt) -> io::Result<Vec<u8>> {
        let mut encoded = vec![0; receipt.length as usize];
        self.file.flush()?;
        self.file.get_ref().read_exact_at(&mut encoded, receipt.offset)?;
        Ok(encoded)
    }

    /// For reading many chunks that mostly lie in order. Nothing may be written afterwards.
    pub fn reader(&mut self) -> io::Result<SpoolReader<'_>> {
        self.file.flush()?;
        let mut file = BufReader::with_capacity(BUFFER, self.file.get_ref());
        file.rewind()?;
        Ok(SpoolReader { file, position: 0, encoded: Vec::new() })
    }
}

pub struct SpoolReader<'a> {
    file: BufReader<&'a File>,
    position: u64,
    encoded: Vec<u8>,
}

impl SpoolReader<'_> {
    pub fn read(&mut self, receipt: Receipt) -> io::Result<&[u8]> {
        self.encoded.resize(receipt.length as usize, 0);
        self.file.seek_relative(receipt.offset as i64 - self.position as i64)?;
        self.file.read_exact(&mut self.encoded)?;
        self.position = receipt.offset + u64::from(receipt.length);
        receipt.check(&self.encoded)?;
        Ok(&self.encoded)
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
                let encoded = vec![letter; length];
                let offset = spool.write(&encoded, *receipt).unwrap();
                *receipt = Some(Receipt::new(offset, &encoded));
            }
            assert!(spool.end <= 2 * 4 * length as u64);
            assert_eq!(spool.read(receipts[0].unwrap()).unwrap(), vec![b'A'; length]);
        }
        let mut reader = spool.reader().unwrap();
        assert_eq!(reader.read(receipts[1].unwrap()).unwrap(), [b'C'; 1000]);
        assert_eq!(reader.read(receipts[0].unwrap()).unwrap(), [b'A'; 1000]);
    }
}
