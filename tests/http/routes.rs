//! Each route does what it says.

use reqwest::Method;
use serde_json::{Value, json};
use turnwise::{DeploymentSetting, KeyCase};

use super::{CLAIMS, Client, TASKS, send};
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn a_task_goes_from_enqueue_to_done() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let tasks = json!({"tasks": [{"type": "email", "fairness_key": " Acme "}, {"type": "gpu", "requires": ["gpu"]}]});
    let ids = api.post(TASKS, tasks).await.ok()["ids"].take();

    let claimed = api.claim(json!({"max": 5, "lease": "10s"})).await;
    assert_eq!(claimed.len(), 1);
    let task = &claimed[0];
    assert_eq!(
        (&task["id"], &task["fairness_key"]),
        (&ids[0], &json!("acme"))
    );
    assert!(
        api.claim(json!({"types": ["email"], "capabilities": ["gpu"]}))
            .await
            .is_empty()
    );
    assert_eq!(
        api.claim(json!({"capabilities": ["gpu"]})).await[0]["id"],
        ids[1]
    );

    let extended = api
        .report(task, "heartbeat", json!({"lease": "1h"}))
        .await
        .ok();
    assert!(extended["lease_expires_at"].as_str() > task["lease_expires_at"].as_str());
    for _repeat in 0..2 {
        assert_eq!(
            api.report(task, "complete", json!({})).await.ok()["state"],
            "done"
        );
    }
    assert_eq!(
        api.get(&format!("/v1/tasks/{}", ids[0])).await.ok()["state"],
        "done"
    );

    let page = api.get("/v1/events").await.ok();
    assert_eq!(
        (&page["events"][0]["kind"], &page["events"][0]["task_id"]),
        (&json!("done"), &ids[0])
    );
    let next = api
        .get(&format!("/v1/events?after={}", page["cursor"]))
        .await
        .ok();
    assert_eq!(next, json!({"events": [], "cursor": page["cursor"]}));
}

#[tokio::test]
async fn a_payload_keeps_every_digit_and_escape() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let payload = r#"{"z":12345678901234567890123.10,"a":1E+400,"a":"\u0000\ud800\/é"}"#;
    let body = format!("\u{feff}{{\"tasks\": [{{\"type\": \"t\", \"payload\": {payload}}}]}}\r\n");
    api.post_bytes(TASKS, body).await.ok();
    let claimed = send(api.request(Method::POST, CLAIMS)).await;
    assert!(claimed.text.contains(payload), "{claimed:?}");
}

#[tokio::test]
async fn a_queue_may_have_any_name() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    api.post(
        "/v1/queues/a%2Fb%20%C3%A9/tasks",
        json!({"tasks": [{"type": "t"}]}),
    )
    .await
    .ok();
    let class = api.get("/v1/queues/a%2Fb%20%C3%A9/fairness").await.ok()["classes"][0].take();
    assert_eq!(
        (&class["queue"], &class["ready"]),
        (&json!("a/b é"), &json!(1))
    );
}

#[tokio::test]
async fn a_repeated_request_id_returns_the_same_leases() {
    let engine = Harness::new().await;
    engine.fill(job("a"), 4).await;
    let api = Client::of(&engine);
    let first = api.claim(json!({"max": 2, "request_id": "r1"})).await;
    assert_eq!(
        api.claim(json!({"max": 2, "request_id": "r1"})).await,
        first
    );
    assert_ne!(
        api.claim(json!({"max": 2, "request_id": "r2"})).await,
        first
    );
}

#[tokio::test]
async fn a_lost_lease_is_a_conflict_and_an_unknown_task_is_not_found() {
    let engine = Harness::new().await;
    engine.fill(job("a"), 1).await;
    let api = Client::of(&engine);
    let stale = api.claim(json!({})).await.remove(0);
    assert_eq!(
        api.report(&stale, "release", json!({})).await.ok()["attempts"],
        0
    );
    engine.take_one().await;
    for verb in ["heartbeat", "complete", "fail", "release"] {
        let problem = api
            .report(&stale, verb, json!({}))
            .await
            .problem(409, "lost lease");
        assert_eq!(problem["state"], "leased");
    }
    let unknown = json!({"id": 999, "execution_id": stale["execution_id"]});
    api.report(&unknown, "complete", json!({}))
        .await
        .problem(404, "no task 999");
}

#[tokio::test]
async fn an_enqueue_takes_any_tenant_id_and_lists_its_duplicates() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let task = |key| json!({"type": "t", "fairness_key": key, "unique_key": "u"});
    let tasks = json!({"tasks": [task(json!(42)), task(json!("a/b c@d")), task(json!("42"))]});
    let reply = api.post("/v1/queues/default/tasks", tasks).await.ok();
    assert_eq!(reply, json!({"ids": [1, 2, 1], "duplicates": [2]}));
}

