//! How the limits of flows, queues and types are set, listed and applied.

use serde_json::{Value, json};

use super::apply::apply;
use crate::support::cli::Cli;

/// The queue, type, cap and rate of each line.
fn limits(cli: &Cli, words: &str) -> Value {
    let fields = ["queue", "type", "max_running", "rate"];
    let lines = cli.ok(words).into_iter();
    lines
        .map(|line| Value::from_iter(fields.map(|field| line[field].clone())))
        .collect()
}

#[test]
fn a_flow_cap_is_set_and_lifted_beside_the_keys_own() {
    let cli = Cli::migrated();
    cli.ok("key set acme --max-running 9");
    let set = &cli.ok("key set acme --flow-max-running 2")[0];
    assert_eq!([&set["max_running"], &set["flow_max_running"]], [9, 2]);
    cli.run("key set acme --flow-max-running 0")
        .refused(2, &["--flow-max-running", "1 to 1000000"]);

    let file = "[keys.acme]\nflow_max_running = \"none\"";
    assert_eq!(
        apply(&cli, "", file).items()[0]["to"],
        "flow_max_running=none"
    );
    assert_eq!(
        cli.ok("key list")[0]["unlimited"],
        json!(["flow_max_running"])
    );
}

#[test]
fn queues_and_types_change_only_the_fields_named_and_log_it() {
    let cli = Cli::migrated();
    cli.ok("queue set mail --max-running 5");
    cli.ok("queue set mail --rate 10/s --for 1h");
    cli.ok("type set Send --max-running 3");
    cli.ok("type set Send --queue mail --rate 1/m --pause");
    assert_eq!(
        limits(&cli, "queue list"),
        json!([["mail", null, 5, "10/s"]])
    );
    let (each, own) = (
        json!([null, "Send", 3, null]),
        json!(["mail", "Send", null, "1/m"]),
    );
    assert_eq!(limits(&cli, "type list"), json!([each, own]));
    assert_eq!(limits(&cli, "type list --queue other"), json!([each]));

    for (words, phrase) in [
        ("type set * --pause", "limit the queue"),
        ("type set Send", "--max-running"),
        ("queue set mail --for 1h", "--max-running"),
        ("queue set mail --rate 1/s --max-running 0", "1 to 1000000"),
        ("queue set mail --rate 1/s --for 0s", "for"),
    ] {
        cli.run(words).refused(2, &[phrase]);
    }

    assert_eq!(cli.ok("type clear Send")[0]["cleared"], true);
    assert_eq!(cli.ok("type clear Send")[0]["cleared"], false);
    assert_eq!(limits(&cli, "type list"), json!([own]));
    cli.ok("queue pause mail");
    cli.ok("queue clear mail");
    assert_eq!(
        limits(&cli, "queue list"),
        json!([["mail", null, null, null]])
    );

    let events = cli.ok("events");
    assert!(events.iter().all(|event| event["kind"] == "limits_changed"));
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| &event["reason"])),
        [
            "queue mail: max_running=5",
            "queue mail: rate=10/s for 1h",
            "type Send: max_running=3",
            "type Send: rate=1/m paused=true",
            "type Send: cleared",
            "queue mail: paused=true",
            "queue mail: cleared",
        ]
    );
}

#[test]
fn apply_replaces_lasting_limits_and_leaves_temporary_ones() {
    const FILE: &str = "[types.send]\nrate = \"5/s\"\n[queues.mail]\nmax_running = 4\n\
                        [queues.mail.types.send]\npaused = true\n";
    let cli = Cli::migrated();
    cli.ok("queue set mail --rate 1/s");
    cli.ok("type set send --rate 1/h --for 1h");
    cli.ok("type set other --pause");

    assert_eq!(apply(&cli, "", FILE).items().len(), 3);
    assert!(apply(&cli, "", FILE).items().is_empty());
    assert_eq!(limits(&cli, "queue list"), json!([["mail", null, 4, null]]));
    let pruned = apply(&cli, "--prune", FILE).items();
    assert_eq!(
        (pruned.len(), &pruned[0]["name"]),
        (1, &json!("type other"))
    );
    assert_eq!(
        limits(&cli, "type list"),
        json!([[null, "send", null, "1/h"], ["mail", "send", null, null]])
    );

    apply(&cli, "", "\n[types.\"*\"]\npaused = true").refused(2, &["line 2", "one task type"]);
    apply(&cli, "", "rate = \"1/s\"").refused(2, &["[queues.NAME]"]);
}
