//! The event log: what each change writes, and how it is searched.

use serde_json::{Value, json};
use turnwise::{Failure, KeyChange};

use super::{Client, REVERSE, each};
use crate::support::harness::{Harness, job};

async fn events(api: &Client, query: &str) -> Value {
    api.get(&format!("/v1/events?{query}")).await.ok()
}

#[tokio::test]
async fn each_change_writes_what_changed_and_with_which_role() {
    let engine = Harness::new().await;
    let no = Failure::new("no").permanent();
    engine.failed(job("a"), no).await;
    for _ in 0..2 {
        engine.open_batch(None).await.unwrap();
    }
    let api = Client::of(&engine);
    let schedule = json!({"cron": "@daily", "task": {"type": "t"}});
    let file = "[keys.b]\nweight = 2\n[schedules.n]\ncron = '@daily'\ntask = {type = 't'}";

    // A change that is repeated changes nothing, and writes nothing.
    for _ in 0..2 {
        api.upload("?name=own", REVERSE).await.ok();
        api.put("/v1/schedules/s", schedule.clone()).await.ok();
        api.post("/v1/schedules/s/pause", json!({})).await.ok();
        api.post("/v1/queues/q/pause", json!({})).await.ok();
        api.post("/v1/batches/1/cancel", json!({})).await.ok();
        api.post("/v1/batches/2/close", json!({})).await.ok();
        api.post("/v1/apply", json!({"file": file})).await.ok();
    }
    let throttle = json!({"rate": "5/s", "for": "2h"});
    api.put("/v1/keys/Acme", throttle).await.ok();
    api.put("/v1/keys/acme", json!({"weight": 0}))
        .await
        .problem(400, "weight");
    api.delete("/v1/keys/acme").await.ok();
    api.put("/v1/queues/q/types/t", json!({"max_running": 3}))
        .await
        .ok();
    api.post("/v1/schedules/s/resume", json!({})).await.ok();
    api.delete("/v1/schedules/s").await.ok();
    api.put("/v1/settings/notify", json!({"value": "off"}))
        .await
        .ok();
    api.post("/v1/policies", json!({"policy": "fair-share"}))
        .await
        .ok();
    api.post("/v1/tasks/redrive", json!({"ids": [1]}))
        .await
        .ok();
    api.post("/v1/tasks/cancel", json!({"ids": [1]})).await.ok();

    let expected = [
        ("component_stored", "own: sha256:"),
        ("schedule_changed", "schedule s: cron=\"@daily\""),
        ("schedule_changed", "schedule s: paused"),
        ("limits_changed", "queue q: paused=true"),
        ("batch_cancelled", "batch 1"),
        ("batch_closed", "batch 2"),
        ("key_changed", "key b: weight=2"),
        ("schedule_changed", "schedule n: cron="),
        ("key_changed", "key acme: rate=5/s for 2h"),
        ("key_changed", "key acme: cleared"),
        ("limits_changed", "type t: max_running=3"),
        ("schedule_changed", "schedule s: resumed"),
        ("schedule_changed", "schedule s: deleted"),
        ("settings_changed", "notify: off"),
        ("policy_changed", "fairness bound: fair-share"),
        ("redriven", ""),
        ("cancelled", ""),
    ];
    let mut written = events(&api, "role=admin").await["events"].take();
    let written = written.as_array_mut().unwrap();
    written.retain(|event| event["kind"] != "batch_ended");
    assert_eq!(written.len(), expected.len(), "{written:#?}");
    for (event, (kind, start)) in written.iter().zip(expected) {
        let reason = event["reason"].as_str().unwrap_or_default();
        assert!(
            event["kind"] == kind && reason.starts_with(start),
            "{event}"
        );
    }
}

#[tokio::test]
async fn a_role_does_not_stay_with_the_connection() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    for _ in 0..10 {
        api.put("/v1/keys/a", json!({"weight": 2})).await.ok();
        engine
            .set_key(&KeyChange::new("b").weight(2))
            .await
            .unwrap();
    }
    let roles = each(&events(&api, "").await["events"], "role");
    assert_eq!(roles, json!([Some("admin"), None].repeat(10)));
}

#[tokio::test]
async fn events_are_filtered_and_read_from_either_end() {
    let engine = Harness::new().await;
    engine.fill(job("a"), 3).await;
    engine.fill(job("a").queue("other"), 1).await;
    engine
        .set_key(&KeyChange::new("a").weight(2))
        .await
        .unwrap();
    engine.cancel(&turnwise::Selection::all()).await.unwrap();
    engine.pause_queue("other").await.unwrap();
    let api = Client::of(&engine);

    // The first read must look past more unpublished events than its limit.
    for (query, cursors, cursor) in [
        ("order=newest&limit=2", json!([6, 5]), 5),
        ("order=newest&after=5&limit=9", json!([4, 3, 2, 1]), 0),
        ("kind=cancelled&limit=2", json!([2, 3]), 3),
        ("kind=key_changed", json!([1]), 6),
        ("kind=limits_changed&queue=other", json!([6]), 6),
        ("kind=parked&after=2", json!([]), 6),
        ("role=admin", json!([]), 6),
    ] {
        let page = events(&api, query).await;
        assert_eq!(each(&page["events"], "cursor"), cursors, "{query}");
        assert_eq!(page["cursor"], cursor, "{query}");
    }
    let of_task = events(&api, "task=4").await;
    assert_eq!(each(&of_task["events"], "queue"), json!(["other"]));
    for (query, phrase) in [("kind=dnoe", "one of done"), ("queue=%00", "queue")] {
        let reply = api.get(&format!("/v1/events?{query}")).await;
        reply.problem(400, phrase);
    }
}
