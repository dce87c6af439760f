//! Cancelling a batch as a whole.

use serde_json::json;
use sqlx::Row;
use turnwise::{BatchState, Error, Failure};

use super::{assert_batch_refused, counts, member, open, received};
use crate::support::harness::{Harness, eventually, job};

#[tokio::test]
async fn a_cancel_takes_every_member_and_nothing_else() {
    let harness = Harness::fair().await;
    let (batch, other) = (open(&harness).await, open(&harness).await);
    harness
        .failed(member(batch), Failure::new("no").permanent())
        .await;
    harness.failed(member(batch), Failure::new("later")).await;
    harness.fill(member(batch), 2).await;
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    let running = harness.take_one().await;
    harness.fill(member(other), 3).await;
    harness.fill(member(batch), 2100).await;
    harness.enqueue(&job("acme")).await.unwrap();

    let cancelled = harness.cancel_batch(batch).await.unwrap();
    assert_eq!(counts(&cancelled), [2104, 1, 0, 2103]);
    assert!(cancelled.cancelled_at.is_some());
    assert_eq!(harness.rows_in("tasks").await, 4);
    let late = harness.complete(running.lease()).await;
    assert!(matches!(late, Err(Error::LeaseLost { .. })));
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    assert_eq!(
        received(&harness).await,
        [
            json!({"id": batch, "total": 2104, "done": 1, "parked": 0, "cancelled": 2103, "was_cancelled": true})
        ]
    );
    let other = harness.batch(other).await.unwrap();
    assert_eq!((other.state, other.live()), (BatchState::Open, 3));
    assert!(matches!(
        harness.cancel_batch(99).await,
        Err(Error::BatchNotFound(99))
    ));
}

#[tokio::test]
async fn members_that_commit_after_the_cancel_are_cancelled_before_then() {
    let harness = Harness::new().await;
    let batch = open(&harness).await;
    let mut late = harness.begin().await.unwrap();
    let members = vec![member(batch); 1200];
    let ids = harness.enqueue_all_in(&mut late, &members).await.unwrap();
    assert_eq!(harness.cancel_batch(batch).await.unwrap().total, 0);
    assert_eq!(harness.end_batches().await.unwrap(), 0);
    late.commit().await.unwrap();
    assert_batch_refused(harness.enqueue(&member(batch).parent(ids[0])).await);

    let holder = harness.hold(&ids[..1]).await;
    assert_eq!(harness.end_batches().await.unwrap(), 0);
    assert_eq!(harness.rows_in("tasks").await, 1);
    holder.rollback().await.unwrap();
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    assert_eq!(received(&harness).await[0]["cancelled"], 1200);
}

#[tokio::test]
async fn a_cancel_that_is_interrupted_is_finished_by_a_host() {
    let harness = Harness::new().await;
    let batch = open(&harness).await;
    harness.fill(member(batch), 3).await;
    // The cancel gets no further than this transaction's close.
    let mut closing = harness.begin().await.unwrap();
    harness.close_batch_in(&mut closing, batch).await.unwrap();
    let is_marked = async || harness.batch(batch).await.unwrap().cancelled_at.is_some();
    tokio::select! {
        ended = harness.cancel_batch(batch) => panic!("{ended:?}"),
        () = eventually("the cancel has begun", is_marked) => {}
    }
    closing.rollback().await.unwrap();

    let _services = harness.start();
    eventually("it has ended", async || {
        !received(&harness).await.is_empty()
    })
    .await;
    let counts = &received(&harness).await[0];
    assert_eq!(
        (&counts["cancelled"], &counts["was_cancelled"]),
        (&json!(3), &json!(true))
    );
}

#[tokio::test]
async fn the_lease_of_a_member_writes_no_index() {
    let harness = Harness::fair().await;
    harness.fill(member(open(&harness).await), 20).await;
    let mut transaction = harness.begin().await.unwrap();
    let lease = "UPDATE turnwise.tasks SET state = 'leased', execution_id = gen_random_uuid(), leased_at = now(),
                     lease_expires_at = now(), lease_length = '1s', attempts = 1;
                 SELECT pg_stat_get_xact_tuples_hot_updated('turnwise.tasks'::regclass)";
    let row = sqlx::raw_sql(harness.in_schema(lease))
        .fetch_one(&mut *transaction)
        .await;
    assert_eq!(row.unwrap().get::<i64, _>(0), 20);
}
