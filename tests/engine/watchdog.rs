//! No starvation goes unnoticed, and the host's own rules of fairness.

use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{
    DeploymentSetting, EventKind, Failure, Hold, KeyChange, NewTask, PolicySource, StallCause, Task,
};

use crate::support::harness::{Harness, guest, job, keys, share};

/// Claims one task and completes it.
async fn serve(harness: &Harness) -> Option<Task> {
    let task = harness.take(1).await.pop()?;
    Some(harness.complete(task.lease()).await.unwrap())
}

/// Lets `seconds` pass, with a claim before and after, and then has the watchdog look.
async fn watch_after(harness: &Harness, seconds: u64) {
    serve(harness).await;
    harness.advance(seconds).await;
    serve(harness).await;
    harness.watch_for_stalls().await.unwrap();
}

async fn cause(harness: &Harness, id: i64) -> Option<StallCause> {
    harness
        .why(id)
        .await
        .unwrap()
        .1
        .into_iter()
        .find_map(|hold| match hold {
            Hold::Stalled { cause, .. } => Some(cause),
            _ => None,
        })
}

async fn warnings(harness: &Harness) -> Vec<String> {
    let checks = harness.doctor().await.unwrap().into_iter();
    checks
        .filter(|check| check.check == "stalls")
        .map(|check| check.detail)
        .collect()
}

#[tokio::test]
async fn a_key_that_a_policy_starves_is_reported_once_and_gets_a_start() {
    let harness = Harness::using(guest("broken-sharing").config(r#"{"fault": "starve"}"#)).await;
    harness.fill(job("favourite"), 50).await;
    let starved = harness.fill(job("zeta"), 5).await;
    watch_after(&harness, 299).await;
    assert_eq!(cause(&harness, starved[0]).await, None);

    watch_after(&harness, 1).await;
    harness.watch_for_stalls().await.unwrap();
    assert_eq!(cause(&harness, starved[0]).await, Some(StallCause::Policy));
    assert!(warnings(&harness).await[0].contains("the key zeta has had no start"));
    assert_eq!(harness.events_of(EventKind::KeyStalled).await.len(), 1);
    assert_eq!(serve(&harness).await.unwrap().id, starved[0]);
    assert_eq!(share(&harness.take(20).await, "zeta"), 0);

    harness.use_policy(Builtin::FairShare).await.unwrap();
    harness.advance(1).await;
    assert_eq!(share(&harness.take(2).await, "zeta"), 1);
    assert_eq!(cause(&harness, starved[4]).await, None);
}

#[tokio::test]
async fn a_limit_a_tier_or_a_backlog_is_named_and_not_overruled() {
    for (policy, task, wanted) in [
        (Builtin::FairShare, job("paused"), StallCause::Limit),
        (
            Builtin::FairShare,
            job("idle").priority(9),
            StallCause::Tier,
        ),
        (Builtin::PhpCompat, job("late"), StallCause::Backlog),
    ] {
        let harness = Harness::using(policy).await;
        harness
            .set_key(&KeyChange::new("paused").paused(true))
            .await
            .unwrap();
        harness.fill(job("busy"), 100).await;
        harness.advance(1).await;
        let id = harness.enqueue(&task).await.unwrap();
        watch_after(&harness, 300).await;
        watch_after(&harness, 30).await;
        assert_eq!(cause(&harness, id).await, Some(wanted));
        assert_eq!(keys(&harness.take(2).await), ["busy", "busy"]);
    }
}

#[tokio::test]
async fn nothing_stalls_while_no_worker_asks_or_the_queue_is_paused() {
    let harness = Harness::fair().await;
    harness.fill(job("a"), 5).await;
    harness.fill(job("b"), 5).await;
    serve(&harness).await;
    harness.advance(290).await;
    harness
        .set_setting(DeploymentSetting::MaxStall(Duration::from_secs(10)))
        .await
        .unwrap();
    harness.watch_for_stalls().await.unwrap();
    harness.pause_queue("default").await.unwrap();
    watch_after(&harness, 1000).await;
    assert_eq!(harness.events_of(EventKind::KeyStalled).await, []);
}

#[tokio::test]
async fn a_governor_may_hold_a_key_a_type_or_the_queue_for_its_own_max_stall() {
    for (on, starts) in [("key", 2), ("type", 1), ("queue", 1)] {
        let harness = Harness::fair().await;
        let config = format!(r#"{{"on": "{on}", "max_starts": 0}}"#);
        let governor = guest("broken-governor")
            .config(config)
            .max_stall(Duration::from_secs(1000));
        harness.fill(job("a"), 5).await;
        harness.fill(job("b"), 5).await;
        harness.use_policy(governor).await.unwrap();
        serve(&harness).await;
        harness.govern().await.unwrap();

        watch_after(&harness, 999).await;
        assert_eq!(
            (harness.take(10).await.len(), warnings(&harness).await.len()),
            (0, 0),
            "{on}"
        );
        watch_after(&harness, 1).await;
        assert_eq!(warnings(&harness).await.len(), starts, "{on}");
        assert_eq!(harness.take(10).await.len(), starts, "{on}");
        watch_after(&harness, 1).await;
        assert_eq!(harness.take(10).await, [], "{on}");
    }
}

#[tokio::test]
async fn a_failure_rate_fades_so_that_a_shunned_key_returns() {
    let harness =
        Harness::using(guest("broken-sharing").config(r#"{"fault": "shun-failures"}"#)).await;
    for _ in 0..4 {
        harness
            .failed(job("flaky"), Failure::new("no").permanent())
            .await;
    }
    harness.fill(job("flaky"), 5).await;
    harness.fill(job("steady"), 50).await;
    assert_eq!(share(&harness.take(10).await, "flaky"), 0);
    harness.advance(20).await;
    assert!(share(&harness.take(10).await, "flaky") > 0);
}

#[tokio::test]
async fn a_backlogged_key_keeps_a_tenth_under_a_flood_of_new_keys() {
    let harness = Harness::fair().await;
    harness.fill(job("backlogged"), 200).await;
    let mut starts = 0;
    for number in 0..200 {
        harness
            .enqueue(&NewTask::new("job").fairness_key(format!("new-{number}")))
            .await
            .unwrap();
        starts += share(&harness.take(1).await, "backlogged");
    }
    assert!(starts >= 20, "{starts}");
}

#[tokio::test]
async fn service_that_nobody_else_wanted_is_no_debt() {
    for config in ["{}", r#"{"by": "time"}"#] {
        let harness = Harness::using(PolicySource::from(Builtin::FairShare).config(config)).await;
        for _ in 0..2 {
            harness.enqueue(&job("early")).await.unwrap();
            let task = harness.take_one().await;
            harness.advance(3).await;
            harness.complete(task.lease()).await.unwrap();
        }
        harness.fill(job("heavy").fairness_weight(50), 100).await;
        serve(&harness).await;
        harness.enqueue(&job("early")).await.unwrap();
        assert_eq!(keys(&harness.take(1).await), ["early"], "{config}");
    }
}
