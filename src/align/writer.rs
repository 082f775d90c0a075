//! Writing an alignment store, as a folder or as a zip. Blocks may come in any order: a bounded number
//! of chunks is open, and the others wait in a spool, from which one that is met again is read back. At
//! the end they are copied from there into the store.
//!
//! In the spool a chunk is two zstd frames: its cells, which become its file, and its covered rows.

mod coverage;
mod ownership;
mod spool;
mod target;
mod zip;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, find_frame_compressed_size};

use self::coverage::RowSet;
use self::spool::{ChunkSpool, Receipt};
use self::target::Target;
use crate::align::manifest::{
    ARRAY, ATTRIBUTES, AlignmentManifest, CHUNK_LIST, CHUNK_ROWS, ChunkList, FORMAT_3_METADATA,
    VERSION, array_metadata, chunk_name,
};
use crate::align::{GAP, MafBlock, cell};
use crate::dna;
use crate::error::{Error, InFile, Result};
use crate::genome::{Genome, Names};
use crate::input::text::excerpt;
use crate::interrupt;
use crate::message::{Switch, message};
use crate::threads::Threads;

/// The open chunks hold about this many cells for each thread, so that they fit its cache.
const OPEN_CELLS: usize = 1 << 18;
/// So many chunks are copied into the store at a time, which threads share if it is a folder.
const COPIED_TOGETHER: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ChunkKey {
    /// The chromosome's number.
    chromosome: usize,
    /// The chunk's index in that chromosome.
    index: u32,
}

struct OpenChunk {
    /// Species after species, as blocks bring them and as they are stored.
    cells: Vec<u8>,
    /// For each species, the rows that a block has given.
    covered: Vec<RowSet>,
    /// Whether there is anything new to write.
    changed: bool,
}

struct ChromosomeArray {
    /// The name as the MAF spells it.
    name: String,
    /// The name as the store spells it.
    array: String,
    length: u64,
    /// The chunks in the spool, by index.
    written: BTreeMap<u32, Receipt>,
}

pub struct AlignmentWriter {
    label: String,
    /// It is closed before the target, since NFS gives an open scratch file a name in its folder.
    spool: ChunkSpool,
    target: Target,
    manifest: AlignmentManifest,
    strip_chr: bool,
    threads: Threads,
    /// One for each thread.
    compressors: Vec<Compressor<'static>>,
    chromosomes: Vec<ChromosomeArray>,
    /// The number of each chromosome, by the name of its array.
    numbers: FxHashMap<String, usize>,
    open: FxHashMap<ChunkKey, OpenChunk>,
    /// The memory of closed chunks. If it were freed, the system would take it back and clear it.
    spare: Vec<Vec<u8>>,
    /// The reference bases that blocks cover.
    pub covered: u64,
}

impl AlignmentWriter {
    /// The first of the `species` is the reference.
    pub fn create(
        path: &Path,
        replace: bool,
        species: &[String],
        strip_chr: bool,
        threads: usize,
    ) -> Result<Self> {
        let label = path.display().to_string();
        let manifest = AlignmentManifest::new(species);
        let (target, scratch) = Target::create(path, replace, &manifest)?;
        let zipped = matches!(target, Target::Zip { .. });
        let compressors = (0..threads).map(|_| compressor(zipped)).collect::<io::Result<_>>();
        Ok(Self {
            compressors: compressors.in_file(&label)?,
            label,
            spool: ChunkSpool::new(scratch),
            target,
            manifest,
            strip_chr,
            threads: Threads::new(threads)?,
            chromosomes: Vec::new(),
            numbers: FxHashMap::default(),
            open: FxHashMap::default(),
            spare: Vec::new(),
            covered: 0,
        })
    }

    /// Adds each species' cells at the bases where no earlier block has that species. A species' number
    /// is its column, if there is one.
    pub fn add(&mut self, block: &MafBlock, file: &str) -> Result<()> {
        let chromosome = self.chromosome(block, file)?;
        let columns = self.manifest.species.len();
        let mut at = block.span.start;
        while at < block.span.end {
            let index = (at / CHUNK_ROWS as u64) as u32;
            let chunk = self.chunk(ChunkKey { chromosome, index })?;
            let first = (at % CHUNK_ROWS as u64) as usize;
            let end = CHUNK_ROWS.min(first + (block.span.end - at) as usize);
            let rows = RowSet::of(first..end);
            let mut reference_bases = 0;
            for (column, cells) in block.rows().filter(|&(column, _)| column < columns) {
                let given = &cells[(at - block.span.start) as usize..][..end - first];
                let places = &mut chunk.cells[column * CHUNK_ROWS..][..CHUNK_ROWS];
                let new = chunk.covered[column].add(rows);
                if new == rows {
                    places[first..end].copy_from_slice(given);
                } else {
                    for row in (first..end).filter(|&row| new.contains(row)) {
                        places[row] = given[row - first];
                    }
                }
                chunk.changed |= new != RowSet::default();
                if column == 0 {
                    reference_bases = new.count();
                }
            }
            self.covered += reference_bases;
            at += (end - first) as u64;
        }
        Ok(())
    }

