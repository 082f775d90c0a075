//! Each motif's site on the two alleles of a variant.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use super::p_values::PValues;
use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::motif::{Library, MAX_COLUMNS, Pattern};
use crate::run::Pipeline;
use crate::scan::{Hit, Scanner};
use crate::table::SiteConservation;
use crate::token::{Model, Strand};
use crate::vcf::{Allele, Alleles};

/// The most hits that are taken from one scan. One start never has this many.
pub const MAX_HITS: usize = 1 << 19;

/// A motif's best window among those that touch a change.
#[derive(Clone, Copy)]
pub struct Site {
    /// On the chromosome as its allele leaves it.
    pub start: u64,
    pub pattern: u16,
    /// In hundredths of a bit.
    pub score: i32,
    pub p_value: f64,
}

impl Site {
    pub fn strand(&self) -> Strand {
        Strand::new(Pattern::is_reverse(self.pattern))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum EffectKind {
    Loss,
    Gain,
    Weakened,
    Strengthened,
    Kept,
}

impl EffectKind {
    pub const ALL: [Self; 5] =
        [Self::Loss, Self::Gain, Self::Weakened, Self::Strengthened, Self::Kept];

    /// Of a motif that hits on both sides, and whose score changes by `delta`.
    fn of_two_hits(delta: i32) -> Self {
        match delta {
            ..=-200 => Self::Weakened,
            200.. => Self::Strengthened,
            _ => Self::Kept,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Loss => "loss",
            Self::Gain => "gain",
            Self::Weakened => "weakened",
            Self::Strengthened => "strengthened",
            Self::Kept => "kept",
        }
    }
}

/// What one allele does to one motif.
pub struct Effect {
    /// Indices into the batch of alleles, and into the library.
    pub allele: usize,
    pub motif: usize,
    pub kind: EffectKind,
    /// On the reference, and on the allele. One that has no window of known bases has none.
    pub sites: [Option<Site>; 2],
    /// Of the reference's site, if an alignment was given.
    pub conservation: Option<Box<SiteConservation>>,
}

impl Effect {
    /// The allele's score less the reference's, in hundredths of a bit, if both have a site.
    pub fn delta(&self) -> Option<i32> {
        Some(self.sites[1]?.score - self.sites[0]?.score)
    }

    /// The larger p-value over the smaller. A missing site counts as a p-value of one.
    pub fn strength(&self) -> f64 {
        let [a, b] = self.sites.map(|site| site.map_or(1.0, |site| site.p_value));
        a.max(b) / a.min(b)
    }
}

/// What all the finders of a job share.
pub struct SiteTables<'a> {
    pub library: &'a Library,
    /// The motifs that can match, in the order of their accessions. An index here is a *rank*.
    ranked: Vec<RankedMotif<'a>>,
    /// By a motif's index in the library.
    ranks: Vec<u16>,
    /// The most bases by which a touching window reaches past a change.
    pub flank: usize,
}

struct RankedMotif<'a> {
    index: usize,
    /// The id of its plus strand.
    forward: u16,
    /// Its deficits, for the plus strand in the low half and the minus strand in the high. So one sum
    /// scores both.
    paired_deficits: Vec<[u64; 4]>,
    one_strand: bool,
    best_score: i32,
    p_values: PValues<'a>,
}

impl<'a> SiteTables<'a> {
    pub fn new(model: &'a Model) -> Self {
        let library = &*model.library;
        let index_of = |pattern: &Pattern| Pattern::motif_index(pattern.id);
        let mut ranked = Vec::new();
        for patterns in library.patterns().chunk_by(|a, b| index_of(a) == index_of(b)) {
            let index = index_of(&patterns[0]);
            let motif = &library.motifs()[index];
            let p_values = PValues::new(motif, model.choices.background);
            let (forward, reverse) = (&patterns[0], patterns[0].reverse_complement());
            let pair = |(plus, minus): (&[u32; 4], [u32; 4])| {
                std::array::from_fn(|base| u64::from(plus[base]) | u64::from(minus[base]) << 32)
            };
            ranked.push(RankedMotif {
                index,
                forward: forward.id,
                paired_deficits: forward.deficits.iter().zip(reverse.deficits).map(pair).collect(),
                one_strand: motif.one_strand,
                best_score: motif.best_score(),
                p_values,
            });
        }
        ranked.sort_by_key(|motif| &library.motifs()[motif.index].accession);
        let mut ranks = vec![0; library.motifs().len()];
        for (rank, motif) in ranked.iter().enumerate() {
            ranks[motif.index] = rank as u16;
        }
        let flank = library.patterns().iter().map(|pattern| pattern.deficits.len() - 1).max();
        Self { library, ranked, ranks, flank: flank.unwrap_or(0) }
    }
}

