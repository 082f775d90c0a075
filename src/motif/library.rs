//! A set of calibrated motifs, with every passing score ranked.

use rayon::prelude::*;

use super::ranking::Ranking;
use super::{
    Background, Calibration, MAX_COLUMNS, MAX_MOTIFS, MAX_SCORES, Matrix, Motif, ShortMotifs,
    Threshold, is_plausible_p_value, null,
};
use crate::error::{Error, Result};
use crate::simd::prefetch;

/// One motif on one strand, as engines see it. A window is a hit when the deficits of its bases sum
/// to `d <= budget`, and the hit's class is then `library.classes()[first_class + d]`.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// Twice the motif's index, plus one on the minus strand. Of two hits that are otherwise equal,
    /// the one with the smaller id wins.
    pub id: u16,
    /// For each column, how far the weights of A, C, G and T lie below its best.
    pub deficits: Vec<[u32; 4]>,
    pub budget: u32,
    pub first_class: u32,
}

impl Pattern {
    /// The index in the library of the motif that the pattern with this `id` belongs to.
    #[inline(always)]
    pub fn motif_index(id: u16) -> usize {
        usize::from(id / 2)
    }

    /// Whether the pattern with this `id` is its motif's reverse complement.
    #[inline(always)]
    pub fn is_reverse(id: u16) -> bool {
        id % 2 == 1
    }

    /// The id of the same motif's pattern on the other strand.
    #[inline(always)]
    pub fn opposite(id: u16) -> u16 {
        id ^ 1
    }

    pub fn reverse_complement(&self) -> Self {
        let complement = |&[a, c, g, t]: &[u32; 4]| [t, g, c, a];
        let deficits = self.deficits.iter().rev().map(complement).collect();
        Self { id: Self::opposite(self.id), deficits, ..*self }
    }
}

/// Motifs in the order of their names and accessions.
///
/// A *class* numbers the distinct values of (p-value as `f32`, -score, -length) in ascending order,
/// so that engines compare hits without floating point.
#[derive(Debug)]
pub struct Library {
    motifs: Vec<Motif>,
    patterns: Vec<Pattern>,
    classes: Vec<u32>,
    class_scores: Vec<i32>,
    /// Each motif's length and best score. They are looked up for every hit, so they are kept in
    /// small arrays that stay in cache.
    lengths: Vec<u8>,
    best_scores: Vec<i32>,
}

impl Library {
    /// Calibrates matrices that have distinct accessions.
    pub fn calibrate(counts: &[Matrix], calibration: Calibration) -> Result<Self> {
        let mut motifs = within_limit(counts, |counts| Motif::calibrate(counts, calibration))?;
        motifs.sort_by(|a, b| (&a.name, &a.accession).cmp(&(&b.name, &b.accession)));
        Ok(Self::new(motifs, calibration.threshold))
    }

    /// Its motifs, with the scores that pass another `alpha`. A consensus keeps its words.
    pub fn motifs_at(
        &self,
        alpha: f64,
        background: Background,
        short_motifs: ShortMotifs,
    ) -> Result<Vec<Motif>> {
        within_limit(&self.motifs, |motif| {
            let mut motif = motif.clone();
            if motif.len() > 0 && !motif.is_consensus() {
                motif.tail =
                    null::passing_tail(&motif.deficits(), motif.frequencies(background), alpha);
            }
            if motif.is_too_short() && short_motifs != ShortMotifs::Never {
                motif.tail = motif.p_values(background, 1);
            }
            Ok(motif)
        })
    }

    /// Checks that motifs from a file are such as [`calibrate`](Self::calibrate) makes.
    pub fn check(motifs: &[Motif]) -> Result<(), String> {
        // This is more than the largest count and the rarest base can give.
        const MAX_WEIGHT: u16 = 8000;
        let sound = |motif: &Motif| {
            motif.len() <= MAX_COLUMNS
                && (motif.len() > 0 || motif.tail.is_empty())
                && motif.weights.as_flattened().iter().all(|w| w.unsigned_abs() <= MAX_WEIGHT)
                && motif.tail.len() <= 2 * usize::from(MAX_WEIGHT) * motif.len()
                && motif.tail.iter().all(|&p| is_plausible_p_value(p))
                && motif.tail.is_sorted()
        };
        if let Some(motif) = motifs.iter().find(|motif| !sound(motif)) {
            return Err(format!("motif {} is out of range", motif.accession));
        }
        let scores: usize = motifs.iter().map(|motif| motif.tail.len()).sum();
        let in_order = motifs.is_sorted_by_key(|motif| (&motif.name, &motif.accession));
        if in_order && motifs.len() <= MAX_MOTIFS && scores <= MAX_SCORES {
            Ok(())
        } else {
            Err("its motifs are out of order, or past the limits".into())
        }
    }

