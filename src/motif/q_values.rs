//! Benjamini and Hochberg's q-values, for each matrix.
//!
//! A q-value depends on all the hits of its matrix, but only through how many have each score. So a
//! first pass over the input takes the [`HitCounts`], which hold no hit.
//!
//! The default background suits a genome as a whole. In GC-rich DNA, it would make chance hits of GC-rich
//! matrices look significant. So it gives way here to the input's own shares of the bases.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use super::{Background, Library, MAX_COLUMNS, Pattern};
use crate::dna::UNKNOWN;
use crate::threads::lock;

/// Numbers every passing score of a library, motif after motif and best first.
struct ScoreIndex {
    /// For each motif, the number of its best score, and that score.
    bests: Vec<(usize, i32)>,
}

impl ScoreIndex {
    fn new(library: &Library) -> Self {
        let mut bests = Vec::new();
        let mut first = 0;
        for motif in library.motifs() {
            bests.push((first, motif.best_score()));
            first += motif.tail.len();
        }
        Self { bests }
    }

    #[inline]
    fn of(&self, pattern: u16, score: i32) -> usize {
        let (first, best) = self.bests[Pattern::motif_index(pattern)];
        first + (best - score) as usize
    }
}

/// The counts that q-values need. Workers share one.
pub struct HitCounts {
    library: Arc<Library>,
    index: ScoreIndex,
    /// The hits of each passing score.
    hits: Mutex<Vec<u64>>,
    /// For each length, the windows that hold only known bases.
    windows: Mutex<[u64; MAX_COLUMNS + 1]>,
    /// The numbers of A, C, G and T.
    bases: Mutex<[u64; 4]>,
}

impl HitCounts {
    pub fn new(library: Arc<Library>) -> Self {
        let hits = Mutex::new(vec![0; library.classes().len()]);
        let windows = Mutex::new([0; MAX_COLUMNS + 1]);
        Self { index: ScoreIndex::new(&library), hits, windows, bases: Mutex::default(), library }
    }

    /// Counts hits, which are given by their class and pattern.
    pub fn add_hits(&self, hits: impl Iterator<Item = (u32, u16)>) {
        let index_of = |(class, pattern)| self.index.of(pattern, self.library.score(class));
        let indices = Vec::from_iter(hits.map(index_of));
        let mut counts = lock(&self.hits);
        indices.into_iter().for_each(|index| counts[index] += 1);
    }

    /// Counts the first `starts` of `codes`, and the windows that begin there.
    pub fn add_windows(&self, codes: &[u8], starts: usize) {
        let bases = [0, 1, 2, 3].map(|code| memchr::memchr_iter(code, &codes[..starts]).count());
        lock(&self.bases).iter_mut().zip(bases).for_each(|(total, found)| *total += found as u64);
        let codes = &codes[..codes.len().min(starts + MAX_COLUMNS - 1)];
        let mut found = [0; MAX_COLUMNS + 1];
        let mut run_start = 0;
        for run_end in memchr::memchr_iter(UNKNOWN, codes).chain([codes.len()]) {
            let longest = MAX_COLUMNS.min(run_end - run_start);
            for (length, count) in (1..=longest).zip(&mut found[1..]) {
                let past_last_start = starts.min(run_end - length + 1);
                *count += past_last_start.saturating_sub(run_start) as u64;
            }
            run_start = run_end + 1;
        }
        lock(&self.windows).iter_mut().zip(found).for_each(|(total, found)| *total += found);
    }

    /// `background` is the library's.
    pub fn into_q_values(self, background: Background) -> QValues {
        let observed = Background::observed(*lock(&self.bases));
        let hits = lock(&self.hits);
        let windows = lock(&self.windows);
        let mut values = vec![1.0; hits.len()];
        for (motif, &(first, _)) in self.library.motifs().iter().zip(&self.index.bests) {
            let tests = windows[motif.len()] as f64 * motif.strand_count() as f64;
            let scores = first..first + motif.tail.len();
            // From the worst score to the best, `rank` is the number of hits that are at least as good.
            let mut rank: u64 = hits[scores.clone()].iter().sum();
            let p_values: Cow<[f64]> = if background.is_assumed && rank > 0 {
                motif.p_values(observed, motif.tail.len()).into()
            } else {
                (&motif.tail).into()
            };
            let mut least = 1.0;
            for (index, p_value) in scores.zip(&*p_values).rev() {
                if hits[index] > 0 {
                    least = f64::min(least, p_value * tests / rank as f64);
                    rank -= hits[index];
                }
                values[index] = least;
            }
        }
        QValues { index: self.index, values }
    }
}

/// The q-value of every hit in one input.
pub struct QValues {
    index: ScoreIndex,
    values: Vec<f64>,
}

impl QValues {
    #[inline]
    pub fn of(&self, pattern: u16, score: i32) -> f64 {
        self.values[self.index.of(pattern, score)]
    }
}
