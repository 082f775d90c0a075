//! The bytes of a zip file whose entries are not compressed (PKWARE's APPNOTE, section 4.3).
//!
//! Zip libraries hold the whole directory in memory until the end, at over 100 bytes an entry, and a
//! genome has six million entries. Here it waits in a file.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

/// Version 4.5 of the format, which brought 64-bit offsets and counts.
const VERSION: u16 = 45;
const MADE_ON_UNIX: u16 = 3 << 8 | VERSION;
const NAMES_ARE_UTF8: u16 = 1 << 11;
/// The first of January 1980. A fixed date makes equal stores equal files.
const DATE: u16 = 1 << 5 | 1;
const REGULAR_FILE: u32 = 0o100_644 << 16;

/// Little-endian fields, one after another.
struct Fields(Vec<u8>);

impl Fields {
    fn new() -> Self {
        Self(Vec::with_capacity(128))
    }

    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u16(self, value: u16) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// The largest value tells a reader to look for the 64-bit field.
    fn saturated_u32(self, value: u64) -> Self {
        self.u32(value.try_into().unwrap_or(u32::MAX))
    }
}

pub struct ZipWriter<W> {
    output: W,
    /// Where the next entry will begin.
    offset: u64,
    entries: u64,
    directory: BufWriter<File>,
}

impl<W: Write> ZipWriter<W> {
    /// The directory waits in `scratch`, an empty file.
    pub fn new(output: W, scratch: File) -> Self {
        Self { output, offset: 0, entries: 0, directory: BufWriter::new(scratch) }
    }

    pub fn add(&mut self, name: &str, content: &[u8]) -> io::Result<()> {
        let size = u32::try_from(content.len()).map_err(io::Error::other)?;
        let shared = Fields::new()
            .u16(VERSION)
            .u16(NAMES_ARE_UTF8)
            .u16(0) // No compression.
            .u16(0) // Midnight.
            .u16(DATE)
            .u32(crc32fast::hash(content))
            .u32(size)
            .u32(size)
            .u16(name.len().try_into().map_err(io::Error::other)?);
        let header = Fields::new()
            .bytes(b"PK\x03\x04")
            .bytes(&shared.0)
            .u16(0) // No extra field.
            .bytes(name.as_bytes());
        let wide_offset = if self.offset < u32::MAX.into() {
            Fields::new()
        } else {
            // The tag of the 64-bit extra field, its length, and its value.
            Fields::new().u16(1).u16(8).u64(self.offset)
        };
        let listing = Fields::new()
            .bytes(b"PK\x01\x02")
            .u16(MADE_ON_UNIX)
            .bytes(&shared.0)
            .u16(wide_offset.0.len() as u16)
            .bytes(&[0; 6]) // No comment, the first disk, and no internal attributes.
            .u32(REGULAR_FILE)
            .saturated_u32(self.offset)
            .bytes(name.as_bytes())
            .bytes(&wide_offset.0);
        self.output.write_all(&header.0)?;
        self.output.write_all(content)?;
        self.directory.write_all(&listing.0)?;
        self.offset += (header.0.len() + content.len()) as u64;
        self.entries += 1;
        Ok(())
    }

    /// The 64-bit end is written even for a small zip, so that every test reaches it.
    pub fn finish(mut self, comment: &str) -> io::Result<W> {
        let mut directory = self.directory.into_inner()?;
        directory.rewind()?;
        let directory_size = io::copy(&mut directory, &mut self.output)?;
        let wide_end = Fields::new()
            .bytes(b"PK\x06\x06")
            .u64(44) // The length of the fields that follow.
            .u16(MADE_ON_UNIX)
            .u16(VERSION)
            .bytes(&[0; 8]) // This is the first disk, and the directory is on it.
            .u64(self.entries)
            .u64(self.entries)
            .u64(directory_size)
            .u64(self.offset);
        let locator = Fields::new()
            .bytes(b"PK\x06\x07")
            .u32(0) // The 64-bit end is on the first disk.
            .u64(self.offset + directory_size)
            .u32(1); // There is one disk.
        let entries = self.entries.try_into().unwrap_or(u16::MAX);
        let end = Fields::new()
            .bytes(b"PK\x05\x06")
            .bytes(&[0; 4]) // The disks again.
            .u16(entries)
            .u16(entries)
            .saturated_u32(directory_size)
            .saturated_u32(self.offset)
            .u16(comment.len().try_into().map_err(io::Error::other)?)
            .bytes(comment.as_bytes());
        self.output.write_all(&[wide_end.0, locator.0, end.0].concat())?;
        Ok(self.output)
    }
}

#[cfg(test)]
mod tests {
    use std::io::SeekFrom;

    use super::*;
    use crate::align::Archive;

    #[test]
    fn entries_on_both_sides_of_4_gib_are_read_back() {
        // The file begins with a hole, which takes no room on the disk.
        let start = u64::from(u32::MAX) - 1000;
        let mut file = tempfile::tempfile().unwrap();
        file.seek(SeekFrom::Start(start)).unwrap();
        let mut zip = ZipWriter::new(file, tempfile::tempfile().unwrap());
        zip.offset = start;
        for index in 0..50 {
            zip.add(&format!("é/{index}"), &[index; 30]).unwrap();
        }
        assert!(zip.offset > 1 << 32);
        let archive = Archive::open(zip.finish("a comment").unwrap()).unwrap();
        for index in 0..50 {
            assert_eq!(archive.read(&format!("é/{index}")).unwrap(), Some(vec![index; 30]));
        }
        assert_eq!(archive.comment().unwrap(), b"a comment");
    }
}
