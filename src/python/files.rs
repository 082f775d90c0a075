//! Genomes, token stores and alignment stores, read at any place.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::detached;
use super::encoding::Encoding;
use super::keywords::{Keywords, to_json};
use crate::corpus::Corpus;
use crate::dna::{self, UNKNOWN};
use crate::error::{Error, Result};
use crate::genome::{self, Names, Record, Region, Source};
use crate::haplotype::Cohort;
use crate::memory;
use crate::output::Output;
use crate::run::Runtime;
use crate::store;
use crate::token::Strand;

/// A record's number, a start, an end, and whether to read the minus strand.
pub type Span = (usize, u64, u64, bool);

/// An id and the details of a motif token at every third base, in vectors that may have doubled.
const STORED_BYTES_PER_BASE: usize = 18;

/// The text of a plain or compressed file, of any size that memory could hold.
#[pyfunction]
pub fn read_text(py: Python, path: PathBuf) -> PyResult<String> {
    detached(py, || crate::input::text::read_up_to(&path, 1 << 20))
}

fn lengths(records: &[Record]) -> Vec<(&str, u64)> {
    records.iter().map(|record| (&*record.name, record.length)).collect()
}

/// The number of the record that each name stands for, in any spelling.
fn find(records: &[Record], names: &[String]) -> Result<Vec<usize>> {
    let finder = Names::new([records]);
    let number = |name: &String| Ok(finder.locate(name).map_err(Error::input)?.1);
    names.iter().map(number).collect()
}

/// The numbers of the records that a corpus with these keywords would put in a split.
fn find_split(records: &[Record], split: &str, keywords: Keywords) -> PyResult<Vec<usize>> {
    Ok(keywords.options::<Corpus>()?.records_in(split, records)?)
}

/// The spans of the regions that the keywords give, or else of whole records, and any warnings.
fn regions(records: &[Record], keywords: Keywords) -> PyResult<(Vec<Span>, Vec<String>)> {
    let source: Source = keywords.options()?;
    let Some(path) = &source.regions else {
        source.region_edits.check_unused()?;
        let whole = |(place, record): (usize, &Record)| (place, 0, record.length, false);
        return Ok((records.iter().enumerate().map(whole).collect(), Vec::new()));
    };
    let bed = Names::new([records]).read_bed(path, source.bed_options())?;
    let span_of = |Region { record, span, reverse, .. }| (record, span.start, span.end, reverse);
    Ok((bed.regions.into_iter().map(span_of).collect(), bed.warnings))
}

pub struct HaplotypeWindows {
    pub cohort: Arc<Cohort>,
    /// The dataset's. Without one, a span is a region, and gives the stretch that it maps to.
    pub window: Option<u64>,
}

impl HaplotypeWindows {
    fn read(
        &self,
        reference: &genome::Genome,
        skips_masked: bool,
        (number, start, end, reverse): Span,
        codes: &mut Vec<u8>,
    ) -> Result<()> {
        let records = &reference.records;
        let samples = self.cohort.samples().len();
        let (haplotype, record) = (number / records.len(), number % records.len());
        let haplotype = self.cohort.haplotype(haplotype % samples, haplotype / samples, record);
        let length = records[record].length;
        let (places, most) = match self.window {
            None => (start..end, u64::MAX),
            // The record's end has cut this window short, but the haplotype may have more bases.
            Some(window) if end == length => (start..length, window),
            Some(_) => (start..length, end - start),
        };
        haplotype.read(reference, skips_masked, places, most, codes)?;
        if reverse {
            dna::reverse_complement(codes);
        }
        Ok(())
    }
}

#[pyclass(frozen, module = "motiftok._native")]
pub struct Genome {
    pub(super) reference: Arc<genome::Genome>,
    pub(super) skip_masked: bool,
    /// If these are given, a span's record also says which of them it lies on.
    pub(super) haplotypes: Option<HaplotypeWindows>,
}

