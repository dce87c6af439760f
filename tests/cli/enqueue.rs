//! What goes in comes out, and a bad file enqueues nothing.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::cli::{Cli, finish, ids};

#[test]
fn a_spreadsheets_csv_reads_like_json() {
    let cli = Cli::migrated();
    let csv = "\u{feff}Nightly jobs;;;;\r\n\r\nType;Fairness Key;Priority;Requires;Payload\r\n\
               email; ACME ;3;gpu,eu;\"{\"\"to\"\": \"\"é\"\"}\"\r\n;;;;\r\n";
    let json = r#"[{"type": "email", "fairness_key": "acme", "priority": 3,
                    "requires": ["gpu", "eu"], "payload": {"to": "é"}}]"#;
    cli.feed("enqueue", csv).items();
    cli.feed("enqueue", json).items();
    let [from_csv, from_json] = cli.ok("task list").try_into().unwrap();
    assert_eq!(from_csv["payload"], json!({"to": "é"}));
    for field in ["type", "fairness_key", "priority", "requires", "payload"] {
        assert_eq!(from_csv[field], from_json[field], "{field}");
    }
}

#[test]
fn a_data_frames_json_reads_like_clean_json() {
    let cli = Cli::migrated();
    let file = r#"{"priority":0.0,"fairness_weight":100.0} {"priority":null,"fairness_weight":10}"#;
    cli.feed("enqueue --type t", file).items();
    let numbers = |task: &Value| json!([task["priority"], task["fairness_weight"]]);
    let tasks: Vec<_> = cli.ok("claim --max 2").iter().map(numbers).collect();
    assert_eq!(tasks, [json!([0, 100]), json!([5, 10])]);
    cli.feed("enqueue --type t", r#"{"priority": 2.50}"#)
        .refused(2, &["priority", "whole number", "2.50"]);
}

#[test]
fn flags_fill_in_what_a_task_leaves_out_and_ids_come_in_input_order() {
    let cli = Cli::migrated();
    let file = r#"{"unique_key": "u"} {"type": "own", "queue": "theirs"} {"unique_key": "u"}"#;
    let ids = ids(&cli.feed("enqueue --queue mine --type given", file).items());
    assert_eq!(ids[0], ids[2]);
    for (id, queue, kind) in [(ids[0], "mine", "given"), (ids[1], "theirs", "own")] {
        let task = &cli.ok(&format!("task show {id}"))[0];
        assert_eq!([&task["queue"], &task["type"]], [queue, kind]);
    }
}

#[test]
fn duplicates_are_reported() {
    let cli = Cli::migrated();
    let file = "fairness_key,unique_key\ncus_Ab12,u\ncus_aB12,u\n";
    let text = finish(&mut cli.command("enqueue --type t"), file).text();
    assert_eq!(
        text.trim(),
        "Enqueued task 1. Skipped 1 duplicate, whose unique key task 1 holds."
    );
    let lines = cli.feed("enqueue --type t", format!("{file}b,u\n")).items();
    assert_eq!(lines[1], json!({"id": 1, "duplicate": true}));
    assert_eq!(lines[2].get("duplicate"), None);
}

#[test]
fn what_psql_prints_as_csv_is_read() {
    let cli = Cli::migrated();
    let file = "type,fairness_key,requires,available_at,expires_in\n\
                a,Alice@example.com,\"{gpu,eu}\",2030-01-31 09:00:00+00,\n\
                b,auth0|5f7c,{},,1 day 02:00:00\n";
    cli.feed("enqueue", file).items();
    let [a, b] = cli.ok("task list").try_into().unwrap();
    assert_eq!(
        json!([a["fairness_key"], a["requires"], a["available_at"]]),
        json!(["alice@example.com", ["gpu", "eu"], "2030-01-31T09:00:00Z"])
    );
    assert_eq!(
        json!([b["fairness_key"], b["requires"]]),
        json!(["auth0|5f7c", []])
    );
}

#[test]
fn months_that_may_be_meant_as_minutes_get_one_warning() {
    let finished = Cli::migrated().feed("enqueue --type t", "delay\n5M\n5M\n5m\n");
    assert_eq!(finished.stderr.matches("means months").count(), 1);
    assert_eq!(finished.items().len(), 3);
}

#[test]
fn a_payload_comes_back_with_every_digit_and_escape() {
    let cli = Cli::migrated();
    let payload =
        r#"{"z":1.10,"big":123456789012345678901234567890,"s":"\u00e9\/\u0000","z":1e400}"#;
    cli.feed("enqueue --type t", format!(r#"{{"payload": {payload}}}"#))
        .items();
    let claimed = cli.run("claim").text();
    assert!(claimed.contains(payload), "{claimed}");
    assert!(cli.feed("complete", claimed).text().contains(payload));
}

#[test]
fn bad_input_names_the_line_field_and_range_and_enqueues_nothing() {
    let cli = Cli::migrated();
    let large = format!(r#"{{"payload": "{}"}}"#, "x".repeat(1 << 20));
    let deep = format!(r#"{{"payload": {}{}}}"#, "[".repeat(129), "]".repeat(129));
    let cases: [(&str, &[&str]); 9] = [
        (r#"{"priority": 10}"#, &["priority", "0 to 9"]),
        (
            r#"{"fairness_weight": 0}"#,
            &["fairness_weight", "1 to 1000"],
        ),
        (r#"{"fairness_key": "a\nb"}"#, &["fairness_key", "1 to 255"]),
        (r#"{"delay": 30}"#, &["delay", "30s"]),
        (r#"{"tenant": "a"}"#, &["tenant", "unknown field"]),
        (r#"{"parent": 999999}"#, &["parent"]),
        (r#"{"priority": }"#, &["invalid JSON"]),
        (&large, &["payload", "1048576"]),
        (&deep, &["payload", "128"]),
    ];
    for (bad, phrases) in cases {
        let finished = cli.feed("enqueue --type t", format!("{{}}\n\n{bad}\n{{}}\n"));
        finished.refused(2, &[&["line 3:"], phrases].concat());
        assert_eq!(finished.stdout, "");
    }
    cli.feed("enqueue", "type,priority\na,high\n")
        .refused(2, &["line 2:", "priority", "0 to 9"]);
    cli.run("enqueue no-such-file.csv")
        .refused(2, &["no-such-file.csv"]);
    assert!(cli.ok("task list").is_empty());
}

#[test]
fn a_bad_line_undoes_the_chunks_already_sent() {
    let cli = Cli::migrated();
    let file = "{}\n".repeat(10_001) + r#"{"priority": -1}"#;
    cli.feed("enqueue --type t", file)
        .refused(2, &["line 10002:"]);
    assert!(cli.ok("task list").is_empty());
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let cli = Cli::migrated();
    let file = r#"{"type": "a\u001b[2J\u009bb", "queue": "q\u001b"} {"type": "\u001b\nforged"}"#;
    let id = ids(&cli.feed("enqueue", file).items())[0];
    for command in ["task list", &format!("task show {id}"), "status", "claim"] {
        let text = finish(&mut cli.command(command), "").text();
        assert!(text.contains(r"\u{1b}"), "{text}");
        assert!(
            !text.contains(['\u{1b}', '\u{9b}']) && !text.contains("\nforged"),
            "{text}"
        );
    }
    let refusal = cli.feed("enqueue", "{\"\\u001b[2J\": 1}");
    refusal.refused(2, &["[2J"]);
    assert!(!refusal.stderr.contains('\u{1b}'));
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let cli = Cli::migrated();
    cli.enqueue("a", 1);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = cli
        .command("task list")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &output.stderr[..]),
        (Some(0), &b""[..])
    );
}
