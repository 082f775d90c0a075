//! Whether other species have a motif token's site.

use std::sync::{Arc, Mutex};

use super::{Alignment, GAP};
use crate::dna;
use crate::error::{Error, Result};
use crate::motif::Library;
use crate::threads::lock;
use crate::token::{Match, TokensOf, Vocabulary};

/// For each of the `columns` of `cells`, which begin at a hit, whether it has a hit of the same
/// pattern. The cells are as many as the pattern's columns, so a gap leaves too few bases.
pub fn conserved<'a>(
    library: &'a Library,
    hit: Match,
    cells: &'a [u8],
    columns: usize,
) -> impl Iterator<Item = bool> + 'a {
    let patterns = library.patterns();
    let pattern = &patterns[patterns.partition_point(|pattern| pattern.id < hit.pattern)];
    (0..columns).map(move |column| {
        let mut site = pattern.deficits.iter().zip(cells[column..].iter().step_by(columns));
        site.try_fold(pattern.budget, |left, (deficits, &cell)| {
            left.checked_sub(*deficits.get(usize::from(dna::code(cell)))?)
        })
        .is_some()
    })
}

/// What the token table needs for its two extra columns.
#[derive(Clone)]
pub struct Conservation {
    pub alignment: Arc<Alignment>,
    pub library: Arc<Library>,
    pub unaligned: Arc<Mutex<Unaligned>>,
}

/// The motif tokens on records that the alignment lacks.
#[derive(Default)]
pub struct Unaligned {
    tokens: usize,
    /// The first such record that was met.
    example: Option<String>,
}

/// For each motif token of a part: its share of the species, and their names.
pub type Sites = Vec<(f64, String)>;

impl Conservation {
    pub fn warning(&self) -> Option<String> {
        let Unaligned { tokens, example } = &*lock(&self.unaligned);
        example.as_ref().map(|name| {
            format!(
                "the alignment lacks some records, such as {name}; the conservation of their {tokens} motif tokens is 0"
            )
        })
    }

    pub fn of(&self, part: TokensOf, vocabulary: &Vocabulary) -> Result<Sites> {
        let spans =
            part.rows(vocabulary).filter_map(|token| Some((token.start..token.end, token.hit?)));
        let hits = Vec::from_iter(spans);
        if hits.is_empty() {
            return Ok(Vec::new());
        }
        let Some(record) = self.alignment.find(part.place.name) else {
            let mut unaligned = lock(&self.unaligned);
            unaligned.tokens += hits.len();
            unaligned.example.get_or_insert_with(|| part.place.name.into());
            return Ok(vec![(0.0, String::new()); hits.len()]);
        };
        let species = &self.alignment.species;
        let mut sites = Vec::with_capacity(hits.len());
        // In stretches, so that a large batch does not hold all its cells at once.
        for hits in hits.chunk_by(|a, b| a.0.start >> 14 == b.0.start >> 14) {
            let (start, end) = hits.iter().fold((u64::MAX, 0), |(start, end), (span, _)| {
                (start.min(span.start), end.max(span.end))
            });
            let all = self.alignment.read(&record.name, start..end, false)?;
            for (span, hit) in hits {
                let cells = &all[(span.start - start) as usize * species.len()
                    ..(span.end - start) as usize * species.len()];
                let mut found = conserved(&self.library, *hit, cells, species.len());
                if found.next() == Some(false)
                    && cells.iter().step_by(species.len()).all(|&cell| cell != GAP)
                {
                    return Err(Error::Input(format!(
                        "{}:{}-{}: the alignment's reference has other bases than the input; are they the same assembly?",
                        part.place.name, span.start, span.end
                    )));
                }
                let names = Vec::from_iter(
                    found.zip(&species[1..]).filter(|(found, _)| *found).map(|(_, name)| &**name),
                );
                sites.push((
                    names.len() as f64 / (species.len() - 1).max(1) as f64,
                    names.join(","),
                ));
            }
        }
        Ok(sites)
    }
}
