//! The flows of a key take turns, and gain the key nothing.

use std::collections::HashSet;
use std::time::Duration;

use turnwise::{Claim, NewTask};

use super::{flows, in_flow, reasons, work_off};
use crate::support::harness::{Harness, ids, job, share};

#[tokio::test]
async fn a_thousand_flows_get_their_key_no_more_than_one_does() {
    for max in [1, 7, 300] {
        let harness = Harness::fair().await;
        let many: Vec<_> = (0..2000)
            .map(|n| in_flow(&format!("user-{}", n / 2)))
            .collect();
        harness.enqueue_all(&many).await.unwrap();
        harness.fill(job("globex").flow("only"), 1000).await;

        let started = work_off(&harness, (max * 40).min(900), max).await;
        let (acme, globex) = (share(&started, "acme"), share(&started, "globex"));
        assert!(
            acme.abs_diff(globex) <= 2,
            "{acme} to {globex} in claims of {max}"
        );
        let served: HashSet<_> = flows(&started).into_iter().collect();
        assert_eq!(served.len(), acme + 1, "a flow had two turns");
    }
}

#[tokio::test]
async fn a_quiet_flow_goes_ahead_of_its_keys_loud_one() {
    for loud in [in_flow("loud"), job("acme")] {
        let harness = Harness::fair().await;
        harness.fill(loud, 500).await;
        for _ in 0..3 {
            work_off(&harness, 5, 2).await;
            harness.advance(1).await;
            let quiet = harness.enqueue(&in_flow("quiet")).await.unwrap();
            assert_eq!(harness.take_one().await.id, quiet);
        }
    }
}

#[tokio::test]
async fn flows_go_round_however_large_the_claims() {
    for max in [1, 2, 9] {
        let harness = Harness::fair().await;
        harness.fill(in_flow("a"), 5).await;
        harness.fill(job("acme"), 1).await;
        harness.fill(in_flow("B"), 3).await;
        let started = work_off(&harness, 9, max).await;
        assert_eq!(
            flows(&started),
            ["a", "", "B", "a", "B", "a", "B", "a", "a"]
        );
        assert_eq!(ids(&started), [1, 6, 7, 2, 8, 3, 9, 4, 5]);
    }
}

#[tokio::test]
async fn a_flow_gains_nothing_by_having_many_types() {
    for max in [1, 12] {
        let harness = Harness::fair().await;
        let of_type = |n| {
            NewTask::new(format!("type-{}", n % 4))
                .fairness_key("acme")
                .flow("many")
        };
        let many = harness
            .enqueue_all(&Vec::from_iter((0..20).map(of_type)))
            .await
            .unwrap();
        harness.fill(in_flow("one"), 20).await;
        let mut started = work_off(&harness, 12, max).await;
        assert_eq!(flows(&started), ["many", "one"].repeat(6));
        started.retain(|task| task.task_type != "job");
        assert_eq!(ids(&started), many[..6]);
    }
}

#[tokio::test]
async fn new_flows_do_not_starve_one_with_a_backlog() {
    let harness = Harness::fair().await;
    harness.fill(in_flow("backlog"), 50).await;
    let mut started = Vec::new();
    for n in 0..20 {
        harness
            .enqueue(&in_flow(&format!("new-{n}")))
            .await
            .unwrap();
        started.push(harness.take_one().await);
    }
    let turns = flows(&started)
        .into_iter()
        .filter(|flow| *flow == "backlog");
    assert!(turns.count() >= 3, "{:?}", flows(&started));
}

#[tokio::test]
async fn a_flow_that_a_worker_cannot_serve_holds_up_no_other() {
    let harness = Harness::fair().await;
    let later = harness
        .enqueue(&in_flow("later").delay(Duration::from_secs(9)))
        .await
        .unwrap();
    let gpu = harness
        .enqueue(&in_flow("gpu").requires(["gpu"]))
        .await
        .unwrap();
    let other = NewTask::new("other").fairness_key("acme").flow("other");
    let other = harness.enqueue(&other).await.unwrap();
    let locked = harness.fill(in_flow("locked"), 2).await;
    let plain = harness.fill(in_flow("plain"), 2).await;

    let holder = harness.hold(&locked[..1]).await;
    let jobs = harness
        .claim(&Claim::default().max(9).types(["job"]))
        .await
        .unwrap();
    assert_eq!(
        HashSet::from_iter(ids(&jobs)),
        HashSet::from([locked[1], plain[0], plain[1]])
    );
    holder.rollback().await.unwrap();

    harness.advance(9).await;
    let rest = harness
        .claim(&Claim::default().max(9).capabilities(["gpu"]))
        .await
        .unwrap();
    assert_eq!(
        HashSet::from_iter(ids(&rest)),
        HashSet::from([later, gpu, other, locked[0]])
    );
}

#[tokio::test]
async fn why_counts_the_flows_and_not_their_backlogs() {
    let harness = Harness::fair().await;
    harness.fill(in_flow("loud"), 50).await;
    let quiet = harness.fill(in_flow("quiet"), 2).await;
    assert_eq!(
        reasons(&harness, quiet[1]).await,
        [
            "its flow takes turns with 1 more of its key",
            "it is behind a backlog of 1"
        ]
    );
}

#[tokio::test]
async fn upkeep_removes_the_lanes_that_claims_by_age_leave() {
    let harness = Harness::new().await;
    let tasks = (0..3000).map(|n| job(["a", "b"][n % 2]).flow(n.to_string()));
    harness.enqueue_all(&Vec::from_iter(tasks)).await.unwrap();
    harness.upkeep().await.unwrap();
    work_off(&harness, 3000, 1000).await;
    harness.advance(61).await;
    harness.upkeep().await.unwrap();
    assert_eq!(harness.rows_in("lanes").await, 0);
}
