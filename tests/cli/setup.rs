//! Reaching the database, `migrate`, `doctor` and completions.

use crate::support::cli::{Cli, finish, turnwise};
use crate::support::database::database_url;

#[test]
fn only_migrate_creates_the_schema() {
    let cli = Cli::unmigrated();
    for command in [
        "claim",
        "status",
        "enqueue",
        "policy use fair-share",
        "scan --once",
    ] {
        cli.run(command).refused(1, &["migrate"]);
    }
    let doctor = cli.run("doctor");
    assert_eq!(doctor.status, Some(1));
    assert!(doctor.stdout.contains("migrate"), "{doctor:#?}");

    cli.ok("migrate");
    cli.ok("migrate");
    assert!(cli.ok("claim").is_empty());
    let checks = cli.ok("doctor");
    assert!(
        checks
            .iter()
            .any(|check| check["check"] == "schema" && check["status"] == "ok")
    );
}

#[test]
fn a_missing_url_says_both_ways_forward() {
    finish(turnwise().arg("status"), "").refused(2, &["DATABASE_URL", "turnwise demo"]);
}

#[test]
fn a_failed_connection_gives_its_cause_and_never_the_password() {
    let empty = tempfile::tempdir().unwrap();
    let folder = empty.path().display();
    let cases = [
        (
            format!("postgres://app:hunter2@localhost/app?host={folder}"),
            1,
            "No such file",
        ),
        (
            format!("postgres://app:12/hunter2@localhost/app?host={folder}"),
            2,
            "percent-encoded",
        ),
        (
            "postgres://app:hunter2@localhost:port/app".into(),
            2,
            "port",
        ),
        ("mysql://app:hunter2@localhost/app".into(), 2, "postgres://"),
    ];
    for (url, status, cause) in cases {
        let finished = finish(turnwise().env("DATABASE_URL", &url).arg("status"), "");
        finished.refused(status, &[cause]);
        assert!(!finished.stderr.contains("hunter2"), "{finished:#?}");
        let help = finish(turnwise().env("DATABASE_URL", &url).arg("--help"), "");
        assert!(!help.text().contains("hunter2"));
    }
}

#[test]
fn the_servers_refusal_is_quoted_plainly() {
    let separator = if database_url().contains('?') {
        '&'
    } else {
        '?'
    };
    let url = format!("{}{separator}dbname=no_such_database", database_url());
    let finished = finish(turnwise().env("DATABASE_URL", url).arg("status"), "");
    finished.refused(1, &["no_such_database"]);
    assert!(!finished.stderr.contains("at line"), "{finished:#?}");
}

#[test]
fn completions_cover_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            finish(turnwise().args(["completions", shell]), "")
                .text()
                .contains("redrive")
        );
    }
}
