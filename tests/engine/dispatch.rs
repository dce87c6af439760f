//! Claims and outcomes that share a transaction.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use sqlx::{Executor, Row};
use turnwise::policy::Builtin;
use turnwise::{
    Claim, Error, Failure, KeyChange, NewTask, Payload, PolicySource, Selection, Task, TaskState,
};

use crate::support::harness::{Harness, eventually, guest, ids, job};

/// Keys of different sizes and weights, in runs of different lengths, with types and requirements.
fn mixed_tasks(rng: &mut fastrand::Rng) -> Vec<NewTask> {
    let mut tasks = Vec::new();
    while tasks.len() < 900 {
        let keys = rng.u8(1..40);
        let task = NewTask::new(["a", "a", "b", "c"][rng.usize(..4)])
            .fairness_key(format!("k{}", rng.u8(..keys)))
            .fairness_weight(rng.u16(1..4))
            .priority(if rng.u8(..8) == 0 { 3 } else { 5 })
            .requires((rng.u8(..3) == 0).then_some("gpu"));
        let run = if rng.u8(..10) == 0 {
            rng.usize(20..90)
        } else {
            1
        };
        tasks.extend(vec![task; run]);
    }
    tasks
}

fn mixed_claims(rng: &mut fastrand::Rng) -> Vec<Claim> {
    let claim = |_| {
        let claim = Claim::default().max([1, 1, 2, 7, 30][rng.usize(..5)]);
        match rng.u8(..4) {
            0 => claim,
            1 => claim.types(["b"]),
            2 => claim.types(["a", "c"]).capabilities(["gpu"]),
            _ => claim.capabilities(["gpu"]),
        }
    };
    (0..24).map(claim).collect()
}

async fn with_limits(policy: impl Into<PolicySource>, tasks: &[NewTask]) -> Harness {
    let harness = Harness::using(policy).await;
    for limit in [
        KeyChange::new("k0").paused(true),
        KeyChange::new("k1").max_running(9),
        KeyChange::new("k2").rate("5/h".parse().ok()),
    ] {
        harness.set_key(&limit).await.unwrap();
    }
    harness.enqueue_all(tasks).await.unwrap();
    harness.advance(5).await;
    harness
}

async fn claim_all(harness: &Harness, claims: &[Claim]) -> Vec<Vec<i64>> {
    let answers = join_all(claims.iter().map(|claim| harness.claim(claim))).await;
    answers
        .into_iter()
        .map(|tasks| ids(&tasks.unwrap()))
        .collect()
}

#[tokio::test]
async fn merged_claims_get_what_they_would_have_got_one_after_another() {
    // With a limit on its batches that it never reaches, `php-compat` reads every one of them.
    let reading_all = PolicySource::from(Builtin::PhpCompat).config(r#"{"max_batches": 100000}"#);
    let pairs: [(PolicySource, PolicySource); 3] = [
        (Builtin::FairShare.into(), Builtin::FairShare.into()),
        (reading_all.clone(), reading_all.clone()),
        (Builtin::PhpCompat.into(), reading_all),
    ];
    for (seed, (first, second)) in (1..).zip(pairs) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tasks = mixed_tasks(&mut rng);
        let (merged, singly) = (
            with_limits(first, &tasks).await,
            with_limits(second, &tasks).await,
        );
        for round in 0..6 {
            let claims = mixed_claims(&mut rng);
            let mut expected = Vec::new();
            for claim in &claims {
                expected.push(ids(&singly.claim(claim).await.unwrap()));
            }
            assert_eq!(
                claim_all(&merged, &claims).await,
                expected,
                "seed {seed}, round {round}"
            );
        }
    }
}

