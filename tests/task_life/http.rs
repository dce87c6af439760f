//! The routes and fields for a task's life.

use serde_json::{Value, json};
use tokio::net::TcpListener;
use turnwise::Task;
use turnwise::http::Api;

use crate::support::harness::{Harness, job};

struct Client(String);

impl Client {
    async fn of(api: Api) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, api.router::<()>().unwrap()).into_future());
        Self(url)
    }

    /// A GET, or with a body a POST. Gives the status and the reply.
    async fn send(&self, path: &str, body: Option<Value>) -> (u16, Value) {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let url = format!("{}{path}", self.0);
        let request = match body {
            Some(body) => http.post(url).json(&body),
            None => http.get(url),
        };
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    async fn report(&self, task: &Task, verb: &str, mut body: Value) -> (u16, Value) {
        body["execution_id"] = json!(task.execution_id);
        self.send(&format!("/tasks/{}/{verb}", task.id), Some(body))
            .await
    }
}

#[track_caller]
fn assert_refused((status, problem): (u16, Value), words: &str) {
    assert_eq!(status, 400, "{problem}");
    assert!(
        problem["detail"].as_str().unwrap().contains(words),
        "{problem}"
    );
}

#[tokio::test]
async fn a_caller_waits_through_progress_and_a_snooze_for_the_result() {
    let harness = Harness::new().await;
    let client = Client::of(Api::new(harness.engine.clone())).await;
    harness.enqueue(&job("a")).await.unwrap();

    let working = async {
        let task = harness.take_one().await;
        let (_, told) = client
            .report(&task, "heartbeat", json!({"progress": 0.5}))
            .await;
        assert_eq!(told["progress"], 0.5);
        assert_refused(
            client.report(&task, "release", json!({"delay": 30})).await,
            "delay: must be",
        );
        client
            .report(&task, "release", json!({"delay": "30s"}))
            .await;
        let (_, why) = client.send("/tasks/1/why", None).await;
        assert_eq!(why["holds"].as_array().unwrap().len(), 1, "{why}");
        harness.advance(30).await;
        let task = harness.take_one().await;
        client
            .report(&task, "complete", json!({"result": {"url": "x"}}))
            .await;
    };
    let ((status, task), ()) = tokio::join!(client.send("/tasks/1?wait=2m", None), working);
    assert_eq!((status, &task["result"]), (200, &json!({"url": "x"})));

    let (_, history) = client.send("/tasks/1/attempts", None).await;
    assert_eq!(history["attempts"][0]["outcome"], "snoozed");
    assert_eq!(history["attempts"][1]["outcome"], "completed");
    assert_eq!(client.send("/tasks/2/attempts", None).await.0, 404);
    assert_refused(client.send("/tasks/1?wait=1h", None).await, "max_wait");
}

#[tokio::test]
async fn a_batch_of_outcomes_takes_results_and_delays_or_names_the_one_it_refuses() {
    let harness = Harness::new().await;
    let client = Client::of(Api::new(harness.engine.clone())).await;
    harness.fill(job("a"), 2).await;
    let tasks = harness.take(2).await;
    let batch = |result: &str| {
        Some(json!({"outcomes": [
            {"id": 1, "execution_id": tasks[0].execution_id, "outcome": "release", "delay": "1h"},
            {"id": 2, "execution_id": tasks[1].execution_id, "outcome": "complete", "result": result},
        ]}))
    };

    let refusal = client.send("/outcomes", batch(&"x".repeat(1 << 20))).await;
    assert_refused(refusal, "outcomes[1]");
    assert_eq!(client.send("/outcomes", batch("ok")).await.0, 200);
    assert_eq!(client.send("/tasks/1", None).await.1["state"], "ready");
    assert!(harness.take(1).await.is_empty());
    assert_eq!(client.send("/tasks/2", None).await.1["result"], "ok");
}

#[tokio::test]
async fn a_server_that_is_stopping_does_not_wait() {
    let harness = Harness::new().await;
    let client = Client::of(Api::new(harness.engine.clone()).shutdown(async {})).await;
    harness.enqueue(&job("a")).await.unwrap();
    let waiting = client.send("/tasks/1?wait=5m", None);
    let limited = tokio::time::timeout(super::seconds(120), waiting).await;
    assert_eq!(limited.unwrap().1["state"], "ready");
}
