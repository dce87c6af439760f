//! The `turnwise` command. It is built on the library's public API alone.

#[allow(dead_code, unused_imports)]
mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