#[tokio::test]
async fn passing_over_batches_unseen_changes_no_order() {
    let reading_all = PolicySource::from(Builtin::PhpCompat).config(r#"{"max_batches": 100000}"#);
    let (skipping, reading) = (Harness::new().await, Harness::using(reading_all).await);
    let mut rng = fastrand::Rng::with_seed(7);
    let (gpu, plain) = (Claim::default().capabilities(["gpu"]), Claim::default());
    for round in 0..12 {
        let mut tasks = Vec::new();
        for _ in 0..rng.usize(100..300) {
            tasks.push(job(&format!("k{}", rng.u8(..3))).requires(["gpu"]));
        }
        for _ in 0..12 {
            tasks.push(job(&format!("k{}", rng.u8(..3))).requires(rng.bool().then_some("gpu")));
        }
        let (taken, cancelled) = (gpu.clone().max(rng.u32(1..9)), rng.i64(20..100));
        let mut orders = Vec::new();
        for harness in [&skipping, &reading] {
            harness.enqueue_all(&tasks).await.unwrap();
            harness.advance(2).await;
            // Each of these changes the count of the tasks ahead, and so where a batch begins.
            let leased = harness.claim(&taken).await.unwrap();
            match round % 3 {
                0 => drop(harness.release(leased[0].lease()).await.unwrap()),
                1 => drop(
                    harness
                        .cancel(&Selection::all().ids([cancelled]))
                        .await
                        .unwrap(),
                ),
                _ => {}
            }
            orders.push(claim_all(harness, &vec![plain.clone(); 5]).await);
        }
        assert_eq!(orders[0], orders[1], "round {round}");
    }
    assert!(skipping.rows_in("lane_counts").await > 0);
}

#[tokio::test]
async fn claims_that_wait_together_share_one_transaction_and_keep_their_own_terms() {
    let harness = Harness::fair().await;
    harness.fill(job("a"), 30).await;
    let claim = |seconds| {
        Claim::default()
            .lease(Duration::from_secs(seconds))
            .request_id(format!("r{}", seconds % 20))
    };
    let claims: Vec<_> = (1..=21).map(claim).collect();
    let answers = claim_all(&harness, &claims).await;

    assert_eq!(answers[20], answers[0], "the same request id");
    let leases = "SELECT count(DISTINCT xmin::text), array_agg(date_part('epoch', lease_length)::bigint ORDER BY id)
                  FROM turnwise.tasks WHERE state = 'leased'";
    let leases = harness.sql(leases).await.remove(0);
    assert_eq!(
        (leases.get(0), leases.get(1)),
        (1_i64, Vec::from_iter(1..=20_i64))
    );
}

#[tokio::test]
async fn a_lease_changes_no_index() {
    let harness = Harness::new().await;
    harness
        .fill(
            job("a").payload(Payload::new("a usual payload").unwrap()),
            1000,
        )
        .await;
    let size = async || {
        let sum = "SELECT pg_total_relation_size('turnwise.tasks') - pg_relation_size('turnwise.tasks', 'vm')";
        harness.sql(sum).await[0].get::<i64, _>(0)
    };
    let before = size().await;
    assert_eq!(harness.take(1000).await.len(), 1000);
    assert_eq!(size().await, before);
}

#[tokio::test]
async fn an_outcome_whose_task_is_locked_holds_up_no_other() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 6).await;
    let tasks = harness.take(6).await;
    let held = harness.hold(&ids(&tasks[..2])).await;
    let end = async |task: &Task| match task.id % 2 {
        0 => harness.complete(task.lease()).await.unwrap().state,
        _ => {
            harness
                .fail(task.lease(), Failure::new("no"))
                .await
                .unwrap()
                .state
        }
    };
    let release_when_others_ended = async {
        let states = join_all(tasks[2..].iter().map(end)).await;
        held.rollback().await.unwrap();
        states
    };
    let (locked, others) = tokio::join!(
        join_all(tasks[..2].iter().map(end)),
        release_when_others_ended
    );
    assert_eq!(
        [locked, others].concat(),
        [TaskState::RetryWait, TaskState::Done].repeat(3)
    );
}

