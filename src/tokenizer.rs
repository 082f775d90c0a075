//! The library's front door.

mod background;
pub(crate) mod decode;
mod files;
mod masked;

use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use self::files::FileJob;
use crate::error::Result;
use crate::memory;
use crate::motif::never_matching;
use crate::run::{Messages, Pipeline, Rendered, Renderer, Runtime, Sink, Task};
use crate::token::{Description, Encoding, Model, Settings, Tokens, Vocabulary};

/// Turns DNA into tokens. Make one and keep it: it holds the engine's tables and buffers. Threads
/// may share it, and so do its clones.
#[derive(Clone)]
pub struct Tokenizer {
    pub(crate) pipeline: Arc<Pipeline>,
    /// What is said of a GPU that starts during a job.
    start_up: Arc<Messages>,
    warnings: Vec<String>,
    pub(crate) runtime: Runtime,
    /// What [`testing_every_matrix`](Self::testing_every_matrix) gives, if that is another tokenizer.
    with_best_words: Arc<OnceLock<Self>>,
}

impl Tokenizer {
    /// Calibrates the motifs, and starts an engine.
    pub fn new(settings: &Settings, runtime: &Runtime) -> Result<Self> {
        Self::start_at_once(runtime.install(|| Model::new(settings))?.into(), runtime)
    }

    /// Loads what [`save`](Self::save) or `motiftok build` wrote.
    pub fn load(path: impl AsRef<Path>, runtime: &Runtime) -> Result<Self> {
        let path = path.as_ref();
        Self::start_at_once(runtime.install(|| Model::load(path))?.into(), runtime)
    }

    /// With [`Device::Auto`](crate::Device::Auto), CUDA is left alone until a job is large enough.
    pub(crate) fn start_at_once(model: Arc<Model>, runtime: &Runtime) -> Result<Self> {
        if !runtime.may_defer_gpus() {
            return Self::start(model, runtime);
        }
        let start_up = Arc::new(runtime.messages());
        let warnings = model.warnings(start_up.spelling);
        let messages = start_up.clone();
        let warn = Arc::new(move |warning: &str| messages.warn([warning]));
        let pipeline = runtime.start_on_cpu(model, warn)?;
        Ok(Self::started(pipeline, runtime, start_up, warnings))
    }

    /// Waits for any GPU that the runtime allows.
    pub(crate) fn start(model: Arc<Model>, runtime: &Runtime) -> Result<Self> {
        let start_up = Arc::new(runtime.messages());
        let mut warnings = model.warnings(start_up.spelling);
        let pipeline = runtime.start(model, &mut warnings)?;
        Ok(Self::started(pipeline, runtime, start_up, warnings))
    }

    fn started(
        pipeline: Pipeline,
        runtime: &Runtime,
        start_up: Arc<Messages>,
        warnings: Vec<String>,
    ) -> Self {
        runtime.messages().warn(warnings.clone());
        let pipeline = Arc::new(pipeline);
        let with_best_words = Arc::default();
        Self { pipeline, start_up, warnings, runtime: runtime.clone(), with_best_words }
    }

    /// This tokenizer, or one that runs its model [with best words](Model::with_best_words).
    pub(crate) fn testing_every_matrix(&self) -> Result<&Self> {
        if self.with_best_words.get().is_none()
            && let Some(model) = self.runtime.install(|| Ok(self.model().with_best_words()))?
        {
            let started = Self::start_at_once(model.into(), &self.runtime)?;
            self.with_best_words.get_or_init(|| started);
        }
        Ok(self.with_best_words.get().unwrap_or(self))
    }

    pub(crate) fn model(&self) -> &Arc<Model> {
        &self.pipeline.model
    }

    pub(crate) fn messages(&self) -> Messages {
        self.start_up.for_job()
    }

    /// For a job in whose result a matrix with no hit would pass for one that is absent from the input.
    pub(crate) fn note_idle_matrices(&self, messages: &Messages) {
        let notes = never_matching(self.model().library.motifs());
        let notes = notes.iter().map(|note| note.spelled(messages.spelling));
        notes.filter(|note| !self.warnings.contains(note)).for_each(|note| messages.note(&note));
    }

    /// Saves the tokenizer in a folder that is new or empty.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.model().save(path.as_ref(), false)
    }

    /// As [`save`](Self::save), but the folder may hold a saved tokenizer, as with `build --force`. A
    /// folder that this tokenizer was made from is never replaced.
    pub fn save_replacing(&self, path: impl AsRef<Path>) -> Result<()> {
        self.model().save(path.as_ref(), true)
    }

    /// The tokens, by id.
    pub fn vocabulary(&self) -> &[String] {
        &self.model().vocabulary.tokens
    }

    /// Its settings, and what became of each matrix, as `motiftok inspect` prints them.
    pub fn describe(&self) -> Description {
        self.model().describe()
    }

    /// The engine's name, and the hardware that it uses.
    pub fn engine(&self) -> String {
        self.pipeline.engine.describe()
    }

    /// What a user should be told: motifs that never match, renamed accessions, a GPU that failed.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Tokenizes one sequence of letters. Case is ignored, and white space is skipped.
    pub fn encode(&self, sequence: impl AsRef<[u8]>) -> Result<Encoding> {
        Ok(self.encode_batch(&[sequence])?.remove(0))
    }

    /// Tokenizes each sequence. Short ones go much faster together than one by one.
    pub fn encode_batch(&self, sequences: &[impl AsRef<[u8]>]) -> Result<Vec<Encoding>> {
        self.run(Task::Tokenize, &sequences.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// Finds every hit, as tokens in the order of their starts, and best first within a start.
    pub fn scan(&self, sequence: impl AsRef<[u8]>) -> Result<Encoding> {
        Ok(self.run(Task::Scan, &[sequence.as_ref()])?.remove(0))
    }

    pub(crate) fn run(&self, task: Task, sequences: &[&[u8]]) -> Result<Vec<Encoding>> {
        memory::check_room(sequences.len() * size_of::<Encoding>())?;
        let vocabulary = &self.model().vocabulary;
        let mut sink = Encodings { vocabulary, all: Vec::with_capacity(sequences.len()) };
        self.pipeline.run_in_memory(task, sequences, &mut sink)?;
        Ok(sink.all)
    }
}

struct Encodings<'a> {
    vocabulary: &'a Arc<Vocabulary>,
    all: Vec<Encoding>,
}

impl Sink for Encodings<'_> {
    fn renderer(&self) -> Renderer {
        Renderer::none(true)
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        for part in tokens.parts() {
            match self.all.last_mut() {
                Some(last) if !part.opens => {
                    memory::check_growth(last.part().bytes(), part.bytes())?;
                    last.append(&part);
                }
                _ => {
                    memory::check_room(part.bytes() + size_of::<Encoding>())?;
                    self.all.push(Encoding::new(self.vocabulary.clone(), &part));
                }
            }
        }
        Ok(())
    }
}
