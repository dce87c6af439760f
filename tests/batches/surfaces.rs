//! Batches from SQL and from the command line.

use sqlx::{Executor, Row};
use turnwise::{NewTask, Payload};

use super::{received, then};
use crate::support::cli::{Cli, ids};
use crate::support::harness::Harness;

#[tokio::test]
async fn a_role_needs_only_the_functions_to_run_a_batch() {
    let harness = Harness::new().await;
    let role = format!("{}_producer", harness.schema());
    let schema = harness.schema();
    harness
        .sql(&format!(
            "CREATE ROLE {role}; GRANT USAGE ON SCHEMA {schema} TO {role}"
        ))
        .await;
    let as_role = async |sql: &str| {
        let script = format!("SET LOCAL ROLE {role}; SET LOCAL search_path = ''; {sql}");
        let done = harness.pool().execute(harness.in_schema(&script)).await;
        done.map(drop).map_err(|error| error.to_string())
    };
    for call in [
        "SELECT turnwise.open_batch()",
        "SELECT turnwise.close_batch(1)",
    ] {
        assert!(
            as_role(call)
                .await
                .unwrap_err()
                .contains("permission denied for function")
        );
    }

    let functions = "turnwise.open_batch, turnwise.close_batch, turnwise.enqueue";
    harness
        .sql(&format!("GRANT EXECUTE ON FUNCTION {functions} TO {role}"))
        .await;
    let whole = r#"SELECT turnwise.open_batch('{"type": "then", "queue": "then", "metadata": { }}');
                   SELECT turnwise.enqueue('{"type": "part", "batch": 1}');
                   SELECT turnwise.close_batch(1)"#;
    as_role(whole).await.unwrap();
    let late = as_role(r#"SELECT turnwise.enqueue('{"type": "part", "batch": 1}')"#).await;
    assert!(late.unwrap_err().contains("batch: must be"));
    let unknown = as_role("SELECT turnwise.close_batch(2)").await;
    assert!(unknown.unwrap_err().contains("batch: must be"));

    harness
        .complete(harness.take_one().await.lease())
        .await
        .unwrap();
    harness.end_batches().await.unwrap();
    assert_eq!(received(&harness).await[0]["done"], 1);
    harness
        .sql(&format!("DROP OWNED BY {role}; DROP ROLE {role}"))
        .await;
}

#[tokio::test]
async fn rust_and_sql_refuse_the_same_thens_in_the_same_words() {
    let harness = Harness::new().await;
    let in_sql = async |json: &str| {
        let open = sqlx::query(harness.in_schema("SELECT turnwise.open_batch($1::json)"));
        let opened = open.bind(json).fetch_one(harness.pool()).await;
        opened
            .map(|row| row.get::<i64, _>(0))
            .map_err(|error| error.as_database_error().unwrap().message().to_owned())
    };
    for (field, json) in [
        ("parent", r#"{"type": "t", "parent": 1}"#),
        ("batch", r#"{"type": "t", "batch": 1}"#),
        (
            "metadata",
            r#"{"type": "t", "metadata": {"a": "\u0000\\", "batch": null}}"#,
        ),
        ("unique_for", r#"{"type": "t", "unique_for": "1s"}"#),
    ] {
        let task = NewTask::from_json(json).unwrap();
        let refusal = harness
            .open_batch(Some(&task))
            .await
            .unwrap_err()
            .to_string();
        assert!(
            refusal.starts_with(&format!("then: {field}: ")),
            "{refusal}"
        );
        assert_eq!(in_sql(json).await, Err(refusal));
    }

    in_sql(r#"{"type": "t", "metadata": {"nested": {"batch": 1}}}"#)
        .await
        .unwrap();

    // The database's limit is lower than the host's. The caller's transaction outlives the refusal.
    harness
        .sql("UPDATE turnwise.deployment SET max_payload_bytes = 4")
        .await;
    let mut transaction = harness.begin().await.unwrap();
    let large = then().payload(Payload::new("large").unwrap());
    let refusal = harness
        .open_batch_in(&mut transaction, Some(&large))
        .await
        .unwrap_err();
    assert_eq!(refusal.code(), "invalid");
    assert!(
        refusal
            .to_string()
            .starts_with("then: payload: must be at most 4")
    );
    transaction.execute("SELECT 1").await.unwrap();
    assert_eq!(harness.rows_in("batches").await, 1);
}

#[test]
fn the_commands_run_a_batch_from_open_to_then() {
    let cli = Cli::migrated();
    cli.run(r#"batch open --then {"priority":1}"#)
        .refused(2, &["then: type: is required"]);
    cli.run("batch open --then [1]")
        .refused(2, &["then: must be a JSON object"]);
    assert_eq!(ids(&cli.ok(r#"batch open --then {"type":"report"}"#)), [1]);
    assert_eq!(ids(&cli.ok("batch open")), [2]);
    cli.feed("enqueue --type part", "batch\n1\n1\n2\n").text();
    assert_eq!(cli.ok("batch close 1")[0]["state"], "closed");
    cli.feed("enqueue --type part", "batch\n2\n1\n")
        .refused(2, &["batch: must be"]);
    assert_eq!(ids(&cli.ok("batch list --state open")), [2]);
    assert_eq!(ids(&cli.ok("batch list --limit 1")), [1]);
    assert_eq!(ids(&cli.ok("batch list --after 1")), [2]);

    let cancelled = &cli.ok("batch cancel 2")[0];
    assert_eq!([&cancelled["total"], &cancelled["cancelled"]], [1, 1]);
    cli.feed("complete", cli.run("claim --max 9").text()).text();
    cli.ok("scan --once");
    assert_eq!(cli.ok("batch show 1")[0]["state"], "ended");
    assert_eq!(cli.ok("claim")[0]["metadata"]["batch"]["done"], 2);
    for verb in ["show", "close", "cancel"] {
        cli.run(&format!("batch {verb} 3"))
            .refused(2, &["there is no batch 3"]);
    }
}
