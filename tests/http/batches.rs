//! The routes of batches.

use serde_json::json;

use super::{Client, TASKS};
use crate::support::harness::Harness;

#[tokio::test]
async fn a_batch_runs_from_open_to_then() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let bad = api
        .post(
            "/v1/batches",
            json!({"then": {"type": "t", "priority": 10}}),
        )
        .await;
    assert_eq!(bad.problem(400, "then: priority")["field"], "then");
    let then = json!({"then": {"type": "report", "payload": [1]}});
    assert_eq!(api.post("/v1/batches", then).await.ok()["id"], 1);
    assert_eq!(api.post("/v1/batches", json!({})).await.ok()["id"], 2);
    let part = |batch: i64| json!({"type": "part", "batch": batch});
    api.post(TASKS, json!({"tasks": [part(1), part(2)]}))
        .await
        .ok();

    assert_eq!(
        api.post("/v1/batches/1/close", json!({})).await.ok()["state"],
        "closed"
    );
    let late = api.post(TASKS, json!({"tasks": [part(2), part(1)]})).await;
    assert_eq!(late.problem(400, "tasks[1]")["field"], "batch");
    assert_eq!(
        api.post("/v1/batches/2/cancel", json!({})).await.ok()["cancelled"],
        1
    );
    let task = &api.claim(json!({})).await[0];
    api.report(task, "complete", json!({})).await.ok();
    engine.end_batches().await.unwrap();

    let then = &api.claim(json!({})).await[0];
    assert_eq!(
        (&then["payload"], &then["metadata"]["batch"]["done"]),
        (&json!([1]), &json!(1))
    );
    assert_eq!(api.get("/v1/batches/1").await.ok()["then_id"], then["id"]);
    let page = api
        .get("/v1/batches?state=ended&limit=1&after=1")
        .await
        .ok();
    assert_eq!([&page["batches"][0]["id"], &page["after"]], [2, 2]);
    assert_eq!(
        api.get("/v1/batches/3").await.problem(404, "no batch 3")["code"],
        "not_found"
    );
}
