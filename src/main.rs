//! The `motiftok` command.

fn main() -> std::process::ExitCode {
    motiftok::cli::main(std::env::args_os()).into()
}