/// A hit that touches a change. Sorting these brings them into the order of the rows, and puts each
/// allele's site before its other hits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TouchingHit {
    allele: u32,
    rank: u16,
    /// 0 for the reference, and 1 for the allele.
    side: u16,
    /// Its start counts from the first base of its context.
    hit: Hit,
}

/// What one thread finds effects with.
pub struct SiteFinder<'a> {
    tables: &'a SiteTables<'a>,
    pipeline: &'a Pipeline,
    scanner: Box<dyn Scanner>,
    /// Leave out the sites that are kept.
    pub changed_only: bool,
    /// Keep only so many of each allele's effects, the strongest.
    pub top: Option<NonZeroUsize>,
    /// For each code of the batch, twice the index of its allele, plus its side.
    owners: Vec<u32>,
    hits: Vec<Hit>,
    touching: Vec<TouchingHit>,
}

impl<'a> SiteFinder<'a> {
    pub fn new(tables: &'a SiteTables<'a>, pipeline: &'a Pipeline) -> Result<Self> {
        Ok(Self {
            tables,
            pipeline,
            scanner: pipeline.engine.scanner()?,
            changed_only: false,
            top: None,
            owners: Vec::new(),
            hits: Vec::new(),
            touching: Vec::new(),
        })
    }

    /// Replaces `effects` by those of a batch, by allele and then by accession.
    pub fn find(&mut self, alleles: &Alleles, effects: &mut Vec<Effect>) -> Result<()> {
        effects.clear();
        self.scan(alleles)?;
        for hits in self.touching.chunk_by(|a, b| (a.allele, a.rank) == (b.allele, b.rank)) {
            let effect = self.effect(alleles, hits);
            if effect.kind != EffectKind::Kept || !self.changed_only {
                effects.push(effect);
            }
        }
        // Nearly every p-value misses the cache. In a loop of their own, these waits overlap.
        for effect in effects.iter_mut() {
            let motif = &self.tables.ranked[usize::from(self.tables.ranks[effect.motif])];
            for site in effect.sites.iter_mut().flatten() {
                site.p_value = motif.p_values.get(motif.best_score.abs_diff(site.score));
            }
        }
        if let Some(top) = self.top {
            keep_strongest(effects, top.get());
        }
        Ok(())
    }

    /// Leaves in `touching` the best hit of each motif on each side of each allele.
    fn scan(&mut self, alleles: &Alleles) -> Result<()> {
        self.owners.clear();
        let contexts = alleles.all.iter().flat_map(|allele| &allele.contexts);
        for (owner, context) in contexts.enumerate() {
            // The unknown base after a context is its own too.
            self.owners.resize(context.codes.end + 1, owner as u32);
        }
        self.touching.clear();
        let mut starts = self.pipeline.batch_starts();
        let mut done = 0;
        while done < alleles.codes.len() {
            let rest = &alleles.codes[done..];
            starts = starts.min(rest.len());
            let codes = &rest[..rest.len().min(starts + MAX_COLUMNS - 1)];
            if self.scanner.all_hits(codes, starts, MAX_HITS, &mut self.hits)? {
                self.add_touching(alleles, done);
                done += starts;
            } else {
                starts = starts.div_ceil(4);
            }
            if self.touching.len() > MAX_HITS {
                self.keep_best();
            }
        }
        self.keep_best();
        Ok(())
    }