    /// The number of a block's chromosome, which gets an array if it is new.
    fn chromosome(&mut self, block: &MafBlock, file: &str) -> Result<usize> {
        let name = &block.chromosome;
        let length = block.chromosome_length;
        let array = if self.strip_chr { without_chr(name) } else { name };
        let refuse = |cause: String| Err(Error::at_line(file, block.line, cause));
        if let Some(&number) = self.numbers.get(array) {
            let known = &self.chromosomes[number];
            return if known.name != *name {
                let strip = Switch("strip_chr");
                let cause =
                    message!("{} would give {} and {} the same name", strip, &known.name, name);
                Err(Error::at_line(file, block.line, cause))
            } else if known.length != length {
                refuse(format!(
                    "{name} has {length} bases here, but {} in an earlier block",
                    known.length
                ))
            } else {
                Ok(number)
            };
        }
        if !can_name_array(array) {
            return refuse(format!("'{}' cannot be the name of a Zarr array", excerpt(array)));
        }
        let metadata = array_metadata(VERSION, length, self.manifest.species.len());
        self.target.begin_array(array, metadata, &self.threads)?;
        self.numbers.insert(array.into(), self.chromosomes.len());
        self.chromosomes.push(ChromosomeArray {
            name: name.clone(),
            array: array.into(),
            length,
            written: BTreeMap::new(),
        });
        Ok(self.chromosomes.len() - 1)
    }

    fn chunk(&mut self, key: ChunkKey) -> Result<&mut OpenChunk> {
        if !self.open.contains_key(&key) {
            if self.open.len() * self.chunk_cells() > OPEN_CELLS * self.threads.count() {
                self.flush()?;
            }
            let chunk = self.load(key)?;
            self.open.insert(key, chunk);
        }
        Ok(self.open.get_mut(&key).expect("the chunk has just been opened"))
    }

    fn chunk_cells(&self) -> usize {
        self.manifest.species.len() * CHUNK_ROWS
    }

    /// A chunk as it was last written, or else all gaps.
    fn load(&mut self, key: ChunkKey) -> Result<OpenChunk> {
        let mut cells = self.spare.pop().unwrap_or_else(|| vec![GAP; self.chunk_cells()]);
        let mut covered = vec![RowSet::default(); self.manifest.species.len()];
        match self.chromosomes[key.chromosome].written.get(&key.index) {
            Some(&receipt) => {
                let frames = self.read_frames(receipt)?;
                let contents = [&mut cells[..], bytemuck::cast_slice_mut(&mut covered)];
                for (frame, content) in frames.iter().zip(contents) {
                    zstd::bulk::decompress_to_buffer(frame, content).in_file(&self.label)?;
                }
            }
            None => cells.fill(GAP),
        }
        Ok(OpenChunk { cells, covered, changed: false })
    }

    fn read_frames(&mut self, receipt: Receipt) -> Result<[Vec<u8>; 2]> {
        let mut cells = self.spool.read(receipt).in_file(&self.label)?;
        let length = find_frame_compressed_size(&cells).expect("it has matched its checksum");
        let covered = cells.split_off(length);
        Ok([cells, covered])
    }

    /// Closes every open chunk.
    fn flush(&mut self) -> Result<()> {
        interrupt::check()?;
        let mut changed = Vec::from_iter(self.open.iter().filter(|(_, chunk)| chunk.changed));
        changed.sort_unstable_by_key(|&(key, _)| key);
        let shares = changed.chunks(changed.len().div_ceil(self.compressors.len()).max(1));
        let encode = |compressor: &mut Compressor, &(&key, chunk): &(&ChunkKey, &OpenChunk)| {
            let cells = compressor.compress(&chunk.cells)?;
            let covered = compressor.compress(bytemuck::cast_slice(&chunk.covered))?;
            Ok((key, [cells, covered].concat()))
        };
        let work = shares.zip(&mut self.compressors).collect();
        let encoded = self.threads.map(work, |(share, compressor)| {
            share.iter().map(|chunk| encode(compressor, chunk)).collect::<io::Result<Vec<_>>>()
        });
        for share in encoded {
            for (key, frames) in share.in_file(&self.label)? {
                let written = &mut self.chromosomes[key.chromosome].written;
                let receipt = self.spool.write(&frames, written.get(&key.index).copied());
                written.insert(key.index, receipt.in_file(&self.label)?);
            }
        }
        self.spare.extend(self.open.drain().map(|(_, chunk)| chunk.cells));
        Ok(())
    }

