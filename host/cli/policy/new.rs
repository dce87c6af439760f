//! `turnwise policy new`: a Rust project that builds, tests and benchmarks as it stands.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde_json::json;
use turnwise::policy::Interface;

use crate::cli::exit::bad_input;
use crate::cli::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder, whose name becomes the policy's
    dir: PathBuf,
    /// What it decides: the order of a batch, each tenant's share, retries, or limits and prices
    #[arg(long, value_parser = PossibleValuesParser::new(["ordering".into(), "sharing".into(), "retry".into(), PossibleValue::new("governor").alias("governing")]).try_map(|name| name.parse::<Interface>()))]
    interface: Interface,
}

pub fn run(Args { dir, interface }: Args, output: Output) -> Result<()> {
    let name = package_name(&dir)?;
    if dir.exists()
        && !dir
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    {
        return Err(bad_input(format!(
            "{} exists and is not an empty folder",
            dir.display()
        )));
    }
    for (path, template) in files(interface)? {
        let path = dir.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&dir))
            .and_then(|()| fs::write(&path, template.replace("{{name}}", &name)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let shown = dir.display().to_string();
    output.item(
        &json!({ "name": name, "interface": interface, "path": shown }),
        format_args!("Created the {interface} policy {name}. Edit {shown}/src/lib.rs, then run: turnwise policy build {shown}"),
    )
}

/// `cargo package` leaves out any folder that has a Cargo.toml, hence the templates' own names.
fn files(interface: Interface) -> Result<Vec<(&'static str, &'static str)>> {
    const POLICY_WIT: &str = include_str!("../../../wit/policy.wit");
    const GOVERNOR_WIT: &str = include_str!("../../../wit/governor/governor.wit");
    let source = match interface {
        Interface::Ordering => include_str!("template/ordering.rs"),
        Interface::Sharing => include_str!("template/sharing.rs"),
        Interface::Retry => include_str!("template/retry.rs"),
        Interface::Governing => include_str!("template/governor.rs"),
        other => bail!("there is no template for the {other} interface"),
    };
    let mut files = vec![
        ("Cargo.toml", include_str!("template/manifest.toml")),
        ("README.md", include_str!("template/readme.md")),
        (".gitignore", "/target\n/*.wasm\n"),
        ("benches/component.rs", include_str!("template/bench.rs")),
        ("src/lib.rs", source),
    ];
    match interface {
        Interface::Governing => files.extend([
            ("wit/governor.wit", GOVERNOR_WIT),
            ("wit/deps/policy.wit", POLICY_WIT),
        ]),
        _ => files.push(("wit/policy.wit", POLICY_WIT)),
    }
    Ok(files)
}

/// The folder's name, as Cargo allows a package's to be.
fn package_name(dir: &Path) -> Result<String> {
    let dir = std::path::absolute(dir).map_err(|error| bad_input(format!("DIR: {error}")))?;
    let folder = dir.file_name().unwrap_or_default().to_string_lossy();
    let words = folder.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    Ok(match name.chars().next() {
        None => "policy".into(),
        Some('0'..='9') => format!("policy-{name}"),
        Some(_) => name,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The compiler cannot ask for this: outside the library, `Interface` is not exhaustive.
    #[test]
    fn every_interface_has_a_template() {
        for &interface in Interface::ALL {
            assert!(files(interface).is_ok(), "{interface}");
        }
    }
}
