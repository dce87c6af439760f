//! `turnwise policy build`: from a Rust project to a component, with cargo alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::json;
use wit_component::ComponentEncoder;

use crate::cli::exit::bad_input;
use crate::cli::output::Output;
use crate::cli::sandbox::SandboxArgs;

const TARGET: &str = "wasm32-unknown-unknown";

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where to write the component [default: DIR/<package name>.wasm]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

pub fn run(args: Args, output: Output) -> Result<()> {
    let name = package_name(&args.dir)?;
    require_target(&args.dir)?;
    let module = fs::read(compile(&args.dir)?).context("cannot read what cargo built")?;
    let wasm = encode(&module).context("cannot make a component of what cargo built")?;
    let component = args
        .sandbox
        .build()?
        .compile(&wasm)
        .context("what cargo built is not a policy")?;

    let path = args
        .output
        .unwrap_or_else(|| args.dir.join(format!("{name}.wasm")));
    fs::write(&path, &wasm).with_context(|| format!("cannot write {}", path.display()))?;
    let (path, interface) = (path.display().to_string(), component.interface());
    output.item(
        &json!({ "path": path, "interface": interface, "digest": component.digest(), "bytes": wasm.len() }),
        format_args!("Built {path} ({interface}, {} KiB). Try it: turnwise policy check {path}", wasm.len() / 1024),
    )
}

fn package_name(dir: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Manifest {
        package: Package,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
    }

    let path = dir.join("Cargo.toml");
    let refuse = |problem: String| bad_input(format!("cannot read {}: {problem}", path.display()));
    let text = fs::read_to_string(&path)
        .map_err(|error| refuse(format!("{error}; `turnwise policy new` makes a project")))?;
    let manifest: Manifest = toml::from_str(&text).map_err(|error| refuse(error.to_string()))?;
    Ok(manifest.package.name)
}

/// Says so at once, where cargo would first compile every macro and then fail on `core`.
fn require_target(dir: &Path) -> Result<()> {
    let answer = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", TARGET])
        .current_dir(dir)
        .output();
    if let Ok(answer) = answer
        && answer.status.success()
        && !Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir()
    {
        bail!("Rust's Wasm target is missing; install it with `rustup target add {TARGET}`");
    }
    Ok(())
}

/// Runs cargo, and returns the path of the module that it built.
fn compile(dir: &Path) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }

    let built = Command::new("cargo")
        .args([
            "rustc",
            "--lib",
            "--crate-type",
            "cdylib",
            "--release",
            "--target",
            TARGET,
        ])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(dir)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo, which builds Rust policies")?;
    if !built.status.success() {
        bail!("cargo could not build {}", dir.display());
    }
    // The project's own artifact comes after those of its dependencies.
    let messages = built.stdout.rsplit(|&byte| byte == b'\n');
    messages
        .filter_map(|message| serde_json::from_slice::<Artifact>(message).ok())
        .flat_map(|artifact| artifact.filenames)
        .find(|file| {
            file.extension()
                .is_some_and(|extension| extension == "wasm")
        })
        .context("cargo built no .wasm file")
}

fn encode(module: &[u8]) -> Result<Vec<u8>> {
    ComponentEncoder::default()
        .validate(true)
        .module(module)?
        .encode()
}
