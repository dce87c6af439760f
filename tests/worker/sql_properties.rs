//! Rust and SQL give the same answers for generated tasks, times and durations, good and bad.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::task::block_in_place;
use turnwise::{Error, NewTask, Task};

use super::sql_enqueue::{comparable, enqueue, enqueue_all};
use crate::support::harness::Harness;

const CASES: u32 = 300;

/// What Rust, `enqueue` and `enqueue_all` each store, or why they refuse.
async fn answers(harness: &Harness, task: &str) -> [Result<Task, String>; 3] {
    let rust = async { harness.enqueue(&NewTask::from_json(task)?).await };
    let rust = rust.await.map_err(|error: Error| error.to_string());
    let alone = enqueue(harness, harness.pool(), task).await;
    let in_batch = enqueue_all(harness, &format!("[{task}]")).await;
    let in_batch = in_batch.map_err(|error| error.replacen("tasks[0]: ", "", 1));
    [
        comparable(harness, rust).await,
        comparable(harness, alone).await,
        comparable(harness, in_batch.map(|ids| ids[0])).await,
    ]
}

/// Of several faults in one task, each reader may name another, so only `same_words` compares refusals.
async fn assert_agreement(tasks: impl Strategy<Value = String>, same_words: bool) {
    let (harness, accepted) = (Harness::new().await, Cell::new(0));
    let mut runner = TestRunner::new(Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    });
    let result = runner.run(&tasks, |task| {
        let answers = block_in_place(|| Handle::current().block_on(answers(&harness, &task)));
        let [rust, alone, in_batch] =
            answers.map(|answer| answer.map_err(|words| same_words.then_some(words)));
        accepted.set(accepted.get() + u32::from(rust.is_ok()));
        prop_assert_eq!(&rust, &alone);
        prop_assert_eq!(&rust, &in_batch);
        Ok(())
    });
    result.unwrap();
    let accepted = accepted.get();
    let both_kinds = CASES / 10..CASES * 9 / 10;
    assert!(both_kinds.contains(&accepted), "{accepted} were accepted");
}

fn durations() -> impl Strategy<Value = String> {
    prop_oneof![
        r" ?([0-9]{1,3}(\.[0-9]{1,24})? ?(ns|µs|us|ms|s|secs?|m|min|h|hours?|d|days?|w|M|y|S|) ?){1,3}",
        r"([0-9]{1,3}( days?)?,? )?[0-9]{1,3}:[0-6][0-9](:[0-6][0-9](\.[0-9]{0,9})?)?",
        r"P([0-9]{1,2}[YMWDH]?){0,3}(T([0-9]{1,3}(\.[0-9]{1,3})?[HMSD]?){0,3})?",
        r"[0-9 .:,smhPT+-]{0,6}",
    ]
}

fn times() -> impl Strategy<Value = String> {
    let days = prop_oneof![
        4 => r"(19[67][0-9]|20[0-9]{2}|9999)-(0?[1-9]|1[0-3])-([0-2]?[0-9]|3[01])[Tt ]",
        1 => r"(Thu|thu|Fri), (3|03|10|31|32) (Jan|JAN|Feb) 2030 ",
        1 => r"(Thu|Fri) (Jan|Feb) (03|28|31) 2030 ",
    ];
    let clocks = r"([01]?[0-9]|2[0-4]):[0-5][0-9](:([0-5][0-9]|6[01])(\.[0-9]{1,12})?)?";
    let zones = prop_oneof![
        r" ?(Z|z|UTC|GMT|CET|)",
        r" ?(GMT|UTC)?[+-]([01][0-9]|2[0-4])(:?[0-6][05])?( \(Central Time\))?",
    ];
    (days, clocks, zones).prop_map(|(day, clock, zone)| day + &clock + &zone)
}

fn quoted(text: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    text.prop_map(|text| Value::from(text).to_string())
}

/// JSON strings that are dense in escapes, some of which Postgres cannot decode.
const ESCAPED: &str =
    r#""([aAÉ u*\[{]|\\[\\"n/]|\\u(0000|005[cC]|0041|00e9|d83e|DD80)|u0000|ud8){0,5}""#;

fn tasks() -> impl Strategy<Value = String> {
    let field = |name: &'static str, values: BoxedStrategy<String>| {
        let member = values.prop_map(move |value| format!(r#", "{name}": {value}"#));
        prop::option::weighted(0.25, member).prop_map(Option::unwrap_or_default)
    };
    let wholes = r"-?(0|[1-9][0-9]?)(\.00?|\.5|e0)?|[1-9]|null";
    let keys = prop_oneof![ESCAPED, wholes, quoted(r"\PC{0,100}")];
    let payloads =
        (ESCAPED, ESCAPED).prop_map(|(name, text)| format!("{{{name}: [{text},\n1.10]}}"));
    let lists =
        prop::collection::vec(ESCAPED, 0..3).prop_map(|names| format!("[{}]", names.join(",")));
    let members = vec![
        field("queue", ESCAPED.boxed()),
        field("payload", payloads.boxed()),
        field("priority", wholes.boxed()),
        field("fairness_key", keys.boxed()),
        field("fairness_weight", wholes.boxed()),
        field("requires", lists.boxed()),
        field("unique_key", ESCAPED.boxed()),
        field("delay", quoted(durations()).boxed()),
        field("deadline", quoted(times()).boxed()),
    ];
    members.prop_map(|members| format!(r#"{{"type": "t"{}}}"#, members.concat()))
}

#[tokio::test(flavor = "multi_thread")]
async fn durations_read_alike() {
    let task = |delay| json!({"type": "t", "delay": delay}).to_string();
    assert_agreement(durations().prop_map(task), true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn times_read_alike() {
    let task = |time| json!({"type": "t", "available_at": time}).to_string();
    assert_agreement(times().prop_map(task), true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_read_alike() {
    assert_agreement(tasks(), false).await;
}