impl Genome {
    fn codes(&self, span: Span) -> Result<Vec<u8>> {
        let (record, start, end, reverse) = span;
        // The bases are held as the file has them, as codes, and as Python's bytes.
        memory::check_room((end.saturating_sub(start) as usize).saturating_mul(3))?;
        let mut codes = Vec::new();
        match &self.haplotypes {
            Some(windows) => windows.read(&self.reference, self.skip_masked, span, &mut codes)?,
            None => self.reference.read(record, start..end, reverse, &mut codes)?,
        }
        Ok(codes)
    }

    fn lower(&self, span: Span, letters: &mut [u8]) -> Result<()> {
        for (letter, code) in letters.iter_mut().zip(self.codes(span)?) {
            let is_masked = (code == UNKNOWN) & (*letter != b'N');
            *letter = if is_masked { letter.to_ascii_lowercase() } else { *letter };
        }
        Ok(())
    }
}

#[pymethods]
impl Genome {
    #[new]
    fn new(py: Python, path: PathBuf, skip_masked: bool) -> PyResult<Self> {
        let threads = Runtime::default().thread_count();
        let reference = detached(py, || genome::Genome::open(&path, skip_masked, threads))?;
        Ok(Self { reference: reference.into(), skip_masked, haplotypes: None })
    }

    fn records(&self) -> Vec<(&str, u64)> {
        lengths(&self.reference.records)
    }

    fn find(&self, names: Vec<String>) -> Result<Vec<usize>> {
        find(&self.reference.records, &names)
    }

    fn find_split(&self, split: &str, keywords: Keywords) -> PyResult<Vec<usize>> {
        find_split(&self.reference.records, split, keywords)
    }

    fn regions(&self, keywords: Keywords) -> PyResult<(Vec<Span>, Vec<String>)> {
        regions(&self.reference.records, keywords)
    }

    /// The letters of each span. They are in upper case, unless `masked` is given: the same file,
    /// opened with `skip_masked`, whose unknown bases show which letters are in lower case.
    #[pyo3(signature = (spans, masked=None))]
    fn read(&self, py: Python, spans: Vec<Span>, masked: Option<&Self>) -> PyResult<Vec<Vec<u8>>> {
        let read = |&span: &Span| {
            let mut letters = self.codes(span)?;
            dna::spell(&mut letters);
            if let Some(masked) = masked {
                masked.lower(span, &mut letters)?;
            }
            Ok(letters)
        };
        detached(py, || spans.iter().map(read).collect())
    }

    /// Any letters of a span, in lower case where only this genome has an unknown base.
    fn lower_where_unknown(&self, py: Python, span: Span, letters: &[u8]) -> PyResult<Vec<u8>> {
        let mut letters = letters.to_vec();
        detached(py, || self.lower(span, &mut letters))?;
        Ok(letters)
    }

    /// The number of unknown bases in each span.
    fn unknown(&self, py: Python, spans: Vec<Span>) -> PyResult<Vec<usize>> {
        let mut codes = Vec::new();
        let count = |&(record, start, end, _): &Span| {
            codes.clear();
            self.reference
                .read(record, start..end, false, &mut codes)
                .map(|()| memchr::memchr_iter(UNKNOWN, &codes).count())
        };
        detached(py, || spans.iter().map(count).collect())
    }
}

#[pyclass(frozen, module = "motiftok._native")]
pub struct Store(store::Store);

