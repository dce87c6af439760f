//! Runs every block of the README and the manual that is marked `sh`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::support::cli::{Cli, finish};
use crate::support::database::database_url;

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    manual
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([root.join("README.md")])
        .collect()
}

/// The page's blocks as one script, less the line with which a reader names their own database.
fn script(page: &str) -> String {
    let blocks = page
        .split("\n```sh\n")
        .skip(1)
        .map(|rest| rest.split("\n```").next().unwrap());
    let lines = blocks
        .flat_map(str::lines)
        .filter(|line| !line.starts_with("export DATABASE_URL="));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// `record` needs a task that is done.
fn schema_with_history() -> String {
    let cli = Cli::migrated();
    cli.enqueue("acme", 1);
    cli.feed("complete", cli.run("claim").text()).text();
    cli.schema
}

#[test]
fn the_commands_in_the_docs_succeed() {
    let binary = Path::new(env!("CARGO_BIN_EXE_turnwise"));
    let path = format!(
        "{}:{}",
        binary.parent().unwrap().display(),
        env::var("PATH").unwrap()
    );
    let scripts = pages()
        .into_iter()
        .map(|page| script(&fs::read_to_string(page).unwrap()));
    let scripts: Vec<String> = scripts.filter(|script| !script.is_empty()).collect();
    assert!(scripts.len() >= 4);
    for script in scripts {
        let folder = tempfile::tempdir().unwrap();
        let mut shell = Command::new("bash");
        shell
            .args(["-euxo", "pipefail", "-c", &script])
            .current_dir(&folder)
            .env("PATH", &path);
        shell
            .env("DATABASE_URL", database_url())
            .env("TURNWISE_SCHEMA", schema_with_history());
        finish(
            shell.env("TURNWISE_CACHE_DIR", env!("CARGO_TARGET_TMPDIR")),
            "",
        )
        .text();
    }
}

#[test]
fn links_between_pages_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                page.parent().unwrap().join(target).exists(),
                "{}: {target}",
                page.display()
            );
        }
    }
}
