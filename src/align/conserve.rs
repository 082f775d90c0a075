//! Whether other species have a motif token's site.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::{Alignment, GAP};
use crate::dna;
use crate::error::{Error, Result};
use crate::genome::Record;
use crate::motif::Library;
use crate::table::{Conservation, SiteConservation};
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
    let pattern = library.reported_pattern(hit.pattern);
    (0..columns).map(move |column| {
        let mut site = pattern.deficits.iter().zip(cells[column..].iter().step_by(columns));
        site.try_fold(pattern.budget, |left, (deficits, &cell)| {
            left.checked_sub(*deficits.get(usize::from(dna::code(cell)))?)
        })
        .is_some()
    })
}

/// Hits are looked up in stretches of so many bases, so that a large batch does not hold all its
/// cells at once.
const STRETCH: u64 = 1 << 14;

/// Looks up the sites of motif tokens in an alignment store.
pub struct AlignedSites {
    alignment: Alignment,
    library: Arc<Library>,
    unaligned: Unaligned,
}

/// The records of a job that an alignment lacks. Their sites have no conservation.
#[derive(Default)]
pub struct Unaligned {
    /// The least of their names. It is the same on any number of threads, as the first to be met is not.
    example: Mutex<Option<String>>,
    shares_a_record: AtomicBool,
}

impl Unaligned {
    /// Looks a record up, and notes whether it was found.
    pub fn find<'a>(&self, alignment: &'a Alignment, name: &str) -> Option<&'a Record> {
        let record = alignment.find(name);
        if record.is_some() {
            self.shares_a_record.store(true, Ordering::Relaxed);
        } else {
            let mut example = lock(&self.example);
            if example.as_deref().is_none_or(|least| name < least) {
                *example = Some(name.into());
            }
        }
        record
    }

    /// At the end of a job: fails if the alignment had none of its records, and else gives any warning.
    /// A shard is only a part of the input, so it may have none.
    pub fn conclude(&self, alignment: &Alignment, is_shard: bool) -> Result<Option<String>> {
        let Some(name) = lock(&self.example).clone() else { return Ok(None) };
        if !is_shard && !self.shares_a_record.load(Ordering::Relaxed) {
            return Err(Error::input(format!(
                "the alignment has none of the input's records: it has {}, where the input has {name}",
                alignment.records[0].name
            )));
        }
        Ok(Some(format!(
            "the alignment lacks some records, such as {name}; their sites have no conservation"
        )))
    }
}

/// `has_site` has a value for each of the `others`, which are the species besides the reference.
pub fn conservation_among(
    others: &[String],
    has_site: impl Iterator<Item = bool>,
) -> SiteConservation {
    let holders = has_site.zip(others).filter(|(has_site, _)| *has_site);
    let names = Vec::from_iter(holders.map(|(_, name)| &**name));
    let share = names.len() as f64 / others.len().max(1) as f64;
    SiteConservation { share, species: names.join(",") }
}

impl AlignedSites {
    pub fn open(store: &Path, library: Arc<Library>) -> Result<Self> {
        Ok(Self { alignment: Alignment::open(store)?, library, unaligned: Unaligned::default() })
    }

    /// The site of a hit, from the alignment's rows under it. There is none if the alignment's
    /// reference has other bases there.
    fn site(&self, hit: Match, cells: &[u8]) -> Option<SiteConservation> {
        let species = &self.alignment.species;
        let mut has_site = conserved(&self.library, hit, cells, species.len());
        let in_reference = has_site.next() == Some(true);
        let reference_is_whole = cells.iter().step_by(species.len()).all(|&cell| cell != GAP);
        if reference_is_whole && !in_reference {
            return None;
        }
        Some(conservation_among(&species[1..], has_site))
    }
}

impl Conservation for AlignedSites {
    fn sites(&self, part: TokensOf, vocabulary: &Vocabulary) -> Result<Vec<SiteConservation>> {
        let name = part.place.name;
        let Some(record) = self.unaligned.find(&self.alignment, name) else {
            return Ok(Vec::new());
        };
        let tokens = part.rows(vocabulary);
        let hits: Vec<(Range<u64>, Match)> =
            tokens.filter_map(|token| Some((token.start..token.end, token.hit?))).collect();
        let columns = self.alignment.species.len();
        let mut sites = Vec::with_capacity(hits.len());
        for stretch in hits.chunk_by(|(a, _), (b, _)| a.start / STRETCH == b.start / STRETCH) {
            let start = stretch.iter().map(|(span, _)| span.start).min().unwrap_or(0);
            let end = stretch.iter().map(|(span, _)| span.end).max().unwrap_or(0);
            let cells = self.alignment.read(&record.name, start..end, false)?;
            let first_cell = |base: u64| (base - start) as usize * columns;
            for (span, hit) in stretch {
                let site = self.site(*hit, &cells[first_cell(span.start)..first_cell(span.end)]);
                sites.push(site.ok_or_else(|| {
                    Error::input(format!(
                        "{name}:{}-{}: the alignment's reference has other bases than the input; are \
                         they the same assembly?",
                        span.start, span.end
                    ))
                })?);
            }
        }
        Ok(sites)
    }

    fn conclude(&self, is_shard: bool) -> Result<Option<String>> {
        self.unaligned.conclude(&self.alignment, is_shard)
    }
}