#[tokio::test]
async fn a_waiting_claim_takes_a_lone_task_without_asking_the_policy() {
    let faulty = guest("broken-sharing").config(r#"{"fault": "trap"}"#);
    let harness = Harness::with(|builder| builder.poll_interval(Duration::from_secs(3600))).await;
    harness.use_policy(faulty).await.unwrap();
    let faults = async || harness.policies().await.unwrap()[0].faults;
    let wait_for = async |tasks: &[NewTask]| {
        let claim = Claim::default()
            .max(2)
            .wait(Duration::from_secs(120))
            .request_id(tasks.len().to_string());
        let enqueue = async {
            // This claim shares the first one's try, or follows it.
            assert_eq!(harness.take(1).await, []);
            (faults().await, harness.enqueue_all(tasks).await.unwrap())
        };
        let (claimed, (before, enqueued)) = tokio::join!(harness.claim(&claim), enqueue);
        assert_eq!(ids(&claimed.unwrap()), enqueued);
        let faulted = faults().await > before;
        assert_eq!(
            ids(&harness.claim(&claim).await.unwrap()),
            enqueued,
            "the same request id"
        );
        faulted
    };
    assert!(wait_for(&[job("a"), job("b")]).await);
    assert!(!wait_for(&[job("a")]).await);
}

#[tokio::test]
async fn a_claim_returns_64_mib_of_payloads_and_leaves_the_rest() {
    for harness in [Harness::new().await, Harness::fair().await] {
        harness.fill(job("a"), 70).await;
        let grow =
            r#"UPDATE turnwise.tasks SET payload = '"' || repeat('x', (1 << 20) - 2) || '"'"#;
        harness.sql(grow).await;
        let answers = claim_all(
            &harness,
            &[Claim::default().max(100), Claim::default().max(100)],
        )
        .await;
        assert_eq!((answers[0].len(), answers[1].len()), (64, 6));
    }
}

#[tokio::test]
async fn a_holder_that_stops_reading_its_reply_loses_the_queue() {
    let harness = Harness::with(|builder| builder.stall_timeout(Duration::from_secs(1))).await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let (send, mut lock_key) = tokio::sync::mpsc::unbounded_channel();
    let pool = harness.pool().clone();
    let schema = harness.schema().to_owned();
    let spy = Claim::default().eligible(move |_| {
        let (send, pool, schema) = (send.clone(), pool.clone(), schema.clone());
        let key = "SELECT classid::bigint << 32 | objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted
                   AND pid IN (SELECT pid FROM pg_locks WHERE relation = ($1 || '.lanes')::regclass)";
        async move { send.send(sqlx::query_scalar::<_, i64>(key).bind(schema).fetch_one(&pool).await.unwrap()).is_err() }
    });
    assert_eq!(harness.claim(&spy).await.unwrap(), []);

    // The reply is far larger than a socket's buffers, and only its first row is read.
    let mut frozen = harness.pool().acquire().await.unwrap().detach();
    let flood = format!(
        "SELECT pg_advisory_xact_lock({}), repeat('x', 100000) FROM generate_series(1, 1000)",
        lock_key.recv().await.unwrap()
    );
    let mut reply = frozen.fetch(sqlx::AssertSqlSafe(flood));
    futures_util::StreamExt::next(&mut reply)
        .await
        .unwrap()
        .unwrap();

    assert_eq!(ids(&harness.take(1).await), [id]);
}

#[tokio::test]
async fn a_cancelled_task_keeps_its_slot_until_its_worker_has_heard_or_its_lease_ends() {
    for harness in [Harness::new().await, Harness::fair().await] {
        harness
            .set_key(&KeyChange::new("a").max_running(1))
            .await
            .unwrap();
        harness.fill(job("a"), 4).await;
        for way in ["a heartbeat", "an outcome", "silence"] {
            let running = harness.take_one().await;
            harness
                .cancel(&Selection::all().ids([running.id]))
                .await
                .unwrap();
            harness.advance(29).await;
            harness.scan().await.unwrap();
            assert_eq!(harness.take(1).await, [], "{way}");
            let heard = match way {
                "a heartbeat" => harness.heartbeat(running.lease(), None).await,
                "an outcome" => harness.complete(running.lease()).await,
                _ => {
                    harness.advance(1).await;
                    harness.scan().await.unwrap();
                    continue;
                }
            };
            assert!(matches!(heard, Err(Error::LeaseLost { .. })), "{way}");
        }
        assert_eq!(harness.take(2).await.len(), 1);
    }
}

#[tokio::test]
async fn upkeep_frees_the_slot_of_a_task_that_was_deleted_by_hand() {
    let harness = Harness::fair().await;
    harness
        .set_key(&KeyChange::new("a").max_running(2))
        .await
        .unwrap();
    harness.fill(job("a"), 5).await;
    let running = harness.take(5).await;
    harness
        .sql(&format!(
            "DELETE FROM turnwise.tasks WHERE id = {}",
            running[0].id
        ))
        .await;
    assert_eq!(harness.take(5).await, []);
    harness.upkeep().await.unwrap();
    assert_eq!(harness.take(5).await.len(), 1);
}

#[tokio::test]
async fn a_lease_that_a_heartbeat_shortened_expires_on_time() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 2).await;
    let tasks = harness
        .claim(&Claim::default().max(2).lease(Duration::from_secs(3600)))
        .await
        .unwrap();
    harness.advance(20).await;
    harness.scan().await.unwrap();
    harness
        .heartbeat(tasks[0].lease(), Some(Duration::from_secs(5)))
        .await
        .unwrap();
    for (seconds, still_leased) in [(4, 2), (1, 1), (3574, 1), (1, 0)] {
        harness.advance(seconds).await;
        harness.scan().await.unwrap();
        assert_eq!(
            harness.rows_in("tasks WHERE state = 'leased'").await,
            still_leased
        );
    }
}

