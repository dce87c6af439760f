//! The code on every problem.

use reqwest::Method;
use serde_json::json;
use turnwise::http::Api;

use super::{CLAIMS, Client, TASKS, send};
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn each_kind_of_problem_has_a_code_that_both_documents_list() {
    let harness = Harness::new().await;
    let new_api = || Api::new(harness.engine.clone());
    let api = Client::serving(new_api().max_request_tasks(1));
    let guarded = Client::serving(new_api().worker_token("secret"));
    let stopping = Client::serving(new_api().shutdown(async {}));
    harness.enqueue(&job("a")).await.unwrap();
    let task = &api.claim(json!({})).await[0];
    api.report(task, "release", json!({})).await.ok();

    let request = |method, path| api.request(method, path);
    let replies = [
        (400, "malformed", api.post_bytes(CLAIMS, "{").await),
        (400, "invalid", api.post(CLAIMS, json!({"max": 0})).await),
        (401, "unauthorized", guarded.get("/v1/events").await),
        (403, "forbidden", guarded.get("").await),
        (404, "not_found", api.get("/v1/tasks/99").await),
        (404, "no_route", api.get("/v2").await),
        (405, "wrong_method", api.get(CLAIMS).await),
        (
            409,
            "lease_lost",
            api.report(task, "complete", json!({})).await,
        ),
        (
            413,
            "too_large",
            api.post(TASKS, json!({"tasks": [{}, {}]})).await,
        ),
        (
            415,
            "unsupported_media_type",
            send(request(Method::POST, CLAIMS).body("{}")).await,
        ),
        (503, "stopping", stopping.post(CLAIMS, json!({})).await),
    ];
    let document = api.get("/openapi.json").await.ok();
    let described = &document["components"]["schemas"]["Problem"]["properties"]["code"];
    let manual = include_str!("../../docs/http.md");
    for (status, code, reply) in replies {
        assert_eq!(reply.problem(status, "")["code"], code);
        let quoted = format!("`{code}`");
        assert!(described.to_string().contains(&quoted), "{code}");
        assert!(manual.contains(&quoted), "{code}");
    }

    let outcome =
        json!({"id": task["id"], "execution_id": task["execution_id"], "outcome": "complete"});
    let batch = api
        .post("/v1/outcomes", json!({"outcomes": [outcome]}))
        .await;
    assert_eq!(batch.ok()["results"][0]["problem"]["code"], "lease_lost");
}
