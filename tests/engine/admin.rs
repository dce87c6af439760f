//! Operators' requests, sent and answered as JSON, with no surface in between.

use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};
use turnwise::admin::{
    Apply, CancelTasks, ExplainTask, ListEvents, ListKeys, ListTasks, Paged, PolicyHistory,
    RedriveTasks, Request, SetKey, Upload, UsePolicy,
};
use turnwise::{Engine, Failure, KeyChange, Manifest, TaskState};

use crate::support::harness::{Harness, job};

fn read<R: Request>(request: &Value) -> R {
    serde_json::from_str(&request.to_string()).unwrap()
}

/// Sends the request and its reply through JSON, as a client and a server would.
async fn run<R: Request>(engine: &Engine, request: &R) -> turnwise::Result<R::Reply> {
    let reply = read::<R>(&json!(request)).run(engine).await?;
    let received: R::Reply = serde_json::from_str(&json!(reply).to_string()).unwrap();
    assert_eq!(json!(received), json!(reply));
    Ok(received)
}

async fn send<R: Request>(engine: &Engine, request: Value) -> Result<Value, String> {
    let reply = run(engine, &read::<R>(&request)).await;
    reply.map(|reply| json!(reply)).map_err(|e| e.to_string())
}

/// One field of every item in the reply's `list`, page by page.
async fn pages<R: Paged>(engine: &Engine, first: Value, list: &str, field: &str) -> Value {
    let (mut next, mut pages) = (Some(read::<R>(&first)), Vec::new());
    while let Some(request) = next {
        let reply = run(engine, &request).await.unwrap();
        let page = json!(reply);
        let items = page[list].as_array().unwrap().iter();
        pages.push(Value::from_iter(items.map(|item| item[field].clone())));
        next = request.next_page(&reply);
    }
    pages.into()
}

#[tokio::test]
async fn a_change_that_names_nothing_or_the_wrong_task_changes_nothing() {
    let harness = Harness::new().await;
    let parked = harness
        .failed(job("a"), Failure::new("no").permanent())
        .await
        .id;
    let ready = harness.enqueue(&job("a")).await.unwrap();

    for empty in [json!({}), json!({"limit": 5, "after": 0, "key": null})] {
        let refusal = send::<CancelTasks>(&harness, empty).await.unwrap_err();
        assert!(refusal.starts_with("ids: required"), "{refusal}");
    }
    let mistyped = serde_json::from_value::<CancelTasks>(json!({"queue": "default", "kye": "b"}));
    assert!(mistyped.unwrap_err().to_string().contains("kye"));
    let none = send::<CancelTasks>(&harness, json!({"ids": []})).await;
    assert_eq!(none.unwrap()["tasks"], json!([]));

    let missing = send::<CancelTasks>(&harness, json!({"ids": [ready, 99], "limit": 1})).await;
    assert_eq!(missing.unwrap_err(), "there is no task 99");
    let unfit = send::<RedriveTasks>(&harness, json!({"ids": [parked, ready], "limit": 1})).await;
    assert!(unfit.unwrap_err().contains("is ready, so it cannot be"));

    let states = pages::<ListTasks>(&harness, json!({}), "tasks", "state").await;
    assert_eq!(states, json!([["parked", "ready"]]));
}

#[tokio::test]
async fn a_change_leaves_alone_what_was_enqueued_after_its_first_page() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 3).await;
    let first: CancelTasks = read(&json!({"key": "A", "limit": 2}));
    let reply = run(&harness, &first).await.unwrap();
    let late = harness.fill(job("a"), 5).await[0];

    let second = json!(first.next_page(&reply));
    let rest = pages::<CancelTasks>(&harness, second, "tasks", "id").await;
    assert_eq!(rest, json!([[3]]));
    assert_eq!(harness.task(late).await.unwrap().state, TaskState::Ready);
}

#[tokio::test]
async fn a_redrive_gets_past_tasks_that_must_stay_parked() {
    let harness = Harness::new().await;
    for task in [job("a").unique_key("taken"), job("a")] {
        harness.failed(task, Failure::new("no").permanent()).await;
    }
    harness
        .enqueue(&job("a").unique_key("taken"))
        .await
        .unwrap();

    let request = json!({"key": "a", "limit": 1});
    let first = send::<RedriveTasks>(&harness, request.clone()).await;
    assert_eq!(first.unwrap()["still_parked"], json!([1]));
    let redriven = pages::<RedriveTasks>(&harness, request, "tasks", "id").await;
    assert_eq!([&redriven[0], &redriven[1]], [&json!([]), &json!([2])]);
}

#[tokio::test]
async fn lists_come_in_pages_that_skip_and_repeat_nothing() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 3).await;
    for key in [
        KeyChange::new("c"),
        KeyChange::new("b"),
        KeyChange::new("a").queue("x\"/"),
    ] {
        harness.set_key(&key.weight(2).paused(true)).await.unwrap();
    }
    for policy in ["fair-share", "earliest-deadline", "retry-window"] {
        send::<UsePolicy>(&harness, json!({"policy": policy}))
            .await
            .unwrap();
    }

    let by = |limit: u32| json!({"limit": limit});
    let tasks = pages::<ListTasks>(&harness, by(2), "tasks", "id").await;
    assert_eq!(tasks, json!([[1, 2], [3]]));
    let keys = pages::<ListKeys>(&harness, by(1), "keys", "key").await;
    assert_eq!(keys, json!([["b"], ["c"], ["a"], []]));
    let history = pages::<PolicyHistory>(&harness, by(2), "changes", "revision").await;
    assert_eq!(history, json!([[1, 2], [3]]));
    let events = pages::<ListEvents>(&harness, by(2), "events", "cursor").await;
    assert_eq!(events, json!([[1, 2], [3, 4], [5, 6], []]));

    let too_many = send::<ListTasks>(&harness, by(1001)).await;
    assert!(too_many.unwrap_err().starts_with("limit: "));
    let lost = send::<ListKeys>(&harness, json!({"after": "b"})).await;
    assert!(lost.unwrap_err().starts_with("after: "));
}

