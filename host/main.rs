//! The `turnwise` command. It reads flags and files, calls the library, and prints.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
