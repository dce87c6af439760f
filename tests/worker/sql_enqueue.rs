//! `enqueue` in SQL accepts, stores and refuses exactly what the library does.

use serde_json::{Value, json};
use sqlx::{Executor, PgExecutor};
use turnwise::{Error, NewTask, Task};

use crate::support::harness::{Harness, job};

pub(super) async fn enqueue(
    harness: &Harness,
    executor: impl PgExecutor<'_>,
    task: &str,
) -> Result<i64, String> {
    let query = sqlx::query_scalar(harness.in_schema("SELECT turnwise.enqueue($1::json)"));
    let id = query.bind(task).fetch_one(executor).await;
    id.map_err(|error| error.as_database_error().unwrap().message().to_owned())
}

/// Each field's values, as JSON text.
fn values(parent: i64) -> Vec<(&'static str, Vec<String>)> {
    let raw = |texts: &[&str]| {
        texts
            .iter()
            .map(|text| text.to_string())
            .collect::<Vec<_>>()
    };
    let each = |list: Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
    };
    let nested = |levels: usize| {
        format!(
            "{}1{}",
            r#"[{"a":"#.repeat(levels / 2),
            "}]".repeat(levels / 2)
        )
    };
    let names = each(json!([
        "",
        " ",
        "é".repeat(128),
        "é".repeat(129),
        "é".repeat(256),
        "é".repeat(257),
        "a'\"\\b",
        7,
        []
    ]));
    let wholes = raw(&[
        "-1",
        "-0",
        "0",
        "1",
        "9",
        "10",
        "1000",
        "1001",
        "0.0",
        "1.0",
        "1000.00",
        "1.50",
        "1.0e0",
        "1e0",
        "\"1\"",
        "true",
        "99999999999999999999",
    ]);
    let durations = each(json!([
        "0",
        " 0s ",
        "250ms",
        "30s",
        "24h",
        "1h30m",
        "2 days 3 hours",
        "1.5h",
        "0.25s",
        "1500ns",
        "7µs",
        "3w",
        "1M",
        "100y",
        "100y 1s",
        "",
        "30",
        30,
        0,
        "-1s",
        "1S",
        "1 fortnight",
        "s",
        "1s,",
        "1.s",
        "P1D",
        "01:00:00",
        "99999999999999999999s",
        ["1s"]
    ]));
    let times = each(json!([
        "2130-01-31T09:00:00Z",
        " 2130-01-31t09:00:00.1234567z ",
        "2130-01-31 09:00:00+05:30",
        "2130-01-31T09:00:00-00:30",
        "2130-01-31T09:00:00+23:59",
        "2128-02-29T00:00:00Z",
        "2130-06-30T23:59:60Z",
        "1970-01-01T00:00:00Z",
        "1970-01-01T00:00:00+01:00",
        "9999-12-31T23:59:59Z",
        "9999-12-31T23:59:59-01:00",
        "2130-02-29T00:00:00Z",
        "2130-13-01T00:00:00Z",
        "2130-01-00T00:00:00Z",
        "2130-01-31T24:00:00Z",
        "2130-01-31T09:00:00",
        "2130-01-31T09:00:00+24:00",
        "2130-01-31",
        "tomorrow",
        "infinity",
        "",
        1_900_000_000
    ]));
    let mut payloads = raw(&[
        "1.10000000000000000000001e+400",
        r#""\u00e9 \ud83e\udd80 \\u0000 \/""#,
        r#"{"\u0000*\u0000id": "\\\u0000 \ud83d \uDC00 \u005c \u005cu0000 \\ud"}"#,
        "{\"b\": 1,\r\n \"b\" : [ ]}",
    ]);
    payloads.extend([
        nested(128),
        format!("[{}]", nested(128)),
        format!("[{}[]]", "{},".repeat(300)),
    ]);
    payloads.extend(each(json!([
        ["\\", "\"[".repeat(300)],
        "x".repeat((1 << 20) - 2),
        "é".repeat(1 << 19)
    ])));
    vec![
        ("type", names.clone()),
        ("queue", names.clone()),
        ("unique_key", names),
        ("payload", payloads),
        ("priority", wholes.clone()),
        ("fairness_weight", wholes),
        (
            "fairness_key",
            each(json!([
                " ACME:eu-1\t",
                " ",
                "v",
                "a b",
                "\u{212a}",
                "\u{a0}a",
                "*",
                "k".repeat(64),
                "k".repeat(65),
                "k".repeat(255),
                "é".repeat(128),
                "Alice@Example.com",
                "a\u{85}b",
                -7,
                7.0,
                7.5,
                7
            ])),
        ),
        (
            "requires",
            each(json!([
                [],
                ["gpu", "É \"x\"", "NULL"],
                [""],
                ["a,b"],
                ["é".repeat(33)],
                vec!["a"; 16],
                vec!["a"; 17],
                [1],
                [null],
                "gpu"
            ])),
        ),
        ("delay", durations.clone()),
        (
            "timeout",
            [durations.clone(), each(json!(["999us", "1ms"]))].concat(),
        ),
        ("unique_for", each(json!(["1h", 30]))),
        (
            "on_duplicate",
            each(json!(["keep", "replace", "Keep", "", true])),
        ),
        (
            "flow",
            each(json!([
                " Doc-1\t",
                " ",
                "*",
                "é".repeat(128),
                "a\nb",
                7,
                7.5
            ])),
        ),
        ("ordered", each(json!([true, false, "true", 1]))),
        ("batch", each(json!([0, 1_000_000, "1"]))),
        (
            "max_attempts",
            each(json!([0, 1, 3.0, i32::MAX, 1_u64 << 31, "3"])),
        ),
        (
            "metadata",
            each(json!([
                {},
                {"traceparent": "00-1", "nul": "\0"},
                {"k": "x".repeat(8184)},
                {"k": "x".repeat(8185)},
                [],
                "{}"
            ])),
        ),
        ("expires_in", durations),
        ("available_at", times.clone()),
        ("deadline", times),
        (
            "parent",
            each(json!([parent, 0, 1_000_000, i64::MAX, u64::MAX, "1"])),
        ),
    ]
}

