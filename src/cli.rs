//! The command line. Each command reads its arguments, calls the library, and prints. This module is no
//! part of the library's interface.

mod bench;
mod build;
mod console;
mod corpus;
mod doctor;
mod effects;
mod enrich;
mod inspect;
mod msa;
mod options;
mod plot;
mod reference;
mod scan;
mod signals;
mod stores;
mod tokenize;
mod train_bpe;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use self::console::{flag, print, say};
pub use crate::allocator::LargePages;
use crate::error::Error;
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
    Tokenize(tokenize::TokenizeCommand),
    Scan(scan::ScanCommand),
    Effects(effects::EffectsCommand),
    Enrich(enrich::EnrichCommand),
    Build(build::BuildCommand),
    Corpus(corpus::CorpusCommand),
    TrainBpe(train_bpe::TrainBpeCommand),
    Msa(msa::MsaCommand),
    Inspect(inspect::InspectCommand),
    Plot(plot::PlotCommand),
    Export(stores::ExportCommand),
    Merge(stores::MergeCommand),
    Verify(stores::VerifyCommand),
    Bench(bench::BenchCommand),
    Doctor(doctor::DoctorCommand),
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

/// Runs a command, and returns its exit status: 0 done, 1 bad input or a failed run, 2 bad usage.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(usage) => {
            // With nowhere to print, the status is all that can be given.
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    stop_waiting_for_start_ups();
    let outcome = signals::watch().and_then(|()| match command {
        Command::Tokenize(command) => command.run(),
        Command::Scan(command) => command.run(),
        Command::Effects(command) => command.run(),
        Command::Enrich(command) => command.run(),
        Command::Build(command) => command.run(),
        Command::Corpus(command) => command.run(),
        Command::TrainBpe(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Merge(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Msa(command) => command.run(),
        Command::Plot(command) => command.run(),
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
        // The reader has all it wants, as with `| head`.
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => 0,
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
