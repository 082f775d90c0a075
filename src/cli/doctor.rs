//! `motiftok doctor`

use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::console::print;
use crate::bench::{Check, Hardware};
use crate::error::{Error, Result};
use crate::run::{EngineChoice, Runtime};
use crate::scan::WRONG_RESULTS;
use crate::token::{Model, Settings};

/// Say which engines work here, and why the others do not
#[derive(Args)]
#[command(after_help = "Example:\n  motiftok doctor")]
pub struct Doctor {}

impl Doctor {
    pub fn run(&self) -> Result<()> {
        let runtime = Runtime::default();
        let model = Arc::new(runtime.install(|| Model::new(&Settings::default()))?);
        print(format_args!("motiftok {}\n{}\n", env!("CARGO_PKG_VERSION"), Hardware::detect()))?;
        let check = Check::on_sample(&model, &runtime)?;
        let mut wrong = Vec::new();
        for &engine in EngineChoice::value_variants() {
            let runtime = Runtime { engine: Some(engine), ..Runtime::default() };
            let mut warnings = Vec::new();
            let started = runtime.start(model.clone(), &mut warnings);
            let failure = started.and_then(|pipeline| check.run(&pipeline)).err();
            let failure = failure.map(|why| why.to_string());
            let is_wrong = failure.iter().chain(&warnings).any(|why| why.contains(WRONG_RESULTS));
            match failure {
                None => print(format_args!("{engine:<13} works"))?,
                Some(why) if is_wrong => print(format_args!("{engine:<13} WRONG: {why}"))?,
                Some(why) => print(format_args!("{engine:<13} unavailable: {why}"))?,
            }
            warnings
                .iter()
                .try_for_each(|warning| print(format_args!("{:<13} but {warning}", "")))?;
            wrong.extend(is_wrong.then(|| engine.to_string()));
        }
        let chosen = runtime.start(model, &mut Vec::new())?.engine.describe();
        print(format_args!("\n--device auto uses {chosen}"))?;
        match wrong.is_empty() {
            true => Ok(()),
            false => {
                Err(Error::Device(format!("{} disagrees with the reference", wrong.join(" and "))))
            }
        }
    }
}
