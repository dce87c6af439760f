//! Bad requests get a problem that names the cause, and change nothing.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use turnwise::http::Api;

use super::{CLAIMS, Client, TASKS, send};
use crate::support::harness::Harness;

async fn status_line(stream: TcpStream) -> String {
    BufReader::new(stream)
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap()
}

#[tokio::test]
async fn a_bad_body_is_refused_by_name() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let task =
        |fields: &str| format!(r#"{{"tasks": [{{"type": "t"}}, {{"type": "t", {fields}}}]}}"#);
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let long = "x".repeat(1 << 20);
    for (path, body, phrase) in [
        (TASKS, "{".into(), "not valid JSON"),
        (TASKS, "[[]]".into(), "a JSON object"),
        (TASKS, "{}".into(), "tasks: is required"),
        (TASKS, r#"{"tasks": 3}"#.into(), "tasks: must be a list"),
        (
            TASKS,
            task(r#""priority": 10"#),
            "tasks[1]: priority: must be a whole number from 0 to 9",
        ),
        (TASKS, task(r#""colour": 1"#), "colour: unknown field"),
        (TASKS, task(r#""queue": "other""#), "the queue in the path"),
        (TASKS, task(r#""parent": 77"#), "tasks[1]: parent"),
        (TASKS, task(r#""unique_key": "\u0000""#), "unique_key"),
        (
            TASKS,
            task(&format!(r#""payload": {deep}"#)),
            "at most 128 levels",
        ),
        (
            TASKS,
            task(&format!(r#""payload": "{long}""#)),
            "at most 1048576 bytes",
        ),
        (
            CLAIMS,
            r#"{"max": 1001}"#.into(),
            "max: must be a whole number from 1 to 1000",
        ),
        (
            CLAIMS,
            r#"{"wait": "6m"}"#.into(),
            "wait: must be at most 5m",
        ),
        (
            CLAIMS,
            r#"{"lease": 30}"#.into(),
            "lease: must be a duration such as",
        ),
        (CLAIMS, r#"{"types": "a"}"#.into(), "types: must be a list"),
        (
            CLAIMS,
            json!({"types": vec!["a"; 1001]}).to_string(),
            "at most 1000 strings",
        ),
        (
            CLAIMS,
            r#"{"maximum": 1}"#.into(),
            "unknown field `maximum`",
        ),
        (CLAIMS, format!(r#"{{"{long}": 1}}"#), "unknown field"),
        ("/v1/queues/%00/claims", "{}".into(), "queue"),
        ("/v1/queues/%ff/claims", "{}".into(), "UTF-8"),
        ("/v1/tasks/x/complete", "{}".into(), "`id`"),
        (
            "/v1/tasks/1/complete",
            "{}".into(),
            "execution_id: is required",
        ),
        (
            "/v1/tasks/1/complete",
            r#"{"execution_id": "x"}"#.into(),
            "UUID",
        ),
        (
            "/v1/outcomes",
            r#"{"outcomes": [{"id": 1, "outcome": "ok"}]}"#.into(),
            "outcomes[0]: outcome",
        ),
    ] {
        let reply = api.post_bytes(path, body).await;
        reply.problem(400, phrase);
        assert!(reply.text.len() < 1000, "{phrase}");
    }
    api.post_bytes(TASKS, &b"{\"tasks\": [{\"type\": \"\xff\"}]}"[..])
        .await
        .problem(400, "UTF-8");
    assert_eq!(engine.rows_in("tasks").await, 0);
}

#[tokio::test]
async fn a_wrong_route_method_or_query_is_a_problem_too() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    api.get("/v2/tasks").await.problem(404, "/v2/tasks");
    let wrong_method = api.get(CLAIMS).await;
    wrong_method.problem(405, "GET");
    assert_eq!(wrong_method.headers["allow"], "POST");
    api.get("/v1/events?after=x").await.problem(400, "after");
    api.get("/v1/events?limit=0")
        .await
        .problem(400, "1 to 1000");
    let compressed = api
        .request(Method::POST, CLAIMS)
        .json(&json!({}))
        .header("content-encoding", "gzip");
    send(compressed).await.problem(415, "Content-Encoding");
}

#[tokio::test]
async fn a_request_may_reach_its_limits_but_not_pass_them() {
    let engine = Harness::new().await;
    let api = Client::of(&engine);
    let tasks = |count| json!({"tasks": vec![json!({"type": "t"}); count]});
    api.post(TASKS, tasks(10_001))
        .await
        .problem(413, "at most 10000 tasks");
    api.post(TASKS, tasks(10_000)).await.ok();
    assert_eq!(engine.rows_in("tasks").await, 10_000);

    let padded = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2));
    api.post_bytes(CLAIMS, padded(16 << 20)).await.ok();
    api.post_bytes(CLAIMS, padded((16 << 20) + 1))
        .await
        .problem(413, "16777216 bytes");
}

#[tokio::test]
async fn an_oversized_body_is_refused_before_it_ends() {
    let engine = Harness::new().await;
    let api = Client::serving(Api::new(engine.clone()).max_request_bytes(100));
    let announced = api
        .post_raw(TASKS, "Content-Length: 99999999999\r\n\r\n")
        .await;
    assert!(status_line(announced).await.contains("413"));
    let endless = format!(
        "Transfer-Encoding: chunked\r\n\r\n100\r\n{}\r\n",
        " ".repeat(256)
    );
    assert!(
        status_line(api.post_raw(TASKS, &endless).await)
            .await
            .contains("413")
    );
}

#[tokio::test]
async fn a_client_that_sends_everything_first_still_reads_its_refusal() {
    let engine = Harness::new().await;
    let body = vec![b' '; 17 << 20];
    let length = format!("Content-Length: {}\r\n\r\n", body.len());
    let mut stream = Client::of(&engine).post_raw(TASKS, &length).await;
    stream.write_all(&body).await.unwrap();
    assert!(status_line(stream).await.contains("413"));
}

#[tokio::test]
async fn a_body_that_stalls_times_out() {
    let engine = Harness::new().await;
    let api = Client::serving(Api::new(engine.clone()).request_timeout(Duration::from_millis(50)));
    let stalled = api.post_raw(TASKS, "Content-Length: 10\r\n\r\n{").await;
    assert!(status_line(stalled).await.contains("408"));
}
