//! The routes of schedules.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Client, send};
use crate::support::harness::Harness;

#[tokio::test]
async fn a_schedule_is_set_listed_paused_and_deleted() {
    const PATH: &str = "/v1/schedules/acme%2Fdigest";
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let put = async |path, body: &Value| send(api.request(Method::PUT, path).json(body)).await;
    let good = json!({"cron": "@hourly", "missed": "all", "task": {"type": "digest"}});
    for (field, value) in [
        ("cron", json!("hourly")),
        ("cron", Value::Null),
        ("time_zone", json!(2)),
        ("missed", json!("some")),
        ("task", json!({})),
        ("task", Value::Null),
    ] {
        let mut bad = good.clone();
        bad[field] = value;
        assert_eq!(put(PATH, &bad).await.problem(400, field)["field"], field);
    }
    api.get(PATH).await.problem(404, "no schedule");

    let set = put(PATH, &good).await.ok();
    put("/v1/schedules/zebra", &good).await.ok();
    let first = api.get("/v1/schedules?limit=1").await.ok();
    assert_eq!(first, json!({"schedules": [set], "after": "acme/digest"}));
    let rest = api.get("/v1/schedules?after=acme/digest").await.ok();
    assert_eq!(rest["schedules"][0]["name"], "zebra");
    assert_eq!(rest["after"], Value::Null);

    api.post("/v1/schedules/zebra/pause", json!({})).await.ok();
    engine.advance(3600).await;
    engine.enqueue_ticks().await.unwrap();
    let tasks = api.claim(json!({"max": 9})).await;
    let told = json!({"schedule": {"name": "acme/digest", "tick": set["next_at"]}});
    assert_eq!((tasks.len(), &tasks[0]["metadata"]), (1, &told));
    let resumed = api.post("/v1/schedules/zebra/resume", json!({})).await;
    assert_eq!(resumed.ok()["paused"], false);
    assert_eq!(
        send(api.request(Method::DELETE, PATH)).await.ok()["deleted"],
        true
    );
}
