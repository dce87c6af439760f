//! The stand-in decides what a policy cannot.

use turnwise::policy::{
    Failure, Fault, Guarded, Interface, Sandbox, SandboxLimits, Schedule, Verdict,
};

use super::{NOW, SANDBOX, UNIT, batch, broken, failure, policy, round};

#[tokio::test]
async fn after_one_fault_the_stand_in_finishes_the_claim() {
    let policy = broken("ordering", "trap-from-7").await;
    let guarded = Guarded::lazy(Some(policy), &SANDBOX, Interface::Ordering);
    // Spawned, as a claim would be: the futures must be `Send`.
    let claim = tokio::spawn(async move {
        assert_eq!(guarded.order(&batch(&[0, 0, 1])).await.unwrap(), [0, 1, 2]);
        assert!(!guarded.stood_in());
        let order = guarded.order(&batch(&[0, 0, 0, 0, 0, 0, 1])).await.unwrap();
        assert_eq!(order, [0, 6, 1, 2, 3, 4, 5]);
        assert_eq!(guarded.take_faults().len(), 1);

        assert_eq!(guarded.order(&batch(&[0, 0, 1])).await.unwrap(), [0, 2, 1]);
        assert_eq!(guarded.window_for(5).await.unwrap().size, 50);
        assert!(guarded.stood_in());
        assert_eq!(guarded.take_faults(), []);
    });
    claim.await.unwrap();
}

#[tokio::test]
async fn stand_in_grants_reuse_the_last_stride() {
    let guarded = Guarded::lazy(
        Some(broken("sharing", "loop").await),
        &SANDBOX,
        Interface::Sharing,
    );
    let claim = tokio::spawn(async move {
        let grants = guarded
            .share(&round(2, &[1, 1]), &[Some(77), None])
            .await
            .unwrap();
        assert_eq!([grants[0].stride, grants[1].stride], [77, UNIT]);
        assert_eq!(guarded.take_faults(), [Fault::OutOfFuel]);
    });
    claim.await.unwrap();
}

#[tokio::test]
async fn only_the_poisonous_failure_gets_the_stand_ins_verdict() {
    let policy = policy(
        "guests/broken-retry",
        r#"{"fault": "trap", "on_type": "poison"}"#,
    )
    .await;
    let guarded = Guarded::lazy(Some(policy), &SANDBOX, Interface::Retry);
    let retry = |after| {
        Verdict::Retry(Schedule {
            retry_at: NOW + after,
            expires_at: None,
        })
    };
    let scan = tokio::spawn(async move {
        let failures = ["a", "poison", "b"].map(failure);
        let verdicts = guarded.decide(NOW, &failures).await.unwrap();
        assert_eq!(
            verdicts,
            [
                (retry(7000), false),
                (retry(1000), true),
                (retry(7000), false)
            ]
        );
        assert_eq!(
            guarded.decide(NOW, &failures[..1]).await.unwrap(),
            [(retry(7000), false)]
        );
        assert_eq!(guarded.take_faults().len(), 1);
    });
    scan.await.unwrap();
}

#[tokio::test]
async fn the_retry_stand_in_parks_only_at_a_deadline_whatever_the_limits() {
    let mut limits = SandboxLimits::default();
    (
        limits.component_bytes,
        limits.memory_bytes,
        limits.base_fuel,
        limits.fuel_per_item,
    ) = (1, 1, 1, 0);
    let guarded = Guarded::lazy(None, &Sandbox::new(limits).unwrap(), Interface::Retry);
    let failures = [
        failure("a"),
        Failure {
            deadline: Some(NOW + 1),
            ..failure("a")
        },
    ];
    let verdicts = guarded.decide(2 * NOW, &failures).await.unwrap();
    assert!(
        matches!(
            verdicts[..],
            [(Verdict::Retry(_), true), (Verdict::Park(_), true)]
        ),
        "{verdicts:?}"
    );
}
