//! A GPU's first scan, which must equal the CPU's. Tests run the kernels' source, but only a real
//! driver runs their machine code.

use std::sync::Arc;

use super::launch::Gpu;
use super::scanner::CudaScanner;
use crate::dna::UNKNOWN;
use crate::error::{Error, Result};
use crate::motif::Library;
use crate::random::SplitMix64;
use crate::scan::{Cpu, Engine, Hit, IdMaker, Isa, OwnedIds, Scanner, WRONG_RESULTS};

pub fn check(gpu: &Arc<Gpu>, library: &Arc<Library>, ids: Option<&dyn IdMaker>) -> Result<()> {
    let codes = probe(library);
    let scan = |scanner: &mut dyn Scanner| -> Result<[Vec<Hit>; 2]> {
        let mut best = Vec::new();
        let mut all = Vec::new();
        scanner.best_hits(&codes, codes.len(), &mut best)?;
        if !scanner.all_hits(&codes, codes.len(), 1 << 18, &mut all)? {
            // Over the limit, which hits were found is not defined, so only the best are compared.
            all.clear();
        }
        all.sort_unstable();
        Ok([best, all])
    };
    let expected = scan(&mut *Cpu::new(library.clone(), Isa::best())?.scanner()?)?;
    let [best, _] = &expected;
    let expected_ids = ids.map(|ids| ids.on_host(&codes, codes.len(), best));
    let mut scanner = CudaScanner::new(gpu.clone())?;
    if scan(&mut scanner)? != expected
        || scanner.ids(&codes, codes.len())? != expected_ids.as_ref().map(OwnedIds::view)
    {
        return Err(Error::Device(format!(
            "the {} is refused: on a test sequence, {WRONG_RESULTS}",
            gpu.device.name
        )));
    }
    Ok(())
}

/// More than two tiles of the library's best sites, with random and unknown bases among them.
pub fn probe(library: &Library) -> Vec<u8> {
    let mut random = SplitMix64::new(0);
    let mut codes = Vec::new();
    while codes.len() < 4200 {
        let site = library.patterns().get(random.below(library.patterns().len()));
        // A column's best base is the first that has no deficit.
        let best_base =
            |column: &[u32; 4]| column.iter().take_while(|&&deficit| deficit > 0).count() as u8;
        codes.extend(site.iter().flat_map(|pattern| &pattern.deficits).map(best_base));
        codes.extend((0..random.below(20)).map(|_| random.below(4) as u8));
        if random.below(4) == 0 {
            codes.push(UNKNOWN);
        }
    }
    codes
}
