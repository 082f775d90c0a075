//! Whether other species have a hit where the reference has its site.

use std::path::Path;

use super::{Effect, Site};
use crate::align::{Alignment, GAP, Unaligned, conservation_among, conserved};
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::motif::Library;
use crate::table::SiteConservation;
use crate::token::Match;
use crate::vcf::{Allele, Alleles};

pub struct AlignedAlleles {
    alignment: Alignment,
    unaligned: Unaligned,
}

impl AlignedAlleles {
    pub fn open(store: &Path) -> Result<Self> {
        Ok(Self { alignment: Alignment::open(store)?, unaligned: Unaligned::default() })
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
            let Some(cells) = self.cells(alleles, allele)? else { continue };
            for effect in of_allele {
                let Some(site) = effect.sites[0] else { continue };
                let first = (site.start - allele.origin) as usize * columns;
                effect.conservation =
                    Some(self.conservation(library, site, &cells[first..]).into());
            }
        }
        Ok(())
    }

    /// The alignment's rows under the reference's context, unless it lacks the record.
    fn cells(&self, alleles: &Alleles, allele: &Allele) -> Result<Option<Vec<u8>>> {
        let [name, ..] = alleles.columns(allele);
        let Some(record) = self.unaligned.find(&self.alignment, name) else { return Ok(None) };
        let codes = &alleles.codes[allele.contexts[0].codes.clone()];
        let span = allele.origin..allele.origin + codes.len() as u64;
        let cells = self.alignment.read(&record.name, span.clone(), false)?;
        let mut pairs = cells.iter().step_by(self.alignment.species.len()).zip(codes);
        if pairs.any(|(&cell, &code)| cell != GAP && code != UNKNOWN && dna::code(cell) != code) {
            return Err(Error::input(format!(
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
        conservation_among(&species[1..], conserved(library, site, cells, species.len()).skip(1))
    }

    pub fn conclude(&self) -> Result<Option<String>> {
        self.unaligned.conclude(&self.alignment, false)
    }
}
