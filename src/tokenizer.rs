//! The library's front door.

use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::memory;
use crate::run::{Pipeline, Rendered, Renderer, Runtime, Sink, Task};
use crate::token::save_tokenizer;
use crate::token::{Encoding, Model, Settings, Tokens, Vocabulary};

/// Turns DNA into tokens. Make one and keep it: it holds the engine's tables and buffers. Threads
/// may share it.
pub struct Tokenizer {
    pub(crate) pipeline: Pipeline,
    warnings: Vec<String>,
}

impl Tokenizer {
    /// Calibrates the motifs, and starts an engine.
    pub fn new(settings: &Settings, runtime: &Runtime) -> Result<Self> {
        Self::start(runtime.install(|| Model::new(settings))?.into(), runtime)
    }

    /// Loads what [`save`](Self::save) or `motiftok build` wrote.
    pub fn load(path: impl AsRef<Path>, runtime: &Runtime) -> Result<Self> {
        let path = path.as_ref();
        Self::start(runtime.install(|| Model::read(path))?.into(), runtime)
    }

    pub(crate) fn start(model: Arc<Model>, runtime: &Runtime) -> Result<Self> {
        let mut warnings = model.warnings();
        Ok(Self { pipeline: runtime.start(model, &mut warnings)?, warnings })
    }

    /// Saves the tokenizer in a folder that is new or empty.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save_tokenizer(&self.pipeline.model, path.as_ref(), false)
    }

    /// The tokens, by id.
    pub fn vocabulary(&self) -> &[String] {
        &self.pipeline.model.vocabulary.tokens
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
        let vocabulary = &self.pipeline.model.vocabulary;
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
