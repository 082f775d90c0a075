//! The token table, which lists hits too.

use std::ops::Range;
use std::sync::Arc;

use super::{Column, Labels, NumberedLabels, Table, Values};
use crate::error::Result;
use crate::genome::{Shifts, ShiftsByName};
use crate::memory;
use crate::motif::{Pattern, QValues};
use crate::run::{Rendered, Renderer, Sink};
use crate::token::{Layout, Strand, Token, Tokens, TokensOf, Vocabulary};

/// The columns that a token table may have beside its own, in their order.
#[derive(Clone, Default)]
pub struct Extras {
    pub q_values: Option<Arc<QValues>>,
    pub conservation: Option<Arc<dyn Conservation>>,
    pub region_names: bool,
    /// For haplotypes. They give `ref_start` and `ref_end`.
    pub shifts: Option<Arc<dyn ShiftsByName>>,
}

impl Extras {
    /// The shifts of a sequence, if it is a haplotype.
    pub fn shifts_of(&self, name: &str) -> Result<Option<Shifts<'_>>> {
        self.shifts.as_ref().map(|all| all.shifts(name)).transpose()
    }

    /// What the header of a table of text has after all its other columns.
    pub fn last_columns(&self) -> impl Iterator<Item = &'static str> {
        let on_reference = ReferenceColumns::NAMES.into_iter().filter(|_| self.shifts.is_some());
        self.region_names.then_some("region").into_iter().chain(on_reference)
    }
}

/// The spans of a haplotype's rows on the reference.
#[derive(Default)]
pub struct ReferenceColumns {
    starts: Vec<i64>,
    ends: Vec<i64>,
}

impl ReferenceColumns {
    pub const NAMES: [&str; 2] = ["ref_start", "ref_end"];

    pub fn push(&mut self, span: Range<u64>) {
        self.starts.push(span.start as i64);
        self.ends.push(span.end as i64);
    }

    pub fn into_named(self) -> impl Iterator<Item = (&'static str, Vec<i64>)> {
        Self::NAMES.into_iter().zip([self.starts, self.ends])
    }

    pub fn into_columns(self) -> impl Iterator<Item = Column> {
        self.into_named().map(|(name, values)| Column::required(name, Values::Integers(values)))
    }
}

/// Says which species have the site of each motif token. An alignment store does that.
pub trait Conservation: Send + Sync {
    /// One for each motif token of the part, or none if nothing is known of its record.
    fn sites(&self, part: TokensOf, vocabulary: &Vocabulary) -> Result<Vec<SiteConservation>>;

    /// At the end of a job: gives any warning. Unless it is a shard, it fails if no record was known.
    fn conclude(&self, is_shard: bool) -> Result<Option<String>>;
}

#[derive(Clone)]
pub struct SiteConservation {
    /// The share of the species that have the site.
    pub share: f64,
    /// Their names, parted by commas.
    pub species: String,
}

/// A token table that is being filled.
#[derive(Default)]
pub struct TokenColumns {
    sequences: Labels,
    starts: Vec<i64>,
    ends: Vec<i64>,
    ids: Vec<i64>,
    tokens: NumberedLabels,
    /// This and the accessions are numbered by pattern.
    strands: NumberedLabels,
    accessions: NumberedLabels,
    scores: Vec<f64>,
    p_values: Vec<f64>,
    q_values: Option<Vec<f64>>,
    region_names: Option<Labels>,
    /// The share and the names of the species, if the table has those columns.
    conserved: Option<(Vec<f64>, Labels)>,
    on_reference: Option<ReferenceColumns>,
}

impl TokenColumns {
    /// Five numbers of eight bytes, and four codes of four.
    const ROW_BYTES: usize = 56;

    fn new(extras: &Extras) -> Self {
        Self {
            q_values: extras.q_values.is_some().then(Vec::new),
            conserved: extras.conservation.is_some().then(Default::default),
            region_names: extras.region_names.then(Labels::default),
            on_reference: extras.shifts.is_some().then(Default::default),
            ..Self::default()
        }
    }

