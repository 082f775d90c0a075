//! Checking that engines agree, and timing them. docs/performance.md has the method.

mod agreement;
mod doctor;
mod hardware;
mod input;
mod recorded;
mod results;
mod stages;

use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::ValueEnum;

pub use self::agreement::Check;
pub use self::doctor::Diagnosis;
pub use self::hardware::Hardware;
use self::input::BenchInput;
use self::recorded::Recorded;
pub use self::results::Results;
use self::results::Timing;
pub use self::stages::each_stage;
use crate::error::{Error, InFile, Result};
use crate::genome::{Batch, Batcher};
use crate::run::{Device, EngineChoice, Job, Pipeline, Report, Runtime, Task};
use crate::scan::cuda::{Cuda, DeviceTime, device_names};
use crate::scan::{Engine, Hit, Isa, Wanted};
use crate::store::{Manifest, StoreOptions, StoreWriter};
use crate::token::{Mode, Model};
use crate::tokenizer::Tokenizer;

/// The bases on which every engine must equal the reference before it is timed.
const CHECKED_BASES: usize = 20_000;
/// The most bases whose hits are recorded, to time the host without a scan.
const RECORDED_BASES: u64 = 1 << 26;
/// The most hits that are recorded, so that they fit in memory.
const RECORDED_HITS: f64 = 1e8;
/// A run is repeated this often, if there is time, and the median is reported.
const REPEATS: usize = 7;
/// The windows in one call of `encode_batch`, and the bases in each.
const WINDOWS_PER_CALL: usize = 256;
const WINDOW_BASES: usize = 512;
const BASES_PER_CALL: usize = WINDOWS_PER_CALL * WINDOW_BASES;

struct Bench<'a> {
    model: Arc<Model>,
    runtime: &'a Runtime,
    input: BenchInput,
    /// About how long one engine may take.
    budget: Duration,
    /// The store of the first engine that got through the whole input. Later ones must make the same.
    first_whole_store: Option<Manifest>,
}

/// Times each engine that the runtime allows and that works here, for about `budget`. `begin` is told
/// what is timed next.
pub fn run(
    make_model: impl FnOnce() -> Result<Model>,
    runtime: &Runtime,
    fasta: Option<&Path>,
    budget: Duration,
    begin: impl Fn(&str),
) -> Result<Results> {
    let began = Instant::now();
    let model = Arc::new(make_model()?);
    let model_time = began.elapsed();
    let input = BenchInput::new(fasta)?;
    let mut bench = Bench { model, runtime, input, budget, first_whole_store: None };
    let mut results = Results {
        hardware: Hardware::detect(),
        input: bench.input.name.clone(),
        mode: bench.model.choices.mode,
        threads: runtime.thread_count(),
        engines: bench.time_engines(model_time, &begin)?,
        host_only: None,
        batches: None,
    };
    if runtime.engine.is_none() {
        begin("the host alone, and batches");
        results.host_only = Some(bench.time_host()?);
        results.batches = bench.time_batches()?;
    }
    Ok(results)
}

