//! For each matrix and threshold, the sequences that hold a hit, by the place of their best one.
//!
//! At the loosest threshold there are a few hits for each base. So they are never sorted or made into
//! tokens: each worker counts its own, as they come from the engine.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use super::sets::Set;
use crate::error::Result;
use crate::genome::{Batch, Place, Position, Sequences};
use crate::motif::{Library, Pattern};
use crate::scan::Hit;
use crate::threads::lock;

/// Every sequence is cut into this many equal bins.
pub const BINS: usize = 25;
pub const CENTRAL_FIFTH: Range<usize> = 2 * BINS / 5..3 * BINS / 5;
/// The thresholds that are tried by default, the loosest first.
pub const ALPHAS: [f64; 5] = [1e-3, 1e-4, 1e-5, 1e-6, 1e-7];

/// For each bin, the sequences whose best site has its middle there.
pub type Histogram = [u32; BINS];

/// A site's class, and its start in its sequence. The smaller is the better.
type Site = (u32, u64);

pub struct Tally<'a> {
    library: &'a Library,
    /// The sequences, and then the controls.
    all: Vec<&'a [u8]>,
    sequences: usize,
    /// For each motif and threshold, the first class that fails.
    failing: Vec<[u32; ALPHAS.len()]>,
    idle: Mutex<Vec<Counter>>,
    /// The sequences that lie in several ranges of starts, by number, until all of those are counted.
    unfinished: Mutex<HashMap<usize, Unfinished>>,
}

#[derive(Default)]
struct Unfinished {
    bases: usize,
    best_sites: HashMap<usize, Site>,
}

/// What one worker has counted, and its scratch space.
#[derive(Default)]
struct Counter {
    hits: u64,
    /// By set, by the strictest threshold that the best site passes, and by motif.
    histograms: [[Vec<Histogram>; ALPHAS.len()]; 2],
    /// For each start, the index of its segment.
    segment_at: Vec<u32>,
    by_segment: Vec<Vec<Hit>>,
    /// The best hit of each motif in one segment, and the motifs that have one.
    best: Vec<Hit>,
    motifs_hit: Vec<usize>,
}

impl<'a> Tally<'a> {
    /// `alphas` has the thresholds of each motif. The first is the library's own, and the rest are stricter.
    pub fn new(library: &'a Library, alphas: &[Vec<f64>], sets: &'a [Set; 2]) -> Self {
        let mut failing = vec![[0; ALPHAS.len()]; alphas.len()];
        for pattern in library.patterns() {
            let motif = Pattern::motif_index(pattern.id);
            for (failing, &alpha) in failing[motif].iter_mut().zip(&alphas[motif]) {
                let passing = library.motifs()[motif].tail.partition_point(|&p| p <= alpha);
                *failing = library.classes()[pattern.first_class as usize + passing - 1] + 1;
            }
        }
        let all = sets.iter().flatten().map(Vec::as_slice).collect();
        let (idle, unfinished) = Default::default();
        Self { library, all, sequences: sets[0].len(), failing, idle, unfinished }
    }

    /// The stream to scan.
    pub fn feed(&self) -> impl Sequences {
        SetSequences { all: &self.all, begun: 0, consumed: 0 }
    }

