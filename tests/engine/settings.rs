//! The settings that the deployment stores, and hosts that have retentions of their own.

use std::time::Duration;

use turnwise::DeploymentSetting::{EventRetention, Notify, Retention};
use turnwise::{DeploymentSettings, Engine, Error, EventKind, Manifest};

use crate::support::harness::{Harness, builder, job};

const DAY: u64 = 24 * 60 * 60;

fn days(count: u64) -> Duration {
    Duration::from_secs(count * DAY)
}

async fn done_task(harness: &Harness) -> i64 {
    harness.enqueue(&job("a")).await.unwrap();
    let task = harness.take_one().await;
    harness.complete(task.lease()).await.unwrap().id
}

/// Whether the task and its event are still there after `host` has tidied up.
async fn kept_by(host: &Engine, id: i64) -> (bool, bool) {
    host.upkeep().await.unwrap();
    let events = host.events(0, 100).await.unwrap();
    (
        host.task(id).await.is_ok(),
        events.iter().any(|event| event.task_id == Some(id)),
    )
}

async fn logged_changes(harness: &Harness) -> Vec<String> {
    let events = harness.events_of(EventKind::SettingsChanged).await;
    events.into_iter().flat_map(|event| event.reason).collect()
}

#[tokio::test]
async fn a_host_that_was_already_running_deletes_by_the_stored_retentions() {
    let harness = Harness::new().await;
    let other = harness.second_host().await;
    let id = done_task(&harness).await;
    harness.set_setting(Retention(days(30))).await.unwrap();
    harness.set_setting(EventRetention(days(7))).await.unwrap();

    harness.advance(6 * DAY).await;
    assert_eq!(kept_by(&other, id).await, (true, true));
    harness.advance(23 * DAY).await;
    assert_eq!(kept_by(&other, id).await, (true, false));
    harness.advance(DAY).await;
    assert_eq!(kept_by(&other, id).await, (false, false));
}

#[tokio::test]
async fn a_host_with_no_retention_keeps_what_another_was_told_to_keep() {
    let harness = Harness::with(|host| host.retention(days(30)).event_retention(days(30))).await;
    // A later host with a shorter one does not lower it.
    let shorter = builder(harness.schema()).await.retention(days(2));
    shorter.build().await.unwrap();
    let id = done_task(&harness).await;

    let plain = harness.second_host().await;
    assert_eq!(logged_changes(&harness).await.len(), 2);
    harness.advance(29 * DAY).await;
    assert_eq!(kept_by(&plain, id).await, (true, true));
    harness.advance(DAY).await;
    assert_eq!(kept_by(&plain, id).await, (false, false));
}

#[tokio::test]
async fn a_hosts_own_retention_wins_there_and_never_changes_what_an_operator_set() {
    let harness = Harness::new().await;
    harness.set_setting(Retention(days(1))).await.unwrap();
    let with_own = async |retention| {
        let host = builder(harness.schema()).await.retention(retention);
        host.build().await.unwrap()
    };
    let (longer, shorter) = (with_own(days(30)).await, with_own(days(1) / 24).await);
    assert_eq!(harness.settings().await.unwrap().retention, days(1));

    let old = done_task(&harness).await;
    harness.advance(2 * DAY).await;
    assert!(kept_by(&longer, old).await.0);

    let recent = done_task(&harness).await;
    harness.advance(DAY / 2).await;
    assert!(kept_by(&harness, recent).await.0);
    assert!(!kept_by(&shorter, recent).await.0);
}

#[tokio::test]
async fn a_retention_of_zero_governs_every_host_from_its_next_claim() {
    let harness = Harness::new().await;
    let operator = harness.second_host().await;
    operator.set_setting(Retention(days(0))).await.unwrap();
    let id = done_task(&harness).await;
    assert!(matches!(harness.task(id).await, Err(Error::NotFound(_))));

    operator.set_setting(Retention(days(1))).await.unwrap();
    let id = done_task(&harness).await;
    assert!(harness.task(id).await.is_ok());
}

#[tokio::test]
async fn each_change_is_logged_once_and_a_refused_one_changes_nothing() {
    let harness = Harness::new().await;
    assert_eq!(
        harness.settings().await.unwrap(),
        DeploymentSettings::default()
    );
    let refused = Manifest::new()
        .setting(Notify(false))
        .setting(Retention(Duration::MAX));
    let error = harness.apply(&refused).await.unwrap_err();
    assert!(error.to_string().starts_with("retention: "), "{error}");
    assert!(harness.settings().await.unwrap().notify);

    for setting in [Notify(false), Notify(false), Retention(days(1))] {
        harness.set_setting(setting).await.unwrap();
    }
    assert_eq!(
        logged_changes(&harness).await,
        ["notify: off (was on)", "retention: 24h (was not set)"]
    );
}