    /// Makes room for so many more rows.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        memory::check_growth(self.ids.len() * Self::ROW_BYTES, rows * Self::ROW_BYTES)?;
        for integers in [&mut self.starts, &mut self.ends, &mut self.ids] {
            integers.reserve(rows);
        }
        for floats in [&mut self.scores, &mut self.p_values] {
            floats.reserve(rows);
        }
        for numbered in [&mut self.tokens, &mut self.strands, &mut self.accessions] {
            numbered.labels.codes.reserve(rows);
        }
        self.sequences.codes.reserve(rows);
        Ok(())
    }

    pub fn add(&mut self, part: TokensOf, vocabulary: &Vocabulary) -> Result<()> {
        self.reserve(part.ids.len())?;
        self.sequences.push_repeated(part.place.name, part.ids.len());
        if part.layout == Layout::Listed && part.patterns.len() == part.ids.len() {
            self.add_hits(part, vocabulary);
        } else {
            part.rows(vocabulary).for_each(|token| self.add_token(token));
        }
        Ok(())
    }

    /// Adds listed hits. Each has a value in every column, so the columns can be filled one by one,
    /// which is much quicker than by rows.
    fn add_hits(&mut self, part: TokensOf, vocabulary: &Vocabulary) {
        let spans =
            part.starts.iter().zip(part.lengths).map(|(&start, &length)| {
                part.place.position.span(start..start + u64::from(length))
            });
        self.starts.extend(spans.clone().map(|span| span.start as i64));
        self.ends.extend(spans.map(|span| span.end as i64));
        self.ids.extend(part.ids.iter().map(|&id| i64::from(id)));
        self.tokens.extend(part.ids.iter().map(|&id| id as usize), |id| &vocabulary.tokens[id]);

        let patterns =
            part.patterns.iter().map(|&pattern| usize::from(part.on_plus_strand(pattern)));
        let sign = |pattern| Strand::new(Pattern::is_reverse(pattern as u16)).sign();
        let accession = |pattern| &*vocabulary.accessions[Pattern::motif_index(pattern as u16)];
        self.strands.extend(patterns.clone(), sign);
        self.accessions.extend(patterns, accession);
        self.scores.extend(part.scores.iter().map(|&score| f64::from(score) / 100.0));
        self.p_values.extend_from_slice(part.p_values);
    }

    #[inline(always)]
    fn add_token(&mut self, token: Token) {
        self.starts.push(token.start as i64);
        self.ends.push(token.end as i64);
        self.ids.push(token.id.into());
        self.tokens.push(token.id as usize, token.text);
        if let Some(hit) = token.hit {
            self.strands.push(hit.pattern.into(), hit.strand.sign());
            self.accessions.push(hit.pattern.into(), hit.accession);
            self.scores.push(f64::from(hit.score) / 100.0);
            self.p_values.push(hit.p_value);
        } else {
            self.strands.labels.push_missing();
            self.accessions.labels.push_missing();
            self.scores.push(f64::NAN);
            self.p_values.push(f64::NAN);
        }
    }

    fn add_sites(&mut self, part: TokensOf, vocabulary: &Vocabulary, sites: Vec<SiteConservation>) {
        let (shares, species) = self.conserved.get_or_insert_default();
        let mut sites = sites.into_iter();
        for token in part.rows(vocabulary) {
            if let Some(site) = token.hit.and_then(|_| sites.next()) {
                shares.push(site.share);
                species.push(&site.species);
            } else {
                shares.push(f64::NAN);
                species.push_missing();
            }
        }
    }

    pub fn into_table(self) -> Table {
        let mut columns = vec![
            Column::required("sequence", Values::Labels(self.sequences)),
            Column::required("start", Values::Integers(self.starts)),
            Column::required("end", Values::Integers(self.ends)),
            Column::required("id", Values::Integers(self.ids)),
            Column::required("token", Values::Labels(self.tokens.labels)),
            Column::optional("strand", Values::Labels(self.strands.labels)),
            Column::optional("accession", Values::Labels(self.accessions.labels)),
            Column::optional("score", Values::Floats(self.scores)),
            Column::optional("p_value", Values::Floats(self.p_values)),
        ];
        columns.extend(
            self.q_values.map(|q_values| Column::optional("q_value", Values::Floats(q_values))),
        );
        if let Some((shares, species)) = self.conserved {
            columns.push(Column::optional("conservation", Values::Floats(shares)));
            columns.push(Column::optional("conserved_in", Values::Labels(species)));
        }
        columns.extend(
            self.region_names.map(|names| Column::required("region", Values::Labels(names))),
        );
        columns.extend(self.on_reference.into_iter().flat_map(ReferenceColumns::into_columns));
        Table::new(columns)
    }
}