#[tokio::test]
async fn a_burst_hides_no_urgent_task_and_loses_none() {
    let harness = Harness::fair().await;
    let burst: Vec<_> = (0..10_500).map(|n| job(&format!("k{n}"))).collect();
    let mut expected: HashSet<i64> = harness
        .enqueue_all(&burst)
        .await
        .unwrap()
        .into_iter()
        .collect();
    expected.remove(&harness.take_one().await.id);
    assert!(harness.rows_in("markers").await > 10_000);

    let urgent = harness.enqueue(&job("late").priority(0)).await.unwrap();
    assert_eq!(harness.take_one().await.id, urgent);
    let other = harness.enqueue(&NewTask::new("other")).await.unwrap();
    assert_eq!(
        ids(&harness
            .claim(&Claim::default().types(["other"]))
            .await
            .unwrap()),
        [other]
    );
    while let tasks @ [_, ..] = &harness.take(1000).await[..] {
        assert!(tasks.iter().all(|task| expected.remove(&task.id)));
    }
    assert_eq!(expected.len(), 0);
}

#[tokio::test]
async fn a_task_whose_enqueue_stayed_open_across_many_folds_is_found() {
    let harness = Harness::fair().await;
    let mut open = harness.pool().begin().await.unwrap();
    let late = harness.enqueue_in(&mut open, &job("late")).await.unwrap();
    for _ in 0..2 {
        harness.enqueue(&job("a")).await.unwrap();
        harness.take_one().await;
        harness.sql("DO 'BEGIN FOR n IN 1..1100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END'").await;
    }
    open.commit().await.unwrap();
    assert_eq!(harness.take_one().await.id, late);
}

#[tokio::test]
async fn a_running_host_stops_claiming_after_a_later_breaking_migration() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 2).await;
    harness.take_one().await;
    let migrate = "INSERT INTO turnwise.turnwise_migrations (version, name, breaking) VALUES (99, 'later', true);
                   UPDATE turnwise.deployment SET revision = revision + 1";
    harness.sql(migrate).await;
    let refusal = harness.claim(&Claim::default()).await.unwrap_err();
    assert!(
        refusal.to_string().contains("upgrade Turnwise"),
        "{refusal}"
    );
    assert_eq!(harness.rows_in("tasks WHERE state = 'leased'").await, 1);
}

#[tokio::test]
async fn the_connections_that_claims_keep_warm_go_back_to_the_pool() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 1).await;
    let task = harness.take_one().await;
    harness.complete(task.lease()).await.unwrap();

    let pool = harness.pool();
    let all_idle = async || pool.num_idle() == pool.size() as usize;
    eventually("every connection is idle", all_idle).await;
}
