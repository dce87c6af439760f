//! Claims under `fair-share`.

use std::collections::HashMap;
use std::time::Duration;

use turnwise::policy::Builtin;
use turnwise::{Claim, KeyChange, NewTask, PolicySource, Task, Timestamp};

use crate::support::harness::{Harness, ids, job, keys, share};

/// Makes `claims` claims like `claim`.
async fn repeat(harness: &Harness, claim: &Claim, claims: usize) -> Vec<Task> {
    let mut tasks = Vec::new();
    for _ in 0..claims {
        tasks.extend(harness.claim(claim).await.unwrap());
    }
    tasks
}

#[track_caller]
fn assert_shares(tasks: &[Task], weights: &[(&str, u16)]) {
    let total: f64 = weights.iter().map(|(_, weight)| f64::from(*weight)).sum();
    for (key, weight) in weights {
        let (got, exact) = (
            share(tasks, key),
            tasks.len() as f64 * f64::from(*weight) / total,
        );
        assert!(
            (got as f64 - exact).abs() <= 2.0,
            "{key} got {got} of {}, not {exact}",
            tasks.len()
        );
    }
}

#[tokio::test]
async fn quiet_tenants_do_not_wait_behind_a_flood_that_is_already_queued() {
    let harness = Harness::new().await;
    harness.fill(job("flood"), 20_000).await;
    for tenant in 0..10 {
        harness.fill(job(&format!("quiet-{tenant}")), 10).await;
    }
    assert_eq!(share(&harness.take(50).await, "flood"), 50);
    harness.use_policy(Builtin::FairShare).await.unwrap();
    let started = repeat(&harness, &Claim::default(), 115).await;
    assert!(share(&started[..2], "flood") < 2);
    assert_eq!(share(&started, "flood"), 15);
}

#[tokio::test]
async fn weights_hold_at_every_claim_size() {
    let cases: [&[(&str, u16)]; 3] = [
        &[("a", 1), ("b", 2), ("c", 5)],
        &[("a", 3), ("b", 1)],
        &[("a", 1), ("b", 1000)],
    ];
    let harness = Harness::fair().await;
    for (number, weights) in cases.into_iter().enumerate() {
        for (size, claims) in [(1, 80), (7, 40), (100, 25)] {
            let queue = format!("{number}-{size}");
            for (key, weight) in weights {
                harness
                    .fill(
                        job(key).fairness_weight(*weight).queue(&queue),
                        size * claims,
                    )
                    .await;
            }
            let started = repeat(&harness, &Claim::new(queue).max(size as u32), claims).await;
            assert_eq!(started.len(), size * claims);
            for claimed in 1..=claims {
                assert_shares(&started[..claimed * size], weights);
            }
        }
    }
}

#[tokio::test]
async fn a_lone_tenant_fills_every_slot_and_owes_nothing_for_it() {
    let harness = Harness::fair().await;
    harness.fill(job("a"), 10_000).await;
    assert_eq!(harness.take(1000).await.len(), 1000);
    harness.enqueue(&job("b")).await.unwrap();
    assert_eq!(share(&repeat(&harness, &Claim::default(), 2).await, "b"), 1);
    assert_eq!(harness.take(1000).await.len(), 1000);
    harness.fill(job("b"), 100).await;
    assert_shares(&harness.take(100).await, &[("a", 1), ("b", 1)]);
}

