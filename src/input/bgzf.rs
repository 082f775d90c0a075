//! The blocks of a bgzip file: gzip members that are small, and say how small.

use std::io::{self, ErrorKind, Read};

use flate2::bufread::GzDecoder;

/// The most bytes in a block, and in its text.
pub const MAX_TEXT: usize = 1 << 16;
pub const HEADER: usize = 18;
/// The CRC of the text, and its length.
const TRAILER: usize = 8;

/// The size of the block that `bytes` begin with, if they begin with a block's header.
pub fn block_size(bytes: &[u8]) -> Option<usize> {
    let [0x1F, 0x8B, 8, 4, _, _, _, _, _, _, 6, 0, b'B', b'C', 2, 0, low, high, ..] = *bytes else {
        return None;
    };
    let size = usize::from(u16::from_le_bytes([low, high])) + 1;
    (size >= HEADER + TRAILER).then_some(size)
}

/// The block that `bytes` begin with.
pub fn first_block(bytes: &[u8]) -> io::Result<&[u8]> {
    let size = block_size(bytes).ok_or(ErrorKind::InvalidInput)?;
    Ok(bytes.get(..size).ok_or(ErrorKind::UnexpectedEof)?)
}

/// Replaces `text` by that of some whole blocks.
pub fn inflate(mut blocks: &[u8], text: &mut Vec<u8>) -> io::Result<()> {
    let damaged = |why| Err(io::Error::new(ErrorKind::InvalidInput, why));
    text.clear();
    while !blocks.is_empty() {
        let block = first_block(blocks)?;
        blocks = &blocks[block.len()..];
        let length = u32::from_le_bytes(*block.last_chunk().expect("a block has a trailer"));
        if length as usize > MAX_TEXT {
            return damaged("a bgzip block is too large");
        }
        let start = text.len();
        text.resize(start + length as usize, 0);
        let mut decoder = GzDecoder::new(block);
        decoder.read_exact(&mut text[start..])?;
        // Reading past the end is what makes the decoder check the CRC.
        if decoder.read(&mut [0])? > 0 {
            return damaged("a bgzip block has the wrong length");
        }
    }
    Ok(())
}