#[tokio::test]
async fn no_spelling_of_retry_after_loses_a_failure() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    for (retry_after, is_read) in [
        (json!(3000), true),
        (json!("3000"), true),
        (json!("2999.999871015548706s"), true),
        (json!("soon"), false),
    ] {
        engine.enqueue(&job("a")).await.unwrap();
        let task = api.claim(json!({})).await.remove(0);
        let failure = json!({"error": "busy", "retry_after": retry_after});
        api.report(&task, "fail", failure).await.ok();
        let task = engine.task(task["id"].as_i64().unwrap()).await.unwrap();
        let delay = task.retry_at.unwrap() - engine.now().await.unwrap();
        assert_eq!(delay.num_seconds() >= 2999, is_read, "{retry_after}");
        let error = task.last_error.unwrap();
        assert_eq!(error.contains("ignored retry_after"), !is_read, "{error}");
    }
}

#[tokio::test]
async fn a_failure_may_ask_for_a_delay_or_be_permanent() {
    let engine = Harness::new().await;
    engine.fill(job("a"), 2).await;
    let api = Client::of(&engine);
    let tasks = api.claim(json!({"max": 2})).await;
    let waiting = api
        .report(
            &tasks[0],
            "fail",
            json!({"error": "busy", "retry_after": "30m"}),
        )
        .await
        .ok();
    let retry_at: turnwise::Timestamp =
        serde_json::from_value(waiting["retry_at"].clone()).unwrap();
    assert!((retry_at - engine.now().await.unwrap()).num_minutes() >= 30);
    let parked = api
        .report(&tasks[1], "fail", json!({"error": "no", "permanent": true}))
        .await
        .ok();
    assert_eq!(
        (&parked["state"], &parked["last_error"]),
        (&json!("parked"), &json!("no"))
    );
}

#[tokio::test]
async fn a_batch_has_a_result_for_each_outcome() {
    let engine = Harness::new().await;
    engine.fill(job("a"), 4).await;
    let api = Client::of(&engine);
    let tasks = api.claim(json!({"max": 4})).await;
    let record = async |outcomes: [(usize, &str); 3]| {
        let outcomes = outcomes.map(|(index, outcome)| {
            json!({"id": tasks[index]["id"], "execution_id": tasks[index]["execution_id"], "outcome": outcome})
        });
        let reply = api
            .post("/v1/outcomes", json!({"outcomes": outcomes}))
            .await
            .ok();
        let summary = |result: &Value| {
            json!([
                result["status"],
                result["state"],
                result["problem"]["state"]
            ])
        };
        Value::from_iter(reply["results"].as_array().unwrap().iter().map(summary))
    };
    assert_eq!(
        record([(0, "fail"), (1, "complete"), (2, "release")]).await,
        json!([
            [200, "retry_wait", null],
            [200, "done", null],
            [200, "ready", null]
        ])
    );
    assert_eq!(
        record([(3, "complete"), (0, "complete"), (1, "complete")]).await,
        json!([
            [200, "done", null],
            [409, null, "retry_wait"],
            [200, "done", null]
        ])
    );
}

