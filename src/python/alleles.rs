//! The alleles of a VCF file, for a model to score.

use pyo3::prelude::*;

use super::detached;
use super::files::Genome;
use super::keywords::Keywords;
use crate::error::Result;
use crate::genome::Names;
use crate::run::Runtime;
use crate::vcf::{AlleleReader, Alleles, Block, Reference, VcfReader};
use crate::{Source, Variants, dna, interrupt, memory};

const BLOCK_LINES: usize = 1 << 12;
/// About what an allele takes here and as Python's objects, besides its bases.
const BYTES_PER_ALLELE: usize = 1000;

/// CHROM, POS, ID, REF and ALT; then the changed span's start, and its letters without and with the ALT.
type AlleleTuple = (String, u64, String, String, String, u64, Vec<u8>, Vec<u8>);

/// Returns the genome too, which may have taken long to open, and the warnings.
#[pyfunction]
pub fn read_alleles(
    py: Python,
    keywords: Keywords,
) -> PyResult<(Genome, Vec<AlleleTuple>, Vec<String>)> {
    let source: Source = keywords.options()?;
    let variants: Variants = keywords.options()?;
    detached(py, || {
        Reference::check(&source, &variants.vcf)?;
        let threads = Runtime::default().thread_count();
        let (mut file, _) = VcfReader::open(&variants.vcf, false, threads)?;
        let reference = Reference::open(&source, threads)?;
        let (rows, skipped) = read_rows(&mut file, &reference, &variants)?;
        let warnings = [reference.warnings, skipped].concat();
        let skip_masked = source.skip_masked;
        Ok((Genome { reference: reference.genome, skip_masked, haplotypes: None }, rows, warnings))
    })
}

fn read_rows(
    file: &mut VcfReader,
    reference: &Reference,
    variants: &Variants,
) -> Result<(Vec<AlleleTuple>, Vec<String>)> {
    let names = Names::new([&*reference.genome.records]);
    let origin = file.origin.clone();
    // With no flanks, an allele's contexts are its changed span.
    let mut reader = AlleleReader::new(reference, &names, &origin, 0);
    reader.locator.skip_mismatches = variants.skip_mismatches;
    let mut block = Block::default();
    let mut alleles = Alleles::default();
    let mut rows = Vec::new();
    loop {
        interrupt::check()?;
        // A fault in the lines that were read comes before the one that ended the reading.
        let goes_on = file.read(BLOCK_LINES, &mut block);
        alleles.clear();
        for line in 0..block.len() {
            reader.read(&block, line, &mut alleles)?;
        }
        let added = alleles.all.len() * BYTES_PER_ALLELE + 2 * alleles.codes.len();
        memory::check_growth(rows.len() * BYTES_PER_ALLELE, added)?;
        rows.extend(rows_of(&alleles));
        if !goes_on? {
            return Ok((rows, reader.skipped.warnings(&origin)));
        }
    }
}

fn rows_of(alleles: &Alleles) -> impl Iterator<Item = AlleleTuple> {
    alleles.all.iter().map(|allele| {
        let [sequence, id, reference, alternate] = alleles.columns(allele).map(String::from);
        let contexts = allele.contexts.clone();
        let [removed, added] =
            contexts.map(|context| dna::letters(&alleles.codes[context.changed]));
        (sequence, allele.position, id, reference, alternate, allele.origin, removed, added)
    })
}