    /// Ranks the scores of motifs that are in order and within the limits.
    pub fn new(motifs: Vec<Motif>, threshold: Threshold) -> Self {
        let mut patterns = Vec::new();
        let mut first_class = 0;
        for (index, motif) in motifs.iter().enumerate().filter(|(_, m)| m.can_match()) {
            let forward = Pattern {
                id: 2 * index as u16,
                deficits: motif.deficits(),
                budget: motif.tail.len() as u32 - 1,
                first_class,
            };
            let reverse = forward.reverse_complement();
            patterns.extend([forward, reverse].into_iter().take(motif.strand_count()));
            first_class += motif.tail.len() as u32;
        }
        let Ranking { classes, class_scores } = Ranking::new(&motifs, threshold);
        let lengths = motifs.iter().map(|motif| motif.len() as u8).collect();
        let best_scores = motifs.iter().map(Motif::best_score).collect();
        Self { motifs, patterns, classes, class_scores, lengths, best_scores }
    }

    pub fn motifs(&self) -> &[Motif] {
        &self.motifs
    }

    /// For each motif, the place of its name among the distinct names.
    pub fn name_indices(&self) -> Vec<u16> {
        let namesakes = self.motifs.chunk_by(|a, b| a.name == b.name).zip(0..);
        namesakes.flat_map(|(motifs, index)| std::iter::repeat_n(index, motifs.len())).collect()
    }

    /// The patterns that can match, in the order of their ids.
    pub fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    /// The pattern that a hit reports. A matrix for one strand that matched a region's minus strand
    /// reports a pattern that is not among [`patterns`](Self::patterns), so this makes that.
    #[cfg(feature = "zarr")]
    pub fn reported_pattern(&self, id: u16) -> std::borrow::Cow<'_, Pattern> {
        use std::borrow::Cow;
        let index = self.patterns.partition_point(|pattern| pattern.id < id);
        match self.patterns.get(index) {
            Some(pattern) if pattern.id == id => Cow::Borrowed(pattern),
            _ => Cow::Owned(self.patterns[index - 1].reverse_complement()),
        }
    }

    /// The class of every passing score: see [`Pattern`].
    pub fn classes(&self) -> &[u32] {
        &self.classes
    }

    /// Classes are numbered from 0 up to this.
    pub fn class_count(&self) -> usize {
        self.class_scores.len()
    }

    /// The [`score`](Self::score) of each class.
    pub fn class_scores(&self) -> &[i32] {
        &self.class_scores
    }

    /// The motif of the pattern with this id.
    pub fn motif(&self, pattern: u16) -> &Motif {
        &self.motifs[Pattern::motif_index(pattern)]
    }

    /// The number of columns of the pattern with this id.
    #[inline]
    pub fn length(&self, pattern: u16) -> usize {
        self.lengths[Pattern::motif_index(pattern)].into()
    }

    /// The score that all hits of a class have, in hundredths of a bit.
    pub fn score(&self, class: u32) -> i32 {
        self.class_scores[class as usize]
    }

    /// The p-value of a passing score of the pattern with this id.
    pub fn p_value(&self, pattern: u16, score: i32) -> f64 {
        self.motif(pattern).tail[self.deficit(pattern, score)]
    }

    #[inline]
    pub fn prefetch_p_value(&self, pattern: u16, score: i32) {
        prefetch(&self.motif(pattern).tail, self.deficit(pattern, score));
    }

    #[inline]
    fn deficit(&self, pattern: u16, score: i32) -> usize {
        (self.best_scores[Pattern::motif_index(pattern)] - score) as usize
    }

    /// The number of hits that a base drawn from the background starts, on average.
    pub fn hits_per_base(&self) -> f64 {
        let rate = |motif: &Motif| Some(motif.strand_count() as f64 * motif.tail.last()?);
        self.motifs.iter().filter_map(rate).sum()
    }
}

/// Makes motifs in groups, so that a library with too many scores is refused before it fills the memory.
fn within_limit<T: Sync>(
    sources: &[T],
    make: impl Fn(&T) -> Result<Motif> + Sync,
) -> Result<Vec<Motif>> {
    let mut motifs = Vec::with_capacity(sources.len());
    let mut scores = 0;
    for group in sources.chunks(256) {
        for motif in group.par_iter().map(&make).collect::<Vec<_>>() {
            let motif = motif?;
            scores += motif.tail.len();
            motifs.push(motif);
        }
        if scores > MAX_SCORES {
            return Err(Error::input(format!(
                "over {MAX_SCORES} distinct scores pass this threshold, which is the limit; \
                 use a stricter threshold or fewer motifs"
            )));
        }
    }
    Ok(motifs)
}

#[cfg(test)]
mod tests {
    use crate::testing::jaspar;

    #[test]
    fn the_built_in_library_has_its_published_size() {
        let library = jaspar();
        assert_eq!((library.motifs().len(), library.patterns().len()), (1019, 1758));
    }

    #[test]
    fn classes_order_scores_by_p_value_then_score_then_length() {
        let library = jaspar();
        let mut ranked = Vec::new();
        for pattern in library.patterns().iter().step_by(14) {
            for deficit in 0..=pattern.budget {
                let class = library.classes()[(pattern.first_class + deficit) as usize];
                let score = library.motif(pattern.id).best_score() - deficit as i32;
                assert_eq!(library.score(class), score);
                let p = library.p_value(pattern.id, score) as f32;
                ranked.push((class, (p, -score, -(pattern.deficits.len() as i32))));
            }
        }
        ranked.sort_by_key(|&(class, _)| class);
        for pair in ranked.windows(2) {
            assert_eq!(Some(pair[0].0.cmp(&pair[1].0)), pair[0].1.partial_cmp(&pair[1].1));
        }
    }
}
