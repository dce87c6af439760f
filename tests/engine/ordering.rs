//! Claims under ordering policies.

use std::collections::HashSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use turnwise::policy::Builtin;
use turnwise::{Claim, NewTask, PolicySource};

use crate::support::harness::{Harness, guest, ids, job, keys};

/// Claims one task at a time until none is left, and returns their places in `enqueued`.
async fn drain(harness: &Harness, claim: &Claim, enqueued: &[i64]) -> Vec<usize> {
    let mut places = Vec::new();
    while let Some(task) = harness.claim(claim).await.unwrap().pop() {
        places.push(enqueued.iter().position(|id| *id == task.id).unwrap());
    }
    places
}

#[tokio::test]
async fn claims_follow_the_sequences_recorded_from_php() {
    #[derive(Deserialize)]
    struct Sequence {
        tasks: Vec<Box<RawValue>>,
        claims: Vec<usize>,
    }
    let harness = Harness::new().await;
    let lines: Vec<&str> = include_str!("../fixtures/php-claims.jsonl")
        .lines()
        .collect();
    assert_eq!(lines.len(), 40);
    for (number, line) in lines.into_iter().enumerate() {
        let sequence: Sequence = serde_json::from_str(line).unwrap();
        let queue = format!("sequence-{number}");
        let read = |json: &RawValue| NewTask::from_json(json.get()).unwrap().queue(&queue);
        let tasks: Vec<_> = sequence.tasks.iter().map(|json| read(json)).collect();
        let enqueued = harness.enqueue_all(&tasks).await.unwrap();
        let claims = drain(&harness, &Claim::new(&queue).types(["echo"]), &enqueued).await;
        assert_eq!(claims, sequence.claims, "{queue}");
    }
}

#[tokio::test]
async fn a_skipped_task_has_used_its_class_turn() {
    let rows = [
        (["a", "a", "b"], [2, 1]),
        (["", "", "a"], [2, 1]),
        (["a", "", "a"], [1, 2]),
    ];
    for (keys, expected) in rows {
        for skipped_for in ["a capability", "the server's check", "a lock"] {
            let harness = Harness::new().await;
            let first = job(keys[0]).requires((skipped_for == "a capability").then_some("gpu"));
            let enqueued = harness
                .enqueue_all(&[first, job(keys[1]), job(keys[2])])
                .await
                .unwrap();
            let first = enqueued[0];
            let _held = harness
                .hold(if skipped_for == "a lock" {
                    &enqueued[..1]
                } else {
                    &[]
                })
                .await;
            let claim = Claim::default().eligible(move |task| async move {
                skipped_for != "the server's check" || task.id != first
            });
            assert_eq!(
                drain(&harness, &claim, &enqueued).await,
                expected,
                "{keys:?}, {skipped_for}"
            );
        }
    }
}

#[tokio::test]
async fn other_types_neither_hide_a_task_nor_shorten_its_batch() {
    let harness =
        Harness::using(PolicySource::from(Builtin::PhpCompat).config(r#"{"max_batches": 1}"#))
            .await;
    harness.fill(NewTask::new("other"), 10).await;
    harness.fill(job("a").requires(["gpu"]), 9).await;
    let tenth = harness.enqueue(&job("b")).await.unwrap();
    assert_eq!(
        ids(&harness
            .claim(&Claim::default().types(["job"]))
            .await
            .unwrap()),
        [tenth]
    );
}

#[tokio::test]
async fn a_claim_pages_to_the_end_unless_the_policy_stops_it() {
    let harness =
        Harness::using(PolicySource::from(Builtin::PhpCompat).config(r#"{"max_batches": 1}"#))
            .await;
    harness
        .fill(job("a").requires(["gpu"]).priority(1), 5000)
        .await;
    let last = harness.enqueue(&job("a")).await.unwrap();
    assert_eq!(harness.take(1).await, []);
    harness.use_policy(Builtin::PhpCompat).await.unwrap();
    assert_eq!(harness.take_one().await.id, last);
    assert_eq!(
        harness
            .claim(&Claim::default().capabilities(["gpu", "ssd"]).max(1000))
            .await
            .unwrap()
            .len(),
        1000
    );
}

#[tokio::test]
async fn a_claim_returns_tasks_in_the_policy_order() {
    let harness = Harness::new().await;
    harness
        .enqueue_all(&[job("a"), job("a"), job("a"), job("b"), job("c").priority(0)])
        .await
        .unwrap();
    assert_eq!(keys(&harness.take(10).await), ["c", "a", "b", "a", "a"]);
}

#[tokio::test]
async fn another_component_changes_the_order_of_its_queue_alone() {
    let harness = Harness::using(guest("reverse").queue("reversed")).await;
    let (plain, reversed) = (
        harness.fill(job("a"), 3).await,
        harness.fill(job("a").queue("reversed"), 3).await,
    );
    assert_eq!(drain(&harness, &Claim::default(), &plain).await, [0, 1, 2]);
    assert_eq!(
        drain(&harness, &Claim::new("reversed"), &reversed).await,
        [2, 1, 0]
    );
}

#[tokio::test]
async fn earliest_deadline_puts_the_most_pressing_first() {
    let harness = Harness::using(Builtin::EarliestDeadline).await;
    let due_in = |seconds| job("a").expires_in(Duration::from_secs(seconds));
    let enqueued = harness
        .enqueue_all(&[job("a"), due_in(90), due_in(30)])
        .await
        .unwrap();
    assert_eq!(
        drain(&harness, &Claim::default(), &enqueued).await,
        [2, 1, 0]
    );
}

#[tokio::test]
async fn hosts_that_claim_at_once_never_share_a_task() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 600).await;
    let mut hosts = tokio::task::JoinSet::new();
    for size in [1, 7, 30, 100] {
        let host = harness.second_host().await;
        hosts.spawn(async move {
            let mut taken = Vec::new();
            loop {
                match host.claim(&Claim::default().max(size)).await.unwrap() {
                    tasks if tasks.is_empty() => return taken,
                    tasks => taken.extend(ids(&tasks)),
                }
            }
        });
    }
    let taken = hosts.join_all().await.concat();
    assert_eq!(
        (taken.len(), taken.iter().collect::<HashSet<_>>().len()),
        (600, 600)
    );
}
