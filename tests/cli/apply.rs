//! `apply`: a deployment's settings from one file.

use std::fs;

use serde_json::json;

use crate::support::cli::{Cli, Finished, finish};

const FILE: &str = r#"
[fairness]
policy = "fair-share"
config = { by = "time" }

[keys."*"]
max_running = 10

[keys.acme]
weight = 5
max_running = "none"
attributes = { plan = "pro", since = 2024-01-31 }

[queues.reports.fairness]
policy = "own.wasm"

[queues.reports.keys.acme]
rate = "10/s"
"#;

/// Applies `text` from a folder that also holds the component `own.wasm`.
pub fn apply(cli: &Cli, flags: &str, text: &str) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("turnwise.toml");
    fs::write(&file, text).unwrap();
    fs::copy("tests/guests/reverse.wasm", folder.path().join("own.wasm")).unwrap();
    finish(cli.command(&format!("apply --json {flags}")).arg(file), "")
}

#[test]
fn a_dry_run_shows_what_apply_then_does_once() {
    let cli = Cli::migrated();
    let planned = apply(&cli, "--dry-run", FILE).items();
    assert_eq!(planned.len(), 5);
    assert!(cli.ok("key list").is_empty() && cli.ok("policy history").is_empty());

    assert_eq!(apply(&cli, "", FILE).items(), planned);
    let keys = cli.ok("key list");
    let acme = keys.iter().find(|key| key["weight"] == 5).unwrap();
    assert_eq!(
        acme["attributes"],
        json!({"plan": "pro", "since": "2024-01-31"})
    );

    let as_notepad_saves_it = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    assert!(apply(&cli, "", &as_notepad_saves_it).items().is_empty());
}

#[test]
fn only_prune_removes_what_the_file_leaves_out() {
    let cli = Cli::migrated();
    apply(&cli, "", FILE).items();
    let (shorter, _) = FILE.split_once("[queues").unwrap();
    assert!(apply(&cli, "", shorter).items().is_empty());
    assert_eq!(apply(&cli, "--prune", shorter).items().len(), 2);
    assert!(cli.ok("key list").iter().all(|key| key["queue"].is_null()));
}

#[test]
fn a_bad_entry_names_its_line_and_nothing_is_applied() {
    let cli = Cli::migrated();
    let cases: [(&str, &[&str]); 6] = [
        ("[keys.b]\nweight = 0", &["line 20", "1 to 1000"]),
        ("[keys.b]\nwieght = 1", &["line 20", "wieght"]),
        (
            "[keys.\"b\\tc\"]\nweight = 1",
            &["line 19", "control characters"],
        ),
        ("[keys.ACME]\nweight = 1", &["acme", "named once"]),
        (
            "[retry]\npolicy = \"fair-share\"",
            &["line 19", "not a retry policy"],
        ),
        (
            "[retry]\npolicy = \"retry-window\"\nconfig.jitter = 7",
            &["line 19", "jitter"],
        ),
    ];
    for (entry, phrases) in cases {
        apply(&cli, "", &format!("{FILE}{entry}")).refused(2, phrases);
    }
    assert!(cli.ok("key list").is_empty() && cli.ok("policy history").is_empty());
}
