//! Checking that an engine gives the same tokens and hits as the reference engine.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::genome::InMemory;
use crate::run::{Job, Pipeline, Runtime, Task};
use crate::scan::{Reference, WRONG_RESULTS};
use crate::token::{Model, Tokens};

pub struct Check {
    letters: Vec<u8>,
    expected: [Tokens; 2],
}

impl Check {
    pub fn new(model: &Arc<Model>, runtime: &Runtime, letters: &[u8]) -> Result<Self> {
        let engine = Box::new(Reference(model.library.clone()));
        let reference = Pipeline::new(model.clone(), engine, runtime.thread_count(), None);
        Ok(Self { expected: tokens_and_hits(&reference, letters)?, letters: letters.into() })
    }

    /// A check on a little of the bundled human DNA.
    pub fn on_sample(model: &Arc<Model>, runtime: &Runtime) -> Result<Self> {
        Self::new(model, runtime, &crate::genome::sample::sample_letters()[..5000])
    }

    pub fn run(&self, pipeline: &Pipeline) -> Result<()> {
        if tokens_and_hits(pipeline, &self.letters)? != self.expected {
            return Err(Error::Device(format!(
                "{} disagrees with the reference engine: {WRONG_RESULTS}",
                pipeline.engine.describe()
            )));
        }
        Ok(())
    }
}

fn tokens_and_hits(pipeline: &Pipeline, letters: &[u8]) -> Result<[Tokens; 2]> {
    let run = |task| {
        let mut tokens = Tokens::default();
        pipeline.run(Job::new(task, &mut InMemory::new(&[letters]), &mut tokens)).map(|_| tokens)
    };
    Ok([run(Task::Tokenize)?, run(Task::Scan)?])
}
