//! The `motiftok` command.

#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: motiftok::cli::LargePages = motiftok::cli::LargePages;

fn main() -> std::process::ExitCode {
    motiftok::cli::main(std::env::args_os()).into()
}
