//! The `turnwise` command. It is built on the library's public API alone.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
