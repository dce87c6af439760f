//! Of the commits that overlap, one sends NOTIFY, and hosts find the work of the others.

use std::time::Duration;

use sqlx::postgres::PgListener;
use sqlx::{Executor, PgPool, Postgres, Transaction};
use tokio::time::sleep;
use turnwise::cluster::Cluster;
use turnwise::{Engine, Health};

use super::wakeups::idle_worker;
use super::{NEVER, soon};
use crate::support::harness::{Harness, job};

async fn listen(engine: &Engine) -> PgListener {
    let mut listener = PgListener::connect_with(engine.pool()).await.unwrap();
    listener.listen(engine.schema()).await.unwrap();
    listener
}

/// Every notice so far, in order.
async fn heard(engine: &Engine, listener: &mut PgListener) -> Vec<String> {
    let end = sqlx::query("SELECT pg_notify($1, 'end')").bind(engine.schema());
    end.execute(engine.pool()).await.unwrap();
    let mut notices = Vec::new();
    loop {
        match soon(listener.recv()).await.unwrap().payload() {
            "end" => return notices,
            notice => notices.push(notice.to_owned()),
        }
    }
}

/// An enqueue that has won the try-lock, and has yet to commit.
async fn winner(engine: &Engine, queue: &str) -> Transaction<'static, Postgres> {
    let mut transaction = engine.pool().begin().await.unwrap();
    let task = job("a").queue(queue);
    engine.enqueue_in(&mut transaction, &task).await.unwrap();
    let run_triggers = transaction.execute("SET CONSTRAINTS ALL IMMEDIATE");
    run_triggers.await.unwrap();
    transaction
}

#[tokio::test]
async fn each_way_to_become_ready_names_its_queues() {
    let harness = Harness::new().await;
    let mut listener = listen(&harness).await;
    // An open transaction holds nothing until its commit.
    let mut open = harness.pool().begin().await.unwrap();
    harness.enqueue_in(&mut open, &job("a")).await.unwrap();

    let batch = [job("a"), job("b"), job("a").queue("other")];
    harness.enqueue_all(&batch).await.unwrap();
    let mut notices = heard(&harness, &mut listener).await;
    notices.sort();
    assert_eq!(notices, ["ready:default", "ready:other"]);

    let lease = harness.take_one().await.lease();
    harness.release(lease).await.unwrap();
    assert_eq!(heard(&harness, &mut listener).await, ["ready:default"]);
}

#[tokio::test]
async fn a_commit_that_loses_is_silent() {
    let harness = Harness::new().await;
    let mut listener = listen(&harness).await;
    let winner = winner(&harness, "first").await;
    harness.enqueue(&job("a").queue("second")).await.unwrap();
    winner.rollback().await.unwrap();
    assert_eq!(heard(&harness, &mut listener).await, [""; 0]);
}

#[tokio::test]
async fn the_winners_notice_wakes_the_waiters_of_a_losers_queue() {
    let harness = Harness::with(|builder| builder.poll_interval(NEVER)).await;
    let other = harness.second_host().await;
    let (worker, mut calls) = idle_worker(&harness, &other, "second").await;
    // So that the loser cannot name its queue.
    harness
        .sql("UPDATE turnwise.deployment SET notify = false")
        .await;

    for folded_by_another_host in [false, true] {
        // By then the worker has stopped looking on its own.
        sleep(Duration::from_millis(500)).await;
        other.enqueue(&job("a").queue("second")).await.unwrap();
        if folded_by_another_host {
            other.upkeep().await.unwrap();
        }
        harness.sql("SELECT turnwise.announce('ready:first')").await;
        calls.next().await.succeed();
    }
    worker.running.abort();
}

#[tokio::test]
async fn with_notify_off_an_enqueue_can_be_prepared() {
    let cluster = Cluster::builder().durable(false);
    let cluster = cluster.setting("max_prepared_transactions", "1");
    let cluster = cluster.start().unwrap();
    let pool = PgPool::connect(cluster.url()).await.unwrap();
    let engine = Engine::builder(pool.clone()).migrate(true);
    let engine = engine.build().await.unwrap();
    let prepare = r#"
        BEGIN;
        SELECT turnwise.enqueue('{"type": "t"}'), turnwise.enqueue_all('[{"type": "t"}]');
        PREPARE TRANSACTION 'signup'"#;
    let refusal = pool.execute(prepare).await.unwrap_err();
    assert!(refusal.to_string().contains("NOTIFY"), "{refusal}");

    let turn_off = "UPDATE turnwise.deployment SET notify = false";
    pool.execute(turn_off).await.unwrap();
    let mut listener = listen(&engine).await;
    pool.execute(prepare).await.unwrap();
    pool.execute("COMMIT PREPARED 'signup'").await.unwrap();
    engine.upkeep().await.unwrap();

    assert_eq!(heard(&engine, &mut listener).await, [""; 0]);
    let claim = turnwise::Claim::default().max(5);
    assert_eq!(engine.claim(&claim).await.unwrap().len(), 2);
    let checks = engine.doctor().await.unwrap();
    let check = checks.iter().find(|check| check.check == "notifications");
    let check = check.unwrap();
    assert_eq!(check.status, Health::Warning);
    assert!(check.detail.contains("`notify` is off"), "{}", check.detail);
}
