//! What an operator does over HTTP: tasks, keys, policies and the deployment.

use serde_json::json;
use turnwise::http::Api;
use turnwise::{Failure, TaskState};

use super::{Client, REVERSE, each};
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn tasks_are_listed_by_filter_from_either_end() {
    let engine = Harness::new().await;
    for key in ["a", "b", "a", "a", "a"] {
        engine.enqueue(&job(key)).await.unwrap();
    }
    let first = engine.take_one().await;
    engine.complete(first.lease()).await.unwrap();
    let api = Client::of(&engine);
    for (query, ids, after) in [
        ("key=A&limit=3", json!([1, 3, 4]), json!(4)),
        ("key=a&order=newest&limit=2", json!([5, 4]), json!(4)),
        ("key=a&order=newest&after=4", json!([3, 1]), json!(null)),
        ("state=done&queue=default", json!([1]), json!(null)),
        ("type=other", json!([]), json!(null)),
    ] {
        let page = api.get(&format!("/v1/tasks?{query}")).await.ok();
        assert_eq!((each(&page["tasks"], "id"), &page["after"]), (ids, &after));
    }
    for (query, phrase) in [
        ("state=unknown", "one of ready, leased"),
        ("order=random", "newest"),
        ("kye=a", "kye"),
        ("key=%00", "key"),
    ] {
        let reply = api.get(&format!("/v1/tasks?{query}")).await;
        reply.problem(400, phrase);
    }
    let queues = api.get("/v1/queues").await.ok();
    assert_eq!(each(&queues["queues"], "ready"), json!([4]));
}

#[tokio::test]
async fn a_cancel_takes_every_match_or_one_page_and_a_bad_one_takes_none() {
    let engine = Harness::new().await;
    engine.fill(job("flood"), 2500).await;
    let kept = engine.enqueue(&job("other")).await.unwrap();
    let api = Client::of(&engine);
    let cancel = async |body| api.post("/v1/tasks/cancel", body).await;

    cancel(json!({})).await.problem(400, "ids: required");
    let mistyped = cancel(json!({"queue": "default", "kye": "flood"})).await;
    mistyped.problem(400, "kye");
    cancel(json!({"batch": "x"})).await.problem(400, "batch: ");
    cancel(json!({"ids": [1, 9999]})).await.problem(404, "9999");
    let counted = cancel(json!({"key": "flood", "dry_run": true})).await;
    assert_eq!(counted.ok(), json!({"count": 2500}));

    let page = cancel(json!({"key": "flood", "limit": 2})).await.ok();
    assert_eq!(each(&page["tasks"], "id"), json!([1, 2]));
    assert_eq!((&page["count"], &page["after"]), (&json!(2), &json!(2)));
    let rest = cancel(json!({"key": "flood"})).await;
    assert_eq!(rest.ok(), json!({"count": 2498}));
    assert_eq!(engine.take_one().await.id, kept);
}

#[tokio::test]
async fn a_redrive_says_which_tasks_must_stay_parked() {
    let engine = Harness::new().await;
    let twin = job("a").unique_key("taken");
    for task in [twin.clone(), job("a")] {
        engine.failed(task, Failure::new("no").permanent()).await;
    }
    engine.enqueue(&twin).await.unwrap();
    let api = Client::of(&engine);
    let reply = api.post("/v1/tasks/redrive", json!({"reason": "permanent"}));
    assert_eq!(reply.await.ok(), json!({"count": 1, "still_parked": [1]}));
    assert_eq!(engine.task(2).await.unwrap().state, TaskState::Ready);
}

#[tokio::test]
async fn a_key_is_set_for_every_queue() {
    let engine = Harness::new().await;
    engine.fill(job("a/b").queue("other"), 1).await;
    let api = Client::of(&engine);
    let claimed = async || {
        let reply = api.post("/v1/queues/other/claims", json!({})).await;
        each(&reply.ok()["tasks"], "id")
    };
    let key = api
        .put("/v1/keys/A%2Fb", json!({"paused": true}))
        .await
        .ok();
    assert_eq!(api.get("/v1/keys").await.ok()["keys"], json!([key]));
    assert_eq!(claimed().await, json!([]));
    for cleared in [true, false] {
        assert_eq!(api.delete("/v1/keys/a%2Fb").await.ok()["cleared"], cleared);
    }
    assert_eq!(claimed().await, json!([1]));
}