/// Takes the next piece of a table.
pub type TakePiece<'a> = dyn FnMut(Table) -> Result<()> + Send + 'a;

/// A piece has from this many rows to half as many again.
const PIECE_ROWS: usize = 1 << 19;

/// Gathers the tokens that `fill` gives to its sink, and returns the rows that were not given to
/// `take_piece`.
pub fn token_table<T>(
    vocabulary: &Vocabulary,
    extras: &Extras,
    take_piece: Option<&mut TakePiece>,
    fill: impl FnOnce(&mut dyn Sink) -> Result<T>,
) -> Result<(Table, T)> {
    let mut sink = TableSink { vocabulary, extras, columns: TokenColumns::new(extras), take_piece };
    let filled = fill(&mut sink)?;
    Ok((sink.columns.into_table(), filled))
}

struct TableSink<'a, 'b> {
    vocabulary: &'a Vocabulary,
    extras: &'a Extras,
    columns: TokenColumns,
    /// Without this, the table grows to the end.
    take_piece: Option<&'a mut TakePiece<'b>>,
}

impl Sink for TableSink<'_, '_> {
    fn renderer(&self) -> Renderer {
        Renderer { max_rows: PIECE_ROWS / 2, ..Renderer::none(true) }
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            self.columns.add(part, self.vocabulary)?;
            if let Some(q_values) = &self.extras.q_values {
                let hits = part.patterns.iter().zip(part.scores);
                let column = self.columns.q_values.get_or_insert_default();
                column.extend(hits.map(|(&pattern, &score)| q_values.of(pattern, score)));
            }
            if self.extras.region_names {
                let column = self.columns.region_names.get_or_insert_default();
                column.push_repeated(part.place.region_name, part.ids.len());
            }
            if let Some(mut shifts) = self.extras.shifts_of(part.place.name)? {
                let columns = self.columns.on_reference.get_or_insert_default();
                let spans = part.spans(self.vocabulary);
                spans.for_each(|(_, span)| columns.push(shifts.reference_span(span)));
            }
            if let Some(conservation) = &self.extras.conservation {
                let sites = conservation.sites(part, self.vocabulary)?;
                self.columns.add_sites(part, self.vocabulary, sites);
            }
        }
        match &mut self.take_piece {
            Some(take_piece) if self.columns.ids.len() >= PIECE_ROWS => {
                let full = std::mem::replace(&mut self.columns, TokenColumns::new(self.extras));
                take_piece(full.into_table())
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genome::{Place, Position};
    use crate::random::SplitMix64;
    use crate::testing::{model, random_counts};
    use crate::token::Mode;

    #[test]
    fn hits_added_by_columns_equal_those_added_by_rows() {
        for seed in 0..20 {
            let random = &mut SplitMix64::new(seed);
            let model = model(&random_counts(random), 0.1, Mode::Overlap, 3);
            let vocabulary = &model.vocabulary;
            let mut tokens = Tokens::default();
            tokens.reset(Layout::Listed);
            for position in [Position::Forward(1000), Position::Reverse(1000)] {
                for _ in 0..random.below(100) {
                    let pattern = random.below(2 * model.motif_ids.len()) as u16;
                    tokens.ids.push(model.motif_ids[Pattern::motif_index(pattern)]);
                    tokens.starts.push(random.below(500) as u64);
                    tokens.lengths.push(model.library.length(pattern) as u8);
                    tokens.patterns.push(pattern);
                    tokens.scores.push(random.below(4000) as i32 - 1000);
                    tokens.p_values.push(1.0 / (1 + random.below(1000)) as f64);
                }
                let place = Place::new(0, "chr1", position);
                tokens.end_part(place, 600, true, tokens.ids.len());
            }

            let mut by_columns = TokenColumns::default();
            let mut by_rows = TokenColumns::default();
            for part in tokens.parts() {
                by_columns.add_hits(part, vocabulary);
                part.rows(vocabulary).for_each(|token| by_rows.add_token(token));
            }
            let text = |columns: TokenColumns| format!("{:?}", columns.into_table());
            assert_eq!(text(by_columns), text(by_rows), "seed {seed}");
        }
    }
}