#[tokio::test]
async fn a_thousand_keys_stay_near_their_shares_and_a_newcomer_starts_at_once() {
    const SLOTS: u32 = 100;
    let harness = Harness::fair().await;
    harness
        .fill(job("heavy").fairness_weight(1000), 20_000)
        .await;
    let light: Vec<NewTask> = (0..999 * 30)
        .map(|number| job(&format!("light-{}", number % 999)))
        .collect();
    harness.enqueue_all(&light).await.unwrap();

    let bound = 3.0 * f64::from(SLOTS.div_ceil(32));
    let mut served: HashMap<String, f64> = (0..999)
        .map(|number| (format!("light-{number}"), 0.0))
        .collect();
    for claims in 1..=250 {
        let tasks = harness.take(SLOTS).await;
        harness
            .complete_all(&tasks.iter().map(Task::lease).collect::<Vec<_>>())
            .await
            .unwrap();
        tasks
            .iter()
            .for_each(|task| *served.entry(task.class().into()).or_default() += 1.0);
        for (key, got) in &served {
            let weight = if key == "heavy" { 1000.0 } else { 1.0 };
            let exact = f64::from(claims * SLOTS) * weight / 1999.0;
            assert!(
                (got - exact).abs() <= bound * f64::max(1.0, weight / 1.999),
                "{key}: {got}, not {exact}"
            );
        }
    }
    assert!(
        (served["heavy"] - 12_500.0).abs() < 2500.0,
        "{}",
        served["heavy"]
    );
    let newcomer = harness.enqueue(&job("newcomer")).await.unwrap();
    assert_eq!(harness.take_one().await.id, newcomer);
}

#[tokio::test]
async fn a_newcomer_starts_before_keys_that_were_woken_earlier() {
    let harness = Harness::fair().await;
    harness
        .enqueue_all(
            &(0..1000)
                .map(|number| job(&format!("k{number}")))
                .collect::<Vec<_>>(),
        )
        .await
        .unwrap();
    assert_eq!(keys(&harness.take(2).await), ["k0", "k1"]);
    harness.enqueue(&job("newcomer")).await.unwrap();
    assert_eq!(keys(&harness.take(2).await), ["newcomer", "k2"]);
}

#[tokio::test]
async fn a_more_urgent_tier_goes_first_and_a_claim_comes_back_interleaved() {
    let harness = Harness::fair().await;
    harness.fill(job("a").priority(7), 3).await;
    harness.fill(job("b").priority(7), 2).await;
    harness.fill(job("c").priority(1), 2).await;
    harness
        .fill(job("d").priority(0).delay(Duration::from_secs(9)), 1)
        .await;
    assert_eq!(
        keys(&harness.take(10).await),
        ["c", "c", "a", "b", "a", "b", "a"]
    );
    harness.advance(9).await;
    assert_eq!(keys(&harness.take(10).await), ["d"]);
}

