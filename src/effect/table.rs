//! Effects by columns, for data frames and Parquet.

use super::Site;
use super::workers::Portion;
use crate::error::Result;
use crate::memory;
use crate::motif::Library;
use crate::table::{Column, Labels, NumberedLabels, Table, Values};

pub const VARIANT_COLUMNS: [&str; 5] = ["sequence", "pos", "id", "ref", "alt"];
pub const EFFECT_COLUMNS: [&str; 12] = [
    "accession",
    "name",
    "effect",
    "ref_start",
    "ref_strand",
    "ref_score",
    "ref_p_value",
    "alt_start",
    "alt_strand",
    "alt_score",
    "alt_p_value",
    "delta",
];

/// The last two columns, if a job adds any.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum AddedColumns {
    #[default]
    None,
    Conservation,
    Carrier,
}

impl AddedColumns {
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::None => &[],
            Self::Conservation => &["conservation", "conserved_in"],
            Self::Carrier => &["sample", "haplotype"],
        }
    }
}

#[derive(Default)]
struct SiteColumns {
    starts: Vec<i64>,
    strands: NumberedLabels,
    scores: Vec<f64>,
    p_values: Vec<f64>,
}

impl SiteColumns {
    fn push(&mut self, site: Option<Site>) {
        self.starts.push(site.map_or(Column::NO_INTEGER, |site| site.start as i64));
        match site.map(|site| site.strand()) {
            Some(strand) => self.strands.push(strand as usize, strand.sign()),
            None => self.strands.labels.push_missing(),
        }
        self.scores.push(bits(site.map(|site| site.score)));
        self.p_values.push(site.map_or(f64::NAN, |site| site.p_value));
    }

    fn into_values(self) -> [Values; 4] {
        [
            Values::Integers(self.starts),
            Values::Labels(self.strands.labels),
            Values::Floats(self.scores),
            Values::Floats(self.p_values),
        ]
    }
}

fn bits(hundredths: Option<i32>) -> f64 {
    hundredths.map_or(f64::NAN, |hundredths| f64::from(hundredths) / 100.0)
}

/// A table of effects that is being filled.
#[derive(Default)]
pub struct EffectColumns {
    sequences: Labels,
    positions: Vec<i64>,
    ids: Labels,
    references: Labels,
    alternates: Labels,
    /// This and the names are numbered by motif.
    accessions: NumberedLabels,
    names: NumberedLabels,
    kinds: NumberedLabels,
    sites: [SiteColumns; 2],
    deltas: Vec<f64>,
    /// Which pair of the columns below is filled.
    added: AddedColumns,
    shares: Vec<f64>,
    species: Labels,
    samples: Labels,
    haplotypes: Vec<i64>,
}

impl EffectColumns {
    /// Up to nine numbers of eight bytes, and ten codes of four.
    const ROW_BYTES: usize = 112;

    pub fn new(added: AddedColumns) -> Self {
        Self { added, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    pub fn add(&mut self, library: &Library, portion: &Portion) -> Result<()> {
        let Portion { alleles, effects, .. } = *portion;
        memory::check_growth(self.len() * Self::ROW_BYTES, effects.len() * Self::ROW_BYTES)?;
        for of_allele in effects.chunk_by(|a, b| a.allele == b.allele) {
            let rows = of_allele.len();
            let allele = &alleles.all[of_allele[0].allele];
            let [sequence, id, reference, alternate] = alleles.columns(allele);
            self.sequences.push_repeated(sequence, rows);
            self.positions.resize(self.len() + rows, allele.position as i64);
            match id {
                "." => (0..rows).for_each(|_| self.ids.push_missing()),
                id => self.ids.push_repeated(id, rows),
            }
            self.references.push_repeated(reference, rows);
            self.alternates.push_repeated(alternate, rows);
            if let Some((sample, haplotype)) = alleles.carrier(allele) {
                self.samples.push_repeated(sample, rows);
                self.haplotypes.resize(self.len(), haplotype as i64);
            }
        }
        for effect in effects {
            let motif = &library.motifs()[effect.motif];
            self.accessions.push(effect.motif, &motif.accession);
            self.names.push(effect.motif, &motif.name);
            self.kinds.push(effect.kind as usize, effect.kind.word());
            for (columns, site) in self.sites.iter_mut().zip(effect.sites) {
                columns.push(site);
            }
            self.deltas.push(bits(effect.delta()));
            if self.added == AddedColumns::Conservation {
                self.shares.push(effect.conservation.as_ref().map_or(f64::NAN, |site| site.share));
                match &effect.conservation {
                    Some(site) => self.species.push(&site.species),
                    None => self.species.push_missing(),
                }
            }
        }
        Ok(())
    }

    /// The rows so far, which are then no longer here.
    pub fn take_table(&mut self) -> Table {
        let full = std::mem::replace(self, Self::new(self.added));
        let mut values = vec![
            Values::Labels(full.sequences),
            Values::Integers(full.positions),
            Values::Labels(full.ids),
            Values::Labels(full.references),
            Values::Labels(full.alternates),
            Values::Labels(full.accessions.labels),
            Values::Labels(full.names.labels),
            Values::Labels(full.kinds.labels),
        ];
        let before_sites = values.len();
        values.extend(full.sites.into_iter().flat_map(SiteColumns::into_values));
        values.push(Values::Floats(full.deltas));
        let before_added = values.len();
        let has_carriers = full.added == AddedColumns::Carrier;
        match full.added {
            AddedColumns::None => {}
            AddedColumns::Conservation => {
                values.extend([Values::Floats(full.shares), Values::Labels(full.species)])
            }
            AddedColumns::Carrier => {
                values.extend([Values::Labels(full.samples), Values::Integers(full.haplotypes)])
            }
        }
        let may_be_missing = before_sites..if has_carriers { before_added } else { values.len() };
        let names =
            [&VARIANT_COLUMNS[..], &EFFECT_COLUMNS, full.added.names()].concat().into_iter();
        let column = |(index, (name, values))| Column {
            name,
            values,
            optional: name == "id" || may_be_missing.contains(&index),
        };
        Table::new(names.zip(values).enumerate().map(column).collect())
    }
}

/// Puts the largest changes first, whichever their sign, and last the rows that have no delta.
pub fn sort_by_change(table: &mut Table) {
    let deltas = table.floats("delta").expect("a table of effects has this column");
    let mut order = Vec::from_iter(0..deltas.len());
    order.sort_by_key(|&row| rank_of_change(Some(deltas[row]).filter(|delta| !delta.is_nan())));
    table.reorder(&order);
}

/// The smallest for the largest change.
pub fn rank_of_change(delta: Option<f64>) -> u64 {
    // Positive floats are in the order of their bits.
    delta.map_or(u64::MAX, |delta| f64::MAX.to_bits() - delta.abs().to_bits())
}
