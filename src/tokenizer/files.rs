//! Scanning and tokenizing files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Tokenizer;
use crate::error::{Error, Result, refuse};
use crate::genome::{AppliedVariants, Fingerprint, ReadMeter, Sequences, ShiftsByName, Source};
#[cfg(feature = "vcf")]
use crate::haplotype::{Haplotypes, PersonalGenomes};
use crate::input;
use crate::message::{Named, Setting, Switch, message};
use crate::motif::{HitCounts, QValues};
use crate::output::{Format, Output, TokenFile, write_matrix};
use crate::run::{Discard, Job, Listing, Messages, Outcome, Report, Sink, Task};
use crate::store::{Existing, ShardOf, StoreJob, StoreOptions, holds_checkpoint};
use crate::table::{
    CellValue, ColumnsBy, Conservation, Extras, HitMatrix, MatrixShape, Table, TablePieces,
    TakePiece, token_table,
};
use crate::token::{HitFilter, HitSelector};

impl Tokenizer {
    /// The tokens of files, as `motiftok tokenize` gives them. `source` may be a path.
    pub fn tokenize_file(&self, source: impl Into<Source>) -> FileJob {
        self.file_job(Task::Tokenize, source.into())
    }

    /// Every hit in files, as `motiftok scan` gives them. `source` may be a path.
    pub fn scan_file(&self, source: impl Into<Source>) -> FileJob {
        self.file_job(Task::Scan, source.into())
    }

    fn file_job(&self, task: Task, source: Source) -> FileJob {
        FileJob {
            tokenizer: self.clone(),
            task,
            source,
            filter: HitFilter::default(),
            alignment: None,
            #[cfg(feature = "vcf")]
            haplotypes: None,
        }
    }
}

impl Source {
    /// Finds a missing input, or an output that [`Tokenizer::tokenize_file`] would refuse, without
    /// reading or writing either. The job checks again, so this serves only to fail before a tokenizer
    /// is made, which may take long.
    pub fn check_tokenize(&self, output: &Output) -> Result<()> {
        self.check_job(Task::Tokenize, output)
    }

    /// As [`check_tokenize`](Self::check_tokenize), for [`Tokenizer::scan_file`].
    pub fn check_scan(&self, output: &Output) -> Result<()> {
        self.check_job(Task::Scan, output)
    }

    fn check_job(&self, task: Task, output: &Output) -> Result<()> {
        let format = output.choose(formats_of(task), &self.files())?;
        self.check()?;
        if format == Format::Store && self.shard.is_some() {
            self.require_files(Named("shard"))?;
        }
        if output.resume {
            self.require_files(Switch("resume"))?;
        }
        Ok(())
    }
}

fn formats_of(task: Task) -> &'static [Format] {
    match task {
        Task::Tokenize => Format::OF_TOKENS,
        Task::Scan => Format::OF_HITS,
    }
}

/// Files to scan or tokenize. Nothing is read until the result is given a place:
/// [`write`](Self::write), [`table`](Self::table), [`pieces`](Self::pieces) or [`matrix`](Self::matrix).
#[must_use]
pub struct FileJob {
    tokenizer: Tokenizer,
    task: Task,
    source: Source,
    filter: HitFilter,
    pub(crate) alignment: Option<PathBuf>,
    #[cfg(feature = "vcf")]
    haplotypes: Option<Haplotypes>,
}

/// Opens a job's sequences from their start. They are not yet cut into windows or shards.
type OpenSequences = Box<dyn Fn() -> Result<(Box<dyn Sequences>, ReadMeter)>>;

/// A job whose inputs are open.
struct OpenJob {
    job: FileJob,
    sequences: Box<dyn Sequences>,
    meter: ReadMeter,
    extras: Extras,
    messages: Messages,
}

impl FileJob {
    /// Adds columns that say in which species of an alignment store each motif's site is conserved.
    #[cfg(feature = "zarr")]
    pub fn with_alignment(self, store: impl AsRef<Path>) -> Self {
        Self { alignment: Some(store.as_ref().into()), ..self }
    }

    /// Reads each haplotype of some samples in place of the reference, as a sequence named
    /// `sample#haplotype#record`, and adds the columns `ref_start` and `ref_end`. `haplotypes` may be the
    /// path of a VCF that has one sample.
    #[cfg(feature = "vcf")]
    pub fn with_haplotypes(self, haplotypes: impl Into<Haplotypes>) -> Self {
        let haplotypes = haplotypes.into();
        Self { source: haplotypes.applied_to(self.source), haplotypes: Some(haplotypes), ..self }
    }

    /// For a scan: lists fewer hits, or adds q-values.
    pub fn with_filter(self, filter: HitFilter) -> Self {
        Self { filter, ..self }
    }