#[tokio::test]
async fn by_time_divides_worker_time() {
    for weights in [[1, 1], [1, 3]] {
        let harness =
            Harness::using(PolicySource::from(Builtin::FairShare).config(r#"{"by": "time"}"#))
                .await;
        harness
            .fill(job("quick").fairness_weight(weights[0]), 8000)
            .await;
        harness
            .fill(job("slow").fairness_weight(weights[1]), 1000)
            .await;
        let run_time =
            |task: &Task| Duration::from_millis(if task.class() == "quick" { 10 } else { 200 });
        let mut now = harness.now().await.unwrap();
        let end = now + Duration::from_secs(30);
        let (mut running, mut quick, mut total): (Vec<(Timestamp, Task)>, _, _) =
            (Vec::new(), 0.0, 0.0);
        while now < end {
            running.extend(
                harness
                    .take(4 - running.len() as u32)
                    .await
                    .into_iter()
                    .map(|task| (now + run_time(&task), task)),
            );
            now = running.iter().map(|(finish, _)| *finish).min().unwrap();
            harness.clock.set(now).await.unwrap();
            let finished: Vec<Task> = running
                .extract_if(.., |(finish, _)| *finish == now)
                .map(|(_, task)| task)
                .collect();
            harness
                .complete_all(&finished.iter().map(Task::lease).collect::<Vec<_>>())
                .await
                .unwrap();
            quick += share(&finished, "quick") as f64 * 0.01;
            total += finished
                .iter()
                .map(|task| run_time(task).as_secs_f64())
                .sum::<f64>();
        }
        let exact = f64::from(weights[0]) / f64::from(weights[0] + weights[1]);
        assert!(
            (quick / total / exact - 1.0).abs() < 0.1,
            "{weights:?}: {quick} s of {total} s"
        );
    }
}

#[tokio::test]
async fn a_worker_with_a_filter_gets_its_tasks_and_its_weights() {
    let harness = Harness::fair().await;
    for key in 0..50 {
        harness
            .fill(
                NewTask::new("other")
                    .fairness_key(format!("k{key}"))
                    .priority(key % 6),
                20,
            )
            .await;
    }
    for (key, weight) in [("k5", 1), ("k11", 3)] {
        harness.fill(job(key).requires(["gpu"]), 100).await;
        harness.fill(job(key).fairness_weight(weight), 100).await;
    }
    let filtered = Claim::default().types(["job"]).max(7);
    let started = repeat(&harness, &filtered, 12).await;
    assert_shares(&started, &[("k5", 1), ("k11", 3)]);
    assert_eq!(
        started.len() + repeat(&harness, &filtered, 20).await.len(),
        200
    );
    assert_eq!(
        harness
            .claim(&filtered.capabilities(["gpu"]).max(1000))
            .await
            .unwrap()
            .len(),
        200
    );
    assert_eq!(harness.take(1000).await.len(), 1000);
}

#[tokio::test]
async fn lanes_that_share_a_hash_keep_their_own_tasks() {
    let harness = Harness::fair().await;
    let collide = "CREATE OR REPLACE FUNCTION
        turnwise.lane_hash(queue text, priority smallint, class_key text, type text, requires text[])
        RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT sign(length(queue))::bigint'";
    harness.sql(collide).await;
    // The other lanes' tasks come after these, so that no cursor skips them.
    let mut wanted = harness.enqueue_all(&[job("a"), job("b")]).await.unwrap();
    for other_lane in [
        job("a").queue("other"),
        job("a").priority(9),
        job("a").requires(["gpu"]),
        NewTask::new("other").fairness_key("a"),
    ] {
        harness.fill(other_lane, 2).await;
    }
    wanted.extend(harness.enqueue_all(&[job("a"), job("b")]).await.unwrap());
    let claim = Claim::default().types(["job"]).max(4);
    let started = harness.claim(&claim).await.unwrap();
    assert_eq!(ids(&started), wanted);
}

#[tokio::test]
async fn a_cursor_never_passes_a_skipped_or_locked_task() {
    let harness = Harness::fair().await;
    let enqueued = harness.fill(job("a"), 60).await;
    let (held, refused) = (harness.hold(&enqueued[..1]).await, enqueued[49]);
    let choosy = Claim::default()
        .max(3)
        .eligible(move |task| async move { task.id == refused - 49 || task.id > refused });
    assert_eq!(
        ids(&harness.claim(&choosy).await.unwrap()),
        enqueued[50..53]
    );
    held.rollback().await.unwrap();
    assert_eq!(
        ids(&harness.take(100).await),
        [&enqueued[..50], &enqueued[53..]].concat()
    );
}

#[tokio::test]
async fn a_changed_weight_governs_the_very_next_claim() {
    let harness = Harness::fair().await;
    harness.fill(job("a"), 2000).await;
    harness.fill(job("b").fairness_weight(1000), 2000).await;
    // Having had its turn at weight 1, `a` would now wait for a thousand of `b`.
    assert_eq!(share(&harness.take(10).await, "a"), 1);
    let operator = harness.second_host().await;
    operator
        .set_key(
            &KeyChange::new("a")
                .weight(1000)
                .lasting(Duration::from_secs(20)),
        )
        .await
        .unwrap();
    assert_shares(&harness.take(100).await, &[("a", 1), ("b", 1)]);
    harness.advance(20).await;
    assert!(share(&harness.take(100).await, "a") <= 1);
}

#[tokio::test]
async fn passes_never_overflow() {
    let harness = Harness::fair().await;
    harness.fill(job("a"), 100).await;
    harness.fill(job("b").fairness_weight(3), 100).await;
    harness.take(4).await;
    let near_the_top = "(1::bigint << 62) - (1 << 22)";
    harness
        .sql(&format!(
            "UPDATE turnwise.classes SET pass = pass + {near_the_top}"
        ))
        .await;
    harness
        .sql(&format!(
            "UPDATE turnwise.queues SET virtual_times[6] = virtual_times[6] + {near_the_top}"
        ))
        .await;
    assert_shares(
        &repeat(&harness, &Claim::default().max(10), 8).await,
        &[("a", 1), ("b", 3)],
    );
}