#[tokio::test]
async fn any_error_text_is_recorded() {
    let huge = vec![b'x'; 10 << 20];
    let errors: [(&[u8], &str); 5] = [
        (br"nul \u0000 end", "nul \u{fffd} end"),
        (b"raw \0 end", "raw \u{fffd} end"),
        (b"latin \xe9 end", "latin \u{fffd} end"),
        (br"lone \udc80 \ud83d", "lone \u{fffd}"),
        (&huge, "xxxx"),
    ];
    let engine = Harness::new().await;
    engine.fill(job("a"), errors.len()).await;
    let tasks = engine.take(5).await;
    let items = tasks.iter().zip(errors).map(|(task, (error, _))| {
        let (id, execution) = (task.id, task.lease().execution_id);
        let start = format!(r#"{{"id":{id},"execution_id":"{execution}","outcome":"fail","error_kind":"\ud800","error":""#);
        [start.as_bytes(), error, b"\"}"].concat()
    });
    let body = [
        br#"{"outcomes":["#.as_slice(),
        &items.collect::<Vec<_>>().join(&b','),
        b"]}",
    ]
    .concat();
    Client::of(&engine)
        .post_bytes("/v1/outcomes", body)
        .await
        .ok();
    for (task, (_, start)) in tasks.iter().zip(errors) {
        let stored = engine.task(task.id).await.unwrap().last_error.unwrap();
        assert!(
            stored.starts_with(start) && stored.len() <= 8 << 10,
            "{stored}"
        );
    }
}

#[tokio::test]
async fn a_key_is_changed_field_by_field_and_cleared() {
    let engine = Harness::new().await;
    engine.fill(job("acme"), 5).await;
    let api = Client::of(&engine);
    let path = "/v1/queues/default/keys/Acme";
    let put = async |body: Value| send(api.request(Method::PUT, path).json(&body)).await.ok();

    put(json!({"weight": 3, "max_running": 2, "rate": "100/s", "attributes": {"plan": "pro"}}))
        .await;
    assert_eq!(api.claim(json!({"max": 5})).await.len(), 2);
    let key = put(json!({"max_running": null, "paused": true, "for": "1h"})).await;
    assert_eq!(
        json!([
            key["key"],
            key["weight"],
            key["max_running"],
            key["rate"],
            key["attributes"]["plan"]
        ]),
        json!(["acme", 3, null, "100/s", "pro"])
    );
    assert!(key["expires_at"].is_string());
    assert!(api.claim(json!({"max": 5})).await.is_empty());

    assert_eq!(
        send(api.request(Method::DELETE, path)).await.ok()["weight"],
        Value::Null
    );
    assert_eq!(api.claim(json!({"max": 5})).await.len(), 3);
}

#[tokio::test]
async fn every_operation_in_the_document_is_routed() {
    let engine = Harness::new().await;
    engine.fill(job("a"), 1).await;
    let api = Client::of(&engine);
    let document = api.get("/openapi.json").await.ok();
    engine.open_batch(None).await.unwrap();
    let schedule = turnwise::NewSchedule::new("name", "@daily", job("a"));
    let mut operations = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        let path = path.replace("{id}", "1").replace(['{', '}'], "");
        for method in item.as_object().unwrap().keys() {
            engine.set_schedule(&schedule).await.unwrap();
            let reply = send(api.request(method.to_uppercase().parse().unwrap(), &path)).await;
            assert!(
                [200, 400].contains(&reply.status),
                "{method} {path}: {reply:?}"
            );
            operations += 1;
        }
    }
    assert_eq!(operations, 53);
    assert_eq!(document["servers"], json!([{"url": "/sites/main"}]));
    let schemas = &document["components"]["schemas"];
    assert_eq!(schemas["FailRequest"]["required"], json!(["execution_id"]));
}

#[tokio::test]
async fn a_key_set_on_the_queue_star_is_set_on_every_queue() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    engine.enqueue(&job("acme")).await.unwrap();
    let request = |method| api.request(method, "/v1/queues/*/keys/acme");

    let set = send(request(Method::PUT).json(&json!({"paused": true}))).await;
    assert_eq!(set.ok()["queue"], Value::Null);
    assert!(api.claim(json!({})).await.is_empty());

    send(request(Method::DELETE)).await.ok();
    assert_eq!(api.claim(json!({})).await.len(), 1);
}

#[tokio::test]
async fn an_enqueue_reads_what_postgres_prints_and_follows_key_case() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let exact = DeploymentSetting::KeyCase(KeyCase::Exact);
    engine.set_setting(exact).await.unwrap();
    let task = json!({"type": "t", "fairness_key": "auth0|5F7c", "available_at": "2030-01-31 09:00:00+00"});

    api.post(TASKS, json!({"tasks": [task]})).await.ok();

    let task = api.get("/v1/tasks/1").await.ok();
    assert_eq!(task["fairness_key"], "auth0|5F7c");
    assert_eq!(task["available_at"], "2030-01-31T09:00:00Z");
}

#[tokio::test]
async fn no_spelling_of_permanent_loses_a_failure() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let ignored = "no (ignored permanent: must be true or false, got `maybe`)";
    for (permanent, state, error) in [
        (json!(1), "parked", "no"),
        (json!("True"), "parked", "no"),
        (json!(0), "retry_wait", "no"),
        (json!("maybe"), "retry_wait", ignored),
    ] {
        engine.enqueue(&job("a")).await.unwrap();
        let task = api.claim(json!({})).await.remove(0);
        let failure = json!({"error": "no", "permanent": permanent});
        let task = api.report(&task, "fail", failure).await.ok();
        assert_eq!([&task["state"], &task["last_error"]], [state, error]);
    }
}

#[tokio::test]
async fn each_outcome_takes_a_cost_and_an_unreadable_one_counts_as_1() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    engine.fill(job("a"), 5).await;
    let tasks = api.claim(json!({"max": 5})).await;
    let failure = json!({"error": "busy", "cost": 200});
    api.report(&tasks[0], "fail", failure).await.ok();
    for (task, cost) in [(&tasks[1], json!(30)), (&tasks[2], json!("much"))] {
        let completion = json!({ "cost": cost });
        api.report(task, "complete", completion).await.ok();
    }
    let outcomes = [(&tasks[4], 4000), (&tasks[3], 50_000)].map(|(task, cost)| {
        json!({"id": task["id"], "execution_id": task["execution_id"], "outcome": "complete", "cost": cost})
    });
    let batch = json!({ "outcomes": outcomes });
    api.post("/v1/outcomes", batch).await.ok();

    let sum = "SELECT FROM turnwise.reports HAVING sum(cost) = 54231";
    assert_eq!(engine.sql(sum).await.len(), 1);
}
