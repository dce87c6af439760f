//! Values that no host would store, and that must not fail a statement about other tasks too.

use turnwise::policy::Builtin;
use turnwise::{Health, Payload, Selection};

use super::database::alone_with;
use crate::support::harness::{Harness, ids, job};

/// `byte` is one that `encoding` stores, and that has no UTF-8 form there.
async fn one_task_spoils_nothing(encoding: &str, byte: u8) {
    let harness = alone_with(&format!(
        "TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'"
    ))
    .await;
    let mut checks = harness.doctor().await.unwrap();
    checks.retain(|check| check.status == Health::Warning && check.detail.contains(encoding));
    assert_eq!(checks.len(), 1);

    let json = format!(r#"'{{"type": "job", "payload": "caf' || chr({byte}) || '"}}'"#);
    let enqueue = harness.in_schema(&format!("SELECT turnwise.enqueue(({json})::json)"));
    let refusal = sqlx::raw_sql(enqueue).execute(harness.pool()).await;
    assert!(
        refusal
            .unwrap_err()
            .to_string()
            .contains("has a UTF-8 form")
    );

    for policy in [Builtin::PhpCompat, Builtin::FairShare] {
        harness.use_policy(policy).await.unwrap();
        let enqueued = harness
            .fill(job("a").payload(Payload::new("café").unwrap()), 2)
            .await;
        // As release 0.1 stored it.
        let spoil = format!(
            r#"UPDATE turnwise.tasks SET payload = '"caf' || chr({byte}) || '"', unique_key = chr({byte}) WHERE id = {}"#,
            enqueued[0]
        );
        harness.sql(&spoil).await;

        let claimed = harness.take(2).await;
        let payloads = Vec::from_iter(claimed.iter().map(|task| task.payload.as_json()));
        assert_eq!(payloads, [r#""caf?""#, r#""café""#]);
        assert_eq!(
            ids(&harness.cancel(&Selection::all()).await.unwrap()),
            enqueued
        );
    }
    assert_eq!(harness.tasks(&Selection::all()).await.unwrap().len(), 4);
}

#[tokio::test]
async fn in_sql_ascii() {
    one_task_spoils_nothing("SQL_ASCII", 0xe9).await;
}

#[tokio::test]
async fn in_a_code_page_with_gaps() {
    one_task_spoils_nothing("WIN1252", 0x81).await;
}

#[tokio::test]
async fn no_value_written_by_hand_fails_a_claim_a_list_or_a_cancel() {
    let harness = Harness::new().await;
    let enqueued = harness.fill(job("a"), 3).await;
    let edits = "
        UPDATE turnwise.tasks SET payload = '{not json', deadline = 'infinity' WHERE id = 1;
        UPDATE turnwise.tasks SET available_at = 'infinity', deadline = '-infinity' WHERE id = 3";
    harness.sql(edits).await;

    let claimed = harness.take(3).await;
    assert_eq!(ids(&claimed), enqueued[..2]);
    assert_eq!(claimed[0].payload.as_json(), r#""{not json""#);
    assert_eq!(
        ids(&harness.tasks(&Selection::all()).await.unwrap()),
        enqueued
    );
    assert_eq!(
        ids(&harness.cancel(&Selection::all()).await.unwrap()),
        enqueued
    );
}
