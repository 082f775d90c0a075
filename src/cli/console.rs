//! What the user sees: warnings, progress and the closing line on standard error, reports on
//! standard output.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::disk::STANDARD_OUTPUT;
use crate::error::InFile;
use crate::genome::ReadMeter;
use crate::message::{Choice, Named, Setting, Switch};
use crate::run::Listener;
use crate::threads::lock;
use crate::{Outcome, Output, Result, Tokenizer};

/// A pass that ends sooner shows no progress bar.
const BAR_DELAY: Duration = Duration::from_millis(500);

/// How the command spells a setting.
pub fn flag(setting: Setting) -> String {
    let dashed = |name: &str| format!("--{}", name.replace('_', "-"));
    match setting {
        Named(name) | Switch(name) => dashed(name),
        // Its value is optional, so a word after a space would be an input.
        Choice(name @ "parse_genomic_coord", value) => format!("{}={value}", dashed(name)),
        Choice(name, value) => format!("{} {value}", dashed(name)),
    }
}

/// Writes a line to standard error. A closed one is no reason to stop.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes a line to standard output.
pub fn print(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").in_file(STANDARD_OUTPUT)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value).expect("plain data always encodes"))
}

#[derive(Args, Clone)]
#[command(next_help_heading = None::<&str>)]
pub struct Console {
    /// Print nothing but errors to standard error
    #[arg(short, long)]
    quiet: bool,
    #[arg(skip = Instant::now())]
    began: Instant,
}

impl Console {
    pub fn note(&self, line: &str) {
        if !self.quiet {
            say(line);
        }
    }

    pub fn warn(&self, warning: &str) {
        self.note(&format!("warning: {warning}"));
    }

    /// Shows what the library says while it works.
    pub fn listener(&self) -> Arc<dyn Listener> {
        Arc::new(Terminal::new(self.clone(), true))
    }

    /// As [`listener`](Self::listener), but with no progress bar where `output`'s rows would run over it.
    pub fn beside(&self, output: &Output) -> Arc<dyn Listener> {
        let prints_rows = output.path == Path::new("-") && io::stdout().is_terminal();
        Arc::new(Terminal::new(self.clone(), !prints_rows))
    }

    /// The closing line. Its time is the whole process's, so the engine is closed first: freeing a
    /// GPU takes a while.
    pub fn summary(&self, tokenizer: Tokenizer, outcome: &Outcome, noun: &str, counts_idle: bool) {
        let engine = tokenizer.engine();
        let threads = tokenizer.pipeline.threads;
        let motifs = tokenizer.model().library.motifs();
        let idle = match motifs.iter().filter(|motif| !motif.can_match()).count() {
            idle if idle == 0 || !counts_idle => String::new(),
            idle => format!("; {idle} of {} matrices cannot reach alpha", motifs.len()),
        };
        drop(tokenizer);
        let seconds = self.began.elapsed().as_secs_f64();
        self.note(&format!(
            "{engine}, {threads} thread{}: {} bases, {} {noun} in {seconds:.2} s, {:.2} Mbp/s{idle}",
            if threads == 1 { "" } else { "s" },
            outcome.bases,
            outcome.rows,
            outcome.bases as f64 / 1e6 / seconds,
        ));
    }
}

struct Terminal {
    console: Console,
    shows_bar: bool,
    /// Each warning is given once.
    given_warnings: Mutex<HashSet<String>>,
    /// The bar of the pass that is under way.
    bar: Mutex<Option<ProgressBar>>,
}

impl Terminal {
    fn new(console: Console, has_room_for_bar: bool) -> Self {
        let shows_bar = has_room_for_bar && !console.quiet && io::stderr().is_terminal();
        Self { console, shows_bar, given_warnings: Mutex::default(), bar: Mutex::default() }
    }
}

impl Listener for Terminal {
    fn warn(&self, warning: &str) {
        if lock(&self.given_warnings).insert(warning.into()) {
            self.console.warn(warning);
        }
    }

    fn note(&self, line: &str) {
        self.console.note(line);
    }

    fn progress(&self, bases: u64, meter: &ReadMeter) {
        if !self.shows_bar {
            return;
        }
        let mut bar = lock(&self.bar);
        let bar = bar.get_or_insert_with(|| progress_bar(meter.total));
        if bar.elapsed() > BAR_DELAY {
            let mbp = bases as f64 / 1e6;
            let rate = mbp / bar.elapsed().as_secs_f64();
            bar.set_message(format!("{mbp:.0} Mbp at {rate:.1} Mbp/s"));
            bar.set_position(meter.taken());
        }
    }

    fn end_progress(&self) {
        if let Some(bar) = lock(&self.bar).take() {
            bar.finish_and_clear();
        }
    }
}

fn progress_bar(total_bytes: Option<u64>) -> ProgressBar {
    let template = match total_bytes {
        Some(_) => "{bar:30} {percent:>3}%  {msg}, {eta} left",
        None => "{spinner} {msg}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::new(total_bytes.unwrap_or(u64::MAX)).with_style(style)
}
