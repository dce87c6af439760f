//! A task's life: claims, outcomes, retries, parking, redrive and cancel.

use std::iter::repeat_with;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::support::cli::{Cli, Running, ids};

/// The arguments that name a claimed task's lease.
fn lease(task: &Value) -> String {
    format!(
        "{} --execution {}",
        task["id"],
        task["execution_id"].as_str().unwrap()
    )
}

#[test]
fn outcomes_read_the_lines_that_claim_printed() {
    let cli = Cli::migrated();
    let enqueued = cli.enqueue("a", 3);
    let first = cli.run("claim --max 2").text();
    let extended = cli.feed("heartbeat --lease 1h", &first).items();
    let claimed: Value = serde_json::from_str(first.lines().next().unwrap()).unwrap();
    assert!(extended[0]["lease_expires_at"].as_str() > claimed["lease_expires_at"].as_str());
    let released = cli.feed("release", &first).items();
    assert_eq!(
        (&released[1]["state"], &released[1]["attempts"]),
        (&json!("ready"), &json!(0))
    );

    let second = cli.run("claim --max 5").text();
    cli.feed("complete", format!("{second}{{\"id\": 1}}"))
        .refused(2, &["line 4", "execution_id"]);
    assert!(cli.ok("task list --state done").is_empty());
    assert_eq!(ids(&cli.feed("complete", &second).items()), enqueued);
    assert_eq!(ids(&cli.ok("task list --state done")), enqueued);
    assert_eq!(
        cli.feed("complete", &second).items().len(),
        3,
        "a repeat succeeds"
    );
    assert!(cli.feed("complete", "").items().is_empty());
}

#[test]
fn a_lost_lease_exits_3_and_spares_the_rest_of_the_batch() {
    let cli = Cli::migrated();
    cli.enqueue("a", 2);
    let stale = &cli.ok("claim")[0];
    cli.ok(&format!("release {}", lease(stale)));
    let fresh = cli.ok("claim --max 2");
    for command in ["complete", "heartbeat", "release", "fail --error late"] {
        cli.run(&format!("{command} {}", lease(stale)))
            .refused(3, &["lost lease"]);
    }
    cli.feed("complete", format!("{stale}\n{}", fresh[1]))
        .refused(3, &["lost lease"]);
    assert_eq!(ids(&cli.ok("task list --state done")), ids(&fresh[1..]));
}

#[test]
fn a_claim_honours_types_and_capabilities() {
    let cli = Cli::migrated();
    let enqueued = ids(&cli
        .feed("enqueue", "type,requires\na,\nb,gpu\nc,\n")
        .items());
    assert!(cli.ok("claim --types b").is_empty());
    assert_eq!(
        ids(&cli.ok("claim --max 9 --types b,c --capabilities gpu,eu")),
        enqueued[1..]
    );
    cli.run("claim --max 1001")
        .refused(2, &["max", "1 to 1000"]);
    cli.run("claim --lease soon")
        .refused(2, &["--lease", "30s"]);
}

