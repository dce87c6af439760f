//! Tokens, and what stands in for them on loopback.

use reqwest::Method;
use serde_json::json;
use turnwise::http::Api;

use super::{CLAIMS, Client, TASKS, send};
use crate::support::harness::Harness;

const KEY: &str = "/v1/queues/default/keys/acme";

#[tokio::test]
async fn each_token_opens_only_its_routes() {
    let engine = Harness::new().await;
    let api = Client::serving(
        Api::new(engine.clone())
            .worker_token("work\n")
            .admin_token("admin"),
    );
    // For a wrong token, the worker's and the admin's. A 400 or 404 comes from past the door.
    for (method, path, expected) in [
        (Method::GET, "/healthz", [200, 200, 200]),
        (Method::GET, "/livez", [200, 200, 200]),
        (Method::GET, "/openapi.json", [200, 200, 200]),
        (Method::GET, "/metrics", [401, 200, 200]),
        (Method::GET, "/v1/events", [401, 200, 200]),
        (Method::GET, "/v1/tasks/1", [401, 404, 404]),
        (Method::GET, "/v1/queues/default/fairness", [401, 200, 200]),
        (Method::POST, TASKS, [401, 400, 400]),
        (Method::POST, CLAIMS, [401, 200, 200]),
        (Method::POST, "/v1/outcomes", [401, 400, 400]),
        (Method::POST, "/v1/tasks/1/complete", [401, 400, 400]),
        (Method::POST, "/v1/tasks/1/fail", [401, 400, 400]),
        (Method::POST, "/v1/tasks/1/heartbeat", [401, 400, 400]),
        (Method::POST, "/v1/tasks/1/release", [401, 400, 400]),
        (Method::PUT, KEY, [401, 403, 400]),
        (Method::DELETE, KEY, [401, 403, 200]),
        (Method::GET, "/v1/limits", [401, 403, 200]),
        (Method::PUT, "/v1/queues/default", [401, 403, 400]),
        (Method::PUT, "/v1/queues/default/types/t", [401, 403, 400]),
        (
            Method::DELETE,
            "/v1/queues/default/types/t",
            [401, 403, 200],
        ),
        (Method::POST, "/v1/batches", [401, 200, 200]),
        (Method::GET, "/v1/batches/1", [401, 200, 200]),
        (Method::POST, "/v1/batches/1/close", [401, 200, 200]),
        (Method::POST, "/v1/batches/1/cancel", [401, 403, 200]),
        (Method::GET, "/v1/batches", [401, 403, 200]),
        (Method::GET, "/v1/schedules", [401, 403, 200]),
        (Method::GET, "/v1/schedules/s", [401, 403, 404]),
        (Method::PUT, "/v1/schedules/s", [401, 403, 400]),
        (Method::DELETE, "/v1/schedules/s", [401, 403, 200]),
        (Method::POST, "/v1/schedules/s/pause", [401, 403, 404]),
        (Method::POST, "/v1/schedules/s/resume", [401, 403, 404]),
        (Method::GET, "", [401, 403, 200]),
    ] {
        assert_eq!(
            send(api.request(method.clone(), path)).await.status,
            expected[0],
            "{path}"
        );
        for (token, status) in ["wor", "work", "admin"].into_iter().zip(expected) {
            let reply = send(api.request(method.clone(), path).bearer_auth(token)).await;
            assert_eq!(reply.status, status, "{method} {path} with {token}");
            assert_eq!(
                reply.headers.contains_key("www-authenticate"),
                status == 401
            );
        }
    }
}

#[tokio::test]
async fn a_password_opens_the_dashboard_and_nothing_else() {
    let engine = Harness::new().await;
    let api = Client::serving(
        Api::new(engine.clone())
            .worker_token("work")
            .admin_token("ad:min"),
    );
    let with = async |password, method, path| {
        send(api.request(method, path).basic_auth("me", Some(password))).await
    };
    assert_eq!(with("ad:min", Method::GET, "").await.status, 200);
    let asked_again = with("work", Method::GET, "").await;
    assert!(
        asked_again.headers["www-authenticate"]
            .to_str()
            .unwrap()
            .starts_with("Basic")
    );
    with("ad:min", Method::DELETE, KEY)
        .await
        .problem(401, "Bearer");
    with("ad:min", Method::POST, CLAIMS)
        .await
        .problem(401, "Bearer");
}

#[tokio::test]
async fn with_only_a_worker_token_nobody_is_an_admin() {
    let engine = Harness::new().await;
    let api = Client::serving(Api::new(engine.clone()).worker_token("work"));
    send(api.request(Method::DELETE, KEY))
        .await
        .problem(401, "token");
    send(api.request(Method::DELETE, KEY).bearer_auth("work"))
        .await
        .problem(403, "started without one");
    api.get("").await.problem(403, "started without one");
}

#[tokio::test]
async fn a_blank_or_shared_token_is_refused() {
    let engine = Harness::new().await;
    let refusal = |api: Api| api.router::<()>().unwrap_err().to_string();
    let api = || Api::new(engine.clone());
    assert!(refusal(api().admin_token(" ")).starts_with("admin_token"));
    assert!(refusal(api().admin_token("same").worker_token("same")).contains("must differ"));
    assert!(refusal(api().allow_host("jobs.test:80")).contains("without a scheme or a port"));
}

#[tokio::test]
async fn without_tokens_a_foreign_page_cannot_drive_the_api() {
    let engine = Harness::new().await;
    let api = Client::serving(Api::new(engine.clone()).allow_host("jobs.test"));
    let enqueue = async |headers: &[(&str, &str)]| {
        let request = headers.iter().fold(
            api.request(Method::POST, TASKS),
            |request, (name, value)| request.header(*name, *value),
        );
        send(request.json(&json!({"tasks": [{"type": "t"}]}))).await
    };
    for host in [
        "other.test",
        "localhost.other.test",
        "127.0.0.1.other.test:80",
    ] {
        enqueue(&[("host", host)]).await.problem(403, "Host");
        send(api.request(Method::GET, "").header("host", host))
            .await
            .problem(403, "Host");
    }
    for origin in ["http://other.test", "null", "http://localhost:3000"] {
        enqueue(&[("host", "localhost:7420"), ("origin", origin)])
            .await
            .problem(403, "Origin");
    }
    for kind in [
        "text/plain",
        "application/x-www-form-urlencoded",
        "text/plain; application/json",
    ] {
        enqueue(&[("content-type", kind)])
            .await
            .problem(415, "application/json");
    }
    send(api.request(Method::POST, TASKS).body("{}"))
        .await
        .problem(415, "application/json");
    assert_eq!(engine.rows_in("tasks").await, 0);

    for host in ["localhost:7420", "[::1]:7420", "Jobs.Test"] {
        enqueue(&[("host", host), ("origin", &format!("http://{host}"))])
            .await
            .ok();
    }
    enqueue(&[("content-type", "Application/JSON; charset=utf-8")])
        .await
        .ok();
}