#[pymethods]
impl Store {
    #[new]
    fn new(path: PathBuf) -> Result<Self> {
        store::Store::open(path).map(Self)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn vocabulary(&self) -> &[String] {
        self.0.vocabulary()
    }

    fn tokenizer_hash(&self) -> &str {
        &self.0.manifest.tokenizer_hash
    }

    fn sequence(&self, index: usize) -> Result<(String, u64, u64, bool)> {
        self.0.sequence(index).map(|sequence| {
            (
                sequence.name,
                sequence.span.start,
                sequence.span.end,
                sequence.strand == Strand::Reverse,
            )
        })
    }

    /// Takes and gives starts and ends.
    fn reference_spans<'py>(
        &self,
        py: Python<'py>,
        index: usize,
        starts: PyReadonlyArray1<u64>,
        ends: PyReadonlyArray1<u64>,
    ) -> Result<[Bound<'py, PyArray1<i64>>; 2]> {
        let (starts, ends) = (starts.as_array(), ends.as_array());
        let spans = starts.iter().zip(ends).map(|(&start, &end)| start..end);
        let spans = self.0.reference_spans(index, spans)?;
        Ok([
            PyArray1::from_iter(py, spans.iter().map(|span| span.start as i64)),
            PyArray1::from_iter(py, spans.iter().map(|span| span.end as i64)),
        ])
    }

    fn lengths<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray1<i64>>> {
        let length = |index| {
            self.0.sequence(index).map(|sequence| (sequence.span.end - sequence.span.start) as i64)
        };
        Ok(PyArray1::from_vec(py, (0..self.0.len()).map(length).collect::<Result<_>>()?))
    }

    /// Under the GIL, so that no fork finds the store's marks locked.
    fn window(&self, index: usize, start: u64, end: u64) -> Result<Encoding> {
        let span = self.0.sequence(index)?.span;
        let bases = end.min(span.end - span.start).saturating_sub(start) as usize;
        memory::check_room(bases.saturating_mul(STORED_BYTES_PER_BASE))?;
        self.0.window(index, start..end).map(Encoding)
    }

    fn has_letters(&self) -> bool {
        self.0.has_letters()
    }

    fn letters(&self, index: usize, start: u64, end: u64) -> Result<Vec<u8>> {
        self.0.letters(index, start..end)
    }

    fn verify(&self, py: Python) -> PyResult<()> {
        detached(py, || self.0.verify())
    }

    fn summary(&self, py: Python) -> PyResult<String> {
        Ok(to_json(&detached(py, || self.0.summary())?))
    }

    fn export(&self, py: Python, keywords: Keywords) -> PyResult<()> {
        let output: Output = keywords.options()?;
        detached(py, || self.0.export(output))
    }

    fn plot(&self, py: Python, top: usize, keywords: Keywords) -> PyResult<()> {
        let output: Output = keywords.options()?;
        detached(py, || self.0.plot(top, output))
    }
}

#[pyclass(frozen, module = "motiftok._native")]
pub struct Alignment(crate::align::Alignment);

#[pymethods]
impl Alignment {
    #[new]
    fn new(path: PathBuf, species: Vec<String>, exclude: Vec<String>) -> Result<Self> {
        crate::align::Alignment::open(&path)?.choose(&species, &exclude).map(Self)
    }

    fn verify(&self, py: Python) -> PyResult<()> {
        detached(py, || self.0.verify().map(drop))
    }

    fn species(&self) -> &[String] {
        &self.0.species
    }

    fn records(&self) -> Vec<(&str, u64)> {
        lengths(&self.0.records)
    }

    fn find(&self, names: Vec<String>) -> Result<Vec<usize>> {
        find(&self.0.records, &names)
    }

    fn find_split(&self, split: &str, keywords: Keywords) -> PyResult<Vec<usize>> {
        find_split(&self.0.records, split, keywords)
    }

    fn regions(&self, keywords: Keywords) -> PyResult<(Vec<Span>, Vec<String>)> {
        regions(&self.0.records, keywords)
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        chromosome: &str,
        start: u64,
        end: u64,
        reverse: bool,
    ) -> PyResult<Bound<'py, PyArray2<u8>>> {
        let cells = detached(py, || self.0.read(chromosome, start..end, reverse))?;
        PyArray1::from_vec(py, cells).reshape([(end - start) as usize, self.0.species.len()])
    }
}
