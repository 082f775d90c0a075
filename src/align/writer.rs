//! Writing an alignment store, as a folder or as a zip. Blocks may come in any order: a bounded number
//! of chunks is open, and one that is met again is read back.

mod folder;
mod ownership;
mod spool;
mod target;
mod zip;
mod zipped;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use self::folder::FolderTarget;
use self::target::{Receipt, WriteTarget};
use self::zipped::ZipTarget;
use crate::align::manifest::{
    ARRAY, ATTRIBUTES, AlignmentManifest, CHUNK_LIST, CHUNK_ROWS, ChunkList, FORMAT_3_METADATA,
    VERSION, array_metadata,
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
    /// The rows that a block has given.
    covered: [bool; CHUNK_ROWS],
    /// Whether there is anything new to write.
    changed: bool,
}

struct ChromosomeArray {
    /// The name as the MAF spells it.
    name: String,
    /// The name as the store spells it.
    array: String,
    length: u64,
    /// The chunks that the target has, by index.
    written: BTreeMap<u32, Receipt>,
}

pub struct AlignmentWriter {
    label: String,
    target: Box<dyn WriteTarget>,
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
    /// When a chunk is read back, its covered rows are those where the reference has a base. That is
    /// wrong for the rare chunk in which a block has an unknown base, so its rows are remembered here.
    with_unknown: FxHashMap<ChunkKey, [bool; CHUNK_ROWS]>,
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
        let zipped =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
        let target: Box<dyn WriteTarget> = if zipped {
            Box::new(ZipTarget::create(path, replace)?)
        } else {
            Box::new(FolderTarget::create(path, replace, &manifest)?)
        };
        let compressors = (0..threads).map(|_| compressor(zipped)).collect::<io::Result<_>>();
        Ok(Self {
            compressors: compressors.in_file(&label)?,
            label,
            target,
            manifest,
            strip_chr,
            threads: Threads::new(threads)?,
            chromosomes: Vec::new(),
            numbers: FxHashMap::default(),
            open: FxHashMap::default(),
            spare: Vec::new(),
            with_unknown: FxHashMap::default(),
            covered: 0,
        })
    }

    /// Adds the rows that no earlier block covers. A species' number is its column, if there is one.
    pub fn add(&mut self, block: &MafBlock, file: &str) -> Result<()> {
        let chromosome = self.chromosome(block, file)?;
        let columns = self.manifest.species.len();
        let mut at = block.span.start;
        while at < block.span.end {
            let index = (at / CHUNK_ROWS as u64) as u32;
            let chunk = self.chunk(ChunkKey { chromosome, index })?;
            let first = (at % CHUNK_ROWS as u64) as usize;
            let end = CHUNK_ROWS.min(first + (block.span.end - at) as usize);
            let already_covered = chunk.covered[first];
            let alike = chunk.covered[first..end].iter().take_while(|&&row| row == already_covered);
            let count = alike.count();
            if !already_covered {
                chunk.changed = true;
                chunk.covered[first..][..count].fill(true);
                for (column, cells) in block.rows().filter(|&(column, _)| column < columns) {
                    chunk.cells[column * CHUNK_ROWS + first..][..count]
                        .copy_from_slice(&cells[(at - block.span.start) as usize..][..count]);
                }
                self.covered += count as u64;
            }
            at += count as u64;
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
        self.target.begin_array(array, &metadata)?;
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
        let ChunkKey { chromosome, index } = key;
        let mut cells = self.spare.pop().unwrap_or_else(|| vec![GAP; self.chunk_cells()]);
        let ChromosomeArray { array, written, .. } = &self.chromosomes[chromosome];
        match written.get(&index) {
            Some(&receipt) => {
                let encoded = self.target.read_chunk(array, index, receipt)?;
                receipt.check(&encoded).in_file(&self.label)?;
                zstd::bulk::decompress_to_buffer(&encoded, &mut cells).in_file(&self.label)?;
            }
            None => cells.fill(GAP),
        }
        let covered = self.with_unknown.get(&key).copied().unwrap_or_else(|| known_rows(&cells));
        Ok(OpenChunk { cells, covered, changed: false })
    }

    /// Closes every open chunk.
    fn flush(&mut self) -> Result<()> {
        interrupt::check()?;
        let mut changed = Vec::from_iter(self.open.iter().filter(|(_, chunk)| chunk.changed));
        changed.sort_unstable_by_key(|&(key, _)| key);
        let shares = changed.chunks(changed.len().div_ceil(self.compressors.len()).max(1));
        let write = |compressor: &mut Compressor, &(&key, chunk): &(&ChunkKey, &OpenChunk)| {
            let ChunkKey { chromosome, index } = key;
            let ChromosomeArray { array, written, .. } = &self.chromosomes[chromosome];
            let encoded = compressor.compress(&chunk.cells).in_file(&self.label)?;
            let earlier = written.get(&index).copied();
            Ok((key, self.target.write_chunk(array, index, &encoded, earlier)?))
        };
        let work = shares.zip(&mut self.compressors).collect();
        let receipts = self.threads.map(work, |(share, compressor)| {
            share.iter().map(|chunk| write(compressor, chunk)).collect::<Result<Vec<_>>>()
        });
        for share in receipts {
            for (ChunkKey { chromosome, index }, receipt) in share? {
                self.chromosomes[chromosome].written.insert(index, receipt);
            }
        }
        for (key, chunk) in self.open.drain() {
            let rows = chunk.covered.iter().zip(&chunk.cells);
            // `any` would stop early, and so would not compile to vector code.
            let has_unknown =
                rows.fold(false, |any, (&covered, &cell)| any | (covered & (cell == GAP)));
            if has_unknown {
                self.with_unknown.insert(key, chunk.covered);
            }
            self.spare.push(chunk.cells);
        }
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
        for ChromosomeArray { array, length, written, .. } in self.chromosomes {
            self.target.end_array(&array, &written)?;
            let list = written.iter().map(|(&index, receipt)| [index, receipt.crc32]);
            let list = ChunkList(list.collect()).to_bytes();
            for (file, content) in [(CHUNK_LIST, &list), (ATTRIBUTES, &heading)] {
                let path = format!("{array}/{file}");
                self.target.write(&path, content)?;
                checksums.insert(path, crc32fast::hash(content));
            }
            let metadata = array_metadata(VERSION, length, self.manifest.species.len());
            checksums.insert(format!("{array}/{ARRAY}"), crc32fast::hash(&metadata));
        }
        self.target.finish(&self.manifest.finished(checksums))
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

/// The rows in which the reference has a base.
fn known_rows(cells: &[u8]) -> [bool; CHUNK_ROWS] {
    let reference = &cells[..CHUNK_ROWS];
    std::array::from_fn(|row| reference[row] != GAP)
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
