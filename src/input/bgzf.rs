//! The blocks of a bgzip file. Each is a gzip member of at most 64 KiB, whose header gives its size.
//!
//! noodles inflates and checks the blocks. Their bounds are found here, so that one worker can claim
//! some blocks, and inflate them while another claims the next.

use std::io::{self, BufRead, ErrorKind};

/// The most bytes in a block, and in its text.
pub const MAX_TEXT: usize = 1 << 16;
/// The bytes in a block's header.
pub const HEADER: usize = 18;
/// The bytes after a block's data: the CRC of the text, and its length.
const TRAILER: usize = 8;

/// The size of the block that `bytes` begin with, if they begin with a block's header.
pub fn block_size(bytes: &[u8]) -> Option<usize> {
    // A gzip header with one extra field, named BC, which holds the block's size less one.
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
pub fn inflate(blocks: &[u8], text: &mut Vec<u8>) -> io::Result<()> {
    text.clear();
    let mut reader = noodles_bgzf::io::Reader::new(blocks);
    loop {
        let block_text = reader.fill_buf()?;
        if block_text.is_empty() {
            return Ok(());
        }
        text.extend_from_slice(block_text);
        let length = block_text.len();
        reader.consume(length);
    }
}
