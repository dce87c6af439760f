//! A cap on each flow of a key.

use std::time::Duration;

use turnwise::{Failure, KeyChange, Selection};

use super::{POLICIES, flows, in_flow, reasons, work_off};
use crate::support::harness::{Harness, job};

fn cap(tasks: impl Into<Option<u32>>) -> KeyChange {
    KeyChange::new("acme").flow_max_running(tasks.into())
}

async fn started(harness: &Harness) -> Vec<String> {
    let mut started: Vec<_> = flows(&harness.take(100).await)
        .into_iter()
        .map(String::from)
        .collect();
    started.sort_unstable();
    started
}

#[tokio::test]
async fn each_flow_has_its_own_cap_and_each_ending_frees_a_slot() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        harness.set_key(&cap(2)).await.unwrap();
        let slow = harness.fill(in_flow("slow"), 300).await;
        harness.fill(in_flow("slow").priority(7), 3).await;
        let running = harness.take(100).await;
        assert_eq!(flows(&running), ["slow", "slow"]);

        harness.fill(in_flow("quick"), 3).await;
        harness.fill(job("acme"), 3).await;
        harness.fill(job("globex").flow("free"), 3).await;
        assert_eq!(
            started(&harness).await,
            ["", "", "", "free", "free", "free", "quick", "quick"]
        );
        assert!(
            reasons(&harness, slow[2])
                .await
                .contains(&"its flow is at its cap: 2 of 2 running".into())
        );

        harness.complete(running[0].lease()).await.unwrap();
        assert_eq!(started(&harness).await, ["slow"]);
        harness
            .fail(running[1].lease(), Failure::new("no"))
            .await
            .unwrap();
        assert_eq!(started(&harness).await, ["slow"]);
        assert_eq!(started(&harness).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_new_cap_counts_what_is_running_and_a_lifted_one_holds_nothing() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        harness.fill(in_flow("a"), 9).await;
        assert_eq!(harness.take(2).await.len(), 2);
        harness.set_key(&cap(3)).await.unwrap();
        assert_eq!(started(&harness).await, ["a"]);
        assert_eq!(started(&harness).await, [""; 0]);

        harness
            .set_key(&cap(4).lasting(Duration::from_secs(5)))
            .await
            .unwrap();
        assert_eq!(started(&harness).await, ["a"]);
        harness.advance(5).await;
        assert_eq!(started(&harness).await, [""; 0]);
        harness.clear_key("acme", None).await.unwrap();
        assert_eq!(started(&harness).await.len(), 5);
        assert_eq!(harness.rows_in("flow_counts").await, 0);
    }
}

#[tokio::test]
async fn a_cancelled_task_counts_until_its_worker_has_heard() {
    for policy in POLICIES {
        let harness = Harness::using(policy).await;
        harness.set_key(&cap(1)).await.unwrap();
        harness.fill(in_flow("a"), 4).await;
        let running = harness.take_one().await;
        harness
            .cancel(&Selection::all().ids([running.id]))
            .await
            .unwrap();
        assert_eq!(started(&harness).await, [""; 0]);
        assert!(harness.complete(running.lease()).await.is_err());
        work_off(&harness, 3, 9).await;
    }
}

#[tokio::test]
async fn the_watchdog_starts_nothing_against_a_cap() {
    let harness = Harness::fair().await;
    harness.set_key(&cap(1)).await.unwrap();
    harness.fill(in_flow("a"), 2).await;
    let claim = turnwise::Claim::default().lease(Duration::from_hours(1));
    assert_eq!(harness.claim(&claim).await.unwrap().len(), 1);
    for _ in 0..3 {
        harness.advance(200).await;
        assert_eq!(started(&harness).await, [""; 0]);
        harness.watch_for_stalls().await.unwrap();
    }
    assert_eq!(started(&harness).await, [""; 0]);
    assert_eq!(
        harness
            .rows_in("stalls WHERE cause = 'limit' AND task_id IS NULL")
            .await,
        1
    );
}
