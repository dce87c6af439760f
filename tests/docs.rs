//! Runs every block of the README and the manual that is marked `sh`, and follows their links.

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
        .chain(
            ["", "clients/php", "clients/python"].map(|folder| root.join(folder).join("README.md")),
        )
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("\n```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The page's blocks as one script, less the line with which a reader names their own database.
fn script(page: &str) -> String {
    let lines = blocks(page, "sh")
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

/// The name by which a link reaches a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    words
        .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
        .replace(' ', "-")
}

#[test]
fn links_between_pages_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            let has_section = || {
                let text = fs::read_to_string(&target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                headings.any(|heading| anchor(heading) == section)
            };
            assert!(
                target.exists() && (section.is_empty() || has_section()),
                "{}: {link}",
                page.display()
            );
        }
    }
}

/// The packages' own tests run these.
#[test]
fn the_quick_starts_are_those_of_the_packages() {
    let readme = include_str!("../README.md");
    for (language, package) in [
        ("python", include_str!("../clients/python/README.md")),
        ("php", include_str!("../clients/php/README.md")),
    ] {
        let first = |page| blocks(page, language).next().unwrap();
        assert_eq!(first(readme), first(package));
    }
}
