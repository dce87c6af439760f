//! Guests that loop, grow, recurse, trap or answer wrongly.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures_util::FutureExt;
use turnwise::policy::{Fault, MAX_ITEMS, PolicyError, Sandbox, SandboxLimits};

use super::{NOW, batch, broken, component, failure, policy, round, wasm};

#[tokio::test]
async fn every_way_to_fail_is_a_fault_of_its_own_kind() {
    for (fault, kind) in [
        ("loop", "fuel"),
        ("fill", "fuel"),
        ("grow", "memory"),
        ("recurse", "stack"),
        ("trap", "trap"),
        ("wrong", "answer"),
    ] {
        let faults = [
            broken("ordering", fault)
                .await
                .order(&batch(&[0, 1]))
                .await
                .unwrap_err(),
            broken("sharing", fault)
                .await
                .share(&round(2, &[1, 1]))
                .await
                .unwrap_err(),
            broken("retry", fault)
                .await
                .decide(NOW, &[failure("a")])
                .await
                .unwrap_err(),
        ];
        assert_eq!(
            faults.each_ref().map(Fault::kind),
            [kind; 3],
            "{fault}: {faults:?}"
        );
    }
}

#[tokio::test]
async fn a_wrong_answer_names_the_rule_that_it_breaks() {
    fn wrong<T>(rule: &str) -> Result<T, Fault> {
        Err(Fault::WrongAnswer(rule.into()))
    }
    let order = async |fault| broken("ordering", fault).await.order(&batch(&[0, 1])).await;
    assert_eq!(order("wrong").await, wrong("there is no candidate 2"));
    assert_eq!(order("short").await, wrong("1 indexes for 2 candidates"));
    assert_eq!(order("duplicate").await, wrong("candidate 0 appears twice"));

    let window = async |fault| broken("ordering", fault).await.window_for(1).await;
    assert_eq!(
        window("empty-window").await,
        wrong("a window of 0 candidates")
    );
    assert_eq!(window("no-batches").await, wrong("a window of 0 batches"));

    let mut round = round(5, &[1, 1]);
    round.classes[0].room = 2;
    let share = async |fault| broken("sharing", fault).await.share(&round).await;
    assert_eq!(share("nothing").await, wrong("no task granted"));
    assert_eq!(share("duplicate").await, wrong("class 0 appears twice"));
    assert_eq!(share("too-many").await, wrong("6 tasks for 5 slots"));
    assert_eq!(
        share("past-room").await,
        wrong("3 tasks for class 0, which has room for 2")
    );
    assert_eq!(
        broken("sharing", "no-breadth").await.breadth(1).await,
        wrong("a breadth of 0")
    );
}

#[tokio::test]
async fn extreme_strides_and_windows_are_clamped() {
    for (fault, stride) in [("zero-stride", 1), ("huge-stride", 1 << 44)] {
        let grants = broken("sharing", fault)
            .await
            .share(&round(1, &[1]))
            .await
            .unwrap();
        assert_eq!(grants[0].stride, stride);
    }
    let window = broken("ordering", "huge-window")
        .await
        .window_for(1)
        .await
        .unwrap();
    assert_eq!(window.size, MAX_ITEMS);
}

#[tokio::test]
async fn a_huge_answer_is_not_copied_out() {
    let fault = broken("ordering", "flood")
        .await
        .order(&batch(&[0]))
        .await
        .unwrap_err();
    assert!(fault.to_string().contains("too much data"), "{fault}");
}

#[tokio::test]
async fn a_fault_spoils_only_its_own_call() {
    let policy = broken("ordering", "trap-from-7").await;
    assert!(policy.order(&batch(&[0; 7])).await.is_err());
    assert_eq!(policy.order(&batch(&[0; 2])).await.unwrap(), [0, 1]);
}

#[tokio::test]
async fn a_slow_leak_never_reaches_the_limit() {
    let policy = broken("ordering", "leak").await;
    let mut peak = 0;
    for _ in 0..200 {
        policy.order(&batch(&[0])).await.unwrap();
        peak = peak.max(policy.last_usage().memory_bytes >> 20);
    }
    assert!((16..20).contains(&peak), "{peak} MiB");
}

#[tokio::test]
async fn limits_are_settings_and_fuel_follows_the_input() {
    let mut limits = SandboxLimits::default();
    (limits.base_fuel, limits.fuel_per_item, limits.memory_bytes) = (100_000, 1000, 4 << 20);
    let tight = Sandbox::new(limits)
        .unwrap()
        .compile(&wasm("guests/broken-ordering"))
        .unwrap();

    let looping = tight.configure(r#"{"fault": "loop"}"#).await.unwrap();
    assert_eq!(looping.order(&batch(&[0; 3])).await, Err(Fault::OutOfFuel));
    assert_eq!(looping.last_usage().fuel, 103_000);

    let growing = tight.configure(r#"{"fault": "grow"}"#).await.unwrap();
    assert_eq!(growing.order(&batch(&[0])).await, Err(Fault::OutOfMemory));
    assert_eq!(growing.last_usage().memory_bytes >> 20, 3);
}

#[tokio::test]
async fn looping_in_configure_refuses_the_policy() {
    let error = component("guests/broken-ordering")
        .configure(r#"{"fault": "loop-in-configure"}"#)
        .await;
    assert_eq!(error.unwrap_err(), PolicyError::Start(Fault::OutOfFuel));
}

#[tokio::test]
async fn a_long_call_yields_and_can_be_dropped() {
    let policy = policy(
        "guests/broken-retry",
        r#"{"fault": "loop", "on_type": "poison"}"#,
    )
    .await;
    assert_eq!(
        policy.decide(NOW, &[failure("poison")]).now_or_never(),
        None
    );
    assert!(policy.decide(NOW, &[failure("fine")]).await.is_ok());
}

#[test]
fn recursion_needs_neither_a_large_thread_nor_a_runtime() {
    let recurse = || {
        let mut call = pin!(async {
            broken("ordering", "recurse")
                .await
                .order(&batch(&[0]))
                .await
        });
        loop {
            if let Poll::Ready(answer) = call.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return answer;
            }
        }
    };
    let thread = std::thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(recurse)
        .unwrap();
    assert_eq!(thread.join().unwrap(), Err(Fault::StackOverflow));
}

#[tokio::test]
async fn another_interfaces_function_is_a_fault() {
    let fault = policy("php-compat", "{}")
        .await
        .breadth(1)
        .await
        .unwrap_err();
    assert!(matches!(fault, Fault::Unavailable(_)), "{fault}");
}
