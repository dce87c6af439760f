//! `settings`, and the flags that override them.

use std::fs;

use serde_json::{Value, json};

use crate::support::cli::{Cli, Finished, finish};
use crate::support::harness::{Harness, job};

const DAY: u64 = 24 * 60 * 60;

fn values(cli: &Cli) -> Value {
    let settings = cli.ok("settings list").into_iter();
    settings.map(|setting| setting["value"].clone()).collect()
}

fn apply(cli: &Cli, flags: &str, text: &str) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let mut command = cli.command(&format!("apply --json {flags}"));
    finish(command.arg(file.path()), "")
}

#[test]
fn a_setting_is_stored_and_a_bad_one_is_refused_by_name() {
    let cli = Cli::migrated();
    assert_eq!(values(&cli), json!(["24h", "24h", "on", "fold", "5m"]));
    assert_eq!(
        cli.ok("settings set event-retention 2160h"),
        [json!({"name": "event_retention", "value": "90d", "default": "24h"})]
    );
    cli.ok("settings set notify off");
    for (words, phrases) in [
        ("retension 1h", ["retension", "retention, event_retention"]),
        ("retention 30", ["retention", "a duration"]),
        ("retention -1h", ["retention", "a duration"]),
        ("key_case upper", ["key_case", "fold or exact"]),
        ("notify maybe", ["notify", "on or off"]),
    ] {
        cli.run(&format!("settings set {words}"))
            .refused(2, &phrases);
    }
    assert_eq!(values(&cli), json!(["24h", "90d", "off", "fold", "5m"]));
    assert_eq!(cli.ok("events")[1]["kind"], "settings_changed");
}

#[test]
fn apply_sets_settings_once_and_prune_leaves_them() {
    let cli = Cli::migrated();
    let file = "[settings]\nretention = \"30d\"\nnotify = false\n";
    let planned = apply(&cli, "--dry-run", file).items();
    assert_eq!(
        planned[1],
        json!({"kind": "setting", "queue": null, "name": "retention", "from": "24h", "to": "30d"})
    );
    apply(&cli, "", &format!("{file}event_retention = 7")).refused(2, &["line 4", "a duration"]);
    apply(&cli, "", "[queues.a.settings]\nnotify = false").refused(2, &["line 2", "[settings]"]);
    assert_eq!(values(&cli), json!(["24h", "24h", "on", "fold", "5m"]));

    assert_eq!(apply(&cli, "", file).items(), planned);
    assert!(apply(&cli, "", file).items().is_empty());
    assert!(apply(&cli, "--prune", "").items().is_empty());
    assert_eq!(values(&cli), json!(["30d", "24h", "off", "fold", "5m"]));
}

#[tokio::test]
async fn a_scan_with_no_flag_keeps_history_and_one_with_a_shorter_flag_warns() {
    for keep_30_days in ["settings set retention 30d", "migrate --retention 30d"] {
        let harness = Harness::new().await;
        let cli = Cli {
            schema: harness.schema().into(),
        };
        cli.ok(keep_30_days);
        let id = harness.enqueue(&job("a")).await.unwrap();
        let lease = harness.take_one().await.lease();
        harness.complete(lease).await.unwrap();
        harness.advance(2 * DAY).await;

        assert_eq!(cli.run("scan --once").stderr, "");
        assert!(harness.task(id).await.is_ok());

        let warning = cli.run("scan --once --retention 1h").stderr;
        assert_eq!(warning.matches("keeps for 30d").count(), 1, "{warning}");
        assert!(harness.task(id).await.is_err());
    }
}

#[test]
fn an_apply_files_keys_follow_its_own_key_case() {
    let cli = Cli::migrated();
    let twins = "[keys.Acme]\nweight = 2\n[keys.acme]\nweight = 3\n";
    apply(&cli, "", twins).refused(2, &["named once"]);

    apply(
        &cli,
        "",
        &format!("[settings]\nkey_case = \"exact\"\n{twins}"),
    )
    .items();
    assert!(apply(&cli, "", twins).items().is_empty());
    let file = "type,fairness_key,unique_key\nt,Acme,u\nt,acme,u\n";
    assert_eq!(
        cli.feed("enqueue", file).items(),
        [json!({"id": 1}), json!({"id": 2})]
    );
    assert_eq!(cli.ok("key set ACME --weight 4")[0]["key"], "ACME");
    assert_eq!(cli.ok("key clear ACME")[0]["key"], "ACME");
    assert_eq!(cli.ok("task cancel --key Acme")[0]["id"], 1);

    let fold = "[settings]\nkey_case = \"fold\"\n";
    apply(&cli, "", fold).refused(2, &["`Acme` into `acme`"]);
    apply(&cli, "--prune", fold).items();
}
