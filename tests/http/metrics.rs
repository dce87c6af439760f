//! The Prometheus page.

use serde_json::json;

use super::Client;
use crate::support::harness::{Harness, job};

#[tokio::test]
async fn it_counts_tasks_and_requests_and_escapes_names() {
    let engine = Harness::new().await;
    engine.fill(job("acme"), 3).await;
    engine.fill(job("acme").queue("a\"b\\c\nd"), 1).await;
    engine.advance(7).await;
    let api = Client::of(&engine);
    api.claim(json!({})).await;
    let page = api.get("/metrics").await.text;
    for line in [
        r#"turnwise_tasks{queue="default",state="ready"} 2.0"#,
        r#"turnwise_tasks{queue="default",state="leased"} 1.0"#,
        r#"turnwise_tasks{queue="a\"b\\c\nd",state="ready"} 1.0"#,
        r#"turnwise_oldest_wait_seconds{queue="default"} 7.0"#,
        r#"turnwise_key_ready_tasks{queue="default",priority="5",key="acme"} 2.0"#,
        r#"turnwise_policy_faults_total{queue="",slot="fairness",policy="php-compat"} 0"#,
        r#"turnwise_http_requests_total{route="/sites/{site}/v1/queues/{queue}/claims",status="200"} 1"#,
        "turnwise_http_tasks_claimed_total 1",
        "turnwise_database_up 1",
    ] {
        assert!(
            page.lines().any(|found| found == line),
            "`{line}` is not in\n{page}"
        );
    }
}

#[tokio::test]
async fn more_queues_keys_and_paths_add_no_series() {
    let series_with = async |names: usize| {
        let engine = Harness::new().await;
        let tasks: Vec<_> = (0..names)
            .map(|n| job(&format!("k{n}")).queue(format!("q{n}")))
            .collect();
        engine.enqueue_all(&tasks).await.unwrap();
        let api = Client::of(&engine);
        for n in 0..names / 20 {
            api.get(&format!("/nowhere/{n}")).await;
            api.get(&format!("/v1/tasks/{}", n + 1)).await.ok();
        }
        let page = api.get("/metrics").await.text;
        let unnamed = format!(
            r#"turnwise_tasks{{queue="",state="ready"}} {}.0"#,
            names - 50
        );
        assert!(page.contains(&unnamed), "{page}");
        page.lines().count()
    };
    assert_eq!(series_with(100).await, series_with(1000).await);
}
