//! Reading a zip file that holds a Zarr group, with as many as millions of entries.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::DeflateDecoder;
use rawzip::{
    CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder,
    ZipFileHeaderRecord,
};
use xxhash_rust::xxh3::xxh3_128;

use super::manifest::{ARRAY, FORMAT_3_METADATA, GROUP};
use crate::disk::first_bytes;

/// No chunk within the limits is larger, even if compression made it grow.
const MAX_ENTRY: u64 = 1 << 29;

/// Whether `path` is a file that begins as a zip does. A pipe is left unread.
pub fn is_zip(path: &Path) -> bool {
    matches!(&first_bytes(path, 4)[..], b"PK\x03\x04" | b"PK\x05\x06")
}

/// Stands for an entry's name, which would take more memory. It is too long for two to be equal by chance.
type Digest = [u8; 14];

fn digest(name: &[u8]) -> Digest {
    let [digest @ .., _, _] = xxh3_128(name).to_le_bytes();
    digest
}

struct ZipEntry {
    digest: Digest,
    method: CompressionMethod,
    place: ZipArchiveEntryWayfinder,
}

/// Every read names its offset, so threads and forked processes can share the open file.
pub struct Archive {
    zip: ZipArchive<FileReader>,
    /// In the order of their digests. Of two with one name, the later in the zip is the later here.
    entries: Vec<ZipEntry>,
    /// The group's folder with its slash, if the zip was made from outside that folder.
    root: String,
    /// The folders in the group that have Zarr metadata, in order.
    pub folders: Vec<String>,
}

impl Archive {
    pub fn open(file: File) -> io::Result<Self> {
        let zip = ZipArchive::from_file(file, &mut vec![0; RECOMMENDED_BUFFER_SIZE])
            .map_err(io::Error::other)?;
        let mut entries = Vec::new();
        // The folders that hold a file of Zarr metadata.
        let mut described = BTreeSet::new();
        each_header(&zip, |header| {
            let name = header.file_path().as_bytes();
            entries.push(ZipEntry {
                digest: digest(name),
                method: header.compression_method(),
                place: header.wayfinder(),
            });
            let folder_length = memchr::memrchr(b'/', name).map_or(0, |slash| slash + 1);
            let (folder, file) = name.split_at(folder_length);
            if [GROUP, ARRAY, FORMAT_3_METADATA].iter().any(|known| known.as_bytes() == file) {
                described.insert(String::from_utf8_lossy(folder).into_owned());
            }
        })?;
        entries.sort_by_key(|entry| entry.digest);
        // A zip of several groups has no root, and so is not taken for the first of them.
        let outermost = described
            .first()
            .filter(|first| described.iter().all(|folder| folder.starts_with(first.as_str())));
        let root = outermost.cloned().unwrap_or_default();
        let inside =
            described.iter().filter_map(|folder| folder.strip_prefix(&root)?.strip_suffix('/'));
        let mut folders =
            Vec::from_iter(inside.filter(|name| !name.contains('/')).map(String::from));
        folders.sort();
        Ok(Self { zip, entries, root, folders })
    }

    /// The content of the group's file at this path, if there is one.
    pub fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let wanted = digest(format!("{}{path}", self.root).as_bytes());
        let after = self.entries.partition_point(|entry| entry.digest <= wanted);
        let Some(entry) = self.entries[..after].last().filter(|entry| entry.digest == wanted)
        else {
            return Ok(None);
        };
        let size = entry.place.uncompressed_size_hint();
        if size > MAX_ENTRY {
            return Err(io::Error::other(format!("it is over the limit of {MAX_ENTRY} bytes")));
        }
        let stored = self.zip.get_entry(entry.place).map_err(io::Error::other)?;
        let content: Box<dyn Read> = match entry.method {
            CompressionMethod::STORE => Box::new(stored.reader()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored.reader())),
            other => {
                return Err(io::Error::other(format!(
                    "the zip compresses it by the method {other}; unzip the store first"
                )));
            }
        };
        // The reader checks the CRC-32 only when it meets the end, so one more byte is asked for.
        let mut bytes = Vec::with_capacity(size as usize + 1);
        stored.verifying_reader(content).take(size + 1).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    pub fn comment(&self) -> io::Result<Vec<u8>> {
        let mut comment = Vec::new();
        self.zip.comment().read_to_end(&mut comment)?;
        Ok(comment)
    }

    /// The full name of the first entry, in the group or not, for which `wanted` holds.
    pub fn find_name(&self, mut wanted: impl FnMut(&str) -> bool) -> io::Result<Option<String>> {
        let mut found = None;
        each_header(&self.zip, |header| {
            let name = String::from_utf8_lossy(header.file_path().as_bytes());
            if found.is_none() && wanted(&name) {
                found = Some(name.into_owned());
            }
        })?;
        Ok(found)
    }
}

fn each_header(
    zip: &ZipArchive<FileReader>,
    mut visit: impl FnMut(&ZipFileHeaderRecord),
) -> io::Result<()> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let mut headers = zip.entries(&mut buffer);
    let mut count = 0;
    while let Some(header) = headers.next_entry().map_err(io::Error::other)? {
        visit(&header);
        count += 1;
    }
    // An entry that went missing would otherwise read as a stretch of gaps.
    if count < zip.entries_hint() {
        return Err(io::Error::other("the zip's directory lacks some of its entries"));
    }
    Ok(())
}
