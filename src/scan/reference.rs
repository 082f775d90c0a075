//! The definition of a hit as a program: every pattern at every start. It has no index and no
//! filter, so it shares no fault with the other engines.

use std::sync::Arc;

use super::{Engine, Hit, Scanner};
use crate::dna::UNKNOWN;
use crate::error::Result;
use crate::motif::{Library, MAX_COLUMNS};

#[derive(Clone)]
pub struct Reference(pub Arc<Library>);

impl Reference {
    fn hits_at<'a>(&'a self, codes: &'a [u8], start: usize) -> impl Iterator<Item = Hit> + 'a {
        let library = &*self.0;
        let window = &codes[start..];
        let known = window.iter().take(MAX_COLUMNS).take_while(|&&code| code != UNKNOWN).count();
        let fitting =
            library.patterns().iter().filter(move |pattern| pattern.deficits.len() <= known);
        fitting.filter_map(move |pattern| {
            let cells = pattern.deficits.iter().zip(window);
            // A known code is below four. The mask only spares the bounds check.
            let deficit: u32 = cells.map(|(column, &code)| column[usize::from(code & 3)]).sum();
            if deficit > pattern.budget {
                return None;
            }
            let class = library.classes()[(pattern.first_class + deficit) as usize];
            Some(Hit::new(class, start, pattern.id))
        })
    }
}

impl Engine for Reference {
    fn describe(&self) -> String {
        "reference".into()
    }

    fn scanner(&self) -> Result<Box<dyn Scanner>> {
        Ok(Box::new(self.clone()))
    }

    fn batch_starts(&self) -> usize {
        1 << 13
    }
}

impl Scanner for Reference {
    fn best_hits(&mut self, codes: &[u8], starts: usize, hits: &mut Vec<Hit>) -> Result<()> {
        hits.clear();
        hits.extend((0..starts).filter_map(|start| self.hits_at(codes, start).min()));
        Ok(())
    }

    fn all_hits(
        &mut self,
        codes: &[u8],
        starts: usize,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) -> Result<bool> {
        hits.clear();
        let all = (0..starts).flat_map(|start| self.hits_at(codes, start));
        hits.extend(all.take(limit.saturating_add(1)));
        Ok(hits.len() <= limit)
    }
}
