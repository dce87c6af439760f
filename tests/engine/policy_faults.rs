//! A faulty policy cannot hold an operation up, or hide behind its failure.

use turnwise::policy::SandboxLimits;
use turnwise::{Claim, Failure, Outcome, PolicySlot, TaskState};

use crate::support::harness::{Harness, eventually, guest, job};

async fn faults(harness: &Harness, slot: PolicySlot) -> u64 {
    let bindings = harness.policies().await.unwrap();
    bindings
        .iter()
        .find(|binding| binding.slot == slot)
        .unwrap()
        .faults
}

async fn refuse_updates_of_tasks(harness: &Harness) {
    let refuse = "
        CREATE FUNCTION turnwise.refuse() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE EXCEPTION ''refused''; END';
        CREATE TRIGGER refuse BEFORE UPDATE ON turnwise.tasks
            FOR EACH ROW EXECUTE FUNCTION turnwise.refuse()";
    harness.sql(refuse).await;
}

#[tokio::test]
async fn a_thousand_failures_are_recorded_under_a_retry_policy_that_loops() {
    // Fuel never stops it, so without one budget for all queues this would take 1,020 seconds.
    let mut limits = SandboxLimits::default();
    limits.base_fuel = u64::MAX;
    let harness = Harness::with(|builder| builder.sandbox_limits(limits)).await;
    let looping = guest("broken-retry").config(r#"{"fault": "loop"}"#);
    harness.use_policy(looping).await.unwrap();
    let mut outcomes = Vec::new();
    for queue in (0..20).map(|number| format!("queue-{number}")) {
        harness.fill(job("acme").queue(&queue), 50).await;
        let tasks = harness.claim(&Claim::new(&queue).max(50)).await.unwrap();
        outcomes.extend(
            tasks
                .iter()
                .map(|task| (task.lease(), Outcome::Fail(Failure::new("no")))),
        );
    }

    let results = harness.record(&outcomes).await.unwrap();
    let states: Vec<_> = results
        .into_iter()
        .map(|task| task.unwrap().state)
        .collect();
    assert_eq!(states, [TaskState::RetryWait; 1000]);
    assert_eq!(faults(&harness, PolicySlot::Retry).await, 1);
}

#[tokio::test]
async fn a_fault_counts_though_its_claim_fails() {
    let harness = Harness::using(guest("broken-ordering").config(r#"{"fault": "trap"}"#)).await;
    harness.fill(job("acme"), 2).await;
    refuse_updates_of_tasks(&harness).await;
    harness.claim(&Claim::default()).await.unwrap_err();
    let counted = async || faults(&harness, PolicySlot::Fairness).await == 1;
    eventually("the fault is counted", counted).await;
}

#[tokio::test]
async fn a_fault_counts_though_its_outcome_is_not_recorded() {
    let harness = Harness::using(guest("broken-retry").config(r#"{"fault": "trap"}"#)).await;
    harness.fill(job("acme"), 1).await;
    let lease = harness.take_one().await.lease();
    refuse_updates_of_tasks(&harness).await;
    harness.fail(lease, Failure::new("no")).await.unwrap_err();
    let counted = async || faults(&harness, PolicySlot::Retry).await >= 1;
    eventually("the fault is counted", counted).await;
}
