//! Transactions that are still open when a batch closes, and hosts that end batches at once.

use futures_util::future::join_all;
use sqlx::{Executor, Postgres, Row, Transaction};
use turnwise::{BatchState, Claim, Engine, Error};

use super::{assert_batch_refused, counts, member, open, received, then};
use crate::support::harness::Harness;

const ISOLATIONS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

/// A transaction that has taken its snapshot.
async fn begin(engine: &Engine, isolation: &str) -> Transaction<'static, Postgres> {
    let mut transaction = engine.pool().begin().await.unwrap();
    let setup = format!("SET TRANSACTION ISOLATION LEVEL {isolation}; SELECT 1");
    transaction
        .execute(sqlx::AssertSqlSafe(setup))
        .await
        .unwrap();
    transaction
}

#[tokio::test]
async fn then_waits_for_an_enqueue_that_began_before_the_close() {
    let harness = Harness::new().await;
    for isolation in ISOLATIONS {
        // A transaction holds its first batch and its later ones in different ways.
        let batches = [open(&harness).await, open(&harness).await];
        let (mut kept, mut undone) = (
            begin(&harness, isolation).await,
            begin(&harness, isolation).await,
        );
        for batch in batches {
            harness.enqueue_in(&mut kept, &member(batch)).await.unwrap();
            harness
                .enqueue_in(&mut undone, &member(batch))
                .await
                .unwrap();
            harness.close_batch(batch).await.unwrap();
        }
        assert_eq!(harness.end_batches().await.unwrap(), 0, "{isolation}");
        kept.commit().await.unwrap();
        assert_eq!(harness.end_batches().await.unwrap(), 0, "{isolation}");
        for task in harness.take(2).await {
            harness.complete(task.lease()).await.unwrap();
        }
        assert_eq!(harness.end_batches().await.unwrap(), 0, "{isolation}");
        undone.rollback().await.unwrap();
        assert_eq!(harness.end_batches().await.unwrap(), 2, "{isolation}");
    }
    let received = received(&harness).await;
    assert_eq!(
        Vec::from_iter(received.iter().map(|counts| &counts["done"])),
        [1; 6]
    );
}

#[tokio::test]
async fn an_old_snapshot_cannot_join_a_batch_that_has_ended() {
    let harness = Harness::new().await;
    for isolation in ISOLATIONS {
        let batch = open(&harness).await;
        let mut late = begin(&harness, isolation).await;
        harness.close_batch(batch).await.unwrap();
        assert_eq!(harness.end_batches().await.unwrap(), 1);
        match harness.enqueue_in(&mut late, &member(batch)).await {
            refused if isolation == "READ COMMITTED" => assert_batch_refused(refused),
            // The usual answer to a stale snapshot, on which the application tries again.
            failed => assert!(
                failed
                    .unwrap_err()
                    .to_string()
                    .contains("could not serialize")
            ),
        }
    }
}

#[tokio::test]
async fn folds_and_open_transactions_do_not_get_in_each_others_way() {
    let harness = Harness::new().await;
    let batch = open(&harness).await;
    let mut old = begin(&harness, "REPEATABLE READ").await;
    harness.enqueue(&member(batch)).await.unwrap();
    harness.end_batches().await.unwrap();
    harness.enqueue_in(&mut old, &member(batch)).await.unwrap();
    harness.close_batch_in(&mut old, batch).await.unwrap();

    harness.enqueue(&member(batch)).await.unwrap();
    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    harness.end_batches().await.unwrap();
    old.commit().await.unwrap();
    let batch = harness.batch(batch).await.unwrap();
    assert_eq!(
        (batch.state, counts(&batch)),
        (BatchState::Closed, [3, 1, 0, 0])
    );
}

#[tokio::test]
async fn a_transaction_that_fills_many_batches_takes_one_advisory_lock() {
    let harness = Harness::new().await;
    let mut transaction = harness.begin().await.unwrap();
    let fill = "SELECT turnwise.enqueue(json_build_object('type', 't', 'batch', turnwise.open_batch())) FROM generate_series(1, 20);
                SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    let rows = transaction
        .fetch_all(harness.in_schema(fill))
        .await
        .unwrap();
    assert_eq!(rows[20].get::<i64, _>(0), 1);
}

