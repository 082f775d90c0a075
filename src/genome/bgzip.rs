//! The text of a bgzip file at any place, through its `.gzi` index.
//!
//! Inflating a block takes a hundred times as long as reading a short region from its text. So the
//! last few blocks stay in memory, which serves reads that go in order. Once reads keep coming back to
//! blocks that were dropped, every block that is inflated goes into a [`BlockCache`].

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::block_cache::{BlockCache, CacheFile};
use super::file_handle::FileHandle;
use crate::input::bgzf;

const RECENT_BLOCKS: usize = 8;
/// Blocks are cached once this many have been inflated for a second time.
const REPEATS_BEFORE_CACHING: usize = 4;

struct Block {
    /// Where it begins.
    in_file: u64,
    in_text: u64,
    was_inflated: AtomicBool,
}

#[derive(Clone)]
struct InflatedBlock {
    index: usize,
    text: Arc<Vec<u8>>,
}

pub struct Bgzip {
    file: FileHandle,
    file_size: u64,
    blocks: Vec<Block>,
    /// A block's place here follows from its index. The locks are never waited for, so one that is
    /// held at a fork does no harm.
    recent: [Mutex<Option<InflatedBlock>>; RECENT_BLOCKS],
    repeats: AtomicUsize,
    cache: Option<BlockCache>,
}

impl Bgzip {
    pub fn new(
        file: FileHandle,
        file_size: u64,
        gzi: &Path,
        cache_file: &mut CacheFile,
    ) -> io::Result<Self> {
        let index = noodles_bgzf::gzi::fs::read(gzi)?;
        // The index leaves out the first block.
        let starts = [(0, 0)].iter().chain(index.as_ref());
        let block = |&(in_file, in_text)| Block { in_file, in_text, was_inflated: false.into() };
        let blocks: Vec<Block> = starts.map(block).collect();
        let cache = if blocks.len() > RECENT_BLOCKS { cache_file.add(blocks.len()) } else { None };
        Ok(Self { file, file_size, blocks, recent: Default::default(), repeats: 0.into(), cache })
    }

    /// A range of the text, cut short where the file ends.
    pub fn text(&self, bytes: Range<u64>) -> io::Result<Vec<u8>> {
        let length = bytes.end.saturating_sub(bytes.start) as usize;
        let blocks_begun = self.blocks.partition_point(|block| block.in_text <= bytes.start);
        let mut text = Vec::with_capacity(length);
        for index in blocks_begun.saturating_sub(1)..self.blocks.len() {
            let missing = length - text.len();
            if missing == 0 {
                break;
            }
            let next_byte = bytes.start + text.len() as u64;
            let skipped = next_byte.checked_sub(self.blocks[index].in_text);
            self.append(
                index,
                skipped.ok_or(ErrorKind::InvalidData)? as usize,
                missing,
                &mut text,
            )?;
        }
        Ok(text)
    }

    /// Appends up to `most` bytes of a block's text, after its first `skipped`.
    fn append(
        &self,
        index: usize,
        skipped: usize,
        most: usize,
        text: &mut Vec<u8>,
    ) -> io::Result<()> {
        let wanted = |length: usize| match length.checked_sub(skipped) {
            Some(rest) => Ok(skipped..skipped + rest.min(most)),
            None => Err(ErrorKind::InvalidData),
        };
        let recent = self.recent[index % RECENT_BLOCKS].try_lock().ok();
        let recent =
            recent.and_then(|recent| recent.clone().filter(|recent| recent.index == index));
        let block_text = match recent {
            Some(recent) => recent.text,
            None => {
                if let Some(cache) = self.cache.as_ref().filter(|cache| cache.holds(index))
                    && let Some(length) = self.indexed_length(index)
                {
                    return cache.append(index, wanted(length)?, text);
                }
                self.inflate(index)?
            }
        };
        text.extend_from_slice(&block_text[wanted(block_text.len())?]);
        Ok(())
    }

