//! The command line. Each command reads its arguments, calls the library, and prints. This module is no
//! part of the library's interface.

mod bench;
mod build;
mod console;
mod inspect;
mod jobs;
mod options;
mod plot;
mod reference;
mod signals;
mod stores;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

pub(crate) use self::console::flag;
use self::console::{print, say};
pub use crate::allocator::LargePages;
use crate::bench::Diagnosis;
use crate::disk::STANDARD_OUTPUT;
use crate::error::{Error, Result};
use crate::scan::{is_starting, stop_waiting_for_start_ups};

/// Scan DNA for transcription-factor motifs, and turn it into tokens
#[derive(Parser)]
#[command(name = "motiftok", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Job(jobs::JobCommand),
    Build(build::BuildCommand),
    Inspect(inspect::InspectCommand),
    Plot(plot::PlotCommand),
    Export(stores::ExportCommand),
    Merge(stores::MergeCommand),
    Verify(stores::VerifyCommand),
    Bench(bench::BenchCommand),
    /// Say which engines work here, and why the others do not
    #[command(after_help = "Example:\n  motiftok doctor")]
    Doctor,
    /// Print every command's flags, as Markdown
    #[command(hide = true)]
    Reference,
    /// Print a script that makes a shell complete commands and flags
    #[command(after_help = "Example:\n  source <(motiftok completions bash)")]
    Completions {
        /// The shell to write it for
        shell: Shell,
    },
}

/// The command, and the long names of the flags that were typed.
fn parse(
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<(Command, Vec<String>), clap::Error> {
    let mut parser = Arguments::command();
    let matches = parser.try_get_matches_from_mut(arguments)?;
    let command = Arguments::from_arg_matches(&matches)?.command;
    let (name, values) = matches.subcommand().expect("the parser requires a command");
    let flags = parser.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
    let typed = flags.filter(|flag| {
        values.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    });
    Ok((command, typed.filter_map(|flag| flag.get_long()).map(String::from).collect()))
}

/// Runs a command, and returns its exit status: 0 done, 1 bad input or a failed run, 2 bad usage.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let (command, given) = match parse(arguments) {
        Ok(parsed) => parsed,
        Err(usage) => {
            // With nowhere to print, the status is all that can be given.
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    stop_waiting_for_start_ups();
    let outcome = signals::watch().and_then(|()| match command {
        Command::Job(command) => command.run(),
        Command::Build(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Doctor => doctor(),
        Command::Plot(command) => command.run(&given),
        Command::Reference => print(reference::reference(Arguments::command())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "motiftok", &mut script);
            print(String::from_utf8_lossy(&script))
        }
    });
    signals::die_if_received();
    let status = match outcome {
        Ok(()) => 0,
        // The reader has all it wants, as with `| head`. The shell gives that reader's own status, but
        // not that of one behind `-o >(...)`, which may have failed.
        Err(Error::Io { source, path })
            if source.kind() == ErrorKind::BrokenPipe && path == STANDARD_OUTPUT =>
        {
            0
        }
        Err(error) => {
            say(format_args!("error: {}", error.message().spelled(flag)));
            if let Error::Setting(_) = error { 2 } else { 1 }
        }
    };
    if is_starting() {
        // The CPU has done the work. A driver that is still starting might crash in its exit handlers.
        let _ = std::io::stdout().flush();
        signal_hook::low_level::exit(status.into());
    }
    status
}

fn doctor() -> Result<()> {
    let diagnosis = Diagnosis::make()?;
    print(&diagnosis)?;
    diagnosis.verdict()
}
