//! Writing an alignment store. Blocks may come in any order: a bounded number of chunks is open, and
//! one that is met again is read back.

use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;

use serde_json::json;

use super::{Folder, FolderKind, write_file};
use crate::align::zarr::{CHUNK_ROWS, ZarrArray};
use crate::align::{Block, FORMAT, GAP, VERSION, cell};
use crate::dna;
use crate::error::{Error, Result};
use crate::genome::{Genome, Names};
use crate::simd::vectorised;
use crate::text::excerpt;
use crate::threads::Threads;

const KIND: FolderKind = FolderKind {
    name: "an alignment store",
    foreign: |folder| {
        let is_ours = |entry: &super::Entry| {
            [".zgroup", ".zattrs"].contains(&&*entry.name) || entry.path.join(".zarray").exists()
        };
        Ok(super::Entry::all_in(folder)?
            .into_iter()
            .find(|entry| !is_ours(entry))
            .map(|entry| entry.path))
    },
};
/// About the cells of the open chunks, for each thread.
const OPEN_CELLS: usize = 1 << 20;

/// A chromosome's number, and a chunk's.
type Key = (usize, u64);

struct Chunk {
    /// Species after species, which is how blocks bring them.
    letters: Vec<u8>,
    covered: [bool; CHUNK_ROWS],
}

struct Chromosome {
    name: String,
    array: ZarrArray,
    /// No chunk from this one on has been opened.
    untouched: u64,
}

pub struct AlignmentWriter {
    folder: Folder,
    species: Vec<String>,
    threads: Threads,
    chromosomes: Vec<Chromosome>,
    numbers: HashMap<String, usize>,
    open: HashMap<Key, Chunk>,
    /// The covered rows of the rare written chunks whose reference column does not show them.
    with_unknown: HashMap<Key, [bool; CHUNK_ROWS]>,
    /// The reference bases that blocks cover.
    pub covered: u64,
}

impl AlignmentWriter {
    /// The first of the `species` is the reference.
    pub fn create(
        path: &Path,
        replace: bool,
        species: Vec<String>,
        threads: usize,
    ) -> Result<Self> {
        Ok(Self {
            folder: Folder::claim(path, KIND, replace)?,
            species,
            threads: Threads::new(threads)?,
            chromosomes: Vec::new(),
            numbers: HashMap::new(),
            open: HashMap::new(),
            with_unknown: HashMap::new(),
            covered: 0,
        })
    }

    /// Adds the rows that no earlier block covers. A species' number is its column, if there is one.
    pub fn add(&mut self, block: &Block, file: &str) -> Result<()> {
        let (chromosome, columns, mut at) =
            (self.chromosome(block, file)?, self.species.len(), block.span.start);
        while at < block.span.end {
            let (first, key) =
                ((at % CHUNK_ROWS as u64) as usize, (chromosome, at / CHUNK_ROWS as u64));
            let chunk = self.chunk(key)?;
            let rows =
                &chunk.covered[first..CHUNK_ROWS.min(first + (block.span.end - at) as usize)];
            let (fresh, count) =
                (!rows[0], rows.iter().take_while(|&&covered| covered == rows[0]).count());
            if fresh {
                chunk.covered[first..][..count].fill(true);
                for (column, letters) in block.rows().filter(|&(column, _)| column < columns) {
                    chunk.letters[column * CHUNK_ROWS + first..][..count]
                        .copy_from_slice(&letters[(at - block.span.start) as usize..][..count]);
                }
                self.covered += count as u64;
            }
            at += count as u64;
        }
        Ok(())
    }

    fn chromosome(&mut self, block: &Block, file: &str) -> Result<usize> {
        let (name, length) = (&block.chromosome, block.chromosome_length);
        let refuse = |cause: String| Err(Error::at_line(file, block.line, cause));
        match self.numbers.get(name).map(|&number| (number, self.chromosomes[number].array.rows)) {
            Some((number, rows)) if rows == length => Ok(number),
            Some((_, rows)) => {
                refuse(format!("{name} has {length} bases here, but {rows} in an earlier block"))
            }
            None if name.is_empty()
                || name.len() > 200
                || name.starts_with('.')
                || name.contains(['/', '\\'])
                || name == "zarr.json" =>
            {
                refuse(format!("'{}' cannot be the name of a Zarr array", excerpt(name)))
            }
            None => {
                let array =
                    ZarrArray::create(&self.folder.path().join(name), length, self.species.len())?;
                self.chromosomes.push(Chromosome { name: name.clone(), array, untouched: 0 });
                Ok(*self.numbers.entry(name.clone()).or_insert(self.chromosomes.len() - 1))
            }
        }
    }

