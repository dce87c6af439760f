//! Caps, rates and pauses on a type or a queue, over all keys.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{Claim, KeyChange, LimitChange, NewTask, Rate, Task};

use super::{POLICIES, reasons};
use crate::support::harness::{Harness, job, share};

fn call(key: &str) -> NewTask {
    NewTask::new("call").fairness_key(key)
}

fn calls() -> LimitChange {
    LimitChange::task_type("call")
}

fn rate(text: &str) -> Option<Rate> {
    Some(text.parse().unwrap())
}

/// How many of each type a large claim gets: calls, and others.
async fn started(harness: &Harness) -> (usize, usize) {
    let tasks = harness.take(1000).await;
    let calls = tasks.iter().filter(|task| task.task_type == "call").count();
    (calls, tasks.len() - calls)
}

#[tokio::test]
async fn a_types_cap_covers_all_keys_and_hosts_and_no_other_type() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let waiting = harness.fill(call("a"), 300).await;
        harness.fill(call("b"), 300).await;
        let running = harness.take(2).await;
        harness.set_limit(&calls().max_running(5)).await.unwrap();
        harness.fill(job("a"), 4).await;
        assert_eq!(started(&harness).await, (3, 4));
        let reason = "its type is at its cap: 5 of 5 running".into();
        assert!(reasons(&harness, waiting[9]).await.contains(&reason));

        let other = harness.second_host().await;
        assert!(other.claim(&Claim::default()).await.unwrap().is_empty());
        other.complete(running[0].lease()).await.unwrap();
        assert_eq!(started(&harness).await, (1, 0));
        harness.set_limit(&calls().max_running(None)).await.unwrap();
        assert_eq!(started(&harness).await, (594, 0));
    }
}

#[tokio::test]
async fn a_rate_keeps_what_was_used_of_it_through_other_changes() {
    for policy in POLICIES {
        for (limit, subject) in [(calls(), "type"), (LimitChange::queue("default"), "queue")] {
            let harness = Harness::using(policy).await;
            harness
                .set_limit(&limit.clone().rate(rate("4/8s")))
                .await
                .unwrap();
            let waiting = harness.fill(call("a"), 20).await;
            assert_eq!(started(&harness).await, (4, 0));
            let until = harness.now().await.unwrap() + Duration::from_secs(2);
            let reason = format!("its {subject} has used up its rate of 4/8s until {until}");
            assert!(reasons(&harness, waiting[9]).await.contains(&reason));

            harness.set_limit(&limit.max_running(50)).await.unwrap();
            harness.advance(1).await;
            assert_eq!(started(&harness).await, (0, 0));
            harness.advance(1).await;
            assert_eq!(started(&harness).await, (1, 0));
            harness.advance(20).await;
            assert_eq!(started(&harness).await, (4, 0));
        }
    }
}

#[tokio::test]
async fn a_pause_of_a_type_ends_when_its_time_is_up() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        let pause = calls().paused(true).lasting(Duration::from_secs(9));
        harness.set_limit(&pause).await.unwrap();
        let first = harness.fill(call("a"), 500).await[0];
        harness.fill(job("a"), 2).await;
        assert_eq!(reasons(&harness, first).await, ["its type is paused"]);
        assert_eq!(started(&harness).await, (0, 2));
        harness.advance(9).await;
        assert_eq!(started(&harness).await, (500, 0));
    }
}

#[tokio::test]
async fn a_queues_own_limit_beats_one_for_each_queue() {
    let harness = Harness::new().await;
    harness.set_limit(&calls().max_running(1)).await.unwrap();
    harness
        .set_limit(&calls().on_queue("wide").max_running(3))
        .await
        .unwrap();
    for (queue, expected) in [("default", 1), ("narrow", 1), ("wide", 3)] {
        harness.fill(call("a").queue(queue), 9).await;
        let tasks = harness.claim(&Claim::new(queue).max(9)).await.unwrap();
        assert_eq!(tasks.len(), expected, "{queue}");
    }
}

#[tokio::test]
async fn what_a_limit_lets_through_is_shared_by_weight() {
    let queue = LimitChange::queue("default");
    for limit in [
        calls().rate(rate("1/s")),
        calls().max_running(1),
        queue.max_running(2),
    ] {
        let harness = Harness::fair().await;
        harness.set_limit(&limit).await.unwrap();
        harness
            .set_key(&KeyChange::new("heavy").weight(2))
            .await
            .unwrap();
        for key in ["flood", "heavy", "light"] {
            harness
                .fill(call(key), if key == "flood" { 500 } else { 30 })
                .await;
        }
        let mut started: Vec<Task> = Vec::new();
        while started.len() < 40 {
            let tasks = harness.take(10).await;
            assert!((1..=2).contains(&tasks.len()));
            harness
                .complete_all(&Vec::from_iter(tasks.iter().map(Task::lease)))
                .await
                .unwrap();
            harness.advance(1).await;
            started.extend(tasks);
        }
        for (key, due) in [("flood", 10), ("heavy", 20), ("light", 10)] {
            let got = share(&started, key);
            assert!(got.abs_diff(due) <= 2, "{key} got {got} under {limit:?}");
        }
    }
}

#[tokio::test]
async fn limits_hold_beside_a_governor_and_after_it() {
    let harness = Harness::fair().await;
    harness.set_limit(&calls().max_running(2)).await.unwrap();
    harness.fill(call("a"), 9).await;
    assert_eq!(harness.take(1).await.len(), 1);
    harness.use_policy(Builtin::Breaker).await.unwrap();
    harness.govern().await.unwrap();
    assert_eq!(started(&harness).await, (1, 0));

    harness.unbind_governor("breaker", None).await.unwrap();
    harness.govern().await.unwrap();
    assert_eq!(started(&harness).await, (0, 0));
    assert_eq!(harness.rows_in("usage_log").await, 0);
}
