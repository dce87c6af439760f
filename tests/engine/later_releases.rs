//! A host goes on while a later release writes names that it does not know.

use turnwise::{BindingAction, Claim, EventKind, KeyChange, Selection, TaskState};

use crate::support::harness::{Harness, ids, job};

const RAISE_REVISION: &str = "UPDATE turnwise.deployment SET revision = revision + 1";

#[tokio::test]
async fn an_unknown_key_setting_is_skipped_and_the_others_hold() {
    let harness = Harness::fair().await;
    harness
        .set_key(&KeyChange::new("a").max_running(1))
        .await
        .unwrap();
    let later = r#"INSERT INTO turnwise.key_settings (queue, key, field, setting)
                   VALUES ('', 'a', 'colour', '{"colour": "red"}'), ('', 'b', 'colour', '{"colour": 1}')"#;
    harness.sql(later).await;
    harness.sql(RAISE_REVISION).await;

    harness.fill(job("a"), 2).await;
    assert_eq!(harness.take(2).await.len(), 1);
    let keys = harness.second_host().await.keys(None).await.unwrap();
    assert_eq!((keys.len(), keys[0].max_running), (1, Some(1)));
}

#[tokio::test]
async fn an_unknown_slot_is_skipped_and_an_unknown_action_still_binds() {
    let harness = Harness::fair().await;
    let later = "
        UPDATE turnwise.bindings SET action = 'promoted';
        INSERT INTO turnwise.components VALUES ('later', 'oracle', 'not wasm');
        INSERT INTO turnwise.bindings (at, queue, slot, action, name, digest, config)
        VALUES (now(), '', 'oracle', 'bound', 'later', 'later', '{}');
        INSERT INTO turnwise.host_policies (seen_at, revision, host, queue, slot)
        VALUES (turnwise.now(), 2, 'later', '', 'oracle')";
    harness.sql(later).await;
    harness.sql(RAISE_REVISION).await;

    let host = harness.second_host().await;
    let id = host.enqueue(&job("a")).await.unwrap();
    assert_eq!(ids(&host.claim(&Claim::default()).await.unwrap()), [id]);
    let policies = host.policies().await.unwrap();
    assert_eq!(
        (
            policies.len(),
            policies[0].name.as_deref(),
            policies[0].action
        ),
        (2, Some("fair-share"), BindingAction::Unknown)
    );
    assert_eq!(host.policy_history(None).await.unwrap().len(), 1);
    assert_eq!(host.hosts().await.unwrap(), []);
}

#[tokio::test]
async fn an_unknown_kind_of_event_keeps_its_place_in_the_log() {
    let harness = Harness::new().await;
    harness
        .sql("INSERT INTO turnwise.unpublished_events (at, kind) VALUES (now(), 'eclipse')")
        .await;
    assert_eq!(harness.events_of(EventKind::Unknown).await.len(), 1);
}

#[tokio::test]
async fn a_task_in_an_unknown_state_is_listed_and_left_alone() {
    let harness = Harness::fair().await;
    let enqueued = harness.fill(job("a"), 2).await;
    harness
        .sql("ALTER TYPE turnwise.live_state ADD VALUE 'dormant'")
        .await;
    harness
        .sql("UPDATE turnwise.tasks SET state = 'dormant' WHERE id = 1")
        .await;

    assert_eq!(ids(&harness.take(2).await), enqueued[1..]);
    assert_eq!(
        ids(&harness.cancel(&Selection::all()).await.unwrap()),
        enqueued[1..]
    );
    let tasks = harness.tasks(&Selection::all()).await.unwrap();
    let states: Vec<_> = tasks.iter().map(|task| task.state).collect();
    assert_eq!(states, [TaskState::Unknown, TaskState::Cancelled]);
    assert_eq!(harness.why(enqueued[0]).await.unwrap().1, []);
}
