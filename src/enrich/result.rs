//! The matrices in the order of their enrichment, as a table and as a file.

use std::path::PathBuf;
use std::sync::Arc;

use super::sets::Composition;
use super::statistics::{Share, fisher_log10_p, log10_q_values};
use super::tally::{CENTRAL_FIFTH, Histogram, Tally};
use crate::error::Result;
use crate::motif::Motif;
use crate::output::{Format, Output, write_table};
use crate::run::Outcome;
use crate::table::{Column, Labels, Table, Values};
use crate::token::Model;

/// What [`Tokenizer::enrich`](crate::Tokenizer::enrich) found, for each matrix that can match.
#[derive(Clone)]
pub struct Enrichment {
    pub(super) model: Arc<Model>,
    /// The best comes first.
    pub(super) rows: Vec<EnrichmentRow>,
    /// The name of each motif's cluster.
    pub(super) clusters: Vec<String>,
    /// That of the sequences, and that of the controls.
    pub(super) compositions: [Composition; 2],
    /// The bases and the hits of both sets, and the warnings.
    pub(crate) outcome: Outcome,
    /// The files that no output may replace.
    pub(super) inputs: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct EnrichmentRow {
    /// Its index in the library.
    motif: usize,
    /// The threshold that it was most enriched at.
    pub alpha: f64,
    pub sequences: Sites,
    pub controls: Sites,
    log10_p: f64,
    pub log10_q: f64,
}

/// The best sites of one matrix in one set.
#[derive(Clone)]
pub struct Sites {
    pub share: Share,
    pub histogram: Histogram,
}

impl Sites {
    fn new(histogram: Histogram, set: Composition) -> Self {
        let with = histogram.iter().sum::<u32>().into();
        Self { share: Share { with, without: set.sequences - with }, histogram }
    }

    /// The share of them whose middle is in the central fifth of their sequence.
    pub fn central(&self) -> f64 {
        f64::from(self.histogram[CENTRAL_FIFTH].iter().sum::<u32>()) / self.share.with as f64
    }
}

/// A row for each motif that has `alphas`, at the one with the smallest p-value.
pub fn ranked(
    tally: &Tally,
    alphas: &[Vec<f64>],
    compositions: [Composition; 2],
) -> Vec<EnrichmentRow> {
    let by_p_value = |a: &EnrichmentRow, b: &EnrichmentRow| a.log10_p.total_cmp(&b.log10_p);
    let best_row = |(motif, alphas): (usize, &Vec<f64>)| {
        let row = |(threshold, &alpha): (usize, &f64)| {
            let sites = |set| Sites::new(tally.histogram(set, motif, threshold), compositions[set]);
            let [sequences, controls] = [0, 1].map(sites);
            // This is Bonferroni's correction. It also turns a negative zero into the plain one.
            let correction = libm::log10(alphas.len() as f64);
            let log10_p = fisher_log10_p(sequences.share, controls.share) + correction;
            EnrichmentRow { motif, alpha, sequences, controls, log10_p, log10_q: 0.0 }
        };
        alphas.iter().enumerate().map(row).min_by(by_p_value)
    };
    let mut rows = Vec::from_iter(alphas.iter().enumerate().filter_map(best_row));
    rows.sort_by(by_p_value);
    rows.iter_mut().for_each(|row| row.log10_p = row.log10_p.min(0.0));
    let q_values = log10_q_values(&Vec::from_iter(rows.iter().map(|row| row.log10_p)));
    for (row, log10_q) in rows.iter_mut().zip(q_values) {
        row.log10_q = log10_q;
    }
    rows
}

impl Enrichment {
    /// The command's table, best first, with the job's warnings.
    pub fn table(&self) -> Table {
        let texts = |name, text_of: for<'a> fn(&'a Self, &EnrichmentRow) -> &'a str| {
            let mut labels = Labels::default();
            self.rows.iter().for_each(|row| labels.push(text_of(self, row)));
            Column::required(name, Values::Labels(labels))
        };
        let counts = |name, count_of: fn(&EnrichmentRow) -> u64| {
            let counts = self.rows.iter().map(|row| count_of(row) as i64).collect();
            Column::required(name, Values::Integers(counts))
        };
        let floats = |value_of: fn(&EnrichmentRow) -> f64| {
            Values::Floats(self.rows.iter().map(value_of).collect())
        };
        let ratio =
            |row: &EnrichmentRow| row.sequences.share.fraction() / row.controls.share.fraction();
        let columns = vec![
            texts("accession", |found, row| &found.motif(row).accession),
            texts("name", |found, row| &found.motif(row).name),
            counts("sequences", |row| row.sequences.share.total()),
            counts("with_hit", |row| row.sequences.share.with),
            counts("controls", |row| row.controls.share.total()),
            counts("controls_with_hit", |row| row.controls.share.with),
            Column::optional("enrichment", floats(ratio)),
            Column::required("log10_p", floats(|row| row.log10_p)),
            Column::required("log10_q", floats(|row| row.log10_q)),
            Column::optional("central", floats(|row| row.sequences.central())),
            Column::required("alpha", floats(|row| row.alpha)),
            texts("cluster", Self::cluster),
        ];
        Table { columns, warnings: self.outcome.warnings.clone() }
    }

    /// The share of the sequences' known bases that are G or C.
    pub fn gc(&self) -> f64 {
        self.compositions[0].gc_share()
    }

    /// The same share in the controls.
    pub fn control_gc(&self) -> f64 {
        self.compositions[1].gc_share()
    }

    /// Writes the table as tab-separated text, or as Parquet. `output` may be a path.
    pub fn write(&self, output: impl Into<Output>) -> Result<()> {
        let output = output.into();
        match output.choose(Format::OF_ENRICHMENT, &self.inputs)? {
            Format::Tsv => output.write_whole(self.table().to_text().as_bytes()),
            format => write_table(&output, format, |_| Ok((self.table(), ()))),
        }
    }

    pub(super) fn cluster(&self, row: &EnrichmentRow) -> &str {
        &self.clusters[row.motif]
    }

    pub(super) fn motif(&self, row: &EnrichmentRow) -> &Motif {
        &self.model.library.motifs()[row.motif]
    }
}
