//! Setting, pausing and deleting schedules, from Rust, the command line and the apply file.

use serde_json::json;
use turnwise::{Error, Missed, NewSchedule, NewTask, Payload};

use super::{clock_times, harness_at, schedule};
use crate::cli::apply::apply;
use crate::support::cli::{Cli, finish};

const NOON: &str = "2030-01-01T12:00:00Z";

#[tokio::test]
async fn setting_it_again_neither_loses_nor_doubles_a_tick() {
    let harness = harness_at(NOON).await;
    let set = async |cron, missed| {
        let each_minute = schedule("s", cron).missed(missed).time_zone("utc");
        harness.set_schedule(&each_minute).await.unwrap();
    };
    set("* * * * *", Missed::Once).await;
    harness.advance(60).await;
    set(" *  * * * * ", Missed::All).await;
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 1);
    set("* * * * *", Missed::All).await;
    set("1/2 * * * *", Missed::All).await;
    harness.advance(120).await;
    harness.enqueue_ticks().await.unwrap();
    assert_eq!(clock_times(&harness, "s").await, ["12:01:00", "12:03:00"]);
}

#[tokio::test]
async fn the_ticks_of_a_pause_are_not_made_up() {
    let harness = harness_at(NOON).await;
    let each_minute = schedule("s", "* * * * *").missed(Missed::All);
    harness.set_schedule(&each_minute).await.unwrap();
    assert_eq!(harness.pause_schedule("s").await.unwrap().next_at, None);
    assert!(harness.set_schedule(&each_minute).await.unwrap().paused);
    harness.advance(600).await;
    assert_eq!(harness.enqueue_ticks().await.unwrap(), 0);

    harness.resume_schedule("s").await.unwrap();
    harness.advance(60).await;
    // It is not paused now, so the tick that is due stays.
    harness.resume_schedule("s").await.unwrap();
    harness.enqueue_ticks().await.unwrap();
    assert!(harness.delete_schedule("s").await.unwrap());
    harness.advance(60).await;
    harness.enqueue_ticks().await.unwrap();
    assert_eq!(clock_times(&harness, "s").await, ["12:11:00"]);
    let gone = harness.resume_schedule("s").await;
    assert!(matches!(gone, Err(Error::ScheduleNotFound(_))));
}

#[tokio::test]
async fn a_bad_schedule_is_refused_by_its_field_and_the_stored_one_stays() {
    let harness = harness_at(NOON).await;
    let good = || schedule("s", "0 * * * *");
    let stored = harness.set_schedule(&good()).await.unwrap();
    harness
        .sql("UPDATE turnwise.deployment SET max_payload_bytes = 20")
        .await;

    let crons = [
        "",
        " ",
        "* * * *",
        "* * * * * * 2031",
        "61 * * * *",
        "*/0 * * * *",
        "5-1 * * * *",
        "0 0 30 2 *",
        "@reboot",
        "@often",
        "* * * * MÖN",
        "* * * * *\0",
        "99999999999 * * * *",
        "0 0 * * 1#9",
        "- - - - -",
    ];
    let zones = [
        "",
        "Europe/Bonn",
        "+02:00",
        "../UTC",
        "Etc/Unknown",
        "UTC\0",
    ];
    let tasks = [
        NewTask::new(""),
        NewTask::new("t").parent(1),
        NewTask::new("t").batch(1),
        NewTask::new("t").available_at(NOON.parse().unwrap()),
        NewTask::new("t").deadline(NOON.parse().unwrap()),
        NewTask::new("t").metadata(Payload::new(&json!({"schedule": 1})).unwrap()),
        NewTask::new("t").payload(Payload::new(&"x".repeat(20)).unwrap()),
    ];
    let cases = (crons.map(|cron| ("cron", schedule("s", cron))).into_iter())
        .chain(zones.map(|zone| ("time_zone", good().time_zone(zone))))
        .chain(tasks.map(|task| ("task", NewSchedule::new("s", "@daily", task))))
        .chain([("name", schedule("", "@daily"))]);
    for (field, bad) in cases {
        let refusal = harness.set_schedule(&bad).await;
        let is_named = matches!(&refusal, Err(Error::Invalid(invalid)) if invalid.field == field);
        assert!(is_named, "{bad:?} gave {refusal:?}");
    }
    assert_eq!(harness.schedules(None, 9).await.unwrap(), [stored]);
}