#[tokio::test]
async fn a_component_is_uploaded_bound_by_its_digest_and_rolled_back() {
    let engine = Harness::new().await;
    engine.fill(job("a"), 4).await;
    // A component may be larger than any other body.
    let api = Client::serving(Api::new(engine.clone()).max_request_bytes(1000));
    let claimed = async || each(&api.claim(json!({"max": 2})).await.into(), "id");

    let junk = api.upload("", "not wasm").await.problem(400, "");
    assert_eq!(junk["code"], "policy_refused");
    let as_json = api.post_bytes("/v1/components", REVERSE).await;
    as_json.problem(415, "application/wasm");
    let digest = api.upload("?name=backwards", REVERSE).await.ok()["digest"].take();
    assert_eq!(api.upload("", REVERSE).await.ok()["digest"], digest);
    assert_eq!(engine.rows_in("components").await, 1);

    for policy in ["sha256:00", "tests/guests/reverse.wasm"] {
        let unknown = api.post("/v1/policies", json!({"policy": policy})).await;
        unknown.problem(400, "a stored component's digest");
    }
    let binding = json!({"policy": digest, "queue": "default"});
    let bound = api.post("/v1/policies", binding).await.ok();
    assert_eq!(bound["name"], "backwards");
    assert_eq!(claimed().await, json!([4, 3]));

    let slot = json!({"slot": "fairness", "queue": "default", "revision": bound["revision"]});
    api.post("/v1/policies/rollback", slot).await.ok();
    let history = api.get("/v1/policies/history").await.ok();
    let actions = each(&history["changes"], "action");
    assert_eq!(actions, json!(["bound", "rolled_back"]));
    let in_force = api.get("/v1/policies").await.ok();
    assert_eq!(each(&in_force["policies"], "queue"), json!([null, null]));
}

#[tokio::test]
async fn two_operators_who_take_back_one_change_take_back_only_that() {
    let engine = Harness::fair().await;
    let api = Client::of(&engine);
    let bound = api
        .post("/v1/policies", json!({"policy": "php-compat"}))
        .await
        .ok();
    let seen = json!({"slot": "fairness", "revision": bound["revision"]});
    api.post("/v1/policies/rollback", seen.clone()).await.ok();
    for route in ["/v1/policies/rollback", "/v1/policies/unbind"] {
        api.post(route, seen.clone())
            .await
            .problem(400, "has changed since");
    }
    let in_force = api.get("/v1/policies").await.ok();
    assert_eq!(in_force["policies"][0]["name"], "fair-share");
}

#[tokio::test]
async fn a_governor_is_bound_and_unbound_by_name() {
    let engine = Harness::fair().await;
    let api = Client::of(&engine);
    let refused = json!({"policy": "breaker", "config": {"failures": "many"}});
    api.post("/v1/policies", refused).await.problem(400, "");
    let breaker = json!({"policy": "breaker", "config": {"failures": 3}, "max_stall_s": 60});
    let bound = api.post("/v1/policies", breaker).await.ok();
    assert_eq!(bound["slot"], "governor");
    assert_eq!(bound["max_stall_s"], 60);
    let slot = json!({"slot": "governor", "governor": "breaker"});
    api.post("/v1/policies/unbind", slot.clone()).await.ok();
    let again = api.post("/v1/policies/unbind", slot).await;
    again.problem(400, "no governor breaker");
}

#[tokio::test]
async fn a_file_is_applied_whole_and_settings_are_read_back() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let digest = api.upload("", REVERSE).await.ok()["digest"].take();
    let file = format!("[settings]\nretention = '2d'\n[fairness]\npolicy = {digest}\n");
    let apply = async |body| api.post("/v1/apply", body).await;
    let retention = async || api.get("/v1/settings").await.ok()["settings"][0]["value"].take();
    let before = retention().await;

    let broken = apply(json!({"file": format!("{file}[retry]\npolicy = 'none'")})).await;
    broken.problem(400, "line 5");
    let planned = apply(json!({"file": file, "dry_run": true})).await.ok();
    assert_eq!(retention().await, before);
    assert_eq!(apply(json!({"file": file})).await.ok(), planned);
    assert_ne!(retention().await, before);

    let set = async |name: &str, value| {
        let path = format!("/v1/settings/{name}");
        api.put(&path, json!({"value": value})).await
    };
    assert_eq!(set("retention", "24h").await.ok()["value"], before);
    set("retention", "soon").await.problem(400, "retention");
    set("colour", "red").await.problem(400, "max_stall");
    let doctor = api.get("/v1/doctor").await.ok();
    assert_eq!(doctor["checks"][0]["status"], "ok");
}
