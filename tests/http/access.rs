//! Tokens, and what stands in for them on loopback.

use std::collections::BTreeMap;

use reqwest::{Method, RequestBuilder};
use serde_json::json;
use turnwise::http::Api;

use super::{CLAIMS, Client, TASKS, send};
use crate::support::harness::Harness;

const KEY: &str = "/v1/queues/default/keys/acme";

/// Who, besides an admin, gets through to a route.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Admitted {
    Anyone,
    WorkersAndViewers,
    Workers,
    Viewers,
    NobodyElse,
}

/// Every operation of the OpenAPI document. A new route fails the test until it is listed.
const ROUTES: [(Admitted, &str); 5] = [
    (Admitted::Anyone, "get /healthz, get /livez"),
    (
        Admitted::WorkersAndViewers,
        "get /metrics, get /v1/events, get /v1/queues/{queue}/fairness, get /v1/batches/{id},
         get /v1/tasks/{id}, get /v1/tasks/{id}/why, get /v1/tasks/{id}/attempts",
    ),
    (
        Admitted::Workers,
        "post /v1/queues/{queue}/tasks, post /v1/queues/{queue}/claims, post /v1/outcomes,
         post /v1/tasks/{id}/complete, post /v1/tasks/{id}/fail, post /v1/tasks/{id}/heartbeat,
         post /v1/tasks/{id}/release, post /v1/batches, post /v1/batches/{id}/close",
    ),
    (
        Admitted::Viewers,
        "get /v1/tasks, get /v1/queues, get /v1/fairness, get /v1/keys, get /v1/limits,
         get /v1/batches, get /v1/schedules, get /v1/schedules/{name}, get /v1/policies,
         get /v1/policies/history, get /v1/settings, get /v1/doctor",
    ),
    (
        Admitted::NobodyElse,
        "post /v1/tasks/cancel, post /v1/tasks/redrive, post /v1/batches/{id}/cancel,
         put /v1/keys/{key}, delete /v1/keys/{key},
         put /v1/queues/{queue}/keys/{key}, delete /v1/queues/{queue}/keys/{key},
         put /v1/queues/{queue}, delete /v1/queues/{queue}/limits,
         post /v1/queues/{queue}/pause, post /v1/queues/{queue}/resume,
         put /v1/queues/{queue}/types/{type}, delete /v1/queues/{queue}/types/{type},
         put /v1/schedules/{name}, delete /v1/schedules/{name},
         post /v1/schedules/{name}/pause, post /v1/schedules/{name}/resume,
         post /v1/components, post /v1/policies, post /v1/policies/rollback, post /v1/policies/unbind,
         put /v1/settings/{name}, post /v1/apply",
    ),
];

impl Admitted {
    /// The status with which `token` is refused, if it is.
    fn refusal(self, token: Option<&str>) -> Option<u16> {
        match (self, token) {
            (Self::Anyone, _) | (_, Some("admin")) => None,
            (Self::WorkersAndViewers | Self::Workers, Some("work")) => None,
            (Self::WorkersAndViewers | Self::Viewers, Some("view")) => None,
            (_, Some("work" | "view")) => Some(403),
            _ => Some(401),
        }
    }
}

#[tokio::test]
async fn each_token_opens_only_its_routes() {
    let engine = Harness::new().await;
    let api = Api::new(engine.clone()).worker_token("work\n");
    let api = Client::serving(api.viewer_token("view").admin_token("admin"));
    let listed: BTreeMap<_, _> = ROUTES
        .iter()
        .flat_map(|(admitted, routes)| routes.split(',').map(|route| (route.trim(), *admitted)))
        .collect();
    let document = api.get("/openapi.json").await.ok();
    let mut documented = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys();
        documented.extend(methods.map(|method| format!("{method} {path}")));
    }
    documented.sort();
    assert_eq!(documented, Vec::from_iter(listed.keys().copied()));

    for (route, admitted) in listed.into_iter().chain([("get ", Admitted::Viewers)]) {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path.replace("{id}", "1").replace(['{', '}'], "");
        for token in [None, Some("wor"), Some("work"), Some("view"), Some("admin")] {
            let request = api.request(method.to_uppercase().parse().unwrap(), &path);
            let reply = send(token.into_iter().fold(request, RequestBuilder::bearer_auth)).await;
            // A 400 or a 404 comes from past the door.
            let refusal = Some(reply.status).filter(|status| ![200, 400, 404].contains(status));
            assert_eq!(refusal, admitted.refusal(token), "{route} with {token:?}");
            assert!(!reply.text.contains("no route matches"), "{route}");
            let is_challenged = reply.headers.contains_key("www-authenticate");
            assert_eq!(is_challenged, reply.status == 401);
        }
    }
}

#[tokio::test]
async fn a_role_may_have_two_tokens_while_one_replaces_the_other() {
    let engine = Harness::new().await;
    for (tokens, expected) in [("old new", [200, 200, 401]), ("new", [401, 200, 401])] {
        let api = Client::serving(Api::new(engine.clone()).admin_token(tokens));
        for (token, status) in ["old", "new", "old new"].into_iter().zip(expected) {
            let reply = send(api.request(Method::DELETE, KEY).bearer_auth(token)).await;
            assert_eq!(reply.status, status, "{token} among {tokens}");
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
async fn a_worker_hears_of_a_change_but_not_what_was_set() {
    let engine = Harness::new().await;
    let change = turnwise::KeyChange::new("acme").weight(4);
    engine.set_key(&change).await.unwrap();
    let api = Api::new(engine.clone()).worker_token("work");
    let api = Client::serving(api.viewer_token("view"));
    for (token, reason) in [("view", Some("key acme: weight=4")), ("work", None)] {
        let page = send(api.request(Method::GET, "/v1/events").bearer_auth(token)).await;
        let event = &page.ok()["events"][0];
        assert_eq!(event["kind"], "key_changed");
        assert_eq!(event["reason"].as_str(), reason);
    }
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
