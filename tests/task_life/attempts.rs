//! The history of a task's executions.

use std::time::Duration;

use turnwise::AttemptOutcome::{
    self, Cancelled, Completed, Expired, Failed, Released, Running, Snoozed,
};
use turnwise::{Error, Failure, Selection};

use super::seconds;
use crate::support::harness::{Harness, job};

async fn outcomes(harness: &Harness, id: i64) -> Vec<AttemptOutcome> {
    let attempts = harness.attempts(id).await.unwrap();
    attempts.iter().map(|attempt| attempt.outcome).collect()
}

#[tokio::test]
async fn each_execution_has_a_line_with_its_own_times_and_error() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    assert_eq!(outcomes(&harness, id).await, []);
    let next = async || {
        for _ in 0..2 {
            harness.advance(60).await;
            harness.scan().await.unwrap();
        }
        harness.take_one().await.lease()
    };

    let first = next().await;
    let began = harness.now().await.unwrap();
    harness.advance(3).await;
    harness
        .fail(first, Failure::new("no").kind("busy"))
        .await
        .unwrap();
    harness.snooze(next().await, seconds(1)).await.unwrap();
    harness.release(next().await).await.unwrap();
    next().await;
    let last = next().await;
    let so_far = [Failed, Snoozed, Released, Expired];
    assert_eq!(
        outcomes(&harness, id).await,
        [&so_far[..], &[Running]].concat()
    );
    harness.complete(last).await.unwrap();
    assert_eq!(
        outcomes(&harness, id).await,
        [&so_far[..], &[Completed]].concat()
    );

    let attempts = harness.attempts(id).await.unwrap();
    let lines = attempts.iter().map(|line| {
        (
            line.number,
            line.error.as_deref(),
            line.error_kind.as_deref(),
        )
    });
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            (1, Some("no"), Some("busy")),
            (2, None, None),
            (3, None, None),
            (4, Some("lease expired"), Some("lease-expired")),
            (5, None, None),
        ]
    );
    assert_eq!(attempts[0].execution_id, Some(first.execution_id));
    assert_eq!(attempts[0].started_at, Some(began));
    assert_eq!(attempts[0].ended_at, Some(began + seconds(3)));
}

#[tokio::test]
async fn the_execution_that_ends_a_task_writes_no_row() {
    let harness = Harness::new().await;
    let ids = harness.fill(job("a"), 3).await;
    harness
        .complete(harness.take(2).await[0].lease())
        .await
        .unwrap();
    harness.cancel(&Selection::all()).await.unwrap();

    assert_eq!(outcomes(&harness, ids[0]).await, [Completed]);
    assert_eq!(outcomes(&harness, ids[1]).await, [Cancelled]);
    assert_eq!(outcomes(&harness, ids[2]).await, []);
    assert_eq!(harness.rows_in("attempts").await, 0);
}

#[tokio::test]
async fn the_history_goes_with_its_task() {
    for retention in [Duration::ZERO, seconds(60)] {
        let harness = Harness::with(|builder| builder.retention(retention)).await;
        let [gone, _stays] = [
            harness
                .failed(job("a"), Failure::new("no").permanent())
                .await
                .id,
            harness
                .failed(job("b"), Failure::new("no").permanent())
                .await
                .id,
        ];
        harness.cancel(&Selection::all().ids([gone])).await.unwrap();
        if !retention.is_zero() {
            assert_eq!(outcomes(&harness, gone).await, [Failed]);
            harness.advance(60).await;
            harness.upkeep().await.unwrap();
        }
        assert!(matches!(
            harness.attempts(gone).await,
            Err(Error::NotFound(_))
        ));
        assert_eq!(harness.rows_in("attempts").await, 1);
    }
}

#[tokio::test]
async fn only_the_latest_thousand_are_kept() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let past = "UPDATE turnwise.tasks SET last_logged = 1000;
        INSERT INTO turnwise.attempts (task_id, number, ended_at, outcome)
        SELECT id, generate_series(1, 1000), now(), 'snoozed' FROM turnwise.tasks";
    harness.sql(past).await;
    harness
        .release(harness.take_one().await.lease())
        .await
        .unwrap();

    let attempts = harness.attempts(id).await.unwrap();
    assert!(attempts.iter().map(|line| line.number).eq(2..=1001));
}