fn cases(parent: i64) -> Vec<String> {
    let mut cases = [
        "{}",
        r#"{"type": "t", "tpye": 1}"#,
        r#"{"type": "t", "type": "t"}"#,
        r#"{"type": "t", "queue": null, "queue": "q"}"#,
        r#"{"type": "t", "delay": "1s", "available_at": "2130-01-31T09:00:00Z"}"#,
        r#"{"type": "t", "expires_in": "1s", "deadline": "2130-01-31T09:00:00Z"}"#,
    ]
    .map(String::from)
    .to_vec();
    let values = values(parent);
    assert_eq!(values.len(), NewTask::FIELDS.len());
    for (field, values) in values {
        let others = if field == "type" {
            ""
        } else {
            r#""type": "t", "#
        };
        let values = values.iter().map(String::as_str).chain(["null"]);
        cases.extend(values.map(|value| format!(r#"{{{others}"{field}": {value} }}"#)));
    }
    cases
}

/// The stored task without its id, or the refusal without its quote of the value.
pub(super) async fn comparable(
    harness: &Harness,
    result: Result<i64, String>,
) -> Result<Task, String> {
    let id = result.map_err(|error| error.split(", got").next().unwrap().to_owned())?;
    let mut task = harness.task(id).await.unwrap();
    task.id = 0;
    Ok(task)
}

#[tokio::test]
async fn sql_and_rust_agree_on_every_case() {
    let harness = Harness::new().await;
    let parent = job("parent").priority(2).fairness_weight(7);
    let parent = harness.enqueue(&parent).await.unwrap();
    let (mut accepted, mut disagreements) = (0, Vec::new());
    let cases = cases(parent);
    for case in &cases {
        let sql = enqueue(&harness, harness.pool(), case).await;
        let rust = async { harness.enqueue(&NewTask::from_json(case)?).await };
        let rust = rust.await.map_err(|error: Error| error.to_string());
        let (sql, rust) = (
            comparable(&harness, sql).await,
            comparable(&harness, rust).await,
        );
        accepted += usize::from(sql.is_ok());
        if sql != rust {
            disagreements.push(format!(
                "{case:.200}\n  SQL:  {:.600}\n  Rust: {:.600}",
                format!("{sql:?}"),
                format!("{rust:?}")
            ));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(
        (80..cases.len() - 80).contains(&accepted),
        "{accepted} of {}",
        cases.len()
    );
}

#[tokio::test]
async fn what_is_no_task_or_past_the_deployments_limits_is_named() {
    let harness = Harness::new().await;
    harness
        .sql("UPDATE turnwise.deployment SET max_payload_bytes = 8, max_payload_depth = 2")
        .await;
    for (task, problem) in [
        (r#"[{"type": "t"}]"#, "task: must be a JSON object"),
        (
            r#"{"type": "\\\u0000"}"#,
            r"type: must be text without \u0000",
        ),
        (
            r#"{"type": "t", "payload": 123456789}"#,
            "payload: must be at most 8 bytes",
        ),
        (
            r#"{"type": "t", "payload": [[[]]]}"#,
            "payload: must be nested at most 2 levels",
        ),
    ] {
        let error = enqueue(&harness, harness.pool(), task).await.unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

pub(super) async fn enqueue_all(harness: &Harness, tasks: &str) -> Result<Vec<i64>, String> {
    let query = sqlx::query_scalar(harness.in_schema("SELECT turnwise.enqueue_all($1::json)"));
    let ids = query.bind(tasks).fetch_one(harness.pool()).await;
    ids.map_err(|error| error.as_database_error().unwrap().message().to_owned())
}

#[tokio::test]
async fn a_batch_gives_its_ids_in_order_or_names_the_task_that_it_refuses() {
    let harness = Harness::new().await;
    let (a, b) = (r#"{"type": "a", "unique_key": "u"}"#, r#"{"type": "b"}"#);
    for (tasks, problem) in [
        (a.to_owned(), "tasks: must be a JSON array"),
        (format!("[{a}, 7]"), "tasks[1]: task: must be a JSON object"),
        (format!("[{a}, {b}, {{}}]"), "tasks[2]: type: is required"),
        (
            format!(r#"[{a}, {{"type": "c", "parent": 99}}]"#),
            "tasks[1]: parent: must be the id of a task that is still stored, got `99`",
        ),
    ] {
        let error = enqueue_all(&harness, &tasks).await.unwrap_err();
        assert!(error.starts_with(problem), "{error}");
    }
    assert_eq!(enqueue_all(&harness, "[]").await, Ok(Vec::new()));
    assert_eq!(harness.rows_in("tasks").await, 0);

    let ids = enqueue_all(&harness, &format!("[{a}, {b}, {a}]"))
        .await
        .unwrap();
    assert_eq!(enqueue(&harness, harness.pool(), a).await, Ok(ids[0]));
    assert_eq!(ids[2], ids[0]);
    assert_eq!(harness.task(ids[1]).await.unwrap().task_type, "b");
    assert_eq!(harness.take(10).await.len(), 2);
}

#[tokio::test]
async fn a_role_needs_usage_and_execute_and_gains_nothing_else() {
    let harness = Harness::new().await;
    let role = format!("{}_producer", harness.schema());
    let grant = format!(
        "CREATE ROLE {role}; GRANT USAGE ON SCHEMA {} TO {role}",
        harness.schema()
    );
    harness.sql(&grant).await;
    let as_role = async || {
        let mut transaction = harness.pool().begin().await.unwrap();
        let switch = format!(
            "SET LOCAL ROLE {role}; SET LOCAL search_path = ''; SET LOCAL standard_conforming_strings = off"
        );
        transaction
            .execute(harness.in_schema(&switch))
            .await
            .unwrap();
        transaction
    };
    let task = r#"{"type": "email", "delay": "0.0s", "payload": "\\u0000"}"#;

    let refusal = enqueue(&harness, &mut *as_role().await, task)
        .await
        .unwrap_err();
    assert_eq!(refusal, "permission denied for function enqueue");
    let batch = harness.in_schema("SELECT turnwise.enqueue_all('[]')");
    let refusal = as_role().await.execute(batch).await.unwrap_err();
    assert!(refusal.to_string().contains("permission denied"));

    harness
        .sql(&format!(
            "GRANT EXECUTE ON FUNCTION turnwise.enqueue TO {role}"
        ))
        .await;
    let (mut kept, mut undone) = (as_role().await, as_role().await);
    let id = enqueue(&harness, &mut *kept, task).await.unwrap();
    enqueue(&harness, &mut *undone, task).await.unwrap();
    assert!(
        undone
            .execute(harness.in_schema("SELECT FROM turnwise.tasks"))
            .await
            .is_err()
    );
    assert!(harness.take(10).await.is_empty());
    undone.rollback().await.unwrap();
    kept.commit().await.unwrap();

    assert_eq!(crate::support::harness::ids(&harness.take(10).await), [id]);
    harness
        .sql(&format!("DROP OWNED BY {role}; DROP ROLE {role}"))
        .await;
}

#[tokio::test]
async fn what_postgres_itself_prints_is_enqueued() {
    let harness = Harness::new().await;
    let call = "SET LOCAL timezone = 'Asia/Kolkata';
        SELECT turnwise.enqueue(json_build_object(
            'type', 't', 'fairness_key', 42, 'requires', '{gpu}'::text[],
            'available_at', '2030-01-31 09:00:00+00'::timestamptz::text,
            'expires_in', interval '20000 days 2 hours'))";
    harness.sql(call).await;

    let task = harness.task(1).await.unwrap();
    assert_eq!(task.class(), "42");
    assert_eq!(task.requires, ["gpu"]);
    assert_eq!(task.available_at.to_rfc3339(), "2030-01-31T09:00:00+00:00");
    let span = task.deadline.unwrap() - task.enqueued_at;
    assert_eq!(span.num_hours(), 20_000 * 24 + 2);
}
