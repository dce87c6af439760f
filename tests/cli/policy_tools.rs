//! The commands that write and try a policy. `scripts/example-policies` covers real builds.

use std::fs;

use serde_json::{Value, json};

use crate::support::cli::{Finished, finish, turnwise};

fn policy(args: &[&str], input: &str) -> Finished {
    finish(turnwise().args(["--json", "policy"]).args(args), input)
}

/// The exit status and the report.
fn check(args: &[&str]) -> (i32, Value) {
    let finished = policy(&[&["check"], args].concat(), "");
    (
        finished.status.unwrap(),
        serde_json::from_str(&finished.stdout).unwrap(),
    )
}

fn check_broken(interface: &str, fault: &str) -> (i32, Value) {
    let guest = format!("tests/guests/broken-{interface}.wasm");
    check(&[&guest, "--config", &json!({ "fault": fault }).to_string()])
}

#[test]
fn every_built_in_passes_a_strict_check_up_to_its_largest_input() {
    for (name, config, largest) in [
        ("php-compat", "{}", 100),
        ("earliest-deadline", r#"{"window": 250}"#, 250),
        ("fair-share", "{}", 32),
        ("fair-share", r#"{"by": "time", "breadth": 1000}"#, 1000),
        ("retry-window", "{}", 1000),
    ] {
        let (status, report) = check(&[name, "--config", config, "--strict"]);
        assert_eq!(status, 0, "{report}");
        let sizes = report["sizes"].as_array().unwrap();
        let (first, last) = (&sizes[0], &sizes[sizes.len() - 1]);
        assert_eq!(
            (&first["items"], &last["items"]),
            (&json!(0), &json!(largest))
        );
        assert!(first["fuel"].as_u64() < last["fuel"].as_u64(), "{report}");
    }
}

#[test]
fn check_fails_on_each_kind_of_fault() {
    for (interface, fault, kind) in [
        ("ordering", "loop", "fuel"),
        ("ordering", "stateful", "non-determinism"),
        ("ordering", "empty-window", "answer"),
        ("sharing", "grow", "memory"),
        ("sharing", "duplicate", "answer"),
        ("retry", "recurse", "stack"),
    ] {
        let (status, report) = check_broken(interface, fault);
        assert_eq!(
            (status, &report["faults"][0]["kind"]),
            (1, &json!(kind)),
            "{report}"
        );
    }
}

#[test]
fn check_shrinks_a_failing_input() {
    let (_, report) = check_broken("ordering", "trap-from-7");
    assert_eq!(
        report["faults"][0]["input"]["candidates"]
            .as_array()
            .unwrap()
            .len(),
        7
    );
}

#[test]
fn check_warns_of_starved_keys_and_strict_fails_on_that() {
    let guest = "tests/guests/broken-sharing.wasm";
    let (status, report) = check(&[
        guest,
        "--config",
        r#"{"fault": "starve"}"#,
        "--attributes",
        "Zeta={}",
    ]);
    let starved = report["starved"].as_array().unwrap();
    assert_eq!(status, 0);
    assert!(
        starved.contains(&json!("zeta")) && !starved.contains(&json!("__default__")),
        "{report}"
    );

    let (status, report) = check(&["tests/guests/reverse.wasm", "--strict"]);
    assert_eq!((status, &report["faults"]), (1, &json!([])));
    assert_ne!(report["starved"], json!([]));
}

#[test]
fn a_policy_that_cannot_load_is_bad_input() {
    policy(&["check", "Cargo.toml"], "").refused(2, &["Cargo.toml", "not a WebAssembly file"]);
    policy(
        &["check", "fair-share", "--config", r#"{"breadth": 0}"#],
        "",
    )
    .refused(2, &["1 to 1000"]);
    policy(&["bench", "fair-share", "--attributes", "acme"], "").refused(2, &["KEY=JSON"]);
    policy(&["order", "fair-share"], "").refused(2, &["is a sharing policy"]);
}

#[test]
fn order_prints_every_recorded_order() {
    let vectors = include_str!("../fixtures/php-order.jsonl");
    let recorded = |line| json!({ "order": serde_json::from_str::<Value>(line).unwrap()["order"] });
    let expected: Vec<_> = vectors.lines().map(recorded).collect();
    assert_eq!(policy(&["order", "php-compat"], vectors).items(), expected);
}

#[test]
fn order_reads_keys_and_deadlines_as_enqueue_does() {
    let keys = json!({"candidates": [{"fairness_key": " A "}, {"fairness_key": "a"}, {}, {"fairness_key": ""}]});
    assert_eq!(
        policy(&["order", "php-compat"], &keys.to_string()).items(),
        [json!({"order": [0, 2, 1, 3]})]
    );

    let from_postgres = json!({"candidates": [{}, {"deadline": "2030-01-01 00:00:00+00"}]});
    assert_eq!(
        policy(&["order", "earliest-deadline"], &from_postgres.to_string()).items(),
        [json!({"order": [1, 0]})]
    );

    let deadlines = json!({"candidates": [{}, {"deadline": "2030-01-01T00:00:00Z"}]});
    assert_eq!(
        policy(&["order", "earliest-deadline"], &deadlines.to_string()).items(),
        [json!({"order": [1, 0]})]
    );
}

#[test]
fn order_names_the_line_and_field_of_bad_input() {
    for (candidate, phrases) in [
        (json!({"priority": 10}), ["priority", "0 to 9"]),
        (
            json!({"fairness_weight": 0}),
            ["fairness_weight", "1 to 1000"],
        ),
        (
            json!({"fairness_key": "a\nb"}),
            ["fairness_key", "1 to 255"],
        ),
        (json!({"wieght": 1}), ["wieght", "unknown field"]),
    ] {
        let input = format!(
            "{}\n{}\n",
            json!({"candidates": []}),
            json!({"candidates": [candidate]})
        );
        policy(&["order", "php-compat"], &input).refused(2, &["line 2", phrases[0], phrases[1]]);
    }
}

#[test]
fn order_shows_a_fault_instead_of_standing_in() {
    let args = [
        "order",
        "tests/guests/broken-ordering.wasm",
        "--config",
        r#"{"fault": "loop"}"#,
    ];
    policy(&args, r#"{"candidates": []}"#).refused(1, &["line 1", "out of fuel"]);
}

#[test]
fn bench_makes_the_calls_asked_for_and_counts_their_fuel() {
    let timings = policy(
        &["bench", "php-compat", "--items", "10,100", "--calls", "3"],
        "",
    )
    .items();
    assert_eq!(
        (&timings[1]["items"], &timings[1]["calls"]),
        (&json!(100), &json!(3))
    );
    assert!(timings[0]["fuel"].as_u64() < timings[1]["fuel"].as_u64());
}

#[test]
fn new_names_the_project_after_its_folder_and_overwrites_nothing() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("2nd \"try\"");
    let new = || policy(&["new", dir.to_str().unwrap(), "--interface", "retry"], "");
    assert_eq!(new().items()[0]["name"], "policy-2nd-try");
    let read = |path| fs::read_to_string(dir.join(path)).unwrap();
    assert!(read("Cargo.toml").contains(r#"name = "policy-2nd-try""#));
    assert!(read("src/lib.rs").contains("retry-policy"));

    fs::write(dir.join("src/lib.rs"), "mine").unwrap();
    new().refused(2, &["not an empty folder"]);
    assert_eq!(read("src/lib.rs"), "mine");
}

#[test]
fn build_outside_a_project_says_how_to_make_one() {
    let empty = tempfile::tempdir().unwrap();
    policy(&["build", empty.path().to_str().unwrap()], "")
        .refused(2, &["Cargo.toml", "policy new"]);
}
