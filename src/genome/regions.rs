//! Regions of genomes, as a stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Bases, Genome, Place, Position, Region, Sequences};
use crate::error::Result;

/// The most bases that are decoded at a time.
const BASES_PER_READ: u64 = 1 << 18;

/// A genome, regions of it, and a name for each of those or for none.
pub type RegionSet = (Genome, Vec<Region>, Vec<String>);

pub struct Regions {
    genomes: Vec<Arc<Genome>>,
    /// The regions after the current one.
    later: std::vec::IntoIter<Region>,
    /// Each of these takes the place of the genomes and their regions, once those are read.
    later_sets: Box<dyn Iterator<Item = RegionSet> + Send>,
    /// The part of the current region that has not been read from its file.
    rest: Region,
    /// Its record's name, as the region spells it.
    name: String,
    /// What the user calls the current region, and the later ones, if that is wanted.
    region_name: String,
    later_names: std::vec::IntoIter<String>,
    position: Position,
    /// The codes that were read last, and how many of them the caller has consumed.
    codes: Vec<u8>,
    consumed: usize,
    /// The progress in bytes. Four bases count as one byte, as in a 2bit file.
    taken: Arc<AtomicU64>,
}

impl Regions {
    pub fn new(genomes: Vec<Genome>, regions: Vec<Region>, taken: Arc<AtomicU64>) -> Self {
        let rest = Region::whole(0, 0);
        Self {
            genomes: genomes.into_iter().map(Arc::new).collect(),
            later: regions.into_iter(),
            later_sets: Box::new(std::iter::empty()),
            rest,
            name: String::new(),
            region_name: String::new(),
            later_names: Vec::new().into_iter(),
            position: Position::START,
            codes: Vec::new(),
            consumed: 0,
            taken,
        }
    }

    /// `names` has one for each region, or none.
    pub fn with_names(self, names: Vec<String>) -> Self {
        Self { later_names: names.into_iter(), ..self }
    }

    /// The regions of one genome after another. A set is made only when its turn comes.
    pub fn of_sets(
        sets: impl Iterator<Item = RegionSet> + Send + 'static,
        taken: Arc<AtomicU64>,
    ) -> Self {
        Self { later_sets: Box::new(sets), ..Self::new(Vec::new(), Vec::new(), taken) }
    }

    /// All the records of a genome, each as one region.
    pub fn whole(genome: Genome, taken: Arc<AtomicU64>) -> Self {
        let lengths = genome.records.iter().map(|record| record.length).enumerate();
        let regions = lengths.map(|(record, length)| Region::whole(record, length)).collect();
        Self::new(vec![genome], regions, taken)
    }

    fn genome(&self) -> &Arc<Genome> {
        &self.genomes[self.rest.input as usize]
    }

    /// Removes up to `count` bases from the front of `rest`, and returns their region.
    fn take(&mut self, count: u64) -> Region {
        let (front, rest) = self.rest.split_after(count);
        self.rest = rest;
        self.taken.fetch_add(front.len() / 4, Ordering::Relaxed);
        front
    }
}

impl Sequences for Regions {
    fn advance(&mut self) -> Result<bool> {
        let region = loop {
            if let Some(region) = self.later.next() {
                break region;
            }
            let Some((genome, regions, names)) = self.later_sets.next() else { return Ok(false) };
            self.genomes = vec![genome.into()];
            self.later = regions.into_iter();
            self.later_names = names.into_iter();
        };
        self.position = Position::first_of(&region.span, region.reverse);
        self.rest = region;
        self.name = self.rest.name(&self.genome().records);
        self.region_name = self.later_names.next().unwrap_or_default();
        self.consumed = self.codes.len();
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        let Self { ref name, position, ref region_name, .. } = *self;
        Place { input: self.rest.input, name, position, region_name }
    }

    fn bases(&mut self) -> Result<&[u8]> {
        if self.consumed == self.codes.len() && !self.rest.span.is_empty() {
            let front = self.take(BASES_PER_READ);
            self.codes.clear();
            self.consumed = 0;
            self.genome().clone().read(front.record, front.span, front.reverse, &mut self.codes)?;
        }
        Ok(&self.codes[self.consumed..])
    }

    fn locate_bases(&mut self) -> Result<Bases<'_>> {
        Ok(match &self.codes[self.consumed..] {
            [] => Bases::Unread(self.genome(), self.rest.clone()),
            codes => Bases::Borrowed(codes),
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

    fn regions_ahead(&self) -> Option<(&[Arc<Genome>], &[Region])> {
        Some((&self.genomes, self.later.as_slice()))
    }
}
