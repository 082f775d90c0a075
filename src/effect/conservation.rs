//! Whether other species have a hit where the reference has its site.

use std::path::Path;
use std::sync::Mutex;

use super::{Effect, Site};
use crate::align::{Alignment, GAP, conserved};
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::motif::Library;
use crate::table::SiteConservation;
use crate::threads::lock;
use crate::token::Match;
use crate::vcf::{Allele, Alleles};

pub struct AlignedAlleles {
    alignment: Alignment,
    /// The number of sites on records that the alignment lacks, and the first such name in sorted order.
    unaligned: Mutex<Option<(usize, String)>>,
}

impl AlignedAlleles {
    pub fn open(store: &Path) -> Result<Self> {
        Ok(Self { alignment: Alignment::open(store)?, unaligned: Mutex::default() })
    }

    /// Gives each effect that has a site on the reference its conservation.
    pub fn annotate(
        &self,
        library: &Library,
        alleles: &Alleles,
        effects: &mut [Effect],
    ) -> Result<()> {
        let columns = self.alignment.species.len();
        for of_allele in effects.chunk_by_mut(|a, b| a.allele == b.allele) {
            let allele = &alleles.all[of_allele[0].allele];
            let cells = self.cells(alleles, allele)?;
            for effect in of_allele {
                let Some(site) = effect.sites[0] else { continue };
                let conservation = match &cells {
                    Some(cells) => {
                        let first = (site.start - allele.origin) as usize * columns;
                        self.conservation(library, site, &cells[first..])
                    }
                    None => self.count_unaligned(alleles.columns(allele)[0]),
                };
                effect.conservation = Some(conservation.into());
            }
        }
        Ok(())
    }

    /// The alignment's rows under the reference's context, unless it lacks the record.
    fn cells(&self, alleles: &Alleles, allele: &Allele) -> Result<Option<Vec<u8>>> {
        let [name, ..] = alleles.columns(allele);
        let Some(record) = self.alignment.find(name) else { return Ok(None) };
        let codes = &alleles.codes[allele.contexts[0].codes.clone()];
        let span = allele.origin..allele.origin + codes.len() as u64;
        let cells = self.alignment.read(&record.name, span.clone(), false)?;
        let mut pairs = cells.iter().step_by(self.alignment.species.len()).zip(codes);
        if pairs.any(|(&cell, &code)| cell != GAP && code != UNKNOWN && dna::code(cell) != code) {
            return Err(Error::Input(format!(
                "{name}:{}-{}: the alignment's reference has other bases than the genome; are they \
                 the same assembly?",
                span.start, span.end
            )));
        }
        Ok(Some(cells))
    }

    /// `cells` begin at the site.
    fn conservation(&self, library: &Library, site: Site, cells: &[u8]) -> SiteConservation {
        let Site { pattern, score, p_value, .. } = site;
        let accession = &library.motif(pattern).accession;
        let site = Match { strand: site.strand(), accession, score, p_value, pattern };
        let species = &self.alignment.species;
        // The first species is the reference.
        let others = conserved(library, site, cells, species.len()).zip(species).skip(1);
        let names = Vec::from_iter(others.filter(|(has_hit, _)| *has_hit).map(|(_, name)| &**name));
        let share = names.len() as f64 / (species.len() - 1).max(1) as f64;
        SiteConservation { share, species: names.join(",") }
    }

    fn count_unaligned(&self, name: &str) -> SiteConservation {
        let mut unaligned = lock(&self.unaligned);
        let (sites, example) = unaligned.get_or_insert_with(|| (0, name.into()));
        *sites += 1;
        if name < example.as_str() {
            *example = name.into();
        }
        SiteConservation::default()
    }

    pub fn warning(&self) -> Option<String> {
        let (sites, name) = lock(&self.unaligned).clone()?;
        Some(format!(
            "the alignment lacks some records, such as {name}; the conservation of their {sites} \
             sites is 0"
        ))
    }
}