#[tokio::test]
async fn null_lifts_a_limit_and_a_missing_field_keeps_it() {
    let harness = Harness::new().await;
    let id = harness.enqueue(&job("a")).await.unwrap();
    let limits = json!({"key": "a", "max_running": 2, "rate": "5/s", "paused": true});
    send::<SetKey>(&harness, limits).await.unwrap();
    let lift = json!({"key": "a", "rate": null, "for": "1h"});
    let key = send::<SetKey>(&harness, lift).await.unwrap();
    assert_eq!(key["max_running"], 2);
    assert_eq!(key["unlimited"], json!(["rate"]));
    assert!(key["expires_at"].is_string());

    let why = send::<ExplainTask>(&harness, json!({"id": id})).await;
    assert_eq!(why.unwrap()["holds"], json!([{"hold": "key_paused"}]));
}

#[tokio::test]
async fn a_component_comes_with_its_request_and_is_checked_before_it_is_bound() {
    let harness = Harness::new().await;
    let upload = |name: &str| Upload {
        name: name.into(),
        wasm: std::fs::read(format!("tests/guests/{name}.wasm"))
            .unwrap()
            .into(),
    };
    let file = "\n[fairness]\npolicy = 'tests/guests/reverse.wasm'";
    let by_path = send::<Apply>(&harness, json!({"file": file})).await;
    assert!(by_path.unwrap_err().starts_with("line 2: policy: must be"));

    let mut faulty = json!({"policy": "own", "component": upload("broken-ordering"), "config": {"fault": "short"}});
    let refusal = send::<UsePolicy>(&harness, faulty.clone()).await;
    assert!(refusal.unwrap_err().contains("policy check"));
    faulty["no_check"] = true.into();
    send::<UsePolicy>(&harness, faulty).await.unwrap();

    let whole =
        json!({"file": file, "components": {"tests/guests/reverse.wasm": upload("reverse")}});
    let change = &send::<Apply>(&harness, whole).await.unwrap()["changes"][0];
    assert!(change["from"].as_str().unwrap().starts_with("broken-"));
    assert!(change["to"].as_str().unwrap().starts_with("reverse"));
}

#[tokio::test]
async fn applying_thousands_of_keys_takes_a_few_statements() {
    let harness = Harness::new().await;
    let count_writes = "
        CREATE TABLE turnwise.writes ();
        CREATE FUNCTION turnwise.count_write() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO turnwise.writes DEFAULT VALUES; RETURN NULL; END';
        CREATE TRIGGER counted AFTER INSERT OR UPDATE OR DELETE ON turnwise.key_settings
            EXECUTE FUNCTION turnwise.count_write()";
    let pause = KeyChange::new("k0").paused(true);
    let pause = pause.lasting(Duration::from_hours(1));
    harness.set_key(&pause).await.unwrap();
    harness.sql(count_writes).await;
    let manifest = |numbers: Range<u32>, set: fn(KeyChange) -> KeyChange| {
        let keys = numbers.map(|number| set(KeyChange::new(format!("k{number}"))));
        keys.fold(Manifest::new().prune(true), Manifest::key)
    };

    let first = manifest(0..6000, |key| key.weight(2).max_running(3));
    assert_eq!(harness.apply(&first).await.unwrap().len(), 6000);
    // It replaces half of those, prunes the other half, and adds as many.
    let second = manifest(3000..9000, |key| key.weight(7));
    assert_eq!(harness.apply(&second).await.unwrap().len(), 9000);

    assert!(harness.rows_in("writes").await <= 8);
    assert!(harness.diff(&second).await.unwrap().is_empty());
    let keys = harness.keys(None).await.unwrap();
    assert_eq!(keys.len(), 6001);
    assert_eq!((keys[0].paused, keys[0].weight), (Some(true), None));
}

#[tokio::test]
async fn a_page_of_tasks_ends_at_64_mib_of_payloads_and_always_has_one() {
    let harness = Harness::new().await;
    harness.fill(job("a"), 4).await;
    let sizes = "UPDATE turnwise.tasks SET payload = '\"' || repeat('x', 
        CASE id WHEN 2 THEN 64 << 20 ELSE 10 END) || '\"'";
    harness.sql(sizes).await;

    let (mut next, mut pages) = (Some(ListTasks::default()), Vec::new());
    while let Some(request) = next {
        let page = request.run(&harness).await.unwrap();
        pages.push(Vec::from_iter(page.tasks.iter().map(|task| task.id)));
        next = request.next_page(&page);
    }

    assert_eq!(pages, [vec![1], vec![2], vec![3, 4]]);
}