    /// Gives the reference column the bases that no block did.
    pub fn fill_from(&mut self, genome: &Genome) -> Result<()> {
        let misfit = |cause: String| {
            Error::input(format!(
                "{} does not fit the alignment's reference: {cause}",
                genome.label
            ))
        };
        let names = Names::new([&*genome.records]);
        let mut joined = FxHashMap::default();
        let mut codes = Vec::new();
        for chromosome in 0..self.chromosomes.len() {
            let name = self.chromosomes[chromosome].name.clone();
            let length = self.chromosomes[chromosome].length;
            let record = names.region(&name, Some(0..length), false).map_err(misfit)?.record;
            if let Some(other) = joined.insert(record, name.clone()) {
                return Err(misfit(format!("it has only one record for {other} and {name}")));
            }
            for (start, index) in (0..length).step_by(CHUNK_ROWS).zip(0..) {
                let end = length.min(start + CHUNK_ROWS as u64);
                codes.clear();
                genome.read(record, start..end, false, &mut codes)?;
                if codes.iter().any(|&code| code != dna::UNKNOWN) {
                    self.chunk(ChunkKey { chromosome, index })?.fill_reference(&codes).map_err(
                        |row| misfit(format!("they differ at {name}:{}", start + row as u64)),
                    )?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        let heading = self.manifest.to_bytes();
        let mut checksums = BTreeMap::new();
        for chromosome in std::mem::take(&mut self.chromosomes) {
            let list = self.copy_chunks(&chromosome)?.to_bytes();
            let path = |file: &str| format!("{}/{file}", chromosome.array);
            let files = vec![(path(CHUNK_LIST), list), (path(ATTRIBUTES), heading.clone())];
            for (path, content) in &files {
                checksums.insert(path.clone(), crc32fast::hash(content));
            }
            self.target.write(files, &self.threads)?;
            let metadata = array_metadata(VERSION, chromosome.length, self.manifest.species.len());
            checksums.insert(path(ARRAY), crc32fast::hash(&metadata));
        }
        drop(self.spool);
        self.target.finish(&self.manifest.finished(checksums))
    }

    /// Copies an array's chunks from the spool into the store.
    fn copy_chunks(&mut self, chromosome: &ChromosomeArray) -> Result<ChunkList> {
        let mut list = Vec::new();
        let mut receipts = chromosome.written.iter();
        while receipts.len() > 0 {
            interrupt::check()?;
            let mut files = Vec::new();
            for (&index, &receipt) in receipts.by_ref().take(COPIED_TOGETHER) {
                let [cells, _] = self.read_frames(receipt)?;
                list.push([index, crc32fast::hash(&cells)]);
                files.push((format!("{}/{}", chromosome.array, chunk_name(index)), cells));
            }
            self.target.write(files, &self.threads)?;
        }
        Ok(ChunkList(list))
    }
}

impl OpenChunk {
    /// Puts a genome's bases where the reference has none. The error is a row where they differ.
    fn fill_reference(&mut self, codes: &[u8]) -> Result<(), usize> {
        for (row, (aligned, &code)) in self.cells.iter_mut().zip(codes).enumerate() {
            match cell(dna::letter(code)) {
                GAP => {}
                base if *aligned == GAP => {
                    *aligned = base;
                    self.changed = true;
                }
                base if *aligned != base => return Err(row),
                _ => {}
            }
        }
        Ok(())
    }
}

fn compressor(zipped: bool) -> io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(1)?;
    // Python's zarr knows nothing of our checksums. It checks a zip's own, so only the chunks of a
    // folder need a checksum in each zstd frame.
    compressor.set_parameter(CParameter::ChecksumFlag(!zipped))?;
    // With only four bases, shorter matches come by chance, and cost more than they save.
    compressor.set_parameter(CParameter::MinMatch(7))?;
    Ok(compressor)
}

/// Ensembl's spelling, which GPN uses.
fn without_chr(name: &str) -> &str {
    match name.strip_prefix("chr") {
        Some("M") => "MT",
        Some("") | None => name,
        Some(rest) => rest,
    }
}

fn can_name_array(name: &str) -> bool {
    (1..=200).contains(&name.len())
        && !name.starts_with('.')
        && !name.contains(['/', '\\'])
        && name != FORMAT_3_METADATA
}