    /// Writes the result, in bounded memory. `output` may be a path.
    ///
    /// The extensions `.tsv`, `.bed`, `.gff`, `.mtx` and `.parquet` choose their formats, and `.gz` after
    /// that of a text chooses bgzip. Under any other name, tokens become a store, and hits a table.
    pub fn write(mut self, output: impl Into<Output>) -> Result<Outcome> {
        let output = &output.into();
        let format = output.choose(formats_of(self.task), &self.inputs())?;
        self.check_columns(format)?;
        if format.names_regions() {
            self.source.region_names = self.source.has_regions();
        }
        let model = self.tokenizer.model().clone();
        let threads = self.tokenizer.pipeline.threads;
        let mut open = self.open()?;
        let report = match format {
            Format::Store => open.fill_store(output)?,
            Format::Mtx => {
                let by = output.by.unwrap_or_default();
                let mut shape =
                    MatrixShape::new(&model.library, by, output.value.unwrap_or_default());
                shape.shifts = open.extras.shifts.clone();
                write_matrix(&output.path, output.force, &shape, threads, |sink| open.run(sink))?
            }
            _ => {
                let vocabulary = model.vocabulary.clone();
                let extras = open.extras.clone();
                TokenFile { output, format, vocabulary, mode: model.choices.mode, extras, threads }
                    .write(|sink| open.run(sink))?
            }
        };
        // A resumed run may have had nothing left to do.
        if open.job.source.shard.is_some() && !output.resume && report.bases == 0 {
            let warning = message!(
                "this shard is empty: shards hold whole sequences, and {} makes more of them",
                Named("window")
            );
            open.messages.warn([warning]);
        }
        Ok(open.finish(&report))
    }

    /// The whole result, in memory.
    pub fn table(self) -> Result<Table> {
        self.open()?.tabulate(None)
    }

    /// The result in pieces of under a million rows, which takes bounded memory.
    pub fn pieces(self) -> Result<TablePieces> {
        let open = self.open()?;
        TablePieces::start(|take_piece| open.tabulate(Some(take_piece)))
    }

    /// For a scan: which sequences hold which motifs, in memory.
    pub fn matrix(mut self, by: ColumnsBy, value: CellValue) -> Result<HitMatrix> {
        if self.task != Task::Scan {
            return refuse("a matrix is made of hits, and not of tokens");
        }
        self.check_columns(Format::Mtx)?;
        self.source.region_names = self.source.has_regions();
        let mut shape = MatrixShape::new(&self.tokenizer.model().library, by, value);
        let mut open = self.open()?;
        shape.shifts = open.extras.shifts.clone();
        let mut matrix = shape.gather(|sink| open.run(sink).map(drop))?;
        matrix.rows.warnings = open.finish(&Report::default()).warnings;
        Ok(matrix)
    }

    fn check_columns(&self, format: Format) -> Result<()> {
        let q_values = self.filter.q_values && self.filter.max_q.is_none();
        format.check_columns(self.alignment.is_some(), q_values, self.source.region_names)
    }

    /// Every file that an output must not replace.
    fn inputs(&self) -> Vec<PathBuf> {
        let mut files = self.source.files();
        files.extend_from_slice(&self.tokenizer.model().files);
        files.extend(self.alignment.clone());
        files
    }

    fn open(mut self) -> Result<OpenJob> {
        self.filter.check()?;
        if self.task != Task::Scan && self.filter != HitFilter::default() {
            return refuse("only the hits of a scan can be filtered");
        }
        let messages = self.tokenizer.messages();
        self.source.check()?;
        let conservation = self.conservation()?;
        let (open, shifts) = self.prepare_sequences(&messages)?;
        let q_values = self.q_values(&open, &messages)?;
        let region_names = self.source.region_names;
        let extras = Extras { q_values, conservation, region_names, shifts };
        let (sequences, meter) = self.source.cut(open)?;
        Ok(OpenJob { job: self, sequences, meter, extras, messages })
    }

    /// A job may pass over its sequences several times, but any VCF is read here, once.
    #[cfg_attr(not(feature = "vcf"), expect(unused_variables))]
    fn prepare_sequences(
        &mut self,
        messages: &Messages,
    ) -> Result<(OpenSequences, Option<Arc<dyn ShiftsByName>>)> {
        let threads = self.tokenizer.pipeline.threads;
        #[cfg(feature = "vcf")]
        if let (Some(haplotypes), Some(applied)) = (&self.haplotypes, self.source.applied.clone()) {
            let (genomes, warnings) = PersonalGenomes::open(&self.source, haplotypes, threads)?;
            messages.warn(warnings);
            let choices = haplotypes.choices(genomes.samples());
            self.source.applied = Some(AppliedVariants { choices, ..applied });
            let shifts = genomes.clone();
            return Ok((Box::new(move || Ok(genomes.sequences())), Some(shifts)));
        }
        let source = self.source.clone();
        Ok((Box::new(move || source.open_files(threads)), None))
    }

