//! Governors on Postgres: what they are shown, what claims make of their rulings, and their faults.

use std::time::Duration;

use futures_util::future::join_all;
use turnwise::policy::Builtin;
use turnwise::{
    BindingAction, Claim, Completion, Engine, Failure, Health, Hold, KeyChange, Manifest, NewTask,
    Outcome, Payload, PolicySlot, PolicySource, Selection, Task, TaskState,
};

use crate::support::harness::{Harness, eventually, guest, job, keys, share};

fn ruler(config: &str) -> PolicySource {
    guest("broken-governor").config(config)
}

async fn governed(governor: impl Into<PolicySource>) -> Harness {
    let harness = Harness::fair().await;
    harness.use_policy(governor).await.unwrap();
    harness
}

async fn tick(harness: &Harness) {
    harness.advance(1).await;
    harness.govern().await.unwrap();
}

/// Who holds the task, on what, and why.
async fn held_by(engine: &Engine, id: i64) -> Vec<[String; 3]> {
    let holds = engine.why(id).await.unwrap().1.into_iter();
    let governed = holds.filter_map(|hold| match hold {
        Hold::Governor {
            governor,
            subject,
            reason,
            ..
        } => Some([governor, subject, reason]),
        _ => None,
    });
    governed.collect()
}

/// Enqueues ten tasks for each of `a` and `b` in each of two types, and has them ruled on.
async fn ruled(config: &str) -> Harness {
    let harness = governed(ruler(config)).await;
    for (key, task_type) in [("a", "mail"), ("a", "other"), ("b", "mail"), ("b", "other")] {
        harness
            .fill(NewTask::new(task_type).fairness_key(key), 10)
            .await;
    }
    harness.upkeep().await.unwrap();
    tick(&harness).await;
    harness
}

