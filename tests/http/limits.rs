//! The routes that set and list limits.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Client, Reply, send};
use crate::support::harness::{Harness, job};

async fn put(api: &Client, path: &str, body: Value) -> Reply {
    send(api.request(Method::PUT, path).json(&body)).await
}

#[tokio::test]
async fn a_queue_is_paused_and_limited_in_one_request_or_not_at_all() {
    const QUEUE: &str = "/v1/queues/default";
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    engine.enqueue(&job("a")).await.unwrap();

    let temporary = json!({"paused": true, "max_running": 2, "for": "1h"});
    put(&api, QUEUE, temporary)
        .await
        .problem(400, "until it is resumed");
    assert!(engine.limit_settings(None).await.unwrap().is_empty());

    let set = put(&api, QUEUE, json!({"paused": true, "max_running": 2}))
        .await
        .ok();
    assert_eq!(
        (&set["paused"], &set["max_running"]),
        (&json!(true), &json!(2))
    );
    assert!(api.claim(json!({})).await.is_empty());
    engine.resume_queue("default").await.unwrap();
    assert_eq!(api.claim(json!({})).await.len(), 1);
}

#[tokio::test]
async fn a_temporary_limit_gives_way_and_the_list_is_paged() {
    const TYPE: &str = "/v1/queues/*/types/send";
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    put(&api, TYPE, json!({"rate": "5/s"})).await.ok();
    let lifted = put(&api, TYPE, json!({"rate": null, "for": "1m"}))
        .await
        .ok();
    assert_eq!(lifted["unlimited"], json!(["rate"]));
    put(&api, "/v1/queues/mail", json!({"rate": "1/s"}))
        .await
        .ok();
    let key = put(&api, "/v1/queues/*/keys/a", json!({"flow_max_running": 1})).await;
    assert_eq!(key.ok()["flow_max_running"], 1);
    engine.advance(60).await;

    let first = api.get("/v1/limits?limit=1").await.ok();
    assert_eq!(
        [&first["limits"][0]["type"], &first["limits"][0]["rate"]],
        ["send", "5/s"]
    );
    let after = first["after"].as_str().unwrap();
    let rest = api.get(&format!("/v1/limits?after={after}")).await.ok();
    assert_eq!(rest["limits"][0]["queue"], "mail");
    assert_eq!(rest["after"], Value::Null);

    send(api.request(Method::DELETE, TYPE)).await.ok();
    assert_eq!(engine.limit_settings(None).await.unwrap().len(), 1);
}
