//! Clusters of motifs that match much the same words.
//!
//! Two motifs' *similarity* is the correlation of their probabilities, at their best offset and strand.
//! A column that the other motif lacks counts as uniform there, so a half site is unlike its dimer.
//!
//! Motifs are taken in turn, those with the most and closest neighbours first. One that is like no
//! *centre* so far becomes a centre, and in the end each motif belongs to the centre that it is most
//! like. So no chain of neighbours can join two unlike motifs, and no table of all pairs is kept.

use std::collections::HashSet;

use rayon::prelude::*;

use super::{Background, Calibration, Collection, Matrix, Motif, Threshold};
use crate::error::Result;
use crate::simd::vectorised;

/// The least similarity of a motif to its centre. Here TGASTCA and TGACGTCA are apart, and each is whole.
const ALIKE: f32 = 0.75;
/// So many motifs are compared with another at once.
const LANES: usize = 16;

/// The name of each motif's cluster. It is that of the centre, or else the centre's accession if an
/// earlier cluster has that name.
pub fn cluster_names(motifs: &[Motif], background: Background) -> Vec<String> {
    // This order breaks every tie. It also gives a block's motifs about the same length.
    let mut order = Vec::from_iter(0..motifs.len());
    order.sort_by_key(|&index| (motifs[index].len(), &motifs[index].accession));
    let shapes = Vec::from_iter(order.iter().map(|&index| Shape::of(&motifs[index], background)));
    let blocks = Vec::from_iter(shapes.chunks(LANES).map(Block::of));
    let similarities = |shape| blocks.iter().flat_map(move |block| block.similarities(shape));

    // The two members of a pair are equally close. Rounding leaves that tie to the order, and not to noise.
    let closeness = |shape| {
        let sum: f32 = similarities(shape).map(|to| (to - ALIKE).max(0.0)).sum();
        (100.0 * sum).round()
    };
    let closeness: Vec<f32> = shapes.par_iter().map(closeness).collect();
    let mut candidates = Vec::from_iter(0..shapes.len());
    candidates.sort_by(|&a, &b| closeness[b].total_cmp(&closeness[a]));

    let mut names = vec![""; motifs.len()];
    let mut taken = HashSet::new();
    let mut to_centre = vec![0.0; shapes.len()];
    for centre in candidates {
        if to_centre[centre] >= ALIKE {
            continue;
        }
        let Motif { name, accession, .. } = &motifs[order[centre]];
        let name = if taken.insert(name) { name } else { accession };
        for (member, similarity) in (0..shapes.len()).zip(similarities(&shapes[centre])) {
            let similarity = if member == centre { f32::INFINITY } else { similarity };
            if similarity > to_centre[member] {
                to_centre[member] = similarity;
                names[order[member]] = name;
            }
        }
    }
    names.into_iter().map(String::from).collect()
}

impl Collection {
    /// Makes each matrix's cluster its group.
    pub fn group_similar(&mut self) -> Result<()> {
        // Only the weights are needed, and this threshold costs the least.
        let threshold = Threshold::RelativeScore(1.0);
        let mut calibration = Calibration { threshold, ..self.calibration };
        let sound = Vec::from_iter(self.entries.iter_mut().filter(|entry| entry.flaw.is_none()));
        if sound.iter().any(|entry| calibration.is_one_strand(&entry.counts)) {
            calibration.background = calibration.background.on_one_strand()?;
        }
        let mut motifs = Vec::new();
        for entry in &sound {
            let counts = Matrix { name: entry.own_name().into(), ..entry.counts.clone() };
            motifs.push(Motif::calibrate(&counts, calibration)?);
        }
        for (entry, name) in sound.into_iter().zip(cluster_names(&motifs, calibration.background)) {
            entry.group = Some(name);
        }
        Ok(())
    }
}

/// A column's four probabilities sum to one, so three contrasts hold all its distance from uniform:
/// AC less GT, AG less CT, and AT less CG.
type Contrasts = [f32; 3];

/// A motif's columns on each strand that it is scanned on, scaled so that their squares sum to one.
struct Shape {
    strands: Vec<Vec<Contrasts>>,
}

impl Shape {
    fn of(motif: &Motif, background: Background) -> Self {
        let contrasts = |[a, c, g, t]: [f64; 4]| {
            [a + c - g - t, a - c + g - t, a - c - g + t].map(|x| x as f32)
        };
        let mut forward = Vec::from_iter(motif.probabilities(background).map(contrasts));
        let size = forward.as_flattened().iter().map(|x| x * x).sum::<f32>().sqrt();
        forward.as_flattened_mut().iter_mut().for_each(|x| *x /= size.max(f32::EPSILON));
        let reverse = forward.iter().rev().map(|&[x, y, z]| [-x, -y, z]).collect();
        Self { strands: [forward, reverse].into_iter().take(motif.strand_count()).collect() }
    }
}

/// The forward columns of several motifs, side by side, and padded with uniform ones.
struct Block(Vec<[[f32; LANES]; 3]>);

impl Block {
    fn of(shapes: &[Shape]) -> Self {
        let length = shapes.iter().map(|shape| shape.strands[0].len()).max().unwrap_or(0);
        let mut columns = vec![[[0.0; LANES]; 3]; length];
        for (lane, shape) in shapes.iter().enumerate() {
            for (column, contrasts) in columns.iter_mut().zip(&shape.strands[0]) {
                (0..3).for_each(|contrast| column[contrast][lane] = contrasts[contrast]);
            }
        }
        Self(columns)
    }

    /// Each lane is summed in one order, so every processor gives the same bits.
    fn similarities(&self, shape: &Shape) -> [f32; LANES] {
        vectorised!(|| {
            let mut best = [0.0; LANES];
            for other in &shape.strands {
                for offset in 1..self.0.len() + other.len() {
                    let ours = &self.0[offset.saturating_sub(other.len())..];
                    let theirs = &other[other.len().saturating_sub(offset)..];
                    let mut sums = [0.0; LANES];
                    for ([xs, ys, zs], [x, y, z]) in ours.iter().zip(theirs) {
                        for lane in 0..LANES {
                            sums[lane] += x * xs[lane] + y * ys[lane] + z * zs[lane];
                        }
                    }
                    best = std::array::from_fn(|lane| f32::max(best[lane], sums[lane]));
                }
            }
            best
        })
    }
}