#[tokio::test]
async fn limits_hold_exactly_across_hosts() {
    for (config, wanted) in [
        (r#"{"on": "key", "name": "a", "max_starts": 3}"#, [3, 20]),
        (r#"{"on": "key", "max_running": 2}"#, [2, 2]),
        (r#"{"on": "queue", "max_starts": 6}"#, [3, 3]),
        (r#"{"on": "queue", "max_running": 4}"#, [2, 2]),
    ] {
        let harness = ruled(config).await;
        let hosts = [harness.engine.clone(), harness.second_host().await];
        let claim = Claim::default().max(2);
        let claims = join_all((0..30).map(|number| hosts[number % 2].claim(&claim))).await;
        let tasks: Vec<_> = claims.into_iter().flat_map(Result::unwrap).collect();
        assert_eq!([share(&tasks, "a"), share(&tasks, "b")], wanted, "{config}");
    }
}

#[tokio::test]
async fn a_capped_type_leaves_its_keys_their_other_types() {
    let harness = ruled(r#"{"on": "type", "name": "mail", "max_running": 2}"#).await;
    // A type is shown once it has done something.
    let first = harness.take_one().await;
    assert_eq!(first.task_type, "mail");
    tick(&harness).await;

    let tasks = harness.take(40).await;
    assert_eq!(
        (
            tasks.len(),
            tasks.iter().filter(|task| task.task_type == "mail").count()
        ),
        (21, 1)
    );
    assert_eq!(
        held_by(&harness, 10).await[0][..2],
        ["broken-governor", "type"]
    );
    harness.complete(first.lease()).await.unwrap();
    assert_eq!(harness.take(40).await.len(), 1);
}

#[tokio::test]
async fn a_key_without_a_ruling_waits_for_its_first() {
    let harness = ruled(r#"{"on": "unruled", "max_starts": 0}"#).await;
    let id = harness.enqueue(&job("newcomer")).await.unwrap();
    assert_eq!(share(&harness.take(100).await, "newcomer"), 0);
    assert_eq!(held_by(&harness, id).await.len(), 1);
    tick(&harness).await;
    assert_eq!(keys(&harness.take(100).await), ["newcomer"]);
}

#[tokio::test]
async fn usage_is_shown_once_whichever_host_ticks() {
    let harness = ruled(r#"{"on": "key", "name": "a", "max_running": 4}"#).await;
    let (other, tasks) = (harness.second_host().await, harness.take(100).await);
    let own: Vec<_> = tasks.iter().filter(|task| task.class() == "a").collect();
    harness
        .complete_with(own[0].lease(), Completion::new().cost(70))
        .await
        .unwrap();
    tick(&harness).await;
    other.complete(own[1].lease()).await.unwrap();
    other
        .fail(own[2].lease(), Failure::new("no").cost(500))
        .await
        .unwrap();
    assert_eq!(harness.take(100).await.len(), 3);
    harness.advance(1).await;
    for ticked in join_all([harness.govern(), other.govern()]).await {
        ticked.unwrap();
    }
    tick(&harness).await;

    // Started, done, failed and cost, as the guest has summed them in its memo.
    let reason = "[7, 2, 1, 571], running 4";
    assert_eq!(
        held_by(&harness, 20).await,
        [["broken-governor", "key", reason]]
    );
    let classes = harness.status(None, 10).await.unwrap();
    let governed = classes
        .iter()
        .find(|class| class.fairness_key == "a")
        .unwrap()
        .governed
        .clone();
    assert_eq!(governed, Some(format!("broken-governor: {reason}")));
}

#[tokio::test]
async fn a_governor_cannot_loosen_a_cap_and_the_tightest_of_several_holds() {
    let harness = ruled(r#"{"on": "key", "max_running": 5}"#).await;
    let wasm = std::fs::read("tests/guests/broken-governor.wasm").unwrap();
    let named = |name: &str| PolicySource::new(name, wasm.clone()).unchecked();
    harness
        .use_policy(named("second").config(r#"{"on": "key", "name": "b", "max_running": 3}"#))
        .await
        .unwrap();
    harness
        .set_key(&KeyChange::new("a").max_running(1))
        .await
        .unwrap();
    tick(&harness).await;
    let tasks = harness.take(100).await;
    assert_eq!([share(&tasks, "a"), share(&tasks, "b")], [1, 3]);

    for name in ["third", "fourth"] {
        harness.use_policy(named(name)).await.unwrap();
    }
    let refusal = harness
        .use_policy(named("fifth").queue("default"))
        .await
        .unwrap_err();
    assert!(
        refusal.to_string().contains("more than 4 governors"),
        "{refusal}"
    );
    let refusal = harness
        .unbind_policy(PolicySlot::Governor, None)
        .await
        .unwrap_err();
    assert!(
        refusal.to_string().contains("fourth or second"),
        "{refusal}"
    );

    harness.unbind_governor("second", None).await.unwrap();
    assert_eq!(keys(&harness.take(100).await), ["b", "b"]);
    harness.rollback_governor("second", None).await.unwrap();
    assert_eq!(harness.policies().await.unwrap().len(), 6);
}

#[tokio::test]
async fn a_governor_needs_a_sharing_policy() {
    let harness = Harness::new().await;
    let refusal = harness.use_policy(Builtin::Breaker).await.unwrap_err();
    assert!(
        refusal.to_string().contains("needs a sharing policy"),
        "{refusal}"
    );
    let holder = ruler(r#"{"on": "queue", "max_starts": 0}"#).queue("default");
    harness
        .apply(&Manifest::new().policy(holder).policy(Builtin::FairShare))
        .await
        .unwrap();
    tick(&harness).await;
    harness.fill(job("a"), 2).await;
    assert_eq!(harness.take(2).await, []);

    harness
        .rollback_policy(PolicySlot::Fairness, None)
        .await
        .unwrap();
    assert_eq!(harness.take(2).await.len(), 2);
    let checks = harness.doctor().await.unwrap();
    assert!(
        checks.iter().any(|check| check.status == Health::Warning
            && check.detail.contains("needs a sharing policy"))
    );
}

#[tokio::test]
async fn a_fault_changes_nothing_and_its_usage_is_shown_again() {
    let harness = ruled(r#"{"on": "key", "name": "a", "max_running": 2}"#).await;
    let attributes = |json| KeyChange::new("a").attributes(Payload::from_json(json).unwrap());
    harness.set_key(&attributes(r#""trap""#)).await.unwrap();
    assert_eq!(share(&harness.take(100).await, "a"), 2);
    tick(&harness).await;
    assert_eq!(held_by(&harness, 20).await[0][2], "[0, 0, 0, 0], running 0");
    assert_eq!(harness.policies().await.unwrap()[2].faults, 1);

    harness.set_key(&attributes("{}")).await.unwrap();
    tick(&harness).await;
    assert_eq!(held_by(&harness, 20).await[0][2], "[2, 0, 0, 0], running 2");
}

#[tokio::test]
async fn a_governor_that_keeps_faulting_holds_nothing_and_is_quarantined() {
    for fault in [
        "trap",
        "loop",
        "wrong",
        "huge-memo",
        "no-price",
        "no-reason",
        "over-reserved",
    ] {
        let harness = ruled(&format!(
            r#"{{"on": "key", "max_starts": 0, "fault": "{fault}"}}"#
        ))
        .await;
        assert_eq!(harness.take(100).await.len(), 40, "{fault}");
        for _ in 0..9 {
            tick(&harness).await;
        }
        let governor = harness.policies().await.unwrap().pop().unwrap();
        assert_eq!(
            (governor.action, governor.faults),
            (BindingAction::Quarantined, 10),
            "{fault}"
        );
    }
}

#[tokio::test]
async fn rulings_lapse_when_no_host_makes_ticks() {
    let harness = ruled(r#"{"on": "key", "max_starts": 0}"#).await;
    harness.advance(3600).await;
    assert_eq!(harness.take(100).await, []);
    harness.advance(10).await;
    assert_eq!(harness.take(100).await.len(), 40);
}

#[tokio::test]
async fn more_keys_than_a_tick_shows_are_all_ruled_at_once() {
    let harness = governed(ruler(r#"{"on": "key", "max_starts": 0}"#)).await;
    let tasks: Vec<_> = (0..2100)
        .map(|number| job(&format!("key-{number}")))
        .collect();
    harness.enqueue_all(&tasks).await.unwrap();
    harness.upkeep().await.unwrap();
    tick(&harness).await;
    assert_eq!(harness.take(100).await, []);
}

#[tokio::test]
async fn metered_keeps_a_quota_until_the_next_period() {
    let harness = governed(
        PolicySource::from(Builtin::Metered)
            .config(r#"{"quota": 100, "period": "1h"}"#)
            .queue("default"),
    )
    .await;
    harness
        .clock
        .set("2030-01-01T00:00:00Z".parse().unwrap())
        .await
        .unwrap();
    tick(&harness).await;
    harness.fill(job("a"), 20).await;
    let spend = async || {
        let mut started = 0;
        for _ in 0..4 {
            tick(&harness).await;
            for task in harness.take(100).await {
                harness
                    .complete_with(task.lease(), Completion::new().cost(25))
                    .await
                    .unwrap();
                started += 1;
            }
        }
        started
    };
    assert_eq!(spend().await, 4);
    assert!(held_by(&harness, 20).await[0][2].contains("spent 100 of its quota of 100"));
    harness.advance(3600).await;
    assert_eq!(spend().await, 4);
}

#[tokio::test]
async fn reserves_hold_on_postgres() {
    let harness = governed(
        PolicySource::from(Builtin::TierReserves).config(r#"{"reserves": {"5": 300, "9": 100}}"#),
    )
    .await;
    for priority in [1, 5, 9] {
        harness.fill(job("a").priority(priority), 100).await;
    }
    harness.upkeep().await.unwrap();
    tick(&harness).await;
    let mut starts = [0; 10];
    for size in [1, 2, 7].repeat(10) {
        harness
            .take(size)
            .await
            .iter()
            .for_each(|task| starts[usize::from(task.priority)] += 1);
    }
    assert_eq!([starts[1], starts[5], starts[9]], [60, 30, 10]);
}

/// The first host makes the ticks until it dies, in the middle of one.
#[tokio::test]
async fn a_breaker_outlives_the_host_that_tripped_it() {
    let first = governed(Builtin::Breaker).await;
    let second = first.second_host().await;
    let work = async |host: &Engine, is_down: bool| {
        host.enqueue_all(&[vec![job("down"); 5], vec![job("healthy"); 5]].concat())
            .await
            .unwrap();
        host.scan().await.unwrap();
        let tasks = host.claim(&Claim::default().max(1000)).await.unwrap();
        assert_eq!(share(&tasks, "healthy"), 5);
        let outcome = |task: &Task| match is_down && task.class() == "down" {
            true => (task.lease(), Outcome::Fail(Failure::new("refused"))),
            false => (task.lease(), Outcome::Complete),
        };
        host.record(&tasks.iter().map(outcome).collect::<Vec<_>>())
            .await
            .unwrap();
        share(&tasks, "down")
    };

    let mut failed = 0;
    for _ in 0..10 {
        failed += work(&first, true).await;
        tick(&first).await;
    }
    failed += work(&first, true).await;
    first.advance(1).await;
    let mut blocker = second.pool().begin().await.unwrap();
    sqlx::raw_sql(first.in_schema("SELECT FROM turnwise.books FOR UPDATE"))
        .execute(&mut *blocker)
        .await
        .unwrap();
    let kill = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%{}%books%'",
        first.schema()
    );
    let killing = eventually("the tick waits", async || {
        !first.sql(&kill).await.is_empty()
    });
    assert!(tokio::join!(first.govern(), killing).0.is_err());
    blocker.rollback().await.unwrap();

    let advance = async |seconds| {
        first.advance(seconds).await;
        second.govern().await.unwrap();
    };
    for _ in 0..29 {
        advance(10).await;
        failed += work(&second, true).await;
    }
    assert_eq!(failed, 5 + 3, "the first five, and three probes");

    for _ in 0..20 {
        advance(10).await;
        work(&second, false).await;
    }
    assert_eq!(
        second
            .tasks(&Selection::all().state(TaskState::Parked))
            .await
            .unwrap(),
        []
    );
    assert_eq!(first.rows_in("tasks").await, 0);
}

#[tokio::test]
async fn a_started_host_makes_ticks_and_wakes_the_claims_that_they_free() {
    let harness = ruled(r#"{"on": "unruled", "max_starts": 0}"#).await;
    harness.take(100).await;
    let services = harness.start();
    harness.enqueue(&job("newcomer")).await.unwrap();
    let claim = Claim::default().wait(Duration::from_secs(60));
    let (tasks, ()) = tokio::join!(harness.claim(&claim), harness.advance(1));
    assert_eq!(keys(&tasks.unwrap()), ["newcomer"]);
    services.shutdown().await;
}

#[tokio::test]
async fn each_way_of_binding_tries_the_stored_attributes() {
    let harness = Harness::fair().await;
    let attributes =
        |key: &str, json: &str| KeyChange::new(key).attributes(Payload::from_json(json).unwrap());
    let harmless = (0..300).map(|number| attributes(&format!("key-{number}"), &number.to_string()));
    harness
        .apply(&harmless.fold(Manifest::new(), Manifest::key))
        .await
        .unwrap();
    let source = PolicySource::new(
        "picky",
        std::fs::read("tests/guests/broken-governor.wasm").unwrap(),
    );
    let bad = attributes("zeta", r#""trap""#);

    let with_bad = Manifest::new().policy(source.clone()).key(bad.clone());
    let given = harness.apply(&with_bad).await.unwrap_err();
    harness.set_key(&bad).await.unwrap();
    let stored = harness.use_policy(source.clone()).await.unwrap_err();
    for refusal in [given, stored] {
        assert!(
            refusal
                .to_string()
                .contains(r#"--attributes zeta='"trap"'"#),
            "{refusal}"
        );
    }
    harness
        .apply(&Manifest::new().policy(source).key(attributes("zeta", "{}")))
        .await
        .unwrap();
}
