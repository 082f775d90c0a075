//! Many lists that grow side by side, in bounded memory, and are then read through one memory map.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice};
use memmap2::{Mmap, UncheckedAdvice};

use crate::error::{InFile, Result};

const LABEL: &str = "a temporary file of genotypes";
/// The most that waits in memory. In tests it is small, so that lists come in many pieces.
const MAX_WAITING: usize = if cfg!(test) { 200 } else { 4 << 20 };
/// A list begins at a multiple of this, which suits every type.
const ALIGNMENT: u64 = 8;

/// Writes the pieces of all lists to one file as they come, and sorts them into another at the end.
pub struct ListWriter {
    waiting: Vec<Vec<u8>>,
    waiting_bytes: usize,
    /// The bytes of each list that are in `pieces`.
    lengths: Vec<u64>,
    /// Each piece is its list's number, its length and its bytes.
    pieces: BufWriter<File>,
    piece_count: u64,
}

impl ListWriter {
    pub fn new() -> Result<Self> {
        let pieces = BufWriter::new(tempfile::tempfile().in_file(LABEL)?);
        Ok(Self { waiting: vec![], waiting_bytes: 0, lengths: vec![], pieces, piece_count: 0 })
    }

    pub fn extend<T: Pod>(&mut self, list: usize, values: &[T]) {
        if list >= self.waiting.len() {
            self.waiting.resize_with(list + 1, Vec::new);
        }
        self.waiting[list].extend_from_slice(cast_slice(values));
        self.waiting_bytes += size_of_val(values);
    }

    /// Call this often, to keep memory bounded.
    pub fn write_if_full(&mut self) -> Result<()> {
        if self.waiting_bytes < MAX_WAITING { Ok(()) } else { self.write().in_file(LABEL) }
    }

    fn write(&mut self) -> io::Result<()> {
        self.lengths.resize(self.waiting.len(), 0);
        for (list, bytes) in self.waiting.iter_mut().map(std::mem::take).enumerate() {
            if !bytes.is_empty() {
                self.pieces.write_all(bytes_of(&[list, bytes.len()]))?;
                self.pieces.write_all(&bytes)?;
                self.lengths[list] += bytes.len() as u64;
                self.piece_count += 1;
            }
        }
        self.waiting_bytes = 0;
        Ok(())
    }

    pub fn finish(self) -> Result<Lists> {
        let (file, spans) = self.sort().in_file(LABEL)?;
        Lists::new(file, spans)
    }

    fn sort(mut self) -> io::Result<(File, Vec<Range<u64>>)> {
        self.write()?;
        let mut spans = Vec::new();
        let mut size = 0;
        for length in self.lengths {
            spans.push(size..size);
            size += length.next_multiple_of(ALIGNMENT);
        }
        let file = tempfile::tempfile()?;
        // An empty file cannot be mapped.
        file.set_len(size.max(ALIGNMENT))?;
        let mut pieces = BufReader::new(self.pieces.into_inner()?);
        pieces.rewind()?;
        let mut bytes = Vec::new();
        for _ in 0..self.piece_count {
            let mut head = [0_usize; 2];
            pieces.read_exact(bytes_of_mut(&mut head))?;
            let [list, length] = head;
            bytes.resize(length, 0);
            pieces.read_exact(&mut bytes)?;
            file.write_all_at(&bytes, spans[list].end)?;
            spans[list].end += length as u64;
        }
        Ok((file, spans))
    }
}

pub struct Lists {
    /// It has no name, and the system deletes it when the last process closes it. Only Python reads
    /// this, to hand it to a loader's workers.
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    pub file: File,
    map: Mmap,
    /// Each list's bytes in the file.
    pub spans: Vec<Range<u64>>,
}

#[allow(unsafe_code)]
impl Lists {
    pub fn new(file: File, spans: Vec<Range<u64>>) -> Result<Self> {
        // SAFETY: the file has no name, and nothing writes to it once its lists are sorted.
        let map = unsafe { Mmap::map(&file) }.in_file(LABEL)?;
        Ok(Self { file, map, spans })
    }

    /// A list that was never extended is empty.
    pub fn get<T: Pod>(&self, list: usize) -> &[T] {
        let span = self.spans.get(list).cloned().unwrap_or_default();
        cast_slice(&self.map[span.start as usize..span.end as usize])
    }

    /// Takes the pages that have been read out of this process's memory. They come back when needed.
    pub fn release(&self) {
        // SAFETY: the map is of a file that never changes, so a page comes back as it was.
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    #[test]
    fn lists_that_were_written_in_pieces_come_back_whole() {
        let mut random = SplitMix64::new(0);
        let mut writer = ListWriter::new().unwrap();
        let mut expected = vec![Vec::new(); 9];
        for value in 0..2000_u32 {
            let list = 1 + random.below(7);
            writer.extend(list, &[value]);
            // Odd numbers of bytes must not put the later lists out of line.
            writer.extend(0, &[0_u8; 3][..random.below(4)]);
            writer.write_if_full().unwrap();
            expected[list].push(value);
        }
        let lists = writer.finish().unwrap();
        lists.release();
        for (list, values) in expected.iter().enumerate().skip(1) {
            assert_eq!(lists.get::<u32>(list), values);
        }
    }
}