#[test]
fn the_commands_set_list_pause_and_delete() {
    let cli = Cli::migrated();
    let set = |cron: &str, flags: &str| {
        let words = format!(r#"schedule set nightly --json --task {{"type":"report"}} {flags}"#);
        finish(cli.command(&words).args(["--cron", cron]), "")
    };
    set("30 25 * * *", "").refused(2, &["cron", "30 25 * * *"]);
    set("30 2 * * *", "--time-zone Berlin").refused(2, &["time_zone", "Berlin"]);
    set("30 2 * * *", "--missed some").refused(2, &["skip, once or all"]);
    assert!(cli.ok("schedule list").is_empty());

    let stored = set("15 30 2 * * *", "--time-zone asia/kolkata --missed skip").items();
    assert_eq!(
        [&stored[0]["time_zone"], &stored[0]["missed"]],
        ["Asia/Kolkata", "skip"]
    );
    assert!(
        stored[0]["next_at"]
            .as_str()
            .unwrap()
            .ends_with("T21:00:15Z")
    );
    assert_eq!(cli.ok("schedule list")[0]["task"]["type"], "report");
    assert!(cli.ok("schedule pause nightly")[0]["next_at"].is_null());
    assert_eq!(cli.ok("schedule show nightly")[0]["paused"], true);
    assert!(cli.ok("schedule resume nightly")[0]["next_at"].is_string());
    assert_eq!(cli.ok("schedule delete nightly")[0]["deleted"], true);
    cli.run("schedule pause nightly")
        .refused(2, &["there is no schedule `nightly`"]);
}

#[test]
fn apply_changes_only_the_schedules_that_differ_and_keeps_a_pause() {
    const FILE: &str = r#"[schedules.nightly]
cron = "30 2 * * *"
time_zone = "Europe/Berlin"
task = { type = "report", payload = { days = 1 }, expires_in = "6h" }
"#;
    let cli = Cli::migrated();
    cli.ok(r#"schedule set other --cron @daily --task {"type":"t"}"#);
    let planned = apply(&cli, "--dry-run", FILE).items();
    assert_eq!((planned.len(), cli.ok("schedule list").len()), (1, 1));
    assert_eq!(apply(&cli, "", FILE).items(), planned);
    cli.ok("schedule pause nightly");
    assert!(apply(&cli, "", FILE).items().is_empty());

    for (entry, phrases) in [
        (
            "[schedules.b]\ncron = \"x\"\ntask.type = \"t\"",
            ["line 5", "cron"],
        ),
        (
            "[schedules.b]\ncron = \"@daily\"\ntask.tipe = \"t\"",
            ["line 5", "tipe"],
        ),
        ("[schedules.b]\ncron = \"@daily\"", ["line 5", "task"]),
        (
            "[queues.q.schedules.b]\ncron = \"@daily\"\ntask.type = \"t\"",
            ["line 5", "[schedules]"],
        ),
    ] {
        apply(&cli, "--prune", &format!("{FILE}{entry}")).refused(2, &phrases);
    }

    assert_eq!(
        apply(&cli, "--prune", &FILE.replace("6h", "1h"))
            .items()
            .len(),
        2
    );
    let left = cli.ok("schedule list");
    assert_eq!((left.len(), &left[0]["paused"]), (1, &json!(true)));
    assert_eq!(left[0]["task"]["expires_in"], "1h");
}