    fn chunk(&mut self, key: Key) -> Result<&mut Chunk> {
        let columns = self.species.len();
        if self.open.len() * columns * CHUNK_ROWS > OPEN_CELLS * self.threads.count()
            && !self.open.contains_key(&key)
        {
            self.flush()?;
        }
        let vacant = match self.open.entry(key) {
            Entry::Occupied(open) => return Ok(open.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let Chromosome { array, untouched, .. } = &mut self.chromosomes[key.0];
        let written = if key.1 < *untouched { array.read([key.1, 0])? } else { None };
        *untouched = (key.1 + 1).max(*untouched);
        let letters = written
            .map_or_else(|| vec![GAP; columns * CHUNK_ROWS], |cells| transposed(&cells, columns));
        let covered = self
            .with_unknown
            .remove(&key)
            .unwrap_or_else(|| std::array::from_fn(|row| letters[row] != GAP));
        Ok(vacant.insert(Chunk { letters, covered }))
    }

    fn flush(&mut self) -> Result<()> {
        for (&key, chunk) in &self.open {
            if chunk
                .covered
                .iter()
                .zip(&chunk.letters)
                .fold(false, |any, (&covered, &letter)| any | (covered & (cell(letter) == GAP)))
            {
                self.with_unknown.insert(key, chunk.covered);
            }
        }
        let written = self.threads.map(
            self.open.drain().collect(),
            |((chromosome, index), mut chunk): (Key, Chunk)| {
                vectorised(
                    #[inline(always)]
                    || chunk.letters.iter_mut().for_each(|letter| *letter = cell(*letter)),
                );
                self.chromosomes[chromosome]
                    .array
                    .write(index, &transposed(&chunk.letters, CHUNK_ROWS))
            },
        );
        written.into_iter().collect()
    }

    /// Gives the reference column the bases that no block did.
    pub fn fill_from(&mut self, genome: &Genome) -> Result<()> {
        let (names, mut codes) = (Names::new([&*genome.records]), Vec::new());
        for chromosome in 0..self.chromosomes.len() {
            let (name, rows) = (
                self.chromosomes[chromosome].name.clone(),
                self.chromosomes[chromosome].array.rows,
            );
            let misfit = |cause: String| {
                Error::Input(format!(
                    "{} does not fit the alignment's reference: {cause}",
                    genome.label
                ))
            };
            let record = names.region(&name, Some(0..rows), false).map_err(misfit)?.record;
            for (start, index) in (0..rows).step_by(CHUNK_ROWS).zip(0..) {
                codes.clear();
                genome.read(
                    record,
                    start..rows.min(start + CHUNK_ROWS as u64),
                    false,
                    &mut codes,
                )?;
                if codes.iter().all(|&code| code == dna::UNKNOWN) {
                    continue;
                }
                for ((letter, &code), at) in
                    self.chunk((chromosome, index))?.letters.iter_mut().zip(&codes).zip(start..)
                {
                    match (cell(*letter), cell(dna::letter(code))) {
                        (GAP, base) => *letter = base,
                        (aligned, base) if aligned != base && base != GAP => {
                            return Err(misfit(format!("they differ at {name}:{at}")));
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// The group's own file comes last: without it, nothing opens the store.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        let attributes = json!({"format": FORMAT, "format_version": VERSION, "reference": self.species[0], "species": self.species}).to_string();
        let path = self.folder.path();
        for folder in self
            .chromosomes
            .iter()
            .map(|chromosome| path.join(&chromosome.name))
            .chain([path.into()])
        {
            write_file(&folder.join(".zattrs"), attributes.as_bytes(), true)?;
        }
        write_file(&path.join(".zgroup"), br#"{"zarr_format":2}"#, true)?;
        self.folder.finish()
    }
}

/// The columns of a matrix with rows of `width`, one after another.
fn transposed(cells: &[u8], width: usize) -> Vec<u8> {
    let (mut out, height) = (vec![0; cells.len()], cells.len() / width);
    for (row, cells) in cells.chunks(width).enumerate() {
        out.chunks_exact_mut(height).zip(cells).for_each(|(column, &cell)| column[row] = cell);
    }
    out
}
