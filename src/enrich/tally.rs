//! For each matrix, the sequences that hold a hit, by the place of their best one.

use std::ops::Range;

use super::feed::Set;
use crate::error::Result;
use crate::motif::Pattern;
use crate::run::{Rendered, Renderer, Sink};
use crate::token::Tokens;

/// Every sequence is cut into this many equal bins.
pub const BINS: usize = 25;
pub const CENTRAL_FIFTH: Range<usize> = 2 * BINS / 5..3 * BINS / 5;

/// For each bin, the sequences whose best site has its middle there.
pub type Histogram = [u64; BINS];

#[derive(Clone, Copy)]
struct BestSite {
    score: i32,
    /// The sum of the site's start and end, since its middle may lie within a base.
    twice_middle: u64,
}

pub struct Tally {
    /// By set, and then by motif.
    histograms: [Vec<Histogram>; 2],
    /// The set of the open sequence, which may go on in the next tokens, and its bases so far.
    set: usize,
    bases: u64,
    /// The best site of each motif in the open sequence, and the motifs that have one.
    best_sites: Vec<Option<BestSite>>,
    motifs_hit: Vec<usize>,
}

impl Tally {
    pub fn new(motifs: usize) -> Self {
        Self {
            histograms: [vec![[0; BINS]; motifs], vec![[0; BINS]; motifs]],
            set: Set::Sequences as usize,
            bases: 0,
            best_sites: vec![None; motifs],
            motifs_hit: Vec::new(),
        }
    }

    /// The histogram of each motif in the sequences, and in the controls.
    pub fn finish(mut self) -> [Vec<Histogram>; 2] {
        self.close_sequence();
        self.histograms
    }

    fn close_sequence(&mut self) {
        for motif in self.motifs_hit.drain(..) {
            let site = self.best_sites[motif].take().expect("the motif has a hit");
            let bin = site.twice_middle * BINS as u64 / (2 * self.bases);
            self.histograms[self.set][motif][bin as usize] += 1;
        }
        self.bases = 0;
    }
}

impl Sink for Tally {
    fn renderer(&self) -> Renderer {
        Renderer::of_scores()
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            if part.opens {
                self.close_sequence();
                self.set = part.place.input as usize;
            }
            for (hit, &pattern) in part.patterns.iter().enumerate() {
                let motif = Pattern::motif_index(pattern);
                let score = part.scores[hit];
                match self.best_sites[motif] {
                    None => self.motifs_hit.push(motif),
                    // Hits come in the order of their starts, and of equal ones the first is the best.
                    Some(best) if best.score >= score => continue,
                    Some(_) => {}
                }
                let start = self.bases + part.starts[hit];
                let twice_middle = 2 * start + u64::from(part.lengths[hit]);
                self.best_sites[motif] = Some(BestSite { score, twice_middle });
            }
            self.bases += part.bases;
        }
        Ok(())
    }
}