    /// The length of a block's text, by the index. That does not give it for the last block.
    fn indexed_length(&self, index: usize) -> Option<usize> {
        let length = self.blocks.get(index + 1)?.in_text.checked_sub(self.blocks[index].in_text)?;
        Some(length as usize)
    }

    fn inflate(&self, index: usize) -> io::Result<Arc<Vec<u8>>> {
        let block = &self.blocks[index];
        let bytes = self.file.read_up_to(self.file_size, block.in_file, bgzf::MAX_TEXT)?;
        let mut text = Vec::new();
        bgzf::inflate(bgzf::first_block(&bytes)?, &mut text)?;

        if block.was_inflated.swap(true, Ordering::Relaxed) {
            self.repeats.fetch_add(1, Ordering::Relaxed);
        }
        if let Some(cache) = &self.cache
            && self.repeats.load(Ordering::Relaxed) >= REPEATS_BEFORE_CACHING
            && self.indexed_length(index) == Some(text.len())
        {
            cache.put(index, &text);
        }
        let text = Arc::new(text);
        if let Ok(mut recent) = self.recent[index % RECENT_BLOCKS].try_lock() {
            *recent = Some(InflatedBlock { index, text: text.clone() });
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};

    use super::*;
    use crate::genome::tests::bgzip_block;
    use crate::random::SplitMix64;

    const BLOCK: usize = 1001;
    const BLOCKS: usize = 40;

    /// A text with one rare letter in about a third of its blocks, and a reader of it.
    fn sample(
        folder: &Path,
        random: &mut SplitMix64,
        cache_file: &mut CacheFile,
    ) -> (Vec<u8>, Bgzip) {
        let mut text =
            Vec::from_iter((0..BLOCKS * BLOCK).map(|_| b"ACGTNacgtn\r\n"[random.below(12)]));
        for rare in b">R*-\0\xC1 yU\x2A\x02\x21" {
            text[random.below(BLOCKS * BLOCK)] = *rare;
        }
        let mut bytes = Vec::new();
        let mut index = vec![BLOCKS as u64 - 1];
        for (number, block) in text.chunks(BLOCK).enumerate() {
            if number > 0 {
                index.extend([bytes.len() as u64, (number * BLOCK) as u64]);
            }
            bytes.extend(bgzip_block(block));
        }
        let path = folder.join(random.next().to_string());
        let gzi = path.with_extension("gzi");
        fs::write(&path, &bytes).unwrap();
        fs::write(&gzi, Vec::from_iter(index.into_iter().flat_map(u64::to_le_bytes))).unwrap();
        let file = FileHandle::new(File::open(&path).unwrap(), &path, true);
        (text, Bgzip::new(file, bytes.len() as u64, &gzi, cache_file).unwrap())
    }

    fn cached(reader: &Bgzip) -> usize {
        (0..BLOCKS).filter(|&index| reader.cache.as_ref().unwrap().holds(index)).count()
    }

    #[test]
    fn only_reads_out_of_order_fill_the_cache_and_all_give_the_text() {
        let folder = tempfile::tempdir().unwrap();
        let mut random = SplitMix64::new(5);
        let mut cache_file = CacheFile::default();
        let files = [(); 2].map(|()| sample(folder.path(), &mut random, &mut cache_file));
        let check = |(text, reader): &(Vec<u8>, Bgzip), start: usize, length: usize| {
            let read = reader.text(start as u64..(start + length) as u64).unwrap();
            assert_eq!(read, text[start..text.len().min(start + length)]);
        };
        for start in (0..BLOCKS * BLOCK).step_by(300) {
            check(&files[0], start, 500);
        }
        assert_eq!(cached(&files[0].1), 0);
        for file in files.iter().cycle().take(2000) {
            check(file, random.below(BLOCKS * BLOCK), random.below(2 * BLOCK));
        }
        for (_, reader) in &files {
            assert!(cached(reader) >= BLOCKS - RECENT_BLOCKS);
            assert!(reader.repeats.load(Ordering::Relaxed) <= BLOCKS + REPEATS_BEFORE_CACHING);
        }
    }
}
