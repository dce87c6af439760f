//! The limits that go by the clock.

use std::time::Duration;

use turnwise::policy::{Fault, Guarded, Interface, PolicyError};

use super::{NOW, batch, failure, policy, sandbox, wasm};

#[tokio::test]
async fn work_that_costs_no_fuel_is_stopped_by_the_clock() {
    let copier = wat::parse_str(include_str!("../guests/copier.wat")).unwrap();
    let component = sandbox(|_| {}).compile(&copier).unwrap();
    let policy = component.configure("{}").await.unwrap();
    assert_eq!(
        policy.decide(NOW, &[failure("a")]).await,
        Err(Fault::OutOfTime)
    );
    let usage = policy.last_usage();
    assert!(usage.fuel < usage.fuel_limit / 10, "{usage:?}");
}

#[tokio::test]
async fn starting_has_a_deadline_too() {
    let endless_fuel = sandbox(|limits| {
        (limits.base_fuel, limits.call_time) = (u64::MAX, Duration::from_millis(10));
    });
    let component = endless_fuel
        .compile(&wasm("guests/broken-ordering"))
        .unwrap();
    let started = component
        .configure(r#"{"fault": "loop-in-configure"}"#)
        .await;
    assert_eq!(started.unwrap_err(), PolicyError::Start(Fault::OutOfTime));
}

#[tokio::test]
async fn a_policy_that_has_spent_its_budget_is_asked_no_more() {
    let one_call = sandbox(|limits| limits.operation_time = Duration::ZERO);
    let reverse = policy("guests/reverse", "{}").await;
    let guarded = Guarded::lazy(Some(reverse), &one_call, Interface::Ordering);
    let batch = batch(&[0; 3]);
    assert_eq!(guarded.order(&batch).await.unwrap(), [2, 1, 0]);
    assert!(!guarded.stood_in());
    for _ in 0..2 {
        assert_eq!(guarded.order(&batch).await.unwrap(), [0, 1, 2]);
    }
    assert_eq!(guarded.take_faults(), [Fault::OutOfTime]);
}

#[tokio::test]
async fn asking_about_each_failure_alone_draws_on_the_same_budget() {
    let one_call = sandbox(|limits| limits.operation_time = Duration::ZERO);
    let picky = policy(
        "guests/broken-retry",
        r#"{"fault": "loop", "on_type": "poison"}"#,
    )
    .await;
    let guarded = Guarded::lazy(Some(picky), &one_call, Interface::Retry);
    let verdicts = guarded.decide(NOW, &["a", "poison"].map(failure)).await;
    assert!(matches!(verdicts.unwrap()[..], [(_, true), (_, true)]));
    assert_eq!(guarded.take_faults(), [Fault::OutOfFuel]);
}

#[tokio::test]
async fn a_slow_compile_is_refused_but_never_a_stand_ins() {
    let hasty = sandbox(|limits| limits.compile_time = Duration::from_nanos(1));
    let refusal = hasty.compile(&wasm("guests/stock-wasip2")).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "compiling the component took longer than the limit of 1ns"
    );
    hasty.stand_in(Interface::Ordering).await.unwrap();
}