#[test]
fn a_failed_task_is_retried_parked_redriven_and_cancelled() {
    let cli = Cli::migrated();
    cli.ok(r#"policy use retry-window --config {"initial_delay":"1ms","max_attempts":2}"#);
    let id = cli.enqueue("a", 1)[0];
    let failed = cli
        .feed("fail --error boom", cli.run("claim").text())
        .items();
    assert_eq!(
        [&failed[0]["state"], &failed[0]["last_error"]],
        ["retry_wait", "boom"]
    );

    let pass = repeat_with(|| cli.ok("scan --once").remove(0))
        .take(100)
        .find(|pass| pass["visited"] != 0);
    assert_eq!(
        pass,
        Some(json!({"visited": 1, "offered": 1, "deferred": 0, "parked": 0, "skipped": 0}))
    );

    let parked = cli
        .feed("fail --error again", cli.run("claim").text())
        .items();
    assert_eq!(parked[0]["reason"], "parked: attempts exhausted");
    assert_eq!(
        cli.ok(&format!("task why {id}"))[0]["holds"][0]["hold"],
        "parked"
    );
    assert!(cli.ok("task redrive --reason window").is_empty());
    assert_eq!(
        ids(&cli.ok("task redrive --key a --reason exhausted --dry-run")),
        [id]
    );
    assert_eq!(cli.ok(&format!("task redrive {id}"))[0]["state"], "ready");
    cli.run(&format!("task redrive {id}"))
        .refused(2, &["ready"]);

    let running = &cli.ok("claim")[0];
    assert_eq!(
        cli.ok("task cancel --queue default --dry-run")[0]["state"],
        "leased"
    );
    assert_eq!(
        cli.ok(&format!("task cancel {id}"))[0]["state"],
        "cancelled"
    );
    cli.run(&format!("heartbeat {}", lease(running)))
        .refused(3, &["cancelled"]);

    let events = cli.ok("events");
    let kinds: Vec<_> = events.iter().map(|event| &event["kind"]).collect();
    assert_eq!(
        kinds,
        [
            "policy_changed",
            "failed",
            "parked",
            "redriven",
            "cancelled"
        ]
    );
    assert_eq!(
        cli.ok(&format!("events --after {}", events[2]["cursor"])),
        events[3..]
    );
}

#[test]
fn a_running_scan_brings_back_an_expired_lease_and_stops_on_sigterm() {
    let cli = Cli::migrated();
    cli.ok(r#"policy use retry-window --config {"initial_delay":"1ms"}"#);
    cli.enqueue("a", 1);
    cli.ok("claim --lease 1ms");
    let mut scan = Running::start(&mut cli.command("scan --scan-interval 20ms"));
    assert_eq!(
        cli.ok("claim --wait 60s --poll-interval 20ms")[0]["attempts"],
        2
    );
    kill(scan.pid(), Signal::SIGTERM).unwrap();
    assert!(scan.child.wait().unwrap().success());
}

#[test]
fn following_events_shows_later_ones() {
    let cli = Cli::migrated();
    let enqueued = cli.enqueue("a", 2);
    let mut follower = Running::start(&mut cli.command("events --follow --json"));
    for id in enqueued {
        cli.feed("fail --error no --permanent", cli.run("claim").text())
            .items();
        let event: Value = serde_json::from_str(&follower.next_line()).unwrap();
        assert_eq!(
            (&event["kind"], &event["task_id"]),
            (&json!("parked"), &json!(id))
        );
    }
}

#[test]
fn listing_pages_through_every_task_and_stops_at_its_limit() {
    let cli = Cli::migrated();
    let (many, few) = (cli.enqueue("many", 1100), cli.enqueue("few", 2));
    assert_eq!(ids(&cli.ok("task list --key many")), many);
    assert_eq!(ids(&cli.ok("task list --limit 501")), many[..501]);
    assert_eq!(
        ids(&cli.ok(&format!("task list --after {}", many[1099]))),
        few
    );
    cli.run("task list --state busy")
        .refused(2, &["retry_wait"]);
    cli.run("task show 999999").refused(2, &["no task 999999"]);
    cli.run("task cancel").refused(2, &["required"]);
}

#[test]
fn no_spelling_of_retry_after_loses_a_failure() {
    let cli = Cli::migrated();
    for (delay, is_read) in [
        ("30", true),
        ("29.999871015548706s", true),
        ("soon", false),
        ("", false),
    ] {
        cli.enqueue("a", 1);
        let lease = lease(&cli.ok("claim")[0]);
        let task = &cli.ok(&format!("fail {lease} --error busy --retry-after={delay}"))[0];
        assert_eq!(task["state"], "retry_wait");
        assert_eq!(task["last_error"] == "busy", is_read, "{task}");
    }
}
