//! Which engines work on this machine.

use std::fmt;
use std::sync::Arc;

use clap::ValueEnum;

use super::{Check, Hardware};
use crate::error::{Error, Result};
use crate::run::{EngineChoice, Runtime};
use crate::scan::WRONG_RESULTS;
use crate::token::{Model, Settings};

pub struct Diagnosis {
    hardware: Hardware,
    trials: Vec<EngineTrial>,
    /// The engine of `--device auto`.
    chosen: String,
}

struct EngineTrial {
    engine: EngineChoice,
    failure: Option<String>,
    warnings: Vec<String>,
}

impl EngineTrial {
    fn is_wrong(&self) -> bool {
        self.failure.iter().chain(&self.warnings).any(|why| why.contains(WRONG_RESULTS))
    }
}

impl Diagnosis {
    /// Starts each engine, and compares it with the reference on a sample.
    pub fn make() -> Result<Self> {
        let runtime = Runtime::default();
        let model = Arc::new(runtime.install(|| Model::new(&Settings::default()))?);
        let check = Check::on_sample(&model, &runtime)?;
        let try_engine = |&engine: &EngineChoice| {
            let runtime = Runtime { engine: Some(engine), ..Runtime::default() };
            let mut warnings = Vec::new();
            let started = runtime.start(model.clone(), &mut warnings);
            let failure = started.and_then(|pipeline| check.run(&pipeline)).err();
            EngineTrial { engine, failure: failure.map(|why| why.to_string()), warnings }
        };
        let trials = EngineChoice::value_variants().iter().map(try_engine).collect();
        let chosen = runtime.start(model, &mut Vec::new())?.engine.describe();
        Ok(Self { hardware: Hardware::detect(), trials, chosen })
    }

    /// Fails if an engine runs, but gives other tokens than the reference.
    pub fn verdict(&self) -> Result<()> {
        let wrong = self.trials.iter().filter(|trial| trial.is_wrong());
        let wrong = Vec::from_iter(wrong.map(|trial| trial.engine.to_string()));
        if wrong.is_empty() {
            return Ok(());
        }
        Err(Error::Device(format!("{} disagrees with the reference", wrong.join(" and "))))
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "motiftok {}\n{}\n", env!("CARGO_PKG_VERSION"), self.hardware)?;
        for trial in &self.trials {
            let engine = trial.engine;
            match &trial.failure {
                None => writeln!(out, "{engine:<13} works")?,
                Some(why) if trial.is_wrong() => writeln!(out, "{engine:<13} WRONG: {why}")?,
                Some(why) => writeln!(out, "{engine:<13} unavailable: {why}")?,
            }
            for warning in &trial.warnings {
                writeln!(out, "{:<13} but {warning}", "")?;
            }
        }
        write!(out, "\n--device auto uses {}", self.chosen)
    }
}
