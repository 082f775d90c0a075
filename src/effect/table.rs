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
pub const CONSERVATION_COLUMNS: [&str; 2] = ["conservation", "conserved_in"];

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
    /// The share and the names of the species, if the table has those columns.
    conserved: Option<(Vec<f64>, Labels)>,
}

impl EffectColumns {
    /// Up to nine numbers of eight bytes, and ten codes of four.
    const ROW_BYTES: usize = 112;

    pub fn new(has_conservation: bool) -> Self {
        Self { conserved: has_conservation.then(Default::default), ..Self::default() }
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
            let Some((shares, species)) = &mut self.conserved else { continue };
            shares.push(effect.conservation.as_ref().map_or(f64::NAN, |site| site.share));
            match &effect.conservation {
                Some(site) => species.push(&site.species),
                None => species.push_missing(),
            }
        }
        Ok(())
    }

    /// The rows so far, which are then no longer here.
    pub fn take_table(&mut self) -> Table {
        let full = std::mem::replace(self, Self::new(self.conserved.is_some()));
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
        if let Some((shares, species)) = full.conserved {
            values.extend([Values::Floats(shares), Values::Labels(species)]);
        }
        let names = VARIANT_COLUMNS.into_iter().chain(EFFECT_COLUMNS).chain(CONSERVATION_COLUMNS);
        let column = |(index, (name, values))| Column {
            name,
            values,
            optional: name == "id" || index >= before_sites,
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
