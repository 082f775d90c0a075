//! Records at four bases a byte, with lists of their unknown and soft-masked stretches: a 2bit file,
//! or a temporary copy of sequences that have no index.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::file_handle::FileHandle;
use super::names::Record;
use super::parse::{SyntaxFault, record_name};
use crate::dna::UNKNOWN;
use crate::input::text::NAME_NOT_UTF8;

const SIGNATURE: u32 = 0x1A41_2743;
/// 2bit numbers the bases T, C, A, G. These are our codes for those.
const CODES: [u8; 4] = [3, 1, 0, 2];
/// The 2bit number of each of our codes. An unknown base is stored as T, and listed apart.
const BITS: [u8; 5] = [2, 1, 3, 0, 0];

pub struct PackedRecords {
    pub file: FileHandle,
    pub layouts: Vec<PackedLayout>,
}

/// How one record is stored.
pub struct PackedLayout {
    /// The offset in the file of its first four bases.
    pub offset: u64,
    /// The stretches that read as unknown. They are in order, and do not touch.
    pub unknown: Vec<Range<u64>>,
}

pub fn is_two_bit(start: &[u8]) -> bool {
    start.starts_with(&SIGNATURE.to_le_bytes()) || start.starts_with(&SIGNATURE.to_be_bytes())
}

/// Reads the 32-bit integers of a 2bit file, in that file's byte order.
struct IntegerReader<'a> {
    reader: BufReader<&'a File>,
    big_endian: bool,
    /// The file's size, minus that of the lists of stretches read so far. A damaged count that
    /// exceeds this is refused before any memory is set aside for it.
    room: u64,
}

impl IntegerReader<'_> {
    fn next(&mut self) -> io::Result<u64> {
        let mut bytes = [0; 4];
        self.reader.read_exact(&mut bytes)?;
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
            .into())
    }

    fn next_64_bits(&mut self) -> io::Result<u64> {
        let first = self.next()?;
        let second = self.next()?;
        Ok(if self.big_endian { first << 32 | second } else { second << 32 | first })
    }

    /// Reads a list of stretches: a count, all the starts, and then all the lengths. Unless the
    /// list is `wanted`, it is skipped.
    fn stretches(&mut self, wanted: bool) -> io::Result<Vec<Range<u64>>> {
        let count = self.next()?;
        self.room = self.room.checked_sub(8 * count).ok_or(ErrorKind::UnexpectedEof)?;
        if !wanted {
            return self.reader.seek_relative(8 * count as i64).map(|()| Vec::new());
        }
        let starts: Vec<u64> = (0..count).map(|_| self.next()).collect::<io::Result<_>>()?;
        starts.into_iter().map(|start| Ok(start..start + self.next()?)).collect()
    }
}

impl PackedRecords {
    pub fn read_two_bit(
        path: &Path,
        skip_masked: bool,
        keep_open: bool,
    ) -> io::Result<(Vec<Record>, Self)> {
        let file = File::open(path)?;
        match Self::read_layouts(&file, skip_masked) {
            Ok((records, layouts)) => {
                Ok((records, Self { file: FileHandle::new(file, path, keep_open), layouts }))
            }
            Err(error)
                if [ErrorKind::UnexpectedEof, ErrorKind::InvalidInput].contains(&error.kind()) =>
            {
                Err(io::Error::other("the 2bit file is truncated or damaged"))
            }
            Err(error) => Err(error),
        }
    }

    fn read_layouts(
        file: &File,
        skip_masked: bool,
    ) -> io::Result<(Vec<Record>, Vec<PackedLayout>)> {
        let size = file.metadata()?.len();
        let mut integers =
            IntegerReader { reader: BufReader::new(file), big_endian: false, room: size };
        integers.reader.rewind()?;
        integers.big_endian = integers.next()? != u64::from(SIGNATURE);
        let version = integers.next()?;
        let count = integers.next()?;
        let _reserved = integers.next()?;
        if version > 1 {
            return Err(io::Error::other(format!("2bit version {version} is unknown")));
        }
        let mut entries = Vec::new();
        for _ in 0..count {
            let mut length = [0];
            integers.reader.read_exact(&mut length)?;
            let mut name = vec![0; length[0].into()];
            integers.reader.read_exact(&mut name)?;
            let offset = if version == 0 { integers.next()? } else { integers.next_64_bits()? };
            let name = record_name(&name).map_err(|fault| match fault {
                SyntaxFault::NameNotUtf8 => io::Error::other(NAME_NOT_UTF8),
                _ => ErrorKind::InvalidInput.into(),
            })?;
            entries.push((name.to_owned(), offset));
        }
        let mut records = Vec::new();
        let mut layouts = Vec::new();
        for (name, offset) in entries {
            integers.reader.seek(SeekFrom::Start(offset))?;
            let length = integers.next()?;
            // The stretches of N come first, then the soft-masked ones, and then four reserved
            // bytes.
            let mut stretches = integers.stretches(true)?;
            stretches.extend(integers.stretches(skip_masked)?);
            let bases_offset = integers.reader.stream_position()? + 4;
            if bases_offset + length.div_ceil(4) > size {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            stretches.sort_by_key(|stretch| stretch.start);
            let mut unknown = Vec::new();
            stretches.into_iter().for_each(|stretch| add_stretch(&mut unknown, stretch));
            records.push(Record::new(name, length));
            layouts.push(PackedLayout { offset: bases_offset, unknown });
        }
        Ok((records, layouts))
    }

    /// Appends the codes of a span within a record.
    pub fn read(&self, record: usize, span: Range<u64>, codes: &mut Vec<u8>) -> io::Result<()> {
        let PackedLayout { offset, unknown } = &self.layouts[record];
        let mut bytes = vec![0; (span.end.div_ceil(4) - span.start / 4) as usize];
        self.file.read_exact_at(&mut bytes, offset + span.start / 4)?;
        let fours: Vec<[u8; 4]> = bytes.iter().copied().map(unpack_four).collect();
        let first = codes.len();
        codes.extend(
            &fours.as_flattened()[(span.start % 4) as usize..][..(span.end - span.start) as usize],
        );
        let later = &unknown[unknown.partition_point(|stretch| stretch.end <= span.start)..];
        for stretch in later.iter().take_while(|stretch| stretch.start < span.end) {
            let index_of = |at: u64| first + (at.clamp(span.start, span.end) - span.start) as usize;
            codes[index_of(stretch.start)..index_of(stretch.end)].fill(UNKNOWN);
        }
        Ok(())
    }
}

/// Four codes as one byte of 2bit, with the first base in the highest bits.
pub fn pack_four(codes: &[u8; 4]) -> u8 {
    codes.iter().fold(0, |byte, &code| byte << 2 | BITS[usize::from(code)])
}

fn unpack_four(byte: u8) -> [u8; 4] {
    const FOURS: [[u8; 4]; 256] = {
        let mut fours = [[0; 4]; 256];
        let mut byte = 0;
        while byte < 256 {
            fours[byte] =
                [CODES[byte >> 6], CODES[byte >> 4 & 3], CODES[byte >> 2 & 3], CODES[byte & 3]];
            byte += 1;
        }
        fours
    };
    FOURS[usize::from(byte)]
}

/// Adds a stretch that begins no earlier than the last, and joins the two if they touch.
pub fn add_stretch(stretches: &mut Vec<Range<u64>>, new: Range<u64>) {
    match stretches.last_mut() {
        Some(last) if new.start <= last.end => last.end = last.end.max(new.end),
        _ => stretches.push(new),
    }
}