impl Bench<'_> {
    /// The time that making the model took counts as part of each engine's set-up.
    fn time_engines(&mut self, model_time: Duration, begin: impl Fn(&str)) -> Result<Vec<Timing>> {
        let mut rows = Vec::new();
        let mut best_cpu_rate = None;
        let sample = self.input.letters(CHECKED_BASES)?;
        let check = Check::new(&self.model, self.runtime, &sample)?;
        for runtime in self.contenders() {
            hardware::reset_peak_memory();
            let began = Instant::now();
            let pipeline = runtime.start(self.model.clone(), &mut Vec::new())?;
            let set_up = model_time + began.elapsed();
            begin(&pipeline.engine.describe());
            check.run(&pipeline)?;
            let mut row = self.time(&pipeline, u64::MAX, set_up)?;
            if runtime.engine.and_then(EngineChoice::kernel).is_some() {
                let engine = runtime.install(|| runtime.cuda(&self.model))?;
                row.device_resident_mbp_per_s = Some(self.resident_rate(&engine, row.bases)?);
                row.set_device_time(self.device_time(&engine, row.bases)?);
            }
            if runtime.engine.and_then(EngineChoice::isa) == Some(Isa::best()) {
                best_cpu_rate = Some(row.mbp_per_s);
            }
            rows.push(row);
        }
        for row in &mut rows {
            row.speedup = best_cpu_rate.map(|baseline| row.mbp_per_s / baseline);
        }
        Ok(rows)
    }

    /// A runtime for each engine to time, and for each GPU that a CUDA engine can run on.
    fn contenders(&self) -> Vec<Runtime> {
        let gpus: Vec<Device> = match (self.runtime.device, device_names()) {
            (Device::Cpu, _) => Vec::new(),
            (Device::Auto, Err(_)) if self.runtime.engine.is_none() => Vec::new(),
            (Device::CudaOrdinal(_), _) | (_, Err(_)) => vec![self.runtime.device],
            (_, Ok(names)) => (0..names.len())
                .map(Device::CudaOrdinal)
                .chain((names.len() > 1).then_some(Device::Cuda))
                .collect(),
        };
        let mut contenders = Vec::new();
        for &engine in EngineChoice::value_variants() {
            let on = |device| Runtime { device, engine: Some(engine), ..self.runtime.clone() };
            match self.runtime.engine {
                Some(asked) if asked != engine => {}
                Some(_) => contenders.push(on(self.runtime.device)),
                None if engine.kernel().is_some() => {
                    contenders.extend(gpus.iter().copied().map(on))
                }
                None if engine.isa().is_none_or(|isa| isa.check().is_ok()) => {
                    contenders.push(on(Device::Cpu))
                }
                None => {}
            }
        }
        contenders
    }

    /// Tokenizes ever more of the input, until that is all of it, `most` bases, or takes long enough.
    fn time(&mut self, pipeline: &Pipeline, most: u64, set_up: Duration) -> Result<Timing> {
        let mut limit = most.min(1 << 15);
        loop {
            let (took, (report, manifest)) = self.tokenize(pipeline, limit)?;
            let whole = report.bases < limit;
            if whole && *self.first_whole_store.get_or_insert_with(|| manifest.clone()) != manifest
            {
                return Err(Error::Device(format!(
                    "{} made other tokens than the engines before it",
                    pipeline.engine.describe()
                )));
            }
            // How many times as much would fit in the time allowed.
            let growth = self.budget.as_secs_f64() / took.as_secs_f64();
            if whole || limit == most || growth < 2.0 {
                // A run that takes a small part of the time allowed has only warmed up.
                if growth > 2.0 {
                    return self.repeat(pipeline, report.bases, set_up, self.budget / 2);
                }
                return Ok(Timing::of_run(pipeline.engine.describe(), &report, took, set_up));
            }
            limit = most.min((limit as f64 * growth.min(64.0)) as u64);
        }
    }

    /// The median of several runs over the first `bases`, as many as fit in `budget`.
    fn repeat(
        &self,
        pipeline: &Pipeline,
        bases: u64,
        set_up: Duration,
        budget: Duration,
    ) -> Result<Timing> {
        hardware::reset_peak_memory();
        let (took, (report, _)) = median(budget, || self.tokenize(pipeline, bases))?;
        Ok(Timing::of_run(pipeline.engine.describe(), &report, took, set_up))
    }

    /// FASTA to a store, as `tokenize` does it, but with no hash of the input to resume by.
    fn tokenize(&self, pipeline: &Pipeline, limit: u64) -> Result<(Duration, (Report, Manifest))> {
        let folder = tempfile::tempdir().in_file("a temporary folder")?;
        let began = Instant::now();
        let mut source = self.input.open(limit, pipeline.threads)?;
        let mut store = StoreWriter::create(folder.path(), &self.model, &StoreOptions::default())?;
        let report = pipeline.run(Job {
            bases: limit.try_into().ok(),
            ..Job::new(Task::Tokenize, &mut source, &mut store)
        })?;
        let manifest = store.finish()?;
        Ok((began.elapsed(), (report, manifest)))
    }

    /// What a run to a store asks of a scanner.
    fn wanted(&self) -> Wanted {
        match self.model.choices.mode {
            Mode::Overlap => Wanted::Ids,
            Mode::NonOverlap => Wanted::AllHits,
        }
    }

    /// The rate of the kernels alone, with the bases and the results staying on the device.
    fn resident_rate(&self, engine: &Cuda, bases: u64) -> Result<f64> {
        /// Repeats fill this much time, so that the GPU reaches its full clock.
        const ENOUGH: Duration = Duration::from_millis(100);
        let codes = self.input.codes(bases.min(Hit::MAX_STARTS as u64) as usize)?;
        let mut scanner = engine.timing_scanner()?;
        let mut repeats = 1;
        while scanner.time(&codes, self.wanted(), repeats)?.kernels * repeats < ENOUGH {
            repeats *= 4;
        }
        let time = || scanner.time(&codes, self.wanted(), repeats).map(|time| (time.kernels, ()));
        let (took, ()) = median(self.budget, time)?;
        Ok(results::rate(codes.len() as u64, took))
    }

    /// The device's own time for the first `bases`. One scanner does them all, because in a real run
    /// a worker's clock also counts the time that it is queued behind the others.
    fn device_time(&self, engine: &Cuda, bases: u64) -> Result<DeviceTime> {
        let mut source = self.input.open(bases, self.runtime.thread_count())?;
        let mut batcher = Batcher::new(&mut source, 0, false);
        let mut scanner = engine.timing_scanner()?;
        let mut batch = Batch::default();
        let mut total = DeviceTime::default();
        let size = self.runtime.batch_size().unwrap_or(engine.batch_starts());
        while batcher.fill(&mut batch, size)? > 0 {
            let time = scanner.time(&batch.codes, self.wanted(), 1)?;
            total.transfer += time.transfer;
            total.kernels += time.kernels;
        }
        Ok(total)
    }

    /// What a GPU's host has to do, with the scan replaced by its recorded results.
    fn time_host(&mut self) -> Result<Timing> {
        let engine = Box::new(Recorded::new(self.model.clone())?);
        let pipeline = self.runtime.pipeline(self.model.clone(), engine);
        // The recordings of a library with very many hits must still fit in memory.
        let affordable = RECORDED_HITS / self.model.library.hits_per_base();
        let most = RECORDED_BASES.min(affordable as u64);
        let bases = self.time(&pipeline, most, Duration::ZERO)?.bases;
        self.repeat(&pipeline, bases, Duration::ZERO, self.budget)
    }

    /// Batches of windows through the library's interface, on the engine that users get.
    fn time_batches(&self) -> Result<Option<Timing>> {
        let letters = self.input.letters(64 * BASES_PER_CALL)?;
        let windows: Vec<&[u8]> = letters.chunks_exact(WINDOW_BASES).collect();
        let Some(first) = windows.get(..WINDOWS_PER_CALL) else { return Ok(None) };
        let tokenizer = Tokenizer::start(self.model.clone(), self.runtime)?;
        tokenizer.encode_batch(first)?;
        hardware::reset_peak_memory();
        let began = Instant::now();
        let mut bases = 0;
        for call in windows.chunks_exact(WINDOWS_PER_CALL).cycle() {
            black_box(tokenizer.encode_batch(call)?);
            bases += BASES_PER_CALL as u64;
            if began.elapsed() > self.budget / 3 {
                break;
            }
        }
        Ok(Some(Timing::new(tokenizer.engine(), bases, began.elapsed())))
    }
}

/// Repeats a run, as often as fits in `budget`, and returns the time and the result of the median one.
fn median<T>(
    budget: Duration,
    mut run: impl FnMut() -> Result<(Duration, T)>,
) -> Result<(Duration, T)> {
    let began = Instant::now();
    let mut runs = vec![run()?];
    while runs.len() < REPEATS && began.elapsed() < budget {
        runs.push(run()?);
    }
    runs.sort_by_key(|(took, _)| *took);
    Ok(runs.swap_remove(runs.len() / 2))
}
