//! Binding policies, and what happens when they misbehave.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use turnwise::policy::Builtin;
use turnwise::{
    BindingAction, Claim, Engine, Error, EventKind, Failure, KeyChange, Manifest, PolicySlot,
    PolicySource, TaskState,
};

use crate::support::harness::{Harness, builder, eventually, guest, ids, job, keys};

fn broken(interface: &str, fault: &str) -> PolicySource {
    guest(&format!("broken-{interface}")).config(format!(r#"{{"fault": "{fault}"}}"#))
}

async fn fairness_policy(engine: &Engine) -> turnwise::Binding {
    engine.policies().await.unwrap().remove(0)
}

#[tokio::test]
async fn a_misbehaving_guest_leaves_claims_working() {
    let harness = Harness::new().await;
    for interface in ["ordering", "sharing"] {
        for fault in ["loop", "grow", "recurse", "trap", "wrong"] {
            harness.use_policy(broken(interface, fault)).await.unwrap();
            harness
                .enqueue_all(&[job("a"), job("a"), job("b"), job("b")])
                .await
                .unwrap();
            assert_eq!(
                keys(&harness.take(4).await),
                ["a", "b", "a", "b"],
                "{interface} {fault}"
            );
            let binding = fairness_policy(&harness).await;
            assert!(
                binding.faults == 1 && binding.last_fault.is_some(),
                "{binding:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_refused_policy_leaves_the_active_one() {
    let harness = Harness::fair().await;
    let refused = [
        PolicySource::new("text", &b"not wasm"[..]),
        PolicySource::new("module", wat::parse_str("(module)").unwrap()),
        PolicySource::from(Builtin::PhpCompat).config(r#"{"max_batches": -1}"#),
        PolicySource::from(Builtin::PhpCompat).config("{"),
    ];
    for source in refused {
        assert!(matches!(
            harness.use_policy(source).await,
            Err(Error::Policy(_) | Error::Invalid(_))
        ));
    }
    harness
        .use_policy(PolicySource::from(Builtin::FairShare).config("{ }"))
        .await
        .unwrap();
    assert_eq!(harness.policy_history(None).await.unwrap().len(), 1);
    assert_eq!(
        fairness_policy(&harness).await.name.as_deref(),
        Some("fair-share")
    );
}

#[tokio::test]
async fn a_policy_that_keeps_faulting_is_quarantined_on_every_host() {
    let harness = Harness::using(broken("ordering", "trap")).await;
    let hosts = [harness.engine.clone(), harness.second_host().await];
    harness.fill(job("a"), 30).await;
    for host in hosts.iter().cycle().take(20) {
        assert_eq!(host.claim(&Claim::default()).await.unwrap().len(), 1);
    }
    let binding = fairness_policy(&harness).await;
    assert_eq!(
        (binding.action, binding.faults),
        (BindingAction::Quarantined, 10)
    );
    assert_eq!(
        harness.events_of(EventKind::PolicyQuarantined).await.len(),
        1
    );
    assert_eq!(
        harness
            .use_policy(broken("ordering", "trap"))
            .await
            .unwrap()
            .action,
        BindingAction::Bound
    );
}

#[tokio::test]
async fn rollback_steps_back_even_while_the_policy_loops() {
    let harness = Harness::fair().await;
    harness.use_policy(broken("sharing", "loop")).await.unwrap();
    harness.fill(job("a"), 3).await;
    let (claimed, restored) = tokio::join!(
        harness.take(3),
        harness.rollback_policy(PolicySlot::Fairness, None)
    );
    assert_eq!(
        (claimed.len(), restored.unwrap().name.as_deref()),
        (3, Some("fair-share"))
    );
    harness
        .rollback_policy(PolicySlot::Fairness, None)
        .await
        .unwrap();
    assert_eq!(
        fairness_policy(&harness).await.name.as_deref(),
        Some("php-compat")
    );
    assert!(matches!(
        harness.rollback_policy(PolicySlot::Fairness, None).await,
        Err(Error::Invalid(_))
    ));
    assert_eq!(harness.policy_history(None).await.unwrap().len(), 4);
}

#[tokio::test]
async fn a_retry_that_a_bad_policy_pushed_a_year_ahead_comes_back() {
    let harness = Harness::using(
        guest("broken-retry")
            .config(r#"{"delay_ms": 31536000000}"#)
            .queue("default"),
    )
    .await;
    let id = harness.failed(job("a"), Failure::new("no")).await.id;
    harness.advance(60).await;
    harness
        .use_policy(PolicySource::from(Builtin::RetryWindow).config(r#"{"initial_delay": "2s"}"#))
        .await
        .unwrap();
    assert_eq!(
        harness.scan().await.unwrap().visited,
        0,
        "the queue has a policy of its own"
    );
    harness
        .rollback_policy(PolicySlot::Retry, Some("default"))
        .await
        .unwrap();
    assert_eq!(harness.scan().await.unwrap().offered, 1);
    assert_eq!(harness.task(id).await.unwrap().state, TaskState::Ready);
}

#[tokio::test]
async fn a_change_of_config_reschedules_a_waiting_retry_once() {
    let harness = Harness::new().await;
    let task = harness.failed(job("a"), Failure::new("no")).await;
    harness
        .use_policy(
            PolicySource::from(Builtin::RetryWindow)
                .config(r#"{"initial_delay": "10m", "jitter": 0}"#),
        )
        .await
        .unwrap();
    assert_eq!(
        (
            harness.scan().await.unwrap().deferred,
            harness.scan().await.unwrap().visited
        ),
        (1, 0)
    );
    let delay = harness.task(task.id).await.unwrap().retry_at.unwrap() - task.enqueued_at;
    assert_eq!(delay.num_seconds(), 600);
}

#[tokio::test]
async fn a_running_host_picks_a_policy_up_and_says_so() {
    let harness = Harness::new().await;
    let host = builder(harness.schema())
        .await
        .host_name("web-1")
        .build()
        .await
        .unwrap();
    let services = host.start();
    eventually("the host reports", async || {
        fairness_policy(&harness).await.hosts == ["web-1"]
    })
    .await;
    harness.use_policy(guest("reverse")).await.unwrap();
    eventually("the host has swapped", async || {
        fairness_policy(&harness).await.hosts == ["web-1"]
    })
    .await;
    let enqueued = harness.fill(job("a"), 2).await;
    assert_eq!(
        ids(&host.claim(&Claim::default()).await.unwrap()),
        enqueued[1..]
    );
    services.shutdown().await;
}

#[tokio::test]
async fn a_claim_does_not_wait_for_a_compile() {
    let harness = Harness::new().await;
    let enqueued = harness.fill(job("a"), 4).await;
    harness.take_one().await;
    harness
        .second_host()
        .await
        .use_policy(guest("reverse"))
        .await
        .unwrap();
    assert_eq!(
        harness.take_one().await.id,
        enqueued[1],
        "the earlier policy serves meanwhile"
    );
    eventually("the new policy serves", async || {
        let task = harness.take_one().await;
        harness.release(task.lease()).await.unwrap().id == enqueued[3]
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_swaps_under_load_lose_nothing_and_fail_no_claim() {
    let harness = Harness::new().await;
    let swapping = Arc::new(AtomicBool::new(true));
    let mut hosts = tokio::task::JoinSet::new();
    for _ in 0..2 {
        let (host, swapping) = (harness.second_host().await, swapping.clone());
        hosts.spawn(async move {
            let (_services, mut done) = (host.start(), Vec::new());
            loop {
                let last_round = !swapping.load(Ordering::SeqCst);
                let claim = Claim::default()
                    .max(7)
                    .wait(std::time::Duration::from_millis(20));
                let tasks = host.claim(&claim).await.unwrap();
                if last_round && tasks.is_empty() {
                    return done;
                }
                for task in tasks {
                    assert_eq!(task.attempts, 1);
                    done.push(host.complete(task.lease()).await.unwrap().id);
                }
            }
        });
    }
    let policies = [
        Builtin::FairShare.into(),
        broken("ordering", "trap"),
        guest("reverse"),
        broken("sharing", "wrong"),
        Builtin::PhpCompat.into(),
        broken("sharing", "loop"),
        Builtin::EarliestDeadline.into(),
    ];
    let mut enqueued = HashSet::new();
    for policy in policies.iter().cycle().take(100) {
        harness.use_policy(policy.clone()).await.unwrap();
        enqueued.extend(
            harness
                .enqueue_all(&["a", "b", "c", "a", "b"].map(job))
                .await
                .unwrap(),
        );
    }
    swapping.store(false, Ordering::SeqCst);
    let done = hosts.join_all().await.concat();
    assert_eq!(
        (done.len(), done.into_iter().collect::<HashSet<_>>()),
        (500, enqueued)
    );
}

#[tokio::test]
async fn apply_is_atomic_and_repeatable_and_keeps_temporary_settings() {
    let harness = Harness::using(guest("reverse").queue("old")).await;
    harness
        .set_key(&KeyChange::new("old").weight(2))
        .await
        .unwrap();
    harness
        .set_key(
            &KeyChange::new("a")
                .paused(true)
                .lasting(std::time::Duration::from_secs(60)),
        )
        .await
        .unwrap();
    let manifest = Manifest::new()
        .policy(Builtin::FairShare)
        .key(KeyChange::new("a").weight(3).paused(false));

    harness
        .apply(&manifest.clone().key(KeyChange::new("b").weight(0)))
        .await
        .unwrap_err();
    let planned = harness.diff(&manifest).await.unwrap();
    assert_eq!(
        (planned.len(), &planned),
        (2, &harness.apply(&manifest).await.unwrap())
    );
    assert_eq!(harness.apply(&manifest).await.unwrap(), []);

    let pruned = harness.apply(&manifest.prune(true)).await.unwrap();
    assert_eq!(
        pruned
            .iter()
            .map(|change| (change.kind, change.to.is_none()))
            .collect::<Vec<_>>(),
        [("policy", true), ("key", true)]
    );
    let left = harness.keys(None).await.unwrap();
    assert_eq!(
        (left.len(), left[0].weight, left[0].paused),
        (1, Some(3), Some(true))
    );
    assert_eq!(harness.policies().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_fresh_host_never_lets_the_default_retry_policy_decide_for_a_queue_with_its_own() {
    let harness =
        Harness::using(PolicySource::from(Builtin::RetryWindow).config(r#"{"max_attempts": 1}"#))
            .await;
    let own = guest("broken-retry").config(r#"{"delay_ms": 5000}"#);
    harness.use_policy(own.queue("default")).await.unwrap();
    harness.fill(job("a"), 8).await;
    for task in harness.take(8).await {
        let fresh = harness.second_host().await;
        let failed = fresh.fail(task.lease(), Failure::new("no")).await.unwrap();
        assert_eq!(failed.state, TaskState::RetryWait);
    }
}
