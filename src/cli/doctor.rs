//! `motiftok doctor`

use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::console::print;
use crate::bench::{Check, Hardware};
use crate::error::Result;
use crate::run::{EngineChoice, Runtime};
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
        for &engine in EngineChoice::value_variants() {
            let runtime = Runtime { engine: Some(engine), ..Runtime::default() };
            match runtime
                .start(model.clone(), &mut Vec::new())
                .and_then(|engine| check.run(&engine))
            {
                Ok(()) => print(format_args!("{engine:<13} works"))?,
                Err(why) => print(format_args!("{engine:<13} unavailable: {why}"))?,
            }
        }
        let chosen = runtime.start(model, &mut Vec::new())?.engine.describe();
        print(format_args!("\n--device auto uses {chosen}"))
    }
}