    /// Counts the hits of a range of a batch of the [`feed`](Self::feed). They may be in any order.
    pub fn add(&self, batch: &Batch, range: Range<usize>, hits: &[Hit]) {
        let idle = lock(&self.idle).pop();
        let mut counter = idle.unwrap_or_else(|| self.counter());
        counter.hits += hits.len() as u64;
        let Counter { histograms, segment_at, by_segment, best, motifs_hit, .. } = &mut counter;
        let segments = Vec::from_iter(batch.segments(range.clone()));
        segment_at.clear();
        for (segment, index) in segments.iter().zip(0..) {
            segment_at.resize(segment.span.end - range.start, index);
        }
        by_segment.resize(segments.len(), Vec::new());
        for &hit in hits {
            by_segment[segment_at[hit.start()] as usize].push(hit);
        }

        for (segment, hits) in segments.iter().zip(by_segment) {
            let mut count = 0;
            // No branch could predict whether a hit is its motif's first, or its best.
            for hit in hits.drain(..) {
                let motif = Pattern::motif_index(hit.pattern());
                motifs_hit[count] = motif;
                count += usize::from(best[motif] == Hit::NONE);
                best[motif] = best[motif].min(hit);
            }
            let sites = motifs_hit[..count].iter().map(|&motif| {
                let hit = std::mem::replace(&mut best[motif], Hit::NONE);
                let in_segment = range.start + hit.start() - segment.span.start;
                (motif, (hit.class(), segment.place.position.coordinate() + in_segment as u64))
            });
            let number = segment.place.input as usize;
            if segment.span.len() == self.all[number].len() {
                self.count(number, sites, histograms);
            } else if let Some(whole) = self.join(number, segment.span.len(), sites) {
                self.count(number, whole.best_sites, histograms);
            }
        }
        lock(&self.idle).push(counter);
    }

    fn counter(&self) -> Counter {
        let motifs = self.failing.len();
        let mut counter = Counter::default();
        counter.histograms.as_flattened_mut().fill(vec![[0; BINS]; motifs]);
        Counter { best: vec![Hit::NONE; motifs], motifs_hit: vec![0; motifs + 1], ..counter }
    }

    /// Adds so many bases of a sequence, and returns the sequence if they were its last.
    fn join(
        &self,
        number: usize,
        bases: usize,
        sites: impl Iterator<Item = (usize, Site)>,
    ) -> Option<Unfinished> {
        let mut unfinished = lock(&self.unfinished);
        let sequence = unfinished.entry(number).or_default();
        for (motif, site) in sites {
            let best = sequence.best_sites.entry(motif).or_insert(site);
            *best = site.min(*best);
        }
        sequence.bases += bases;
        (sequence.bases == self.all[number].len()).then(|| unfinished.remove(&number))?
    }

    fn count(
        &self,
        number: usize,
        best_sites: impl IntoIterator<Item = (usize, Site)>,
        histograms: &mut [[Vec<Histogram>; ALPHAS.len()]; 2],
    ) {
        let histograms = &mut histograms[usize::from(number >= self.sequences)];
        let bases = self.all[number].len();
        for (motif, (class, start)) in best_sites {
            let passed = self.failing[motif].iter().filter(|&&failing| class < failing).count();
            let twice_middle = 2 * start as usize + self.library.length(2 * motif as u16);
            histograms[passed - 1][motif][twice_middle * BINS / (2 * bases)] += 1;
        }
    }

    /// The number of hits so far.
    pub fn hits(&self) -> u64 {
        lock(&self.idle).iter().map(|counter| counter.hits).sum()
    }

    /// The best sites in a set that pass the motif's threshold of this index.
    pub fn histogram(&self, set: usize, motif: usize, threshold: usize) -> Histogram {
        let counters = lock(&self.idle);
        let passing = counters.iter().flat_map(|counter| &counter.histograms[set][threshold..]);
        std::array::from_fn(|bin| passing.clone().map(|by_motif| by_motif[motif][bin]).sum())
    }
}

/// In this stream, a sequence's number stands where that of an input would.
struct SetSequences<'a> {
    all: &'a [&'a [u8]],
    begun: usize,
    consumed: usize,
}

impl Sequences for SetSequences<'_> {
    fn advance(&mut self) -> Result<bool> {
        if self.begun == self.all.len() {
            return Ok(false);
        }
        self.begun += 1;
        self.consumed = 0;
        Ok(true)
    }

    fn place(&self) -> Place<'_> {
        Place::new(self.begun as u32 - 1, "", Position::Forward(self.consumed as u64))
    }

    fn bases(&mut self) -> Result<&[u8]> {
        Ok(self.all[..self.begun].last().map_or(&[], |codes| &codes[self.consumed..]))
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}