#[tokio::test]
async fn a_rollback_or_a_refusal_leaves_no_batch() {
    let harness = Harness::new().await;
    let mut transaction = harness.begin().await.unwrap();
    let unknown = harness.close_batch_in(&mut transaction, 99).await;
    assert!(matches!(unknown, Err(Error::BatchNotFound(99))));
    let batch = harness
        .open_batch_in(&mut transaction, Some(&then()))
        .await
        .unwrap()
        .id;
    harness
        .enqueue_in(&mut transaction, &member(batch))
        .await
        .unwrap();
    assert_eq!(
        harness
            .close_batch_in(&mut transaction, batch)
            .await
            .unwrap()
            .total,
        1
    );
    transaction.rollback().await.unwrap();
    assert_eq!(harness.end_batches().await.unwrap(), 0);
    assert_eq!(harness.batches(None, 0, 9).await.unwrap(), []);
}

#[tokio::test]
async fn a_then_whose_unique_key_is_being_taken_holds_up_no_other() {
    let harness = Harness::new().await;
    let unique = then().unique_key("u");
    for task in [&unique, &then()] {
        let batch = harness.open_batch(Some(task)).await.unwrap().id;
        harness.close_batch(batch).await.unwrap();
    }
    let mut holder = harness.begin().await.unwrap();
    harness.enqueue_in(&mut holder, &unique).await.unwrap();
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    holder.rollback().await.unwrap();
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    assert_eq!(received(&harness).await.len(), 2);
}

#[tokio::test]
async fn a_host_that_dies_while_it_ends_a_batch_leaves_it_to_the_next() {
    let harness = Harness::new().await;
    let batch = open(&harness).await;
    harness.close_batch(batch).await.unwrap();
    // The event is written last.
    let die = "CREATE FUNCTION turnwise.die() RETURNS trigger LANGUAGE plpgsql
                   AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); RETURN NULL; END';
               CREATE TRIGGER die AFTER INSERT ON turnwise.unpublished_events EXECUTE FUNCTION turnwise.die()";
    harness.sql(die).await;
    assert!(harness.end_batches().await.unwrap_err().is_transient());
    harness.sql("DROP FUNCTION turnwise.die CASCADE").await;
    assert_eq!(received(&harness).await.len(), 0);
    assert_eq!(harness.end_batches().await.unwrap(), 1);
    assert_eq!(received(&harness).await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_racing_producers_and_hosts_each_then_counts_every_accepted_member() {
    const BATCHES: usize = 20;
    let harness = Harness::fair().await;
    let hosts = [harness.second_host().await, harness.second_host().await];
    let mut batches = Vec::new();
    for _ in 0..BATCHES {
        batches.push(open(&harness).await);
    }
    let produce = async |isolation, batch| {
        let mut accepted = 0;
        loop {
            let mut transaction = begin(&harness, isolation).await;
            if harness
                .enqueue_in(&mut transaction, &member(batch))
                .await
                .is_err()
            {
                return accepted;
            }
            // The close, and a host's try at the end, fall between the enqueue and its commit.
            if accepted == batch % 3 {
                harness.close_batch(batch).await.unwrap();
                hosts[0].end_batches().await.unwrap();
            }
            transaction.commit().await.unwrap();
            accepted += 1;
        }
    };
    let producing = async {
        let mut totals = Vec::new();
        for &batch in &batches {
            let producers = [0, 0, 1].map(|level| produce(ISOLATIONS[level], batch));
            totals.push(join_all(producers).await.iter().sum::<i64>());
        }
        totals
    };
    let working = hosts.iter().map(async |host| {
        while received(host).await.len() < BATCHES {
            for task in host.claim(&Claim::default().max(2)).await.unwrap() {
                host.complete(task.lease()).await.unwrap();
            }
            host.end_batches().await.unwrap();
        }
    });
    let (totals, _) = tokio::join!(producing, join_all(working));

    let mut received = received(&harness).await;
    received.sort_by_key(|counts| counts["id"].as_i64());
    for field in ["total", "done"] {
        let counted = received
            .iter()
            .map(|counts| counts[field].as_i64().unwrap());
        assert_eq!(Vec::from_iter(counted), totals);
    }
}
