//! Regions of genomes, as a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::sequences::Records;
use super::{Bases, Genome, Place, Position, Region, Sequences};
use crate::error::Result;

/// The bases that are read at a time.
const PIECE: u64 = 1 << 18;

pub struct Regions {
    genomes: Vec<Arc<Genome>>,
    later: std::vec::IntoIter<Region>,
    /// What is not yet read of this region.
    rest: Region,
    /// Its record's name, as the region spells it.
    name: String,
    position: Position,
    codes: Vec<u8>,
    consumed: usize,
    /// Grows by one for every four bases, which is what they take in a 2bit file.
    taken: Arc<AtomicU64>,
}

impl Regions {
    pub fn new(genomes: Vec<Genome>, regions: Vec<Region>, taken: Arc<AtomicU64>) -> Self {
        let rest = Region::whole(0, 0);
        Self {
            genomes: genomes.into_iter().map(Arc::new).collect(),
            later: regions.into_iter(),
            rest,
            name: String::new(),
            position: Position::START,
            codes: Vec::new(),
            consumed: 0,
            taken,
        }
    }

    pub fn whole(genome: Genome, taken: Arc<AtomicU64>) -> Self {
        let lengths = genome.records.iter().map(|record| record.length).enumerate();
        let regions = lengths.map(|(record, length)| Region::whole(record, length)).collect();
        Self::new(vec![genome], regions, taken)
    }

    fn genome(&self) -> &Arc<Genome> {
        &self.genomes[self.rest.input as usize]
    }

    /// Takes up to `count` bases off what is not yet read.
    fn take(&mut self, count: u64) -> Region {
        let (piece, rest) = self.rest.split_after(count);
        self.rest = rest;
        self.taken.fetch_add(piece.len() / 4, Ordering::Relaxed);
        piece
    }
}

impl Records for Regions {
    fn advance(&mut self) -> Result<bool> {
        let Some(region) = self.later.next() else { return Ok(false) };
        self.position = Position::first_of(&region.span, region.reverse);
        self.rest = region;
        self.name = self.rest.name(&self.genome().records);
        self.consumed = self.codes.len();
        Ok(true)
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn bases(&mut self) -> Result<&[u8]> {
        if self.consumed == self.codes.len() && !self.rest.span.is_empty() {
            let piece = self.take(PIECE);
            self.codes.clear();
            self.consumed = 0;
            self.genome().clone().read(piece.record, piece.span, piece.reverse, &mut self.codes)?;
        }
        Ok(&self.codes[self.consumed..])
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        Ok(match &self.codes[self.consumed..] {
            [] => Bases::Unread(self.genome(), self.rest.clone()),
            codes => Bases::Lent(codes),
        })
    }

    fn consume(&mut self, count: usize) {
        if self.consumed < self.codes.len() {
            self.consumed += count;
        } else {
            self.take(count as u64);
        }
        self.position = self.position.after(count as u64);
    }
}

impl Sequences for Regions {
    fn advance(&mut self) -> Result<bool> {
        Records::advance(self)
    }

    fn place(&self) -> Place<'_> {
        Place { input: self.rest.input, name: self.name(), position: self.position }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        Records::bases(self)
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        Records::locate_bases(self)
    }

    fn consume(&mut self, count: usize) {
        Records::consume(self, count);
    }
}
