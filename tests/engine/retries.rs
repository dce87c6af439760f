//! Failures and the retry scan.

use std::collections::HashSet;
use std::time::Duration;

use chrono::TimeDelta;
use turnwise::policy::Builtin;
use turnwise::{EventKind, Failure, GateDecision, NewTask, Outcome, PolicySource, Task, TaskState};

use crate::support::harness::{Harness, guest, ids, job};

const EXPIRED: &str = "parked: retry window expired";
const DAY: u64 = 24 * 3600;

fn retry_in(seconds: u64) -> Failure {
    Failure::new("no").retry_after(Duration::from_secs(seconds))
}

/// Fails `count` new tasks in one batch.
async fn fail_new(harness: &Harness, count: u32, failure: Failure) -> Vec<Task> {
    harness.fill(job("a").priority(0), count as usize).await;
    let outcomes: Vec<_> = harness
        .take(count)
        .await
        .iter()
        .map(|task| (task.lease(), Outcome::Fail(failure.clone())))
        .collect();
    harness
        .record(&outcomes)
        .await
        .unwrap()
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

async fn offline() -> Harness {
    Harness::with(|builder| {
        builder.gate(|_| async { GateDecision::Defer(Duration::from_secs(60)) })
    })
    .await
}

#[tokio::test]
async fn the_second_pass_gets_past_32_locked_tasks() {
    let harness = Harness::new().await;
    let waiting = ids(&fail_new(&harness, 33, retry_in(1)).await);
    let _held = harness.hold(&waiting[..32]).await;
    harness.advance(1).await;

    let (first, second) = (harness.scan().await.unwrap(), harness.scan().await.unwrap());
    assert_eq!((first.visited, first.skipped, first.offered), (32, 32, 0));
    assert_eq!((second.visited, second.offered), (32, 1));
    assert_eq!(
        harness.task(waiting[32]).await.unwrap().state,
        TaskState::Ready
    );
    assert_eq!(
        harness.rows_in("tasks WHERE state = 'retry_wait'").await,
        32
    );
}

#[tokio::test]
async fn future_retries_expire_behind_32_locked_tasks_while_their_node_is_offline() {
    let harness = offline().await;
    let by_window = harness.failed(job("b"), retry_in(30 * DAY)).await;
    harness.advance(DAY - 10).await;
    let by_deadline = harness
        .failed(
            job("b").expires_in(Duration::from_secs(5)),
            retry_in(30 * DAY),
        )
        .await;
    let _held = harness
        .hold(&ids(&fail_new(&harness, 32, retry_in(1)).await))
        .await;
    harness.advance(10).await;

    let passes = [
        harness.scan().await.unwrap().parked,
        harness.scan().await.unwrap().parked,
    ];
    assert_eq!(passes, [0, 2]);
    harness.scan().await.unwrap();
    let events = harness.events_of(EventKind::Parked).await;
    for before in [by_window, by_deadline] {
        assert!(
            before.retry_at > Some(harness.now().await.unwrap()) && before.execution_id.is_some()
        );
        let task = harness.task(before.id).await.unwrap();
        assert_eq!(
            (task.state, task.reason.as_deref()),
            (TaskState::Parked, Some(EXPIRED))
        );
        assert_eq!(
            (task.retry_at, task.execution_id),
            (None, before.execution_id)
        );
        let reasons: Vec<_> = events
            .iter()
            .filter(|event| event.task_id == Some(task.id))
            .map(|event| event.reason.as_deref())
            .collect();
        assert_eq!(reasons, [Some(EXPIRED)]);
    }
}

#[tokio::test]
async fn a_row_that_was_locked_once_is_revisited_under_a_steady_flow() {
    let harness = Harness::new().await;
    let once = harness.failed(job("b"), retry_in(1)).await.id;
    harness.advance(1).await;
    let held = harness.hold(&[once]).await;
    assert_eq!(harness.scan().await.unwrap().skipped, 1);
    held.rollback().await.unwrap();

    fail_new(&harness, 32, retry_in(1)).await;
    harness.advance(1).await;
    assert_eq!(harness.scan().await.unwrap().offered, 32);
    assert_eq!(harness.task(once).await.unwrap().state, TaskState::Ready);
}

#[tokio::test]
async fn a_pass_too_large_for_one_transaction_offers_each_retry_once() {
    let harness = Harness::with(|builder| builder.scan_batch(1300)).await;
    let mut failed = fail_new(&harness, 600, Failure::new("busy")).await;
    failed.extend(fail_new(&harness, 600, Failure::new("busy")).await);
    harness.advance(3600).await;
    let _held = harness.hold(&[failed[700].id]).await;
    let report = harness.scan().await.unwrap();
    assert_eq!((report.offered, report.skipped), (1199, 1));
    assert_eq!(harness.rows_in("retries").await, 1);
}

#[tokio::test]
async fn a_row_behind_full_batches_that_must_be_left_alone_is_reached() {
    let harness = Harness::new().await;
    let waiting = ids(&fail_new(&harness, 97, retry_in(1)).await);
    let (_held, briefly) = (
        harness.hold(&waiting[..96]).await,
        harness.hold(&waiting[96..]).await,
    );
    harness.advance(1).await;
    for _ in 0..4 {
        harness.scan().await.unwrap();
    }
    briefly.rollback().await.unwrap();
    let mut offered = 0;
    for _ in 0..4 {
        offered += harness.scan().await.unwrap().offered;
    }
    assert_eq!(offered, 1);
}

#[tokio::test]
async fn the_gate_offers_defers_or_parks_and_a_panic_or_hang_touches_one_task() {
    let gate = |task: Task| async move {
        match task.class() {
            "offer" => GateDecision::Offer,
            "defer" => GateDecision::Defer(Duration::from_secs(600)),
            "park" => GateDecision::Park("parked: not authorised".into()),
            "hang" => std::future::pending().await,
            _ => panic!("a bug in the gate"),
        }
    };
    let harness =
        Harness::with(|builder| builder.gate(gate).stall_timeout(Duration::from_secs(4))).await;
    let mut tasks = Vec::new();
    for key in ["panic", "offer", "defer", "park", "hang"] {
        tasks.push(harness.failed(job(key), retry_in(1)).await.id);
    }
    harness.advance(1).await;
    let report = harness.scan().await.unwrap();
    assert_eq!(
        (
            report.skipped,
            report.offered,
            report.deferred,
            report.parked
        ),
        (2, 1, 1, 1)
    );
    let deferred = harness.task(tasks[2]).await.unwrap();
    assert_eq!(
        (deferred.attempts, deferred.retry_at),
        (
            1,
            Some(harness.now().await.unwrap() + TimeDelta::seconds(600))
        )
    );
    assert_eq!(
        harness.task(tasks[3]).await.unwrap().reason.as_deref(),
        Some("parked: not authorised")
    );

    harness.advance(DAY).await;
    assert_eq!(
        harness.scan().await.unwrap().parked,
        3,
        "expiry comes before the gate"
    );
}

#[tokio::test]
async fn another_window_changes_expiry_and_a_retry_keeps_its_class() {
    let harness =
        Harness::using(PolicySource::from(Builtin::RetryWindow).config(r#"{"window": "1m"}"#))
            .await;
    harness
        .failed(job("acme").priority(2).fairness_weight(9), retry_in(1))
        .await;
    harness.advance(1).await;
    harness.scan().await.unwrap();
    let task = harness.take_one().await;
    assert_eq!(
        (
            task.class(),
            task.priority,
            task.fairness_weight,
            task.attempts
        ),
        ("acme", 2, 9, 2)
    );
    harness.fail(task.lease(), retry_in(3600)).await.unwrap();
    harness.advance(59).await;
    assert_eq!(harness.scan().await.unwrap().parked, 1);
}

#[tokio::test]
async fn delays_stay_valid_at_any_attempt() {
    let harness = Harness::new().await;
    for attempts in [31, 64, 1200] {
        let id = harness.enqueue(&job("a")).await.unwrap();
        harness
            .sql(&format!(
                "UPDATE turnwise.tasks SET attempts = {attempts} - 1 WHERE id = {id}"
            ))
            .await;
        let failed = harness
            .fail(harness.take_one().await.lease(), Failure::new("no"))
            .await
            .unwrap();
        let delay = failed.retry_at.unwrap() - harness.now().await.unwrap();
        assert!(
            (48..=72).contains(&delay.num_minutes()),
            "attempt {attempts}: {delay}"
        );
    }
}

#[tokio::test]
async fn a_policy_time_of_zero_does_not_spin_and_the_largest_is_clamped() {
    for (time, earliest, latest) in [(0, 1, 1000), (u64::MAX, 1 << 40, 1 << 42)] {
        let harness =
            Harness::using(guest("broken-retry").config(format!(r#"{{"retry_at": {time}}}"#)))
                .await;
        let failed = harness.failed(job("a"), Failure::new("no")).await;
        let delay =
            harness.task(failed.id).await.unwrap().retry_at.unwrap() - harness.now().await.unwrap();
        assert!(
            (earliest..=latest).contains(&delay.num_milliseconds()),
            "{delay}"
        );
        assert_eq!(harness.scan().await.unwrap().visited, 0);
    }
}

#[tokio::test]
async fn one_sql_error_and_one_trap_leave_98_expired_leases_their_own_verdict() {
    let harness =
        Harness::using(guest("broken-retry").config(r#"{"fault": "trap", "on_type": "poison"}"#))
            .await;
    harness.fill(job("a"), 49).await;
    let special = harness
        .enqueue_all(&[NewTask::new("poison"), NewTask::new("cursed")])
        .await
        .unwrap();
    harness.fill(job("a"), 49).await;
    assert_eq!(harness.take(100).await.len(), 100);
    harness
        .sql("ALTER TABLE turnwise.tasks ADD CHECK (type <> 'cursed' OR state = 'leased')")
        .await;
    harness.advance(31).await;
    harness.scan().await.unwrap();

    assert_eq!(
        harness
            .rows_in(
                "retries WHERE retry_at = turnwise.now() + '7 s' AND policy_digest LIKE 'sha256:%'"
            )
            .await,
        98
    );
    assert_eq!(
        harness
            .rows_in(&format!(
                "retries WHERE task_id = {} AND policy_digest = 'stand-in'",
                special[0]
            ))
            .await,
        1
    );
    assert_eq!(
        harness.task(special[1]).await.unwrap().state,
        TaskState::Leased
    );
}

#[tokio::test]
async fn any_error_text_is_recorded() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 10).await;
    let texts = [
        "a\0b".to_owned(),
        String::from_utf8_lossy(b"\xff\xfe").into_owned(),
        "é\0".repeat(4 << 20),
    ];
    let failure = |text: &String| Outcome::Fail(Failure::new(text).kind(text));
    let outcomes: Vec<_> = harness
        .take(10)
        .await
        .iter()
        .map(Task::lease)
        .zip(texts.iter().cycle().map(failure))
        .collect();
    for result in harness.record(&outcomes).await.unwrap() {
        let stored = harness.task(result.unwrap().id).await.unwrap();
        assert!(
            stored
                .last_error
                .is_some_and(|text| text.len() <= 8192 && text.contains('\u{fffd}'))
        );
    }
}

#[tokio::test]
async fn any_reason_from_a_policy_is_recorded() {
    for repeat in [1, 5000, 5_000_000] {
        let harness = Harness::using(
            guest("broken-retry").config(format!(r#"{{"park": "a\u0000", "repeat": {repeat}}}"#)),
        )
        .await;
        let tasks = fail_new(&harness, 10, Failure::new("no")).await;
        // Past what a guest may return, the answer is a fault and the stand-in retries.
        let expected = if repeat > 5000 {
            TaskState::RetryWait
        } else {
            TaskState::Parked
        };
        assert_eq!(
            harness
                .rows_in(&format!(
                    "tasks WHERE state = '{expected}' AND coalesce(octet_length(reason), 0) <= 8192"
                ))
                .await,
            10
        );
        assert_eq!(tasks.len(), 10);
    }
}

#[tokio::test]
async fn the_stand_in_parks_only_at_a_deadline() {
    let harness = Harness::using(guest("broken-retry").config(r#"{"fault": "trap"}"#)).await;
    let open_ended = harness.failed(job("a"), retry_in(3 * DAY)).await.id;
    let dated = harness
        .failed(
            job("a").expires_in(Duration::from_secs(DAY)),
            retry_in(3 * DAY),
        )
        .await
        .id;
    harness.advance(3 * DAY).await;
    harness.scan().await.unwrap();
    assert_eq!(
        harness.task(open_ended).await.unwrap().state,
        TaskState::Ready
    );
    assert_eq!(
        harness.task(dated).await.unwrap().reason.as_deref(),
        Some(EXPIRED)
    );
}

#[tokio::test]
async fn retries_use_their_key_share_and_are_spread_out() {
    let harness = Harness::fair().await;
    harness.fill(job("hangs"), 200).await;
    harness.take(200).await;
    harness.advance(31).await;
    harness.scan().await.unwrap();
    let waiting = harness.tasks(&turnwise::Selection::all()).await.unwrap();
    assert!(
        waiting
            .iter()
            .map(|task| task.retry_at.unwrap())
            .collect::<HashSet<_>>()
            .len()
            > 100
    );

    harness.advance(2).await;
    while harness.scan().await.unwrap().offered > 0 {}
    for _ in 0..20 {
        harness.enqueue(&job("trickle")).await.unwrap();
        assert_eq!(
            crate::support::harness::share(&harness.take(2).await, "trickle"),
            1
        );
    }
}