    /// Takes the hits of a scan that began at the code `first`.
    fn add_touching(&mut self, alleles: &Alleles, first: usize) {
        let SiteTables { library, ranks, .. } = self.tables;
        for hit in &self.hits {
            let start = first + hit.start();
            let owner = self.owners[start];
            let context = &alleles.all[owner as usize / 2].contexts[owner as usize % 2];
            let end = start + library.length(hit.pattern());
            if (start < context.changed.end) & (end > context.changed.start) {
                self.touching.push(TouchingHit {
                    allele: owner / 2,
                    rank: ranks[Pattern::motif_index(hit.pattern())],
                    side: (owner % 2) as u16,
                    hit: Hit::new(hit.class(), start - context.codes.start, hit.pattern()),
                });
            }
        }
    }

    fn keep_best(&mut self) {
        self.touching.sort_unstable();
        self.touching.dedup_by_key(|touching| (touching.allele, touching.rank, touching.side));
    }

    /// `hits` are one motif's, on one or both sides of one allele. The sites have no p-values yet.
    fn effect(&self, alleles: &Alleles, hits: &[TouchingHit]) -> Effect {
        let library = self.tables.library;
        let index = hits[0].allele as usize;
        let allele = &alleles.all[index];
        let motif = &self.tables.ranked[usize::from(hits[0].rank)];
        let hit_on = |side| hits.iter().find(|touching| usize::from(touching.side) == side);
        let sites = [0, 1].map(|side| {
            let Some(TouchingHit { hit, .. }) = hit_on(side) else {
                return best_window(motif, &alleles.codes, allele, side);
            };
            let score = library.score(hit.class());
            let start = allele.origin + hit.start() as u64;
            Some(Site { start, pattern: hit.pattern(), score, p_value: f64::NAN })
        });
        let score = |touching: &TouchingHit| library.score(touching.hit.class());
        let kind = match hits {
            [reference, alternate] => EffectKind::of_two_hits(score(alternate) - score(reference)),
            [TouchingHit { side: 0, .. }] => EffectKind::Loss,
            _ => EffectKind::Gain,
        };
        Effect { allele: index, motif: motif.index, kind, sites, conservation: None }
    }
}

/// Scores every window that touches the change on one side of an allele. The site has no p-value yet.
fn best_window(motif: &RankedMotif, codes: &[u8], allele: &Allele, side: usize) -> Option<Site> {
    let context = &allele.contexts[side];
    let length = motif.paired_deficits.len();
    let first = (context.changed.start + 1).saturating_sub(length).max(context.codes.start);
    let last = (context.changed.end + length - 1).min(context.codes.end);
    let mut offset = first - context.codes.start;
    // A deficit, a start and a strand, from the top down. The smallest is the best, and takes no branch to find.
    let mut best = u64::MAX;
    for run in codes[first..last].split(|&code| code == UNKNOWN) {
        for (window, start) in run.windows(length).zip(offset as u64..) {
            let cells = motif.paired_deficits.iter().zip(window);
            // A known code is below four. The mask only spares the bounds check.
            let paired: u64 = cells.map(|(column, &code)| column[usize::from(code & 3)]).sum();
            best = best.min(paired << 32 | start << 1);
            if !motif.one_strand {
                best = best.min(paired >> 32 << 32 | start << 1 | 1);
            }
        }
        offset += run.len() + 1;
    }
    let deficit = (best >> 32) as u32;
    (best < u64::MAX).then(|| Site {
        start: allele.origin + u64::from(best as u32 >> 1),
        pattern: if best & 1 == 1 { Pattern::opposite(motif.forward) } else { motif.forward },
        score: motif.best_score - deficit as i32,
        p_value: f64::NAN,
    })
}

/// Keeps each allele's `top` strongest effects, in their order. A tie goes to the earlier.
fn keep_strongest(effects: &mut Vec<Effect>, top: usize) {
    let mut is_kept = Vec::new();
    for of_allele in effects.chunk_by(|a, b| a.allele == b.allele) {
        let mut order = Vec::from_iter(0..of_allele.len());
        // Positive floats are in the order of their bits. Rounding makes ratios tie that are equal on paper.
        order.sort_by_key(|&index| Reverse((of_allele[index].strength().log2() as f32).to_bits()));
        let first = is_kept.len();
        is_kept.resize(first + of_allele.len(), false);
        order.into_iter().take(top).for_each(|index| is_kept[first + index] = true);
    }
    let mut is_kept = is_kept.into_iter();
    effects.retain(|_| is_kept.next() == Some(true));
}