    /// If q-values are wanted, scans the input to count its hits. A shard counts those of all shards.
    fn q_values(&self, open: &OpenSequences, messages: &Messages) -> Result<Option<Arc<QValues>>> {
        let Some(setting) = self.filter.q_setting() else { return Ok(None) };
        self.source.require_files(setting)?;
        let pipeline = &self.tokenizer.pipeline;
        let whole = Source { shard: None, ..self.source.clone() };
        let (mut sequences, meter) = whole.cut(open)?;
        let hit_counts = HitCounts::new(pipeline.model.library.clone());
        let sink = &mut Discard;
        let job = Job {
            listing: Listing::Counted(&hit_counts),
            ..Job::new(Task::Scan, &mut *sequences, sink)
        };
        messages.run(pipeline, job, &meter)?;
        Ok(Some(Arc::new(hit_counts.into_q_values(pipeline.model.choices.background))))
    }

    fn conservation(&self) -> Result<Option<Arc<dyn Conservation>>> {
        #[cfg(feature = "zarr")]
        if let Some(store) = &self.alignment {
            if self.source.applied.is_some() {
                let why = "an alignment holds the reference's sites, and not a haplotype's";
                return refuse(message!(
                    "{} does not go with {}: {}",
                    Named("alignment"),
                    Named("vcf"),
                    why
                ));
            }
            let library = self.tokenizer.model().library.clone();
            return Ok(Some(Arc::new(crate::align::AlignedSites::open(store, library)?)));
        }
        Ok(None)
    }

    /// Only a shard, and a store that is taken up again, need the fingerprint before they begin.
    fn fingerprint(&self, output: &Output) -> Result<Option<Fingerprint>> {
        let at_once = |setting: Setting| {
            let value = self.source.fingerprint_for(setting, self.tokenizer.pipeline.threads)?;
            Ok(Some(Fingerprint::known(value)))
        };
        if self.source.shard.is_some() {
            return at_once(Named("shard"));
        }
        if output.resume && holds_checkpoint(&output.path) {
            return at_once(Switch("resume"));
        }
        if output.resume {
            self.source.require_files(Switch("resume"))?;
        }
        self.source.begin_fingerprint()
    }
}

impl OpenJob {
    fn run(&mut self, sink: &mut dyn Sink) -> Result<Report> {
        let library = self.job.tokenizer.model().library.clone();
        let selector = HitSelector::new(self.job.filter, library, self.extras.q_values.clone());
        let job = Job {
            listing: Listing::Filtered(&selector),
            ..Job::new(self.job.task, &mut *self.sequences, sink)
        };
        let report = self.messages.run(&self.job.tokenizer.pipeline, job, &self.meter)?;
        if let Some(conservation) = &self.extras.conservation {
            self.messages.warn(conservation.conclude(self.job.source.shard.is_some())?);
        }
        Ok(report)
    }

    fn fill_store(&mut self, output: &Output) -> Result<Report> {
        if let Some(bed) = self.job.source.regions.as_ref().filter(|_| self.meter.has_no_regions) {
            let bed = input::label(bed);
            return Err(Error::input(format!(
                "{bed} gives no regions, so the store would be empty"
            )));
        }
        let pipeline = &self.job.tokenizer.pipeline;
        let fingerprint = self.job.fingerprint(output)?;
        let shard_of = self.job.source.shard.zip(fingerprint.as_ref().and_then(Fingerprint::get));
        let options = StoreOptions {
            details: output.details,
            shard_of: shard_of.map(|(shard, input)| ShardOf { share: shard, input: input.into() }),
            input: fingerprint.map(Arc::new),
            shifts: self.extras.shifts.clone(),
            ..StoreOptions::default()
        };
        let existing = Existing::new(output.force, output.resume);
        let store = StoreJob { path: &output.path, model: &pipeline.model, options, existing };
        store.fill(&mut *self.sequences, |job| self.messages.run(pipeline, job, &self.meter))
    }

    /// Returns the rows that were not given to `take_piece`.
    fn tabulate(mut self, take_piece: Option<&mut TakePiece>) -> Result<Table> {
        let vocabulary = self.job.tokenizer.model().vocabulary.clone();
        let extras = self.extras.clone();
        let (rest, report) = token_table(&vocabulary, &extras, take_piece, |sink| self.run(sink))?;
        Ok(Table { warnings: self.finish(&report).warnings, ..rest })
    }

    fn finish(self, report: &Report) -> Outcome {
        self.messages.into_outcome(report.bases, report.tokens)
    }
}
