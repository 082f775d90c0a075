//! Regions of genomes, as a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::sequences::Records;
use super::{Genome, Place, Region, Sequences};
use crate::error::Result;

/// The bases that are read at a time.
const PIECE: u64 = 1 << 18;

pub struct Regions {
    genomes: Vec<Genome>,
    later: std::vec::IntoIter<Region>,
    /// What is not yet read of this region.
    rest: Region,
    position: u64,
    codes: Vec<u8>,
    consumed: usize,
    /// Grows by one for every four bases, which is what they take in a 2bit file.
    taken: Arc<AtomicU64>,
}

impl Regions {
    pub fn new(genomes: Vec<Genome>, regions: Vec<Region>, taken: Arc<AtomicU64>) -> Self {
        let rest = Region { input: 0, record: 0, span: 0..0, reverse: false };
        Self {
            genomes,
            later: regions.into_iter(),
            rest,
            position: 0,
            codes: Vec::new(),
            consumed: 0,
            taken,
        }
    }

    pub fn whole(genome: Genome, taken: Arc<AtomicU64>) -> Self {
        let lengths = genome.records.iter().map(|record| record.length).enumerate();
        let regions = lengths
            .map(|(record, length)| Region { input: 0, record, span: 0..length, reverse: false })
            .collect();
        Self::new(vec![genome], regions, taken)
    }
}

impl Records for Regions {
    fn advance(&mut self) -> Result<bool> {
        let Some(region) = self.later.next() else { return Ok(false) };
        self.position = Place::first(&region.span, region.reverse);
        (self.rest, self.consumed) = (region, self.codes.len());
        Ok(true)
    }

    fn name(&self) -> &str {
        self.genomes[self.rest.input as usize]
            .records
            .get(self.rest.record)
            .map_or("", |record| &record.name)
    }

    fn bases(&mut self) -> Result<&[u8]> {
        let Region { input, record, ref mut span, reverse } = self.rest;
        if self.consumed == self.codes.len() && !span.is_empty() {
            let (count, whole) = (PIECE.min(span.end - span.start), span.clone());
            let piece;
            (piece, *span) = match reverse {
                true => (whole.end - count..whole.end, whole.start..whole.end - count),
                false => (whole.start..whole.start + count, whole.start + count..whole.end),
            };
            self.codes.clear();
            self.consumed = 0;
            self.genomes[input as usize].read(record, piece, reverse, &mut self.codes)?;
            self.taken.fetch_add(count / 4, Ordering::Relaxed);
        }
        Ok(&self.codes[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
        self.position += count as u64;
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

    fn consume(&mut self, count: usize) {
        Records::consume(self, count);
    }
}
