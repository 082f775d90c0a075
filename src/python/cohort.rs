//! The haplotypes of a dataset.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::Arc;

use pyo3::prelude::*;

use super::detached;
use super::files::{Genome, HaplotypeWindows};
use super::keywords::Keywords;
use crate::error::Result;
use crate::genome::RegionEdits;
use crate::haplotype::{self, Haplotypes, Purpose};
use crate::run::Runtime;
use crate::vcf::Reference;

#[pyclass(frozen, module = "motiftok._native")]
pub struct Cohort(Arc<haplotype::Cohort>);

#[pymethods]
impl Cohort {
    /// Also gives the warnings.
    #[staticmethod]
    fn read(py: Python, genome: &Genome, keywords: Keywords) -> PyResult<(Self, Vec<String>)> {
        let haplotypes: Haplotypes = keywords.options()?;
        let RegionEdits { skip_missing, .. } = keywords.options()?;
        let reference = Reference::whole(genome.reference.clone(), skip_missing);
        let threads = Runtime::default().thread_count();
        let read = || haplotype::Cohort::read(&reference, &haplotypes, Purpose::Bases, threads);
        detached(py, read).map(|(cohort, warnings)| (Self(cohort.into()), warnings))
    }

    /// The descriptor of its temporary file, and the rest of it.
    fn shared(&self) -> (RawFd, Vec<u8>) {
        let (file, rest) = self.0.shared();
        (file.as_raw_fd(), rest)
    }

    /// It takes over the descriptor.
    #[staticmethod]
    fn from_shared(descriptor: RawFd, rest: &[u8]) -> Result<Self> {
        // SAFETY: the one caller has just been given this descriptor, and makes no other use of it.
        #[allow(unsafe_code)]
        let file = unsafe { File::from_raw_fd(descriptor) };
        haplotype::Cohort::from_shared(file, rest).map(|cohort| Self(cohort.into()))
    }

    fn samples(&self) -> &[String] {
        self.0.samples()
    }

    /// The number of each sample's haplotypes of a record.
    fn ploidies(&self, record: usize) -> Vec<usize> {
        (0..self.samples().len()).map(|sample| self.0.ploidy(sample, record)).collect()
    }

    /// Warnings of what the VCF leaves unsaid about these records, which are numbers and names.
    fn uncalled(&self, records: Vec<(usize, String)>) -> Vec<String> {
        self.0.uncalled(records.iter().map(|(record, name)| (*record, &**name)))
    }

    /// The genome, with a further set of records for each haplotype. `HaplotypeReader` in
    /// python/motiftok/torch/_haplotypes.py numbers them.
    fn applied_to(&self, genome: &Genome, window: Option<u64>) -> Genome {
        let windows = HaplotypeWindows { cohort: self.0.clone(), window };
        Genome { reference: genome.reference.clone(), haplotypes: Some(windows), ..*genome }
    }
}
